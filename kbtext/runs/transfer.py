"""Trains on one graph, and applies the result to an inference graph with other entities."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kbtext.data.inference_graph import merge_background
from kbtext.embeddings.representation import Embeddings
from kbtext.runs.description_stage import record_untrained_vectors, replace_descriptions
from kbtext.runs.evidence_stage import recompute_evidence
from kbtext.runs.jobs import TrainingJob
from kbtext.runs.new_entities import embed_new_entities, move_entity_rows
from kbtext.runs.pipeline import run_pipeline
from kbtext.runs.run import Run
from kbtext.runs.saving import store_derived_run
from kbtext.runs.trained_model import TrainedModel
from kbtext.storage import keys
from kbtext.storage.checkpoint import Epoch
from kbtext.utils.progress import ProgressCallback

log = logging.getLogger(__name__)


def run_transfer(
    job: TrainingJob, progress: ProgressCallback | None, on_check: Callable[[Epoch], None] | None
) -> Run:
    """Complete a `job` whose data has a `source`. No stage is fitted to the inference graph."""
    settings, graph, source = job.settings, job.data.graph, job.data.source
    assert source
    artifacts = run_pipeline(
        replace(job, data=source, directory=None), progress, on_check
    ).artifacts
    log.info("Inferring the embeddings of %s new entities", f"{len(graph.entities):,}")

    # The trained entities follow the new ones, as they do in the merged graph.
    merged, count = merge_background(graph), len(graph.entities)
    all_ids, retriever, merged_retriever = (
        np.arange(len(merged.entities)),
        artifacts.retriever,
        None,
    )
    if retriever:
        key, source_vectors = keys.DESCRIPTION_VECTORS, retriever[keys.DESCRIPTION_VECTORS]
        retriever = replace_descriptions(settings, retriever, source.graph, graph, progress)
        merged_retriever = {key: np.vstack([retriever[key], source_vectors])}
    weights = move_entity_rows(artifacts.weights, all_ids[count:], len(all_ids))
    weights = embed_new_entities(
        settings, weights, all_ids >= count, merged.train, merged_retriever
    )
    weights = move_entity_rows(weights, all_ids[:count], count)

    model = TrainedModel(settings, graph, Embeddings.from_weights(weights))
    artifacts = replace(
        artifacts,
        weights=weights,
        evidence=recompute_evidence(model, artifacts.evidence, None, None),
        retriever=retriever and record_untrained_vectors(retriever, weights, graph),
    )
    run = Run(settings, job.data, artifacts)
    stored = store_derived_run(run, {}, job.directory) if job.directory else None
    return Run(settings, job.data, artifacts, stored)
