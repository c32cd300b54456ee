"""Converts rules and their groundings from ids to labels and to text."""

from collections.abc import Iterable, Mapping, Sequence
from string import ascii_lowercase

from kbtext.data.dependency_paths import HEAD_MARKER, TAIL_MARKER
from kbtext.data.graph import Graph
from kbtext.data.textual import TextualTriples
from kbtext.prediction.results import Fact, Rule
from kbtext.relation_paths.directed_ids import is_inverse, to_relation_ids
from kbtext.relation_paths.paths import PADDING_ID, get_relation_label
from kbtext.relation_paths.rules import RuleTable


def decode_rules(rules: RuleTable, graph: Graph, text: TextualTriples | None = None) -> list[Rule]:
    """Label `rules`. `text` is needed if a body contains a textual relation."""

    def decode_rule(relation_id: int, path: list[int], support: int, body_size: int) -> Rule:
        body = decode_path(path, ascii_lowercase, graph, text)
        head = "a", graph.relations[relation_id], ascii_lowercase[len(body)]
        sides = (_format_conjunction(atoms, graph.relation_names) for atoms in (body, [head]))
        return Rule(" ⇒ ".join(sides), body, head, support, support / body_size)

    return list(map(decode_rule, *(column.tolist() for column in rules), strict=True))


def decode_path(
    path: list[int], entities: Sequence[str], graph: Graph, text: TextualTriples | None
) -> tuple[Fact, ...]:
    """Return one fact for each hop of `path` through `entities`. An inverse hop swaps its ends."""
    facts = []
    for hop, directed_id in enumerate(path):
        if directed_id != PADDING_ID:
            source, target = entities[hop : hop + 2]
            head, tail = (target, source) if is_inverse(directed_id) else (source, target)
            relation = get_relation_label(to_relation_ids(directed_id), graph, text)
            facts.append((head, relation, tail))
    return tuple(facts)


def _format_conjunction(atoms: Iterable[Fact], relation_names: Mapping[str, str]) -> str:
    """Join `atoms` with ∧, using `relation_names` where it has a label."""

    def format_atom(head: str, relation: str, tail: str) -> str:
        if relation.startswith(HEAD_MARKER) and relation.endswith(TAIL_MARKER):
            return f"[{head}]{relation.removeprefix(HEAD_MARKER).removesuffix(TAIL_MARKER)}[{tail}]"
        return f"{relation_names.get(relation, relation)}({head}, {tail})"

    return " ∧ ".join(format_atom(*atom) for atom in atoms)
