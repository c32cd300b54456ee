"""From a training job to a run: embeddings, evidence, reranker, metrics, and the refit."""

import gc
from collections.abc import Callable
from dataclasses import replace

from kbtext.data.splitting import hold_out_train_slice
from kbtext.runs.artifacts import RunArtifacts
from kbtext.runs.description_stage import embed_descriptions
from kbtext.runs.jobs import TrainingJob
from kbtext.runs.run import Run
from kbtext.runs.saving import store_refit, store_results
from kbtext.runs.stages import fit_ranking_stages, refit_model, train_embeddings
from kbtext.storage.checkpoint import Epoch, get_stop_reason
from kbtext.text.corpus import build_corpus
from kbtext.text.options import TextOptions
from kbtext.training.replicas import create_strategy
from kbtext.utils.cluster import is_chief
from kbtext.utils.progress import ProgressCallback


def run_pipeline(
    job: TrainingJob, progress: ProgressCallback | None, on_check: Callable[[Epoch], None] | None
) -> Run:
    """Complete `job`. `progress` and `on_check` are the callbacks of `kbtext.fit`."""
    settings, data, directory, checkpoint = job.settings, job.data, job.directory, job.checkpoint
    # Split first, so that a graph that is too sparse for it is rejected before any training.
    sliced_graph = None
    if settings.requires_second_model:
        sliced_graph = hold_out_train_slice(data.graph, seed=settings.seed)

    is_trained = checkpoint is not None and bool(get_stop_reason(checkpoint.history, settings))
    # TensorFlow must not run anything, such as the tokenizer, before the strategy exists.
    strategy = None if is_trained else create_strategy(settings.devices)
    corpus = None
    if data.text and (settings.text_weight or settings.has_text_evidence):
        corpus = build_corpus(data.text, data.sentences, data.graph, settings.select(TextOptions))
    retriever = None
    if settings.descriptions and is_chief():  # Before training, so that a wrong name fails early.
        retriever = job.retriever or embed_descriptions(settings, data.graph, progress)
    if strategy:
        artifacts = train_embeddings(job, corpus, strategy, progress, on_check)
    else:
        assert checkpoint
        artifacts = RunArtifacts(checkpoint.history, checkpoint.selected_weights)
    gc.collect()  # The Keras model is a reference cycle that holds large tables.
    if not is_chief():
        return Run(settings, data, artifacts)

    artifacts = replace(artifacts, retriever=retriever)
    artifacts = fit_ranking_stages(job, corpus, artifacts, sliced_graph, progress)
    run = Run(settings, data, artifacts)
    stored = store_results(run, directory) if directory else None
    # Other runs fit the probability model only when they are asked for a probability.
    if settings.refit or (settings.rerank and directory):
        artifacts = replace(artifacts, held_out_model=run.held_out_model)
        if directory:
            directory.write_held_out_model(run.held_out_model)
    del run  # Frees its indexes.
    if settings.refit:
        artifacts = replace(artifacts, refit=refit_model(job, corpus, artifacts, progress))
        if directory:
            store_refit(artifacts, directory)
    return Run(settings, data, artifacts, stored)
