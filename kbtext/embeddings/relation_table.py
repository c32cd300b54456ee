"""The trainable parameters of the relations."""

import keras
import numpy as np
import tensorflow as tf

from kbtext.embeddings.optimizer_group import OptimizerGroup
from kbtext.embeddings.optimizers import OPTIMIZERS
from kbtext.embeddings.options import TableOptions
from kbtext.embeddings.row_tape import Gradients
from kbtext.embeddings.weights import RowReader, add_weight, gather_rows, sample_normal
from kbtext.scorers.base import Parameters, Scorer
from kbtext.storage import keys
from kbtext.storage.checkpoint import ModelState


class RelationTable(keras.layers.Layer):
    """One table for each parameter of the scorer, since splitting packed rows would slow a step.

    Args:
        relation_count: The number of rows in each table.
        scorer: Determines the parameters, their shapes and their identity values.
        options: How the rows are initialized and updated.
    """

    def __init__(self, relation_count: int, scorer: Scorer, options: TableOptions) -> None:
        super().__init__(name="relations")
        self._get_shapes = scorer.shapes
        self.optimizer_group = OptimizerGroup()
        self.tables = []
        identities = keras.tree.flatten_with_path(scorer.create_identity())
        for index, (path, identity) in enumerate(identities):
            shape = relation_count, identity.shape.num_elements()
            values = sample_normal([options.seed, index + 1], *shape, scale=options.init_scale)
            if identity_scale := options.init_identity + options.init_head * (path[-1] == "head"):
                values += identity_scale * np.ravel(identity)
            table = add_weight(self, f"relations.{index}", values)
            self.optimizer_group.add_optimizer(
                keys.RELATIONS, table, OPTIMIZERS[options.optimizer], options.learning_rate
            )
            self.tables.append(table)
        self.built = True

    def call(self, ids: tf.Tensor) -> Parameters:
        return self.look_up(ids)

    def look_up(self, ids: tf.Tensor, read_rows: RowReader = gather_rows) -> Parameters:
        """Return parameters whose leading axes are `ids.shape`, reading tables by `read_rows`."""
        shapes = self._get_shapes()
        parameters = [
            tf.reshape(read_rows(table, ids), [*ids.shape, *shape])
            for table, shape in zip(self.tables, tf.nest.flatten(shapes), strict=True)
        ]
        return tf.nest.pack_sequence_as(shapes, parameters)

    def apply_gradients(self, gradients: Gradients) -> None:
        """Take one optimizer step, ignoring the `gradients` of other layers' weights."""
        self.optimizer_group.apply_gradients(gradients)

    def get_state(self, *, include_accumulators: bool = True) -> ModelState:
        """Return the packed parameters, and their accumulators, under `keys.RELATIONS`."""
        return self.optimizer_group.get_state(include_accumulators=include_accumulators)

    def set_state(self, state: ModelState) -> None:
        """Restore a `state` from `get_state`, ignoring the keys of other layers."""
        self.optimizer_group.set_state(state)
