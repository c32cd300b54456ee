"""The notation of a path query: relation labels, with `^` before an inverse relation."""

from collections.abc import Sequence

from kbtext.data.graph import RELATION, Graph
from kbtext.data.label_index import LabelIndex
from kbtext.errors import InvalidArgumentError
from kbtext.relation_paths.directed_ids import is_inverse, to_directed_ids, to_relation_ids

_INVERSE_PREFIX = "^"


def parse_path(path: Sequence[str], graph: Graph, label_index: LabelIndex) -> list[int]:
    """Return the directed ids of `path`. A `^` that is part of a label does not invert it."""
    if isinstance(path, str) or not len(path):
        raise InvalidArgumentError(f"path: expected a list of relations; got {path!r}")
    directed_ids = []
    for hop in path:
        has_prefix = str(hop).startswith(_INVERSE_PREFIX) and hop not in graph.relations
        label = hop.removeprefix(_INVERSE_PREFIX) if has_prefix else hop
        relation_id = int(label_index.encode_queries({"relation": [label]})[0, RELATION])
        directed_ids.append(to_directed_ids(relation_id, has_prefix))
    return directed_ids


def format_path(path: Sequence[int], graph: Graph) -> str:
    """Join the relation labels of the directed ids in `path` with commas."""
    return ",".join(
        _INVERSE_PREFIX * is_inverse(hop) + graph.relations[to_relation_ids(hop)] for hop in path
    )
