"""The tokenizer for sentences. Each word carries its distance to the head and to the tail."""

import re
from collections import Counter

import numpy as np

from kbtext.data.dependency_paths import HEAD_MARKER, TAIL_MARKER
from kbtext.data.sentences import Sentences
from kbtext.text.tokens import (
    ENTITY_MARKERS,
    PADDING_TOKEN_ID,
    RESERVED_TOKENS,
    UNKNOWN_TOKEN_ID,
    Tokens,
    build_vocabulary,
    compute_reversed_ids,
)

_CONTEXT_WORD_COUNT = 2  # Words included before the first entity, and after the second.
_MAX_DISTANCE = 12  # Larger distances to an entity are clipped.


def tokenize_sentences(
    sentences: Sentences, *, max_tokens: int, min_count: int, vocabulary: list[str] | None = None
) -> Tokens:
    """Tokenize the words around the two entities, into ids of shape `(count, max_tokens, 3)`.

    Args:
        sentences: The texts, with the character spans of their entities.
        max_tokens: The width of a row. A longer context window is truncated in the middle.
        min_count: A word is unknown if fewer sentences contain it.
        vocabulary: An existing vocabulary to use. By default one is built from `sentences`.
    """
    texts_and_spans = zip(sentences.texts.to_pylist(), sentences.spans.tolist(), strict=True)
    windows = [_extract_context_window(text, spans) for text, spans in texts_and_spans]
    distance_tokens = [f"{x:+d} words" for x in range(-_MAX_DISTANCE, _MAX_DISTANCE + 1)]
    if vocabulary is None:
        frequencies = Counter(word for words in windows for word in set(words))
        vocabulary = build_vocabulary([*RESERVED_TOKENS, *distance_tokens], frequencies, min_count)
    token_ids = {token: token_id for token_id, token in enumerate(vocabulary)}
    zero_distance_id = token_ids[distance_tokens[_MAX_DISTANCE]]

    ids = np.full((len(windows), max_tokens, 3), PADDING_TOKEN_ID, np.int32)
    for row, words in zip(ids, windows, strict=True):
        positions = np.arange(min(len(words), max_tokens))
        positions[(max_tokens + 1) // 2 :] += max(len(words) - max_tokens, 0)
        distances = positions[:, None] - [words.index(marker) for marker in ENTITY_MARKERS]
        row[: len(positions), 0] = [token_ids.get(words[i], UNKNOWN_TOKEN_ID) for i in positions]
        row[: len(positions), 1:] = zero_distance_id + distances.clip(-_MAX_DISTANCE, _MAX_DISTANCE)
    return Tokens(vocabulary, ids, compute_reversed_ids(vocabulary))


def _extract_context_window(text: str, spans: list[int]) -> list[str]:
    """Return the words around and between the two entities, which are replaced by markers."""
    mentions = sorted([(spans[0], spans[1], HEAD_MARKER), (spans[2], spans[3], TAIL_MARKER)])
    (first_start, first_end, first_marker), (second_start, second_end, second_marker) = mentions
    before, between, after = (
        re.findall(r"\w+|[^\w\s]", segment.lower())
        for segment in (text[:first_start], text[first_end:second_start], text[second_end:])
    )
    before, after = before[-_CONTEXT_WORD_COUNT:], after[:_CONTEXT_WORD_COUNT]
    return [*before, first_marker, *between, second_marker, *after]
