"""Gives embeddings to the entities that training has not seen."""

import numpy as np

from kbtext.config import Settings
from kbtext.data.graph import Graph
from kbtext.scorers import ScorerOptions, build_scorer
from kbtext.storage import keys
from kbtext.storage.checkpoint import Weights
from kbtext.training.vector_inference import infer_vectors
from kbtext.utils.arrays import BoolArray, Int32Array, IntArray


def embed_untrained_entities(
    settings: Settings, graph: Graph, weights: Weights, retriever: Weights | None
) -> Weights:
    """Infer the rows of `weights` that are not in `graph.train`, if there is a `retriever`."""
    if not retriever:
        return weights
    is_known = graph.is_trained("head", np.arange(len(graph.entities)))
    return embed_new_entities(settings, weights, is_known, graph.train, retriever)


def embed_new_entities(
    settings: Settings,
    weights: Weights,
    is_known: BoolArray,
    facts: Int32Array,
    retriever: Weights | None,
) -> Weights:
    """Infer the rows of `weights` that are not `is_known`, from `facts` and the descriptions."""
    if is_known.all() or not settings.has_embeddings:
        return weights
    scorer = build_scorer(settings.select(ScorerOptions))
    descriptions = retriever[keys.DESCRIPTION_VECTORS].astype(np.float32) if retriever else None
    vectors = infer_vectors(scorer, weights, is_known, facts, descriptions)
    if settings.unit_entities:
        vectors[~is_known] = scorer.normalize_entities(vectors[~is_known])
    return weights | {keys.ENTITIES: vectors}


def move_entity_rows(weights: Weights, new_ids: IntArray, entity_count: int) -> Weights:
    """Move each row of the entity tables in `weights` to its entry of `new_ids`. Others are 0."""
    moved = dict(weights)
    for key in weights.keys() & keys.ENTITY_TABLES:
        moved[key] = np.zeros((entity_count, weights[key].shape[1]), np.float32)
        moved[key][new_ids] = weights[key][: len(new_ids)]
    return moved
