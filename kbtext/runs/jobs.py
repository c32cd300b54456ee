"""Prepares a training job, new or resumed. This is the only step in which the two differ."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kbtext.config import Settings
from kbtext.data.training_data import TrainingData
from kbtext.data.triples import Facts
from kbtext.errors import InvalidArgumentError
from kbtext.recipes import read_recipe
from kbtext.runs.initialization import create_placeholder_weights, read_initial_weights
from kbtext.runs.inputs import DATA_SETTINGS, compute_data_fingerprint, read_training_data
from kbtext.runs.resumed_data import read_resumed_data
from kbtext.runs.settings import resolve_settings
from kbtext.storage.checkpoint import Checkpoint, Weights, get_stop_reason
from kbtext.storage.run_directory import RunDirectory
from kbtext.storage.stored_data import StoredTrainingData
from kbtext.training.initial_weights import InitialWeights
from kbtext.utils.cluster import count_workers, is_chief, is_worker

log = logging.getLogger(__name__)

_LIMIT_SETTINGS = {"epochs", "patience"}
_RESUME_SETTINGS = {
    *DATA_SETTINGS,
    *_LIMIT_SETTINGS,
    *("devices", "shards", "evidence", "evidence_fit", "reader_epochs", "rerank", "refit"),
}


@dataclass(frozen=True, eq=False)
class TrainingJob:
    """The validated input of the pipeline.

    Attributes:
        settings: The settings, with all defaults resolved.
        data: The graph and the text.
        initial_weights: The weights that do not start at random.
        directory: The locked run directory, or None if this process writes nothing.
        checkpoint: The state to resume from, if any.
        retriever: The description retriever of the run that is resumed, if it has one.
        shard_directory: Where every worker writes its rows, if the entity table is sharded.
    """

    settings: Settings
    data: TrainingData
    initial_weights: InitialWeights
    directory: RunDirectory | None = None
    checkpoint: Checkpoint | None = None
    retriever: Weights | None = None
    shard_directory: Path | None = None


@contextmanager
def open_new_job(
    overrides: Mapping[str, Any],
    recipe: str | Path | None,
    facts: Facts | None,
    directory: RunDirectory | None,
    *,
    overwrite: bool,
) -> Iterator[TrainingJob]:
    """Read the inputs of a new run, and store them in `directory`, which the block has locked."""
    settings = resolve_settings(overrides, recipe=recipe)
    shard_directory = _get_shard_directory(settings, directory)
    if directory:
        directory.check_available(overwrite=overwrite)
    data = read_training_data(settings, facts)
    if shard_directory and data.source:
        raise InvalidArgumentError("shards: expected 1 for a dataset with an inference graph")
    settings = resolve_settings(overrides, recipe=recipe, data=data.source or data)
    initial_weights = read_initial_weights(settings, (data.source or data).graph)
    if not (is_chief() and directory):
        yield TrainingJob(settings, data, initial_weights, shard_directory=shard_directory)
        return
    with directory.acquire_lock():
        directory.check_available(overwrite=overwrite)  # Another run may have finished meanwhile.
        with directory.replace_run():
            directory.write_data(data)
            directory.write_description(settings, compute_data_fingerprint(settings, data))
            yield TrainingJob(
                settings, data, initial_weights, directory, shard_directory=shard_directory
            )


@contextmanager
def open_resumed_job(
    overrides: Mapping[str, Any],
    recipe: str | Path | None,
    facts: Facts | None,
    directory: RunDirectory,
) -> Iterator[TrainingJob]:
    """Read the state of the run in `directory`, and check that the other arguments match it."""
    stored, fingerprint = directory.read_settings(), directory.read_fingerprint()
    settings = resolve_settings(overrides, recipe=recipe, base=stored)
    with directory.acquire_lock() if is_chief() else nullcontext():
        if {*overrides, *read_recipe(recipe)} & DATA_SETTINGS:
            data = read_resumed_data(settings, facts, directory)
        else:
            log.info("Resuming on the copy of the data in %s", directory.path)
            data = StoredTrainingData(directory)
        if data.graph.background is not None:
            raise InvalidArgumentError(
                f"cannot resume {directory.path}: it holds the inference graph, not the graph that "
                "it was trained on. Train it again with --overwrite"
            )
        settings = settings.resolve_data_defaults(len(data.graph.train))
        _check_unchanged(settings, stored, directory)

        checkpoint = directory.read_checkpoint() if directory.has_checkpoint else None
        retriever = directory.read_retriever()
        if checkpoint and not (settings.requires_second_model or settings.refit):
            initial_weights = create_placeholder_weights(checkpoint.last_weights)
        else:
            initial_weights = read_initial_weights(settings, data.graph)

        shard_directory = None
        if checkpoint and (reason := get_stop_reason(checkpoint.history, settings)):
            log.log(
                logging.INFO if {"evidence", "rerank", "refit"} & {*overrides} else logging.WARNING,
                "Training ended at epoch %d. To continue, raise --%s above %d",
                *(len(checkpoint.history), reason, getattr(settings, reason)),
            )
            # A finished run keeps its limits, and its description until new evidence is ready.
            if settings.shards > 1:  # No worker will split the table again.
                settings = resolve_settings({"shards": stored.shards}, base=settings)
            if get_stop_reason(checkpoint.history, stored):
                settings = settings.model_copy(update=stored.model_dump(include=_LIMIT_SETTINGS))
        else:
            shard_directory = _get_shard_directory(settings, directory)
            if is_chief():
                directory.write_description(settings, fingerprint)
        writable = directory if is_chief() else None
        yield TrainingJob(
            settings, data, initial_weights, writable, checkpoint, retriever, shard_directory
        )


def _get_shard_directory(settings: Settings, directory: RunDirectory | None) -> Path | None:
    """Return None if the entity table is whole. Otherwise check that it can be sharded."""
    if settings.shards == 1:
        return None
    if not is_worker():
        raise InvalidArgumentError(
            f"shards={settings.shards} needs as many workers, but TF_CONFIG names none. Set it, or "
            "pass --shards 1"
        )
    if settings.shards != (worker_count := count_workers()):
        raise InvalidArgumentError(
            f"shards: expected {worker_count}, the number of workers in TF_CONFIG; got "
            f"{settings.shards}. Pass --shards {worker_count}, or start {settings.shards} workers"
        )
    if not directory:
        raise InvalidArgumentError("--shards needs --out, a directory that all workers share")
    return directory.shard_directory


def _check_unchanged(settings: Settings, stored: Settings, directory: RunDirectory) -> None:
    changes = [
        f"{name} was {value}, not {getattr(settings, name)}"
        for name, value in stored
        if name not in _RESUME_SETTINGS and value != getattr(settings, name)
    ]
    if changes:
        raise InvalidArgumentError(f"cannot resume {directory.path}: {'; '.join(changes)}")
