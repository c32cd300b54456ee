"""Adapts the artifacts of a run to a graph with more entities and facts, without training."""

from dataclasses import replace

import numpy as np

from kbtext.data.graph import Graph
from kbtext.data.training_data import TrainingData
from kbtext.embeddings.representation import Embeddings
from kbtext.evidence.evidence import Evidence
from kbtext.evidence.updates import SignalUpdate
from kbtext.runs.artifacts import Refit, RunArtifacts
from kbtext.runs.description_stage import record_untrained_vectors, replace_descriptions
from kbtext.runs.evidence_stage import recompute_evidence
from kbtext.runs.new_entities import embed_new_entities, move_entity_rows
from kbtext.runs.run import Run
from kbtext.runs.trained_model import TrainedModel
from kbtext.storage.checkpoint import Weights
from kbtext.text.corpus import build_corpus
from kbtext.text.options import TextOptions
from kbtext.utils.arrays import Int64Array
from kbtext.utils.progress import ProgressCallback


def extend_artifacts(
    run: Run, data: TrainingData, new_ids: Int64Array, progress: ProgressCallback | None
) -> RunArtifacts:
    """Infer the new entities of `data`, and recompute the signals. All that was fitted is kept.

    `new_ids` has the id in `data` of each entity of `run`.
    """
    settings, artifacts, retriever = run.settings, run.artifacts, run.artifacts.retriever
    if retriever:
        retriever = replace_descriptions(settings, retriever, run.graph, data.graph, progress)
    corpus, classifier = None, artifacts.classifier
    if data.text and classifier:
        options = settings.select(TextOptions)
        corpus = build_corpus(data.text, data.sentences, data.graph, options, classifier.vocabulary)

    def extend_model(
        old: RunArtifacts | Refit, old_graph: Graph, graph: Graph
    ) -> tuple[Weights, Evidence | None]:
        is_known = np.zeros(len(graph.entities), bool)
        is_known[new_ids[: old_graph.trained_entity_count]] = True
        weights = move_entity_rows(old.weights, new_ids, len(is_known))
        if not retriever:  # An entity without facts then has nothing to be inferred from.
            is_known[graph.trained_entity_count :] = True
        weights = embed_new_entities(settings, weights, is_known, graph.train, retriever)
        model = TrainedModel(settings, graph, Embeddings.from_weights(weights))
        update = SignalUpdate.from_evidence(old.evidence, graph, new_ids) if old.evidence else None
        return weights, recompute_evidence(
            model, old.evidence, data.text, corpus, classifier, update
        )

    weights, evidence = extend_model(artifacts, run.graph, data.graph)
    if refit := artifacts.refit:
        merged = extend_model(refit, run.graph.merge_splits(), data.graph.merge_splits())
        refit = Refit(*merged, refit.held_out_model)
    retriever = retriever and record_untrained_vectors(retriever, weights, data.graph)
    return replace(artifacts, weights=weights, evidence=evidence, refit=refit, retriever=retriever)
