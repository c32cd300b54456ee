"""Builds the weights of the description retriever: vectors, network and mixture."""

import logging

import numpy as np

from kbtext.config import Settings
from kbtext.data.descriptions import list_entity_texts
from kbtext.data.graph import Graph
from kbtext.errors import InvalidArgumentError
from kbtext.reranking.retriever_mixture import fit_mixture
from kbtext.runs.trained_model import TrainedModel
from kbtext.storage import keys
from kbtext.storage.checkpoint import Weights
from kbtext.text.description_encoder import embed_texts
from kbtext.text.description_retriever import DescriptionRetriever, standardize_vectors
from kbtext.text.retriever_training import train_retriever
from kbtext.utils.progress import ProgressCallback

log = logging.getLogger(__name__)


def embed_descriptions(
    settings: Settings, graph: Graph, progress: ProgressCallback | None
) -> Weights:
    """Return the standardized vector of each entity's text, and the mean that centered them."""
    vectors = embed_texts(list_entity_texts(graph), settings.description_model, progress)
    trained = vectors[: graph.trained_entity_count]
    # The extra count keeps the only text of a graph from being centered to zero.
    mean = trained.sum(axis=0) / np.float32(trained.any(axis=1).sum() + 1)
    return {
        keys.DESCRIPTION_VECTORS: standardize_vectors(vectors, mean),
        keys.DESCRIPTION_MEAN: mean,
    }


def fit_retriever(
    model: TrainedModel, retriever: Weights, progress: ProgressCallback | None
) -> Weights:
    """Add a network for the training split of `model`, and a mixture for its valid split."""
    log.info("Training the description retriever")
    vectors, seed = retriever[keys.DESCRIPTION_VECTORS], model.settings.seed
    retriever = retriever | train_retriever(model.graph, vectors, seed, progress)
    mixture = fit_mixture(model.embedding_ranker, DescriptionRetriever(retriever), model.graph)
    return retriever | {keys.MIXTURE: mixture}


def record_untrained_vectors(retriever: Weights, weights: Weights, graph: Graph) -> Weights:
    """Add to `retriever` the inferred rows of `weights`, which a checkpoint does not hold."""
    rows = weights[keys.ENTITIES][graph.trained_entity_count :]
    return retriever | {keys.UNTRAINED_VECTORS: rows}


def replace_descriptions(
    settings: Settings,
    retriever: Weights,
    old_graph: Graph,
    graph: Graph,
    progress: ProgressCallback | None,
) -> Weights:
    """Return `retriever` with the vectors of `graph`. Texts of `old_graph` are not embedded."""
    old_vectors, texts = retriever[keys.DESCRIPTION_VECTORS], list_entity_texts(graph)
    vectors = dict(zip(list_entity_texts(old_graph), old_vectors, strict=True))
    vectors[""] = np.zeros_like(old_vectors[0])
    if new_texts := [text for text in texts if text not in vectors]:
        rows = embed_texts(new_texts, settings.description_model, progress)
        if (size := rows.shape[1]) != old_vectors.shape[1]:
            raise InvalidArgumentError(
                f"{settings.description_model} has changed: expected vectors of size "
                f"{old_vectors.shape[1]}; got {size}"
            )
        rows = standardize_vectors(rows, retriever[keys.DESCRIPTION_MEAN])
        vectors.update(zip(new_texts, rows, strict=True))
    return retriever | {keys.DESCRIPTION_VECTORS: np.stack([vectors[text] for text in texts])}
