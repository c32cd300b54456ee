"""Relation paths. A path is a row of directed relation ids, one for each hop.

Textual relations follow the KB's relations in id order: first one that stands for any mention, and
then one for each dependency path.
"""

import numpy as np

from kbtext.data.graph import Graph
from kbtext.data.textual import TextualTriples
from kbtext.relation_paths.directed_ids import invert_direction
from kbtext.utils.arrays import Int32Array, Int64Array, IntArray

MAX_PATH_LENGTH = 3
PADDING_ID = -1
MENTION_LABEL = "mentioned_with"

RelationPaths = Int64Array
"""Directed ids of shape `(path_count, MAX_PATH_LENGTH)`, padded on the right with `PADDING_ID`."""


def pad_paths(directed_ids: IntArray) -> RelationPaths:
    """Pad `directed_ids` of shape `(path_count, length)` to `MAX_PATH_LENGTH` columns."""
    padding = ((0, 0), (0, MAX_PATH_LENGTH - directed_ids.shape[1]))
    return np.pad(directed_ids.astype(np.int64), padding, constant_values=PADDING_ID)


def count_hops(paths: RelationPaths) -> Int64Array:
    """Return the length of each of `paths`, without its padding."""
    return (paths != PADDING_ID).sum(axis=1)


def reverse_paths(paths: RelationPaths) -> RelationPaths:
    """Return each of `paths` as it leads from its last entity to its first."""
    columns = count_hops(paths)[:, None] - 1 - np.arange(MAX_PATH_LENGTH)
    inverted = invert_direction(np.take_along_axis(paths, columns, axis=1))
    return np.where(columns < 0, PADDING_ID, inverted)


def collect_observed_facts(graph: Graph, text: TextualTriples | None) -> Int32Array:
    """Return the training triples of `graph`, followed by `text` as triples of textual relations.

    A textual triple between trained entities gives two: one for the mention, and one for its path.
    """
    if text is None:
        return graph.train
    mention_ids = np.full(len(text), len(graph.relations), np.int32)
    is_trained = graph.is_trained("head", text.heads) & graph.is_trained("tail", text.tails)
    textual_facts = [
        np.stack([text.heads, relation_ids, text.tails], axis=1)[is_trained]
        for relation_ids in (mention_ids, mention_ids + 1 + text.path_ids)
    ]
    return np.concatenate([graph.train, *textual_facts])


def get_relation_label(relation_id: int, graph: Graph, text: TextualTriples | None) -> str:
    """Return the label of `relation_id`, which is a relation of `graph` or of `text`."""
    mention_id = len(graph.relations)
    if relation_id < mention_id or text is None:
        return graph.relations[relation_id]
    if relation_id == mention_id:
        return MENTION_LABEL
    return text.paths[relation_id - mention_id - 1].as_py()
