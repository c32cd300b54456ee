"""The training state that a run stores, from which training resumes exactly."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from kbtext.config import Settings
from kbtext.storage import keys
from kbtext.utils.arrays import Float32Array

Weights = dict[str, Float32Array]
"""Arrays by their key in `kbtext.storage.keys`."""


class ModelState(NamedTuple):
    """A model's `weights`, and Adagrad's `accumulators` of squared gradients, by the same keys."""

    weights: Weights
    accumulators: Weights


class ClassifierState(NamedTuple):
    """The token `vocabulary` and the `weights` of a trained relation classifier."""

    vocabulary: list[str]
    weights: Weights


@dataclass(frozen=True)
class Epoch:
    """The record of one training epoch.

    Attributes:
        number: The epoch's number, counted from 1.
        seconds: The training time, without validation.
        losses: The mean of each term of the objective, and their weighted sum as `"loss"`.
        valid: Filtered entity metrics such as `"mrr"`. Empty if the epoch was not validated.
    """

    number: int
    seconds: float
    losses: dict[str, float]
    valid: dict[str, float] = field(default_factory=dict)


History = list[Epoch]


def find_best_epoch(history: History, *, every: int = 1) -> int:
    """Return the earliest multiple of `every` with the highest valid MRR, or 0 if there is none."""
    validated = [epoch for epoch in history if epoch.valid and epoch.number % every == 0]
    return max(validated, key=lambda epoch: epoch.valid["mrr"]).number if validated else 0


def get_stop_reason(history: History, settings: Settings) -> Literal["patience", "epochs"] | None:
    """Return the name of the setting that ends training after `history`, or None to continue."""
    assert settings.epochs and settings.validate_every
    epochs_since_best = len(history) - find_best_epoch(history, every=settings.validate_every)
    if epochs_since_best >= settings.patience * settings.validate_every:
        return "patience"
    return "epochs" if len(history) >= settings.epochs else None


@dataclass(frozen=True)
class Checkpoint:
    """The state of training after a validation.

    The final epoch is always validated, but only scheduled validations select `best_weights` and
    trigger early stopping. Otherwise a resumed run would differ from an uninterrupted one.

    Attributes:
        history: All epochs so far.
        last_weights: The weights after the last epoch.
        accumulators: Adagrad's sums of squared gradients.
        averaged_weights: The running average, if `average_weights` is set. Validation uses it.
        best_weights: The weights of the best scheduled validation. Empty if that is the last
            validation, or if there has been none.
    """

    history: History
    last_weights: Weights
    accumulators: Weights
    averaged_weights: Weights
    best_weights: Weights

    @property
    def selected_weights(self) -> Weights:
        """The weights with the highest valid MRR, which the run uses for prediction."""
        return _select_weights(self.history, self._get_groups().__getitem__)

    def map_entity_tables(self, function: Callable[[str, Any], Any]) -> Self:
        """Replace each array that has a row for each entity by `function(stored_key, array)`."""
        groups = (
            weights
            | {x: function(f"{group}/{x}", weights[x]) for x in keys.ENTITY_TABLES if x in weights}
            for group, weights in self._get_groups().items()
        )
        return type(self)(self.history, *groups)

    def to_arrays(self) -> dict[str, Any]:
        """Encode the checkpoint as the arrays of `checkpoint.npz`."""
        records = [
            {key: getattr(epoch, attribute) for attribute, key in keys.EPOCH.items()}
            for epoch in self.history
        ]
        arrays = {keys.HISTORY: np.array(json.dumps(records).encode())}
        for group, weights in self._get_groups().items():
            arrays |= {f"{group}/{name}": array for name, array in weights.items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Decode the `arrays` that `to_arrays` returns."""
        return cls(_decode_history(arrays), *(_decode_group(arrays, group) for group in _GROUPS))

    def _get_groups(self) -> dict[str, Weights]:
        groups = self.last_weights, self.accumulators, self.averaged_weights, self.best_weights
        return dict(zip(_GROUPS, groups, strict=True))


_GROUPS = keys.LAST_WEIGHTS, keys.ACCUMULATORS, keys.AVERAGED_WEIGHTS, keys.BEST_WEIGHTS


def decode_selected_weights(arrays: Mapping[str, Any]) -> tuple[History, Weights]:
    """Decode a checkpoint's history and selected weights, without reading its other `arrays`."""
    history = _decode_history(arrays)
    return history, _select_weights(history, partial(_decode_group, arrays))


def _select_weights(history: History, get_group: Callable[[str], Weights]) -> Weights:
    if find_best_epoch(history) < len(history):
        return get_group(keys.BEST_WEIGHTS)
    return get_group(keys.AVERAGED_WEIGHTS) or get_group(keys.LAST_WEIGHTS)


def _decode_history(arrays: Mapping[str, Any]) -> History:
    return [
        Epoch(**{attribute: record[key] for attribute, key in keys.EPOCH.items()})
        for record in json.loads(arrays[keys.HISTORY].item())
    ]


def _decode_group(arrays: Mapping[str, Any], group: str) -> Weights:
    return {key.partition("/")[2]: arrays[key] for key in arrays if key.startswith(f"{group}/")}
