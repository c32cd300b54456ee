"""Writes the artifacts of a run, each after those that it depends on."""

from kbtext.data.graph import SPLITS
from kbtext.runs.artifacts import RunArtifacts
from kbtext.runs.run import Run
from kbtext.storage.checkpoint import Checkpoint, Weights, find_best_epoch
from kbtext.storage.run_directory import RunDirectory
from kbtext.storage.stored_run import StoredRun


def store_results(run: Run, directory: RunDirectory, *, has_metrics: bool = True) -> StoredRun:
    """Write the ranking stages and the metrics of `run`, whose checkpoint is in `directory`."""
    artifacts = run.artifacts
    if artifacts.retriever or not artifacts.evidence:
        directory.delete_derived_artifacts()
    if artifacts.retriever:
        directory.write_retriever(artifacts.retriever)
    if artifacts.evidence:
        directory.write_evidence(artifacts.evidence.to_arrays(), artifacts.classifier)
    if artifacts.reranker is not None:
        directory.write_reranker(artifacts.reranker)
    directory.write_description(run.settings, directory.read_fingerprint())
    if has_metrics:
        directory.write_metrics({split: run.evaluate(split) for split in SPLITS[1:]})
    return StoredRun(directory, directory.compute_model_version())


def store_refit(artifacts: RunArtifacts, directory: RunDirectory) -> None:
    """Write the refit of `artifacts` to `directory`, if they have one."""
    if artifacts.refit:
        weights, evidence, held_out_model = artifacts.refit
        directory.write_refit(weights, evidence.to_arrays() if evidence else None, held_out_model)


def store_derived_run(
    run: Run, accumulators: Weights, directory: RunDirectory, *, has_metrics: bool = True
) -> StoredRun:
    """Write `run`, whose weights were not trained in `directory`, beside its data there."""
    artifacts, weights = run.artifacts, run.artifacts.weights
    averaged_weights = weights if run.settings.average_weights else {}
    best_weights = weights if find_best_epoch(run.history) < len(run.history) else {}
    directory.write_checkpoint(
        Checkpoint(run.history, weights, accumulators, averaged_weights, best_weights)
    )
    stored = store_results(run, directory, has_metrics=has_metrics)
    if artifacts.held_out_model:
        directory.write_held_out_model(artifacts.held_out_model)
    store_refit(artifacts, directory)
    return stored
