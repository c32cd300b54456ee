"""Trains one trial, and stops it early if it is pruned or exceeds the deadline."""

import time
from collections.abc import Mapping
from typing import Any

import optuna

from kbtext.runs.api import fit
from kbtext.storage.checkpoint import Epoch
from kbtext.utils.logs import silence_logger
from kbtext.utils.progress import ProgressCallback


class TrialTimeoutError(Exception):
    """The deadline of the search passed during a trial."""


def train_trial(
    trial: optuna.Trial,
    settings: Mapping[str, Any],
    deadline: float,
    progress: ProgressCallback | None,
) -> float:
    """Return the best validation MRR. Without `out`, `fit` does not evaluate the test split."""
    validation_mrrs: list[float] = []

    def on_progress(fraction: float, message: str) -> None:
        if time.monotonic() > deadline:
            raise TrialTimeoutError
        if progress:
            progress(fraction, f"trial {trial.number}  {message}")

    def on_validation(epoch: Epoch) -> None:
        validation_mrrs.append(epoch.valid["mrr"])
        best_mrr = max(validation_mrrs)
        trial.report(best_mrr, len(validation_mrrs))
        # Pruning after the last epoch would save no time, and could discard the best result.
        if epoch.number < settings["epochs"] and trial.should_prune():
            raise optuna.TrialPruned(f"pruned at epoch {epoch.number}, valid MRR {best_mrr:.4f}")

    with silence_logger("kbtext"):  # Each trial would log the same messages about the data.
        # These stages follow the last validation, so they cannot change a trial's result.
        stages = {"descriptions": None, "evidence": "none", "rerank": False, "refit": False}
        settings = {**settings, **stages}
        fit(progress=on_progress, on_check=on_validation, **settings)
    return max(validation_mrrs)
