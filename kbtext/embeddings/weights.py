"""Keras weights that are initialized by NumPy's seeded generators, and their row lookups."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from kbtext.utils.arrays import Float32Array, SparseRows

RowReader = Callable[[keras.Variable, tf.Tensor], tf.Tensor]
"""Maps `(table, ids)` to rows: `RowTape.gather_rows` in training, and `gather_rows` otherwise."""
Constraint = Callable[[tf.Tensor], tf.Tensor]
Seed = Sequence[int] | np.random.Generator

_DISCARDED_CHUNK_SIZE = 1 << 14


def sample_normal(
    seed: Seed,
    *shape: int,
    scale: float,
    initial_rows: SparseRows | None = None,
    first_row: int = 0,
) -> Float32Array:
    """Sample an array of `shape` from a zero-mean normal distribution.

    Args:
        seed: A seed sequence, or a generator to advance.
        shape: The size of each axis.
        scale: The standard deviation.
        initial_rows: Rows to use instead of samples. Their standard deviation replaces `scale`.
        first_row: The number of rows to sample and discard first.
    """
    # NumPy fills row by row, so appending held-out labels changes no other row's initial value.
    rng = np.random.default_rng(seed)
    for start in range(0, first_row, _DISCARDED_CHUNK_SIZE):
        rng.standard_normal((min(_DISCARDED_CHUNK_SIZE, first_row - start), *shape[1:]), np.float32)
    values = rng.standard_normal(shape, np.float32)
    values *= initial_rows.values.std() if initial_rows and initial_rows.values.size else scale
    if initial_rows:
        values[initial_rows.ids] = initial_rows.values
    return values


def add_weight(
    layer: keras.layers.Layer, name: str, values: tf.Tensor, constraint: Constraint | None = None
) -> keras.Variable:
    """Add the weight `name` to `layer`, initialized to `values` with `constraint` applied."""
    initial = constraint(values) if constraint else tf.constant(values)
    return layer.add_weight(
        initial.shape, lambda *_, **__: initial, name=name, constraint=constraint
    )


def gather_rows(table: keras.Variable, ids: tf.Tensor) -> tf.Tensor:
    """Return the rows `ids` of `table`, with shape `(*ids.shape, row_size)`."""
    # Gathering directly from a variable would make TensorFlow copy it at every later step.
    return tf.gather(table.value.read_value(), ids)
