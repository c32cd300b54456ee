"""The assignment of training triples to the batches of an epoch."""

import numpy as np
import tensorflow as tf

from kbtext.config import Settings
from kbtext.data.graph import RELATION, Graph
from kbtext.utils.arrays import expand_ranges


class EpochOrder:
    """Splits each relation's triples into new blocks in every epoch, and shuffles the blocks."""

    def __init__(self, graph: Graph, settings: Settings) -> None:
        self._seed, self._block_size = settings.seed, settings.block_size
        self._triple_count = self._block_count = len(graph.train)
        self._step_count = settings.count_batches_per_epoch(self._triple_count)
        if self._block_size == 1:
            return
        # A relation's last block is padded by repeating that relation's first triples.
        counts = np.bincount(graph.train[:, RELATION])
        block_counts = -(-counts // self._block_size)
        relations, offsets = expand_ranges(np.zeros_like(counts), block_counts * self._block_size)
        starts, sizes = (np.cumsum(counts) - counts)[relations], counts[relations]
        self._block_count = int(block_counts.sum())
        self._relations = tf.constant(graph.train[:, RELATION])
        self._padded_positions = tf.constant(starts + offsets % sizes)
        self._is_padding = tf.constant(offsets >= sizes)

    def sample_indices(self, epoch: tf.Tensor) -> tf.Tensor:
        """Return indices into train, of shape `(step_count, batch_size)`, for `decode_indices`."""
        indices = _sample_permutation(self._triple_count, [self._seed, epoch])
        if self._block_size > 1:
            by_relation = tf.argsort(tf.gather(self._relations, indices), stable=True)
            indices = tf.gather(tf.gather(indices, by_relation), self._padded_positions)
            encoded = tf.where(self._is_padding, -1 - indices, indices)
            block_order = _sample_permutation(self._block_count, [self._seed, -1 - epoch])
            indices = tf.gather(tf.reshape(encoded, [self._block_count, -1]), block_order)
        # Fewer than `step_count` blocks are repeated, so that XLA compiles only one batch shape.
        blocks_per_step = -(-self._block_count // self._step_count)
        blocks = tf.range(self._step_count * blocks_per_step) % self._block_count
        shape = [self._step_count, blocks_per_step * self._block_size]
        return tf.reshape(tf.gather(indices, blocks), shape)


def decode_indices(encoded: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return indices and their weights. Index `i` as padding is encoded as `-1 - i`: weight 0."""
    return tf.where(encoded < 0, -1 - encoded, encoded), tf.cast(encoded >= 0, tf.float32)


def _sample_permutation(count: int, seed: list[tf.Tensor]) -> tf.Tensor:
    return tf.random.experimental.stateless_shuffle(tf.range(count), seed)
