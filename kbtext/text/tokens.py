"""Texts as rows of token ids, and the vocabulary that those ids index."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from kbtext.data.dependency_paths import HEAD_MARKER, TAIL_MARKER, reverse_arc
from kbtext.utils.arrays import Int32Array

PADDING_TOKEN_ID, UNKNOWN_TOKEN_ID = 0, 1
SPECIAL_TOKENS = ("[PAD]", "[UNK]")
ENTITY_MARKERS = (HEAD_MARKER, TAIL_MARKER)
RESERVED_TOKENS = (*SPECIAL_TOKENS, *ENTITY_MARKERS)
_MAX_VOCABULARY_SIZE = 100_000


@dataclass(frozen=True, eq=False)
class Tokens:
    """Tokenized dependency paths or sentences.

    Attributes:
        vocabulary: Tokens by id: reserved ones, then arcs or distances, then words by frequency.
        ids: Shape `(text_count, width)`, padded on the right. Sentences have a last axis of size 3:
            the word, its distance to the head, and its distance to the tail.
        reversed_ids: The id that each token id becomes when head and tail are swapped.
    """

    vocabulary: list[str]
    ids: Int32Array
    reversed_ids: Int32Array

    def reverse_rows(self, ids: tf.Tensor) -> tf.Tensor:
        """Return the rows `ids` as they would be tokenized with head and tail swapped."""
        swapped = tf.gather(self.reversed_ids.astype(np.int64), ids)
        if ids.shape.rank == 3:
            return tf.gather(swapped, [0, 2, 1], axis=2)
        lengths = tf.math.count_nonzero(ids != PADDING_TOKEN_ID, axis=1)
        return tf.reverse_sequence(swapped, lengths, seq_axis=1)


def build_vocabulary(
    fixed_tokens: list[str], frequencies: Mapping[str, int], min_count: int
) -> list[str]:
    """Return `fixed_tokens`, then the most frequent words that occur at least `min_count` times."""
    words = [word for word in frequencies.keys() - fixed_tokens if frequencies[word] >= min_count]
    words.sort(key=lambda word: (-frequencies[word], word))
    return fixed_tokens + words[: max(_MAX_VOCABULARY_SIZE - len(fixed_tokens), 0)]


def compute_reversed_ids(vocabulary: list[str]) -> Int32Array:
    """Return the id of `reverse_token(token)` for each token of `vocabulary`."""
    token_ids = {token: token_id for token_id, token in enumerate(vocabulary)}
    return np.array([token_ids[reverse_token(token)] for token in vocabulary], np.int32)


def is_arc(token: str) -> bool:
    """Test whether `token` is a dependency arc, such as `<dobj>`."""
    return token.startswith("<") and token.endswith(">")


def reverse_token(token: str) -> str:
    """Return what `token` becomes when head and tail are swapped."""
    if token in ENTITY_MARKERS:
        return TAIL_MARKER if token == HEAD_MARKER else HEAD_MARKER
    return reverse_arc(token) if is_arc(token) else token
