"""`kbtext.fit` and `kbtext.load`. Settings and files are validated before TensorFlow loads."""

import logging
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal

from kbtext.errors import InvalidArgumentError
from kbtext.evidence.evidence import Evidence
from kbtext.runs.artifacts import Refit, RunArtifacts
from kbtext.runs.interactive_progress import resolve_progress
from kbtext.runs.jobs import open_new_job, open_resumed_job
from kbtext.runs.run import Run
from kbtext.storage import keys
from kbtext.storage.checkpoint import Epoch, get_stop_reason
from kbtext.storage.run_directory import RunDirectory
from kbtext.storage.stored_data import StoredTrainingData
from kbtext.storage.stored_run import StoredRun
from kbtext.utils.process import configure_tensorflow, prepare_process
from kbtext.utils.progress import ProgressCallback

log = logging.getLogger(__name__)


def fit(
    *,
    config: str | Path | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: ProgressCallback | Literal[False] | None = None,
    on_check: Callable[[Epoch], None] | None = None,
    **settings: Any,
) -> Run:
    """Train a model.

    Args:
        config: A recipe: the name of a bundled one, or the path of a YAML file of settings.
        out: The run directory, which receives the data, the weights, and the metrics on valid and
            test. Without it, nothing is written and test is not evaluated.
        resume: Continue the run in `out`.
        overwrite: Replace the run in `out`.
        progress: Called during training with the completed fraction and a one-line description.
            By default, a notebook or an interactive interpreter shows a bar. False hides it.
        on_check: Called with each `Epoch` that has been validated.
        **settings: Any settings, which override `config`. `dataset` may also be a pandas
            DataFrame, a list of `(head, relation, tail)` tuples, or a dictionary of either with
            the keys `train`, `test` and optionally `valid`.

    Returns:
        The trained run, with the weights that had the highest valid MRR.

    Raises:
        InvalidArgumentError: If a setting is invalid, or `out` cannot be used as requested.
        InvalidDataError: If an input file is missing or malformed.
        DivergedError: If the loss becomes NaN or infinite.

    Example:
        >>> run = kbtext.fit(dataset="UMLS", scorer="complex", out="runs/umls")
    """
    prepare_process()
    facts = None
    if not isinstance(settings.get("dataset"), str | os.PathLike | None):
        facts, settings["dataset"] = settings["dataset"], "(given in Python)"
        if isinstance(facts, Iterator):  # Resuming may read it twice.
            facts = list(facts)
    directory = None if out is None else RunDirectory(out)
    if not resume:
        job_context = open_new_job(settings, config, facts, directory, overwrite=overwrite)
    elif directory and not overwrite:
        job_context = open_resumed_job(settings, config, facts, directory)
    else:
        raise InvalidArgumentError("--resume needs --out, the run to continue, and no --overwrite")
    with job_context as job, resolve_progress(progress) as on_progress:
        from kbtext.runs import pipeline, transfer  # Imports TensorFlow.

        run_job = transfer.run_transfer if job.data.source else pipeline.run_pipeline
        return run_job(job, on_progress, on_check)


def load(path: str | Path) -> Run:
    """Open a run directory. Loading never runs code from it, nor imports a module that it names.

    Args:
        path: The directory that `fit` or `kbtext train` wrote.

    Returns:
        The run, with the weights that had the highest valid MRR.

    Raises:
        InvalidArgumentError: If `path` is not a run, or has no weights yet.
        MissingComponentError: If the run's scorer is neither registered nor installed.
        CorruptRunError: If a file of the run is corrupt, was edited, or is from another run.
    """
    configure_tensorflow()
    directory = RunDirectory(path)
    settings, version = directory.read_settings(), directory.compute_model_version()
    history, weights = directory.read_selected_weights()
    data, retriever = StoredTrainingData(directory), directory.read_retriever()
    if retriever:
        weights[keys.ENTITIES][data.graph.trained_entity_count :] = retriever[
            keys.UNTRAINED_VECTORS
        ]
    evidence = directory.read_evidence(partial(Evidence.from_arrays, data.graph))
    stored_refit = directory.read_refit(
        lambda x: Evidence.from_arrays(data.graph.merge_splits(), x)
    )
    refit = Refit(*stored_refit) if stored_refit else None
    artifacts = RunArtifacts(
        history,
        weights,
        evidence,
        directory.read_classifier(),
        directory.read_reranker(),
        directory.read_held_out_model(),
        refit,
        retriever,
    )
    if not get_stop_reason(history, settings):
        log.warning("%s is unfinished, at epoch %d of %d", path, len(history), settings.epochs)
    if not (settings.has_embeddings or evidence):
        raise InvalidArgumentError(
            f"{path} has nothing to rank with yet: --resume will fit its evidence"
        )
    for stage, is_enabled, artifact in (
        ("description retriever", settings.descriptions, retriever),
        ("evidence", settings.sources, evidence),
        ("reranker", settings.rerank, artifacts.reranker),
        ("refit", settings.refit, refit),
    ):
        if is_enabled and artifact is None:
            log.warning("%s has no %s yet: --resume will fit it", path, stage)
    return Run(settings, data, artifacts, StoredRun(directory, version))
