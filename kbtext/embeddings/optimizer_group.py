"""The optimizers of one layer, and the conversion of their variables to and from stored arrays."""

from collections.abc import Mapping, Sequence

import keras
import numpy as np
import tensorflow as tf

from kbtext.embeddings.optimizers import RowOptimizer
from kbtext.embeddings.row_tape import Gradients
from kbtext.storage.checkpoint import ModelState, Weights


class OptimizerGroup:
    """Updates a set of weights, and gets and sets their state by stored key.

    Attributes:
        optimizers: The optimizer of each weight, by weight name.
    """

    def __init__(self) -> None:
        self.optimizers: dict[str, RowOptimizer] = {}
        self._variables: dict[str, list[tf.Variable]] = {}
        self._accumulators: dict[str, list[tf.Variable]] = {}

    def add_optimizer(
        self,
        key: str,
        weight: keras.Variable,
        optimizer_class: type[RowOptimizer],
        learning_rate: float,
    ) -> None:
        """Optimize `weight`. Weights with one `key` are stored concatenated on their last axis."""
        optimizer = optimizer_class(weight.value, learning_rate, weight.constraint)
        self.optimizers[weight.name] = optimizer
        self._variables.setdefault(key, []).append(optimizer.variable)
        if optimizer.accumulator is not None:
            self._accumulators.setdefault(key, []).append(optimizer.accumulator)

    def apply_gradients(self, gradients: Gradients) -> None:
        """Update this group's weights, and ignore the `gradients` of any others."""
        gradients.apply(self.optimizers)

    def get_state(self, *, include_accumulators: bool = True) -> ModelState:
        """Return read-only arrays. A key's only variable is not copied until it is next updated."""
        accumulators = _read_arrays(self._accumulators) if include_accumulators else {}
        return ModelState(_read_arrays(self._variables), accumulators)

    def set_state(self, state: ModelState) -> None:
        """Assign this group's keys of `state`. If it has no accumulators, they do not change."""
        _assign_arrays(self._variables, state.weights)
        if state.accumulators:
            _assign_arrays(self._accumulators, state.accumulators)


def _read_arrays(variables_by_key: Mapping[str, Sequence[tf.Variable]]) -> Weights:
    return {
        key: np.asarray(tf.concat([variable.read_value() for variable in variables], axis=-1))
        for key, variables in variables_by_key.items()
    }


def _assign_arrays(variables_by_key: Mapping[str, Sequence[tf.Variable]], arrays: Weights) -> None:
    for key, variables in variables_by_key.items():
        columns = tf.split(arrays[key], [variable.shape[-1] for variable in variables], axis=-1)
        for variable, values in zip(variables, columns, strict=True):
            variable.assign(values)
