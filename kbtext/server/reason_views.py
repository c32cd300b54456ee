"""Converts the reasons of a prediction to the parts that the page displays."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from kbtext.data.dependency_paths import ARC_PATTERN, HEAD_MARKER, TAIL_MARKER
from kbtext.data.graph import Graph
from kbtext.prediction.results import Fact, Firing, Quote, Reason


def build_reason_view(
    reason: Any, graph: Graph, offsets: Mapping[str, list[int]]
) -> dict[str, Any]:
    """Describe `reason` as a `"rule"`, a `"sentence"`, a `"path"`, a `"quote"` or `"text"`.

    `offsets` locates the mentions in each sentence, as `MentionIndex.find_offsets` returns them.
    """
    if isinstance(reason, Firing):
        rule = reason.rule
        # A variable such as `a` may also be the label of an entity, so it gets no name.
        *body, head = (_format_atom(x, graph, {}) for x in (*rule.body, rule.head))
        return {
            "kind": "rule",
            "body": [_replace_variables(atom) for atom in body],
            "head": _replace_variables(head),
            "facts": [_format_atom(fact, graph, graph.entity_names) for fact in reason.facts],
            "support": rule.support,
            "confidence": rule.confidence,
        }
    if isinstance(reason, Reason) and reason.sentence:
        segments = _split_at_offsets(reason.sentence, offsets[reason.sentence])
        return {"kind": "sentence", "segments": segments, "states_it": reason.states_it}
    if isinstance(reason, Reason):
        return {"kind": "path", "text": _format_path(reason.path), "states_it": reason.states_it}
    if isinstance(reason, Quote):
        entity = graph.entity_names.get(reason.entity, reason.entity)
        return {"kind": "quote", "text": reason.text, "entity": entity}
    return {"kind": "text", "text": getattr(reason, "text", str(reason))}


def _format_atom(fact: Fact, graph: Graph, entity_names: dict[str, str]) -> Fact:
    head, relation, tail = fact
    if relation.startswith(HEAD_MARKER) and relation.endswith(TAIL_MARKER):
        relation = _format_path(relation)
    relation = graph.relation_names.get(relation, relation)
    return entity_names.get(head, head), relation, entity_names.get(tail, tail)


def _replace_variables(atom: Fact) -> Fact:
    """Capitalize the variables, as `a` reads like the article."""
    return atom[0].upper(), atom[1], atom[2].upper()


def _format_path(path: str) -> str:
    """Reduce a dependency path to its quoted words, such as “born in”."""
    words = re.sub(ARC_PATTERN, " ", path).removeprefix(HEAD_MARKER).removesuffix(TAIL_MARKER)
    return f"“{words.strip()}”" if words.strip() else "is written next to"


def _split_at_offsets(text: str, offsets: list[int]) -> list[str]:
    """Split `text` so that the segments at odd indices are the mentions.

    JavaScript counts UTF-16 units instead of characters, so the page cannot use the offsets.
    """
    return [text[start:end] for start, end in pairwise([0, *offsets, len(text)])]
