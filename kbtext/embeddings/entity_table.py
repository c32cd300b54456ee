"""Trainable entity vectors: the interface that training uses, and the lookup table."""

from abc import abstractmethod

import keras
import numpy as np
import tensorflow as tf

from kbtext.embeddings.optimizer_group import OptimizerGroup
from kbtext.embeddings.optimizers import OPTIMIZERS, Adagrad
from kbtext.embeddings.options import TableOptions
from kbtext.embeddings.representation import EntityRepresentation
from kbtext.embeddings.row_tape import Gradients
from kbtext.embeddings.weights import RowReader, add_weight, gather_rows, sample_normal
from kbtext.scorers.base import Scorer
from kbtext.storage import keys
from kbtext.storage.checkpoint import ModelState
from kbtext.utils.arrays import Float32Array, IntArray, SparseRows

# Every entity passes through the projection, so the table's rate would destroy it in one step.
_PROJECTION_LEARNING_RATE = 0.01


class TrainableEntityRepresentation(EntityRepresentation):
    """All that a model uses of its entity vectors. It does not depend on how they are stored.

    Attributes:
        dense_weights: The weights that `look_up` uses as a whole, and not through `read_rows`.
    """

    dense_weights: list[keras.Variable]

    @abstractmethod
    def look_up(self, ids: tf.Tensor, read_rows: RowReader = gather_rows) -> tf.Tensor:
        """Return vectors of shape `(*ids.shape, entity_size)`, reading tables by `read_rows`."""

    @abstractmethod
    def apply_gradients(self, gradients: Gradients) -> None:
        """Take one optimizer step, ignoring the `gradients` of other layers' weights."""

    @abstractmethod
    def get_state(self, *, include_accumulators: bool = True) -> ModelState:
        """Return read-only arrays by stored key. `keys.ENTITIES` has the vectors of all ids."""

    @abstractmethod
    def set_state(self, state: ModelState) -> None:
        """Restore a `state` from `get_state`, ignoring the keys of other layers."""


class EntityTable(keras.layers.Layer, TrainableEntityRepresentation):
    """One row for each entity, optionally followed by a projection and tanh (Yang et al. 2015).

    Args:
        entity_count: The number of rows.
        scorer: Determines the size of the vectors, and how they are normalized.
        options: How the rows are initialized and updated.
        initial_rows: Pretrained rows. If their size is not the scorer's, a projection is learned.
        first_id: The id of the first row, if the table is a part of a larger one.
    """

    def __init__(
        self,
        entity_count: int,
        scorer: Scorer,
        options: TableOptions,
        initial_rows: SparseRows | None = None,
        first_id: int = 0,
    ) -> None:
        super().__init__(name="entities")
        row_size = initial_rows.values.shape[1] if initial_rows else scorer.entity_size
        self._has_tanh = options.tanh_entities
        self._normalize = scorer.normalize_entities if options.unit_entities else None
        self._is_transformed = self._has_tanh or row_size != scorer.entity_size
        self.optimizer_group = OptimizerGroup()

        shape, scale = (entity_count, row_size), options.init_scale
        values = sample_normal(
            [options.seed, 0], *shape, scale=scale, initial_rows=initial_rows, first_row=first_id
        )
        key = keys.ENTITY_INPUTS if self._is_transformed else keys.ENTITIES
        self.table = add_weight(
            self, key, values, constraint=None if self._is_transformed else self._normalize
        )
        self.optimizer_group.add_optimizer(
            key, self.table, OPTIMIZERS[options.optimizer], options.learning_rate
        )

        self.dense_weights = []
        if row_size != scorer.entity_size:
            shape, scale = (row_size, scorer.entity_size), row_size**-0.5
            values = sample_normal([options.seed, 0, 1], *shape, scale=scale)
            projection = add_weight(self, keys.ENTITY_PROJECTION, values)
            self.optimizer_group.add_optimizer(
                keys.ENTITY_PROJECTION, projection, Adagrad, _PROJECTION_LEARNING_RATE
            )
            self.dense_weights = [projection]
        self.built = True

    @property
    def entity_count(self) -> int:
        return self.table.shape[0]

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return self.look_up(ids)

    def embed(self, ids: IntArray) -> Float32Array:
        return np.asarray(self.look_up(tf.constant(ids, tf.int64)))

    def look_up(self, ids: tf.Tensor, read_rows: RowReader = gather_rows) -> tf.Tensor:
        rows = read_rows(self.table, ids)
        return self._transform_rows(rows) if self._is_transformed else rows

    def apply_gradients(self, gradients: Gradients) -> None:
        self.optimizer_group.apply_gradients(gradients)

    def get_state(self, *, include_accumulators: bool = True) -> ModelState:
        state = self.optimizer_group.get_state(include_accumulators=include_accumulators)
        if self._is_transformed:
            vectors = self._transform_rows(self.table.value.read_value())
            state.weights[keys.ENTITIES] = np.asarray(vectors)
        return state

    def set_state(self, state: ModelState) -> None:
        self.optimizer_group.set_state(state)

    def _transform_rows(self, rows: tf.Tensor) -> tf.Tensor:
        for projection in self.dense_weights:
            rows = tf.tensordot(rows, projection.value, axes=1)
        rows = tf.tanh(rows) if self._has_tanh else rows
        return self._normalize(rows) if self._normalize else rows
