"""The Keras callbacks of a training run, in the order in which they must be called.

Keras counts `epoch` from 0, whereas `Epoch.number` and all messages count from 1.
"""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from kbtext.data.graph import RELATION, SIDES, Field
from kbtext.embeddings.representation import Embeddings
from kbtext.errors import DivergedError, NotFiniteError
from kbtext.evaluation.metrics import build_filter_index, summarize_ranks
from kbtext.ranking.ranker import Ranker, create_backend
from kbtext.storage.checkpoint import (
    Checkpoint,
    Epoch,
    ModelState,
    Weights,
    find_best_epoch,
    get_stop_reason,
)
from kbtext.training.objective import TOTAL_LOSS
from kbtext.training.replicas import average_across_replicas
from kbtext.training.shards import ShardGroup
from kbtext.training.state import TrainingState
from kbtext.utils.progress import ProgressCallback

log = logging.getLogger(__name__)


class TrainingCallback(keras.callbacks.Callback):
    """A callback that reads or updates the shared `state`."""

    def __init__(self, state: TrainingState) -> None:
        super().__init__()
        self.state = state


class DivergenceCheck(TrainingCallback):
    """Raises `DivergedError` as soon as the loss is NaN or infinite."""

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not math.isfinite(logs[TOTAL_LOSS]):
            raise DivergedError(len(self.state.history) + 1, self.state.settings.learning_rate)


class ProgressReporter(TrainingCallback):
    """Calls `progress` with the completed fraction of all epochs, and the mean loss."""

    def __init__(self, state: TrainingState, progress: ProgressCallback) -> None:
        super().__init__(state)
        self._progress = progress

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        epoch, epoch_count = len(self.state.history), self.params["epochs"]
        fraction = (epoch + (batch + 1) / self.params["steps"]) / epoch_count
        self._progress(fraction, f"epoch {epoch + 1}/{epoch_count}  loss {logs[TOTAL_LOSS]:.3f}")


class HistoryRecorder(TrainingCallback):
    """Appends each epoch to the history. Its duration excludes the callbacks that follow."""

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._start_time = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        seconds = time.perf_counter() - self._start_time
        self.state.history.append(Epoch(epoch + 1, seconds, dict(logs)))


class ModelSnapshot(TrainingCallback):
    """Reads the model's state after each epoch whose weights are averaged or validated."""

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        # A snapshot shares memory with the tables, so the next step would have to copy them.
        self.state.snapshot = ModelState({}, {})

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        is_due = self.state.is_validation_due
        if is_due or self.state.settings.average_weights:
            self.state.snapshot = self.model.get_state(include_accumulators=is_due)


class WeightAveraging(TrainingCallback):
    """Maintains a running average in which epoch n has the weight n(n + 1)(n + 2)."""

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        rate, previous = 4 / (len(self.state.history) + 3), self.state.averaged_weights
        self.state.averaged_weights = {
            key: rate * values + (1 - rate) * previous.get(key, 0)
            for key, values in self.state.snapshot.weights.items()
        }


class Validation(TrainingCallback):
    """Ranks a fixed sample of valid, records the metrics, and tracks the best weights."""

    def __init__(self, state: TrainingState, shard_group: ShardGroup | None = None) -> None:
        super().__init__(state)
        self._shard_group = shard_group

    def on_train_begin(self, logs: Any = None) -> None:
        graph, sample_size = self.model.graph, self.state.settings.valid_sample
        valid = graph.select_valid_for_fitting()
        self._triples = valid[np.random.default_rng(0).permutation(len(valid))[:sample_size]]
        self._filter_indexes = {side: build_filter_index(graph, side) for side in SIDES}
        self._backend = create_backend(self.model.scorer)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        state, number = self.state, epoch + 1
        if not state.is_validation_due:
            return
        try:
            metrics = self.compute_metrics(state.validation_weights)
        except NotFiniteError:
            raise DivergedError(number, state.settings.learning_rate) from None
        state.history[-1] = replace(state.history[-1], valid=metrics)
        log.info("epoch %d: loss %.4f, valid MRR %.4f", number, logs[TOTAL_LOSS], metrics["mrr"])
        assert state.settings.validate_every
        if find_best_epoch(state.history, every=state.settings.validate_every) == number:
            state.best_weights = state.validation_weights

    def compute_metrics(self, weights: Weights) -> dict[str, float]:
        """Compute the filtered entity metrics of `weights` on the sample."""
        ranker = Ranker(self._backend, embeddings := Embeddings.from_weights(weights))
        if self._shard_group:
            ranker = self._shard_group.create_ranker(self._backend, embeddings, self.model.graph)
        ranks: dict[Field, Any] = {
            side: ranker.compute_ranks(self._triples, side, filter_index)
            for side, filter_index in self._filter_indexes.items()
        }
        metrics = summarize_ranks(ranks, self._triples[:, RELATION])["entity"]["filtered"]["micro"]
        # Workers may round differently, but all must stop at the same epoch.
        mrr = average_across_replicas(self.model.distribute_strategy, metrics["mrr"])
        return metrics | {"mrr": mrr}


class Checkpointing(TrainingCallback):
    """Calls `on_checkpoint` with a new checkpoint after each validation."""

    def __init__(self, state: TrainingState, on_checkpoint: Callable[[Checkpoint], None]) -> None:
        super().__init__(state)
        self._on_checkpoint = on_checkpoint

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.state.is_validation_due:
            self._on_checkpoint(self.state.create_checkpoint())


class EarlyStopping(TrainingCallback):
    """Stops training after `settings.patience` scheduled validations without a higher MRR."""

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        history, settings = self.state.history, self.state.settings
        if self.state.is_validation_due and get_stop_reason(history, settings) == "patience":
            log.info(
                "Stopping early: valid MRR did not improve in %d validations", settings.patience
            )
            self.model.stop_training = True
