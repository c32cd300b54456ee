"""Samples triples that are known to be false, and the facts that they are compared with."""

import numpy as np
import tensorflow as tf

from kbtext.data.graph import COLUMN, OTHER_SIDE, RELATION, SIDES, Graph, Side
from kbtext.training.samplers.negatives import sample_large_integers
from kbtext.training.samplers.seeds import advance_seed
from kbtext.utils.arrays import Int32Array, Int64Array, pack_pairs, sort_keys


class KnownNegativeSampler:
    """Samples `negatives` uniformly, in blocks of `block_size` that share a relation.

    For each side, a negative is paired with a fact of `graph.train` that differs from it only on
    that side. If there is none, it is paired with any fact of its relation. Facts of weight 0 are
    used only for a relation that has no others.
    """

    def __init__(self, graph: Graph, negatives: Int32Array, block_size: int) -> None:
        facts = graph.train
        if graph.train_weights is not None:
            relation_weights = np.bincount(facts[:, RELATION], graph.train_weights)
            facts = facts[(graph.train_weights > 0) | (relation_weights[facts[:, RELATION]] == 0)]
        self._block_size, self._negatives = block_size, tf.constant(negatives, tf.int64)
        order, relations = sort_keys(negatives[:, RELATION].astype(np.int64))
        ranges = np.searchsorted(relations, negatives[:, RELATION, None] + [0, 1])
        self._block_sampler = _RangeSampler(order, ranges)
        self._fact_samplers = {side: _create_fact_sampler(facts, negatives, side) for side in SIDES}

    def sample(self, block_count: int, seed: tf.Tensor) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        """Return negatives of shape `(block_count * block_size, 3)`, and their facts by side."""
        rows = sample_large_integers([block_count], seed) % self._negatives.shape[0]
        rows = self._block_sampler.sample(tf.repeat(rows, self._block_size), advance_seed(seed))
        rows = tf.ensure_shape(rows, [block_count * self._block_size])
        return tf.gather(self._negatives, rows), {
            side: sampler.sample(rows, advance_seed(seed, 2 + COLUMN[side]))
            for side, sampler in self._fact_samplers.items()
        }


class _RangeSampler:
    """For an index `i`, samples one of `values[ranges[i, 0]:ranges[i, 1]]`."""

    def __init__(self, values: Int32Array | Int64Array, ranges: Int64Array) -> None:
        self._values, self._ranges = tf.constant(values), tf.constant(ranges)

    def sample(self, indices: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        starts, ends = tf.unstack(tf.gather(self._ranges, indices), axis=1)
        offsets = sample_large_integers(tf.shape(indices), seed) % (ends - starts)
        return tf.cast(tf.gather(self._values, starts + offsets), tf.int64)


def _create_fact_sampler(facts: Int32Array, negatives: Int32Array, side: Side) -> _RangeSampler:
    column = COLUMN[OTHER_SIDE[side]]
    order, keys = sort_keys(pack_pairs(facts[:, RELATION], facts[:, column]))
    query_keys = pack_pairs(negatives[:, RELATION], negatives[:, column])
    query_ranges = np.searchsorted(keys, query_keys[:, None] + [0, 1])
    relation_ranges = np.searchsorted(facts[order, RELATION], negatives[:, RELATION, None] + [0, 1])
    return _RangeSampler(
        facts[order], np.where(np.diff(query_ranges), query_ranges, relation_ranges)
    )
