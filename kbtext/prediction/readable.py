"""Facts, rules and reasons as plain text for a reader: with display names, and no path syntax."""

from collections.abc import Mapping
from typing import NamedTuple

from kbtext.data.graph import Graph
from kbtext.prediction.path_phrases import format_dependency_path, is_dependency_path
from kbtext.prediction.results import Fact, Firing, Quote, Reason, Rule
from kbtext.relation_paths.paths import MENTION_LABEL

_VARIABLE_NAMES = {variable: variable.upper() for variable in "abcd"}  # "a" reads as an article.


class ReasonText(NamedTuple):
    """A reason for display.

    Attributes:
        title: The kind of reason and its strength, such as "Rule, true in 30 of 40 cases (75%)".
        lines: The facts that satisfy the rule, or one quotation.
    """

    title: str
    lines: tuple[str, ...]


def format_fact(fact: Fact, graph: Graph) -> str:
    """Return `head → relation → tail`, or a quoted phrase if the relation is textual."""
    return _format_atom(fact, graph, graph.entity_names)


def format_rule(rule: Rule, graph: Graph) -> str:
    """Return `if A → born_in → B and B → city_in → C, then A → nationality → C`."""
    *body, head = (_format_atom(atom, graph, _VARIABLE_NAMES) for atom in (*rule.body, rule.head))
    return f"if {' and '.join(body)}, then {head}"


def describe_reason(reason: Reason | Firing | Quote, graph: Graph) -> ReasonText:
    """Describe `reason`. A rule is shown by its grounding, which has the same relations."""
    if isinstance(reason, Firing):
        support, confidence = reason.rule.support, reason.rule.confidence
        counts = f"{support:,} of {round(support / confidence):,}"
        lines = tuple(format_fact(fact, graph) for fact in reason.facts)
        return ReasonText(f"Rule, true in {counts} cases ({confidence:.0%})", lines)
    if isinstance(reason, Quote):
        name = graph.entity_names.get(reason.entity, reason.entity)
        return ReasonText(f"Description of {name}", (f"“{reason.text}”",))
    title = "Text that only names both" if reason.states_it is False else "Text"
    return ReasonText(title, (f"“{reason.sentence or format_dependency_path(reason.path)}”",))


def format_reason(reason: Reason | Firing | Quote, graph: Graph) -> str:
    """Return `describe_reason` on one line."""
    title, lines = describe_reason(reason, graph)
    return f"{title}: {'; '.join(lines)}"


def _format_atom(atom: Fact, graph: Graph, entity_names: Mapping[str, str]) -> str:
    head, relation, tail = atom
    head, tail = entity_names.get(head, head), entity_names.get(tail, tail)
    if is_dependency_path(relation):
        return f"“{format_dependency_path(relation, head, tail)}”"
    if relation == MENTION_LABEL and relation not in graph.relations:
        return f"{head} is mentioned with {tail}"
    return f"{head} → {graph.relation_names.get(relation, relation)} → {tail}"
