"""A gradient tape for steps that read their tables by row."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import keras
import tensorflow as tf

from kbtext.embeddings.optimizers import RowGradient, RowOptimizer


class Gradients(NamedTuple):
    """The gradients of one step, by weight name.

    Attributes:
        sparse: For each table that was read by row, the gradient of each lookup.
        dense: The gradient of each weight that was used as a whole.
    """

    sparse: dict[str, list[RowGradient]]
    dense: dict[str, tf.Tensor]

    def apply(self, optimizers: Mapping[str, RowOptimizer]) -> None:
        """Update each weight that has both a gradient and an entry in `optimizers`, by name."""
        for name, row_gradients in self.sparse.items():
            if name in optimizers:
                optimizers[name].apply_sparse(row_gradients)
        for name, gradient in self.dense.items():
            if name in optimizers:
                optimizers[name].apply_dense(gradient)


class FetchedRows(NamedTuple):
    """The `rows` of a sharded table that one step uses, and their `ids` in that table."""

    ids: tf.Tensor
    rows: tf.Tensor


class RowTape:
    """Keeps each lookup's gradient separate, where `tf.GradientTape` would concatenate them.

    Args:
        dense_weights: The weights that are used as a whole, and not through `gather_rows`.
        fetched_rows: By name, the rows that replace a table. Its lookups index these rows,
            and its gradients have their ids.
    """

    def __init__(
        self,
        dense_weights: Sequence[keras.Variable],
        fetched_rows: Mapping[str, FetchedRows] | None = None,
    ) -> None:
        self._fetched_rows = fetched_rows or {}
        self._tape = tf.GradientTape(watch_accessed_variables=False)
        self._dense_variables = {weight.name: weight.value for weight in dense_weights}
        self._lookups: list[tuple[str, tf.Tensor, tf.Tensor]] = []  # Table name, ids and rows.

    def __enter__(self) -> Self:
        self._tape.__enter__().watch(list(self._dense_variables.values()))
        return self

    def __exit__(self, *exception_info: Any) -> None:
        self._tape.__exit__(*exception_info)

    def gather_rows(self, table: keras.Variable, ids: tf.Tensor) -> tf.Tensor:
        """Return and watch the rows `ids` of `table`, with shape `(*ids.shape, row_size)`."""
        flat_ids = tf.reshape(ids, [-1])
        if fetched := self._fetched_rows.get(table.name):
            flat_ids, rows = (tf.gather(x, flat_ids) for x in fetched)
        else:
            rows = tf.gather(table.value, flat_ids)
        self._tape.watch(rows)
        self._lookups.append((table.name, flat_ids, rows))
        return tf.reshape(rows, [*ids.shape, table.shape[1]])

    def compute_gradients(self, loss: tf.Tensor) -> Gradients:
        """Differentiate `loss` with respect to every lookup and every dense weight."""
        sources = [rows for *_, rows in self._lookups], self._dense_variables
        lookup_gradients, dense = self._tape.gradient(loss, sources)
        sparse = defaultdict(list)
        for (name, ids, _), gradient in zip(self._lookups, lookup_gradients, strict=True):
            if gradient is not None and gradient.shape[-1]:
                sparse[name].append(RowGradient(ids, tf.convert_to_tensor(gradient)))
        return Gradients(dict(sparse), dense)
