"""The source `mentions`: whether one entity's description contains the other's name."""

import re
from collections.abc import Iterator

import numpy as np

from kbtext.data.descriptions import list_entity_names
from kbtext.evidence.context import EvidenceContext
from kbtext.evidence.signals import WILDCARD_ID, Signal, build_signal
from kbtext.storage import keys

_WORD = re.compile(r"\w+")
_MAX_CHARACTER_COUNT = 1000  # Of a description.
_MAX_NAME_WORDS = 8
_MIN_NAME_CHARACTERS = 3  # Shorter names coincide with function words.
_MAX_HOMONYM_COUNT = 32


def compute_mention_signals(context: EvidenceContext) -> dict[str, Signal]:
    """Compute a value that falls with the position of the name. A reason is its offset."""
    graph, ids_by_name = context.graph, dict[tuple[str, ...], list[int]]()
    for entity_id, name in enumerate(list_entity_names(graph)):
        words = tuple(map(_normalize_word, _WORD.findall(name)))
        if len(name) >= _MIN_NAME_CHARACTERS and 0 < len(words) <= _MAX_NAME_WORDS:
            ids_by_name.setdefault(words, []).append(entity_id)
    prefixes = {name[:size] for name in ids_by_name for size in range(1, len(name) + 1)}

    def iterate_mentions(source: int, description: str) -> Iterator[tuple[int, int, int, int]]:
        matches = list(_WORD.finditer(description[:_MAX_CHARACTER_COUNT]))
        words = tuple(_normalize_word(match[0]) for match in matches)
        for start, match in enumerate(matches):
            for end in range(start + 1, len(words) + 1):
                if (name := words[start:end]) not in prefixes:
                    break
                if len(targets := ids_by_name.get(name, [])) <= _MAX_HOMONYM_COUNT:
                    yield from ((source, x, start, match.start()) for x in targets if x != source)

    mentions = (
        mention
        for source, label in enumerate(graph.entities)
        for mention in iterate_mentions(source, graph.entity_descriptions.get(label, ""))
    )
    sources, targets, positions, offsets = np.fromiter(mentions, (np.int32, 4)).T
    triples = np.column_stack([sources, np.full_like(sources, WILDCARD_ID), targets])
    forward = build_signal(triples, 1 / np.log2(2 + positions), offsets)
    backward = Signal(forward.triples[:, ::-1].copy(), forward.values, forward.reasons)
    return {keys.MENTION_SIGNALS["head"]: forward, keys.MENTION_SIGNALS["tail"]: backward}


def _normalize_word(word: str) -> str:
    """Ignore the letter case, and the ending of most plurals."""
    return word.casefold().removesuffix("s")
