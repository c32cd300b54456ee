"""Samples the textual triples of a step."""

from typing import Any

import numpy as np
import tensorflow as tf

from kbtext.config import Settings
from kbtext.data.graph import HEAD, TAIL, Graph
from kbtext.data.indexes import FilterIndex
from kbtext.text.corpus import Corpus
from kbtext.training.samplers.negatives import NO_RELATION

# By `text_counts`, the function that maps a textual triple's count to its sampling weight.
_COUNT_TRANSFORMS: dict[str, Any] = {"none": np.ones_like, "log": np.log1p, "linear": np.asarray}


class MentionSampler:
    """Samples textual triples, each labeled with a relation that links its entities in train."""

    def __init__(self, graph: Graph, corpus: Corpus, settings: Settings) -> None:
        train_index, forward = FilterIndex(graph, graph.train, "relation"), corpus.get_pairs()
        directions = []
        for pairs in (forward, forward[:, ::-1]) if settings.text_both_ways else (forward,):
            starts, ends = train_index.find_ranges(pairs)
            relation_counts = np.maximum(ends - starts, 1)
            # The range of a pair without a relation holds only the appended `NO_RELATION`.
            starts = np.where(ends > starts, starts, len(train_index.answers))
            columns = pairs[:, HEAD], pairs[:, TAIL], corpus.token_rows, starts, relation_counts
            directions.append(np.stack(columns, axis=1, dtype=np.int32))
        self._mentions = tf.constant(np.stack(directions))
        self._relations = tf.constant(np.append(train_index.answers, NO_RELATION), tf.int64)
        self._tokens = tf.constant(corpus.tokens.ids)
        self._reverse_rows = corpus.tokens.reverse_rows
        weights = _COUNT_TRANSFORMS[settings.text_counts](corpus.triples.counts.astype(float))
        cumulative_weights = np.cumsum(weights)
        self._cdf = tf.constant(cumulative_weights / cumulative_weights[-1])
        self._batch_size = settings.text_batch_size
        self._negative_count = settings.relation_negatives
        self._relation_count = graph.count_trained("relation")

    def sample(self, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return triples and their token ids.

        One of a pair's relations is chosen uniformly, which averages over them in expectation.
        """
        row_quantiles, direction_quantiles, relation_quantiles = tf.unstack(
            tf.random.stateless_uniform([3, self._batch_size], seed, dtype=tf.float64)
        )
        directions = _scale_to_indices(direction_quantiles, self._mentions.shape[0])
        rows = tf.searchsorted(self._cdf, row_quantiles, side="right", out_type=tf.int64)
        mentions = tf.gather_nd(self._mentions, tf.stack([directions, rows], axis=1))
        heads, tails, token_rows, starts, counts = tf.unstack(tf.cast(mentions, tf.int64), axis=1)
        offsets = _scale_to_indices(relation_quantiles, counts)
        relations = tf.gather(self._relations, starts + offsets)

        tokens = tf.cast(tf.gather(self._tokens, token_rows), tf.int64)
        is_reversed = tf.reshape(directions == 1, [-1] + [1] * (tokens.shape.rank - 1))
        tokens = tf.where(is_reversed, self._reverse_rows(tokens), tokens)
        return tf.stack([heads, relations, tails], axis=1), tokens

    def sample_negative_relations(self, seed: tf.Tensor) -> tf.Tensor:
        """Sample `relation_negatives` ids uniformly, or return all ids if there are no more."""
        if self._negative_count >= self._relation_count:
            return tf.range(self._relation_count, dtype=tf.int64)
        shape = [self._negative_count]
        return tf.random.stateless_uniform(shape, seed, 0, self._relation_count, tf.int64)


def _scale_to_indices(quantiles: tf.Tensor, count: tf.Tensor | int) -> tf.Tensor:
    """Map `quantiles` in `[0, 1)` to integers in `[0, count)`."""
    return tf.cast(quantiles * tf.cast(count, tf.float64), tf.int64)
