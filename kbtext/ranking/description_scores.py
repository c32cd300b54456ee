"""The contribution of the description retriever to the first stage's score."""

from functools import cached_property

import numpy as np
import tensorflow as tf

from kbtext.data.graph import SIDES, Side
from kbtext.relation_paths.directed_triples import DirectedTriples
from kbtext.text.description_retriever import DescriptionRetriever
from kbtext.utils.arrays import Float32Array, Int32Array


class DescriptionScores:
    """The retriever's score times a weight, plus a bias for a candidate that is not in train.

    Args:
        retriever: Scores the candidates of a query.
        mixture: `(weight, bias)` in units of the embedding score. The first row is for a query
            whose entity is in train, and the second for any other.
        trained_count: The number of entities in train, which have the lowest ids.
    """

    def __init__(
        self, retriever: DescriptionRetriever, mixture: Float32Array, trained_count: int
    ) -> None:
        self._retriever, self._mixture, self._trained_count = retriever, mixture, trained_count

    def score_candidates(self, queries: Int32Array, target: Side) -> tf.Tensor:
        """Return shape `(query_count, entity_count)`, on TensorFlow's default device."""
        sources, directed_ids, _ = DirectedTriples.from_triples(queries, target)
        weights, biases = self._mixture[(sources >= self._trained_count).astype(int)].T
        vectors = weights[:, None] * self._retriever.embed_queries(sources, directed_ids)
        return tf.matmul(np.column_stack([vectors, biases]), self._candidates, transpose_b=True)

    def score_triples(self, triples: Int32Array) -> Float32Array:
        """Return the mean of each triple's scores as an answer for its head and for its tail."""
        total = np.zeros(len(triples), np.float32)
        for side in SIDES:
            directed = DirectedTriples.from_triples(triples, side)
            weights, biases = self._mixture[(directed.sources >= self._trained_count).astype(int)].T
            total += weights * self._retriever.score_triples(directed)
            total += biases * (directed.targets >= self._trained_count)
        total /= len(SIDES)
        return total

    @cached_property
    def _candidates(self) -> tf.Tensor:
        vectors = self._retriever.get_candidates()
        is_untrained = np.arange(len(vectors)) >= self._trained_count
        return tf.constant(np.column_stack([vectors, is_untrained]))
