"""Sparse optimizers, which update only the rows that a batch used.

Keras's optimizers make a pass over the whole table, and square each gradient of a repeated id
separately instead of squaring their sum.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import tensorflow as tf

from kbtext.embeddings.weights import Constraint
from kbtext.ops.products import add_optimization_barrier

# The published recipes assume that the accumulator starts at zero, so this only prevents 0/0.
_EPSILON = 1e-20
_SPARSE_ROW_COST = 2  # The cost of updating a row by its id, relative to a row of a dense update.


class RowGradient(NamedTuple):
    """The gradient of one lookup: `rows` of shape `(n, row_size)` for `ids`, which may repeat."""

    ids: tf.Tensor
    rows: tf.Tensor


class RowOptimizer(ABC):
    """Updates one variable. All shapes are static, so that XLA can compile the update.

    Args:
        variable: The variable to update in place.
        learning_rate: The step size.
        constraint: Applied to the updated rows after each step.

    Attributes:
        accumulator: The sum of the squared gradients, if the optimizer has one.
    """

    accumulator: tf.Variable | None = None

    def __init__(
        self, variable: tf.Variable, learning_rate: float, constraint: Constraint | None = None
    ) -> None:
        self.variable = variable
        self._learning_rate = learning_rate
        self._constraint = constraint

    @abstractmethod
    def apply_sparse(self, gradients: Sequence[RowGradient]) -> None:
        """Take one step on the sum of each id's `gradients`."""

    @abstractmethod
    def apply_dense(self, gradient: tf.Tensor) -> None:
        """Take one step on a `gradient` that has the shape of the variable."""

    def _get_sparse_ids(self, gradients: Sequence[RowGradient]) -> tf.Tensor | None:
        """Return the ids of all `gradients`, or None if a dense update costs no more."""
        ids = tf.concat([ids for ids, _ in gradients], axis=0)
        return ids if _SPARSE_ROW_COST * ids.shape[0] < self.variable.shape[0] else None

    def _write_constrained(self, ids: tf.Tensor | None, rows: tf.Tensor) -> None:
        _write_rows(self.variable, ids, self._constraint(rows) if self._constraint else rows)


class SGD(RowOptimizer):
    """Stochastic gradient descent without momentum."""

    def apply_sparse(self, gradients: Sequence[RowGradient]) -> None:
        for ids, rows in gradients:
            step = -self._learning_rate * rows
            tf.raw_ops.ResourceScatterAdd(resource=self.variable.handle, indices=ids, updates=step)
        if self._constraint:
            ids = self._get_sparse_ids(gradients)
            self._write_constrained(ids, _read_rows(self.variable, ids))

    def apply_dense(self, gradient: tf.Tensor) -> None:
        self._write_constrained(None, self.variable - self._learning_rate * gradient)


class Adagrad(RowOptimizer):
    """Adagrad with an accumulator that starts at zero."""

    def __init__(
        self, variable: tf.Variable, learning_rate: float, constraint: Constraint | None = None
    ) -> None:
        super().__init__(variable, learning_rate, constraint)
        self.accumulator = tf.Variable(tf.zeros(variable.shape))
        # A scratch buffer: for each id, the index of one of its occurrences in the current batch.
        self._batch_indices = tf.Variable(tf.zeros(variable.shape[:1], tf.int64))

    def apply_sparse(self, gradients: Sequence[RowGradient]) -> None:
        ids = self._get_sparse_ids(gradients)
        if ids is None:
            self.apply_dense(_sum_by_id(gradients, self.variable.shape[0]))
            return
        _write_rows(self._batch_indices, ids, tf.range(ids.shape[0], dtype=tf.int64))
        get_indices = partial(tf.gather, self._batch_indices)
        reindexed = [RowGradient(get_indices(x.ids), x.rows) for x in gradients]
        sums = _sum_by_id(reindexed, ids.shape[0])
        # Every occurrence of an id gets the same sum, and therefore writes the same row.
        self._update_rows(ids, tf.gather(sums, get_indices(ids)))

    def apply_dense(self, gradient: tf.Tensor) -> None:
        self._update_rows(None, gradient)

    def _update_rows(self, ids: tf.Tensor | None, gradient: tf.Tensor) -> None:
        accumulated = _read_rows(self.accumulator, ids) + tf.square(gradient)
        _write_rows(self.accumulator, ids, accumulated)
        step = self._learning_rate * gradient * _compute_rsqrt(accumulated)
        self._write_constrained(ids, _read_rows(self.variable, ids) - step)


OPTIMIZERS: dict[str, type[RowOptimizer]] = {"adagrad": Adagrad, "sgd": SGD}


def _compute_rsqrt(accumulated: tf.Tensor) -> tf.Tensor:
    # On a CPU, XLA does not vectorize square roots along short rows, only in one flat loop.
    roots = add_optimization_barrier(tf.math.rsqrt(tf.reshape(accumulated, [-1]) + _EPSILON))
    return tf.reshape(roots, accumulated.shape)


def _sum_by_id(gradients: Sequence[RowGradient], row_count: int) -> tf.Tensor:
    sums = tf.zeros([row_count, gradients[0].rows.shape[1]])
    for ids, rows in gradients:
        sums = tf.tensor_scatter_nd_add(sums, ids[:, None], rows)
    return sums


def _read_rows(variable: tf.Variable, ids: tf.Tensor | None) -> tf.Tensor:
    """Read the rows `ids`, or all rows if `ids` is None."""
    return variable if ids is None else tf.gather(variable, ids)


def _write_rows(variable: tf.Variable, ids: tf.Tensor | None, rows: tf.Tensor) -> None:
    # Through the handle, each replica writes its local copy. All replicas write the same values.
    if ids is None:
        tf.raw_ops.AssignVariableOp(resource=variable.handle, value=rows)
    else:
        tf.raw_ops.ResourceScatterUpdate(resource=variable.handle, indices=ids, updates=rows)
