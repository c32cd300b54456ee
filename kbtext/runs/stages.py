"""The stages of the pipeline. Each takes the job and earlier results, and returns a value."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import tensorflow as tf

from kbtext.config import Settings
from kbtext.data.graph import Graph
from kbtext.embeddings.representation import Embeddings
from kbtext.evidence.evidence import Evidence
from kbtext.reranking.held_out_model import HeldOutModel
from kbtext.reranking.reranker import fit_reranker
from kbtext.runs.artifacts import Refit, RunArtifacts
from kbtext.runs.description_stage import fit_retriever, record_untrained_vectors
from kbtext.runs.evidence_stage import compute_model_signals, recompute_evidence
from kbtext.runs.jobs import TrainingJob
from kbtext.runs.new_entities import embed_untrained_entities
from kbtext.runs.trained_model import TrainedModel
from kbtext.storage.checkpoint import Epoch, Weights, find_best_epoch
from kbtext.text.corpus import Corpus, read_word_vectors
from kbtext.text.options import TextOptions
from kbtext.training.devices import log_devices
from kbtext.training.initial_weights import InitialWeights
from kbtext.training.memory import check_memory
from kbtext.training.shards import ShardGroup
from kbtext.training.trainer import train_model
from kbtext.utils.logs import silence_logger
from kbtext.utils.progress import ProgressCallback

log = logging.getLogger(__name__)


def train_embeddings(
    job: TrainingJob,
    corpus: Corpus | None,
    strategy: tf.distribute.Strategy,
    progress: ProgressCallback | None,
    on_check: Callable[[Epoch], None] | None,
) -> RunArtifacts:
    """Train the joint model of `job` on the devices of `strategy`, saving checkpoints."""
    settings, directory = job.settings, job.directory
    log_devices()
    check_memory(settings, job.data.graph)
    shard_group = None
    if job.shard_directory:
        entity_count = len(job.data.graph.entities)
        shard_group = ShardGroup(strategy, settings.shards, entity_count, job.shard_directory)
    if directory and corpus and settings.text_weight:
        directory.write_vocabulary(corpus.tokens.vocabulary)
    checkpoint = train_model(
        job.data.graph,
        corpus,
        settings,
        _add_word_vectors(job, corpus),
        strategy=strategy,
        shard_group=shard_group,
        known_negatives=job.data.negatives.get("train"),
        checkpoint=job.checkpoint,
        on_checkpoint=directory.write_checkpoint if directory else None,
        tensorboard_directory=directory.tensorboard_directory if directory else None,
        progress=progress,
        on_check=on_check,
    )
    history = checkpoint.history
    log.info(
        "Trained for %.0f s; keeping epoch %d of %d",
        *(sum(epoch.seconds for epoch in history), find_best_epoch(history), len(history)),
    )
    return RunArtifacts(history, checkpoint.selected_weights)


def fit_ranking_stages(
    job: TrainingJob,
    corpus: Corpus | None,
    artifacts: RunArtifacts,
    sliced_graph: Graph | None,
    progress: ProgressCallback | None,
) -> RunArtifacts:
    """Add the stages after the embeddings, fitted on the slice of `sliced_graph` or else on valid.

    If there are descriptions, `artifacts.retriever` must hold their vectors.
    """
    settings, graph, retriever = job.settings, job.data.graph, artifacts.retriever
    weights = fit_weights = embed_untrained_entities(settings, graph, artifacts.weights, retriever)
    if sliced_graph:
        log.info("Training again without %d triples, to fit on them", len(sliced_graph.valid))
        fit_weights = _train_again(job, corpus, sliced_graph, settings, progress)
        fit_weights = embed_untrained_entities(settings, sliced_graph, fit_weights, retriever)
    fit_model = TrainedModel(settings, sliced_graph or graph, Embeddings.from_weights(fit_weights))
    if retriever:
        retriever = record_untrained_vectors(retriever, weights, graph)
        retriever = fit_retriever(fit_model, retriever, progress)
        fit_model = replace(fit_model, retriever_weights=retriever)
    artifacts = replace(artifacts, weights=weights, retriever=retriever)

    if settings.sources:
        from kbtext.reranking.evidence_weights import fit_evidence_weights  # Slow to import.

        model = TrainedModel(settings, graph, Embeddings.from_weights(weights))
        signals, classifier = compute_model_signals(model, job.data.text, corpus)
        fit_signals = signals
        if sliced_graph:
            fit_signals, _ = compute_model_signals(fit_model, job.data.text, corpus)
        fitted = fit_evidence_weights(fit_signals, fit_model.first_stage, fit_model.graph)
        log.info("With evidence, the cross-validated MRR is %.4f", fitted[1])
        evidence = Evidence.from_signals(graph, signals, *fitted)
        artifacts = replace(artifacts, evidence=evidence, classifier=classifier)
        fit_evidence = Evidence.from_signals(fit_model.graph, fit_signals, *fitted)
        fit_model = replace(fit_model, evidence=fit_evidence)

    if settings.rerank:
        log.info("Fitting the reranker")
        reranker = fit_reranker(fit_model.first_stage, fit_model.feature_extractor, settings.seed)
        if not reranker:
            log.warning("There are too few held-out triples to fit a reranker, so there is none")
        artifacts = replace(artifacts, reranker=reranker)
    return artifacts


def refit_model(
    job: TrainingJob,
    corpus: Corpus | None,
    artifacts: RunArtifacts,
    progress: ProgressCallback | None,
) -> Refit:
    """Train on all three splits as `artifacts` were trained, and recompute their signals.

    The evidence weights, the reranker and the probability model carry over. Training from the same
    initial weights for as many epochs keeps the scores on the scale that those were fitted to.
    """
    graph, epoch_count = job.data.graph.merge_splits(), find_best_epoch(artifacts.history)
    log.info("Training again on all %s facts, for prediction", f"{len(graph.train):,}")
    # No triple is held out, so validation could select nothing.
    schedule = {"epochs": epoch_count, "validate_every": epoch_count, "valid_sample": 1}
    with silence_logger("kbtext.training"):
        settings = job.settings.model_copy(update=schedule)
        weights = _train_again(job, corpus, graph, settings, progress)
    weights = embed_untrained_entities(job.settings, graph, weights, artifacts.retriever)
    model = TrainedModel(job.settings, graph, Embeddings.from_weights(weights))
    evidence = recompute_evidence(model, artifacts.evidence, job.data.text, corpus)
    model = replace(model, evidence=evidence, retriever_weights=artifacts.retriever)
    assert artifacts.held_out_model
    held_out_model = HeldOutModel(model.feature_extractor, artifacts.held_out_model).recalibrate(
        model.first_stage, job.settings.seed
    )
    return Refit(weights, model.evidence, held_out_model)


def _train_again(
    job: TrainingJob,
    corpus: Corpus | None,
    graph: Graph,
    settings: Settings,
    progress: ProgressCallback | None,
) -> Weights:
    # Early stopping uses the real valid split. A held-out slice only filters its ranks.
    filtered_facts = np.concatenate([graph.valid, graph.test])
    checkpoint = train_model(
        replace(graph, valid=job.data.graph.valid, test=filtered_facts),
        corpus,
        settings,
        _add_word_vectors(job, corpus),
        strategy=tf.distribute.get_strategy(),
        known_negatives=job.data.negatives.get("train"),
        progress=progress,
    )
    return checkpoint.selected_weights


def _add_word_vectors(job: TrainingJob, corpus: Corpus | None) -> InitialWeights:
    if not (corpus and job.settings.text_weight) or job.initial_weights.word_vectors:
        return job.initial_weights
    word_vectors = read_word_vectors(corpus.tokens, job.settings.select(TextOptions))
    return replace(job.initial_weights, word_vectors=word_vectors)
