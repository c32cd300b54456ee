"""An exported training step. It needs only NumPy, as the replaying machine lacks TensorFlow."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class VariableSpec(NamedTuple):
    """The input of `generate_values`. Storing this keeps embedding tables out of the file."""

    shape: Sequence[int]
    is_float: bool
    is_positive: bool


@dataclass(frozen=True)
class ExportedStep:
    """An XLA program with its inputs, and the outputs that TensorFlow computed.

    Attributes:
        program: StableHLO that maps the batch and the variables to the losses and the variables.
        batch: The flattened batch.
        triple_count: The number of training triples in `batch`.
        variables: The specification of each variable, in the order of the program's arguments.
        expected_losses: The value of each loss term, or each output of a ranking program.
        expected_updates: The concatenated result of `project_updates`.
    """

    program: str
    batch: list[NDArray]
    triple_count: int
    variables: list[VariableSpec]
    expected_losses: NDArray
    expected_updates: NDArray

    def compute_error(self, losses: NDArray, updates: list[NDArray]) -> float:
        """Return the largest relative error in any of `losses`, or in any variable's `updates`."""
        boundaries = np.cumsum([len(update) for update in updates[:-1]])
        expected_updates = np.split(self.expected_updates, boundaries) if updates else []
        expected = [*self.expected_losses, *expected_updates]
        pairs = zip([*losses, *updates], expected, strict=True)
        return np.max([np.linalg.norm(x - y) / (np.linalg.norm(y) or 1) for x, y in pairs])

    def save(self, path: Path) -> None:
        arrays = vars(self) | {"program": self.program.encode()}
        arrays["variables"] = json.dumps(self.variables)
        np.savez_compressed(path, *arrays.pop("batch"), **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = dict(np.load(path))
        return cls(
            program=arrays.pop("program").item().decode(),
            triple_count=arrays.pop("triple_count").item(),
            variables=[VariableSpec(*row) for row in json.loads(arrays.pop("variables").item())],
            expected_losses=arrays.pop("expected_losses"),
            expected_updates=arrays.pop("expected_updates"),
            batch=list(arrays.values()),
        )


def generate_values(variables: Sequence[VariableSpec]) -> list[NDArray]:
    """Return seeded initial values for `variables`, which are the same on every machine."""
    rng, values = np.random.default_rng(0), []
    for shape, is_float, is_positive in variables:
        sample = rng.uniform(0.01 if is_positive else -0.3, 0.3, shape)
        values.append(sample.astype(np.float32 if is_float else np.int64))
    return values


def project_updates(old_values: Iterable[NDArray], new_values: Iterable[NDArray]) -> list[NDArray]:
    """For each float variable, project the update of every row onto one seeded random vector."""
    rng, projections = np.random.default_rng(1), []
    for old, new in zip(old_values, new_values, strict=True):
        if old.dtype == np.float32 and old.size:
            row_updates = np.reshape(np.asarray(new) - old, [len(old), -1])
            projections.append(row_updates @ rng.standard_normal(row_updates.shape[1]))
    return projections
