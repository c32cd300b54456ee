"""Reads the initial weights that are not random: pretrained vectors, or a warm start."""

from pathlib import Path

import numpy as np

from kbtext.config import Settings
from kbtext.data.graph import Graph
from kbtext.data.vectors import read_mean_word_vectors, read_vectors
from kbtext.errors import InvalidDataError
from kbtext.runs.warm_start import read_source_weights
from kbtext.storage import keys
from kbtext.storage.checkpoint import Weights
from kbtext.training.initial_weights import InitialWeights
from kbtext.utils.arrays import SparseRows


def read_initial_weights(settings: Settings, graph: Graph) -> InitialWeights:
    """Read what `settings` name for `graph`, except word vectors, which need the vocabulary."""
    if settings.word_vectors and not Path(settings.word_vectors).is_file():
        raise InvalidDataError(f"{settings.word_vectors}: no such file")
    if settings.start_from:
        return read_source_weights(settings, graph)
    names = [graph.entity_names.get(label, label) for label in graph.entities]
    if settings.entity_vectors:
        spellings = list(zip(graph.entities, names, strict=True))
        path = Path(settings.entity_vectors)
        return InitialWeights(read_vectors(path, spellings, "entities", settings.encoding))
    if settings.name_vectors:
        path = Path(settings.name_vectors)
        return InitialWeights(read_mean_word_vectors(path, names, "entities", settings.encoding))
    return InitialWeights()


def create_placeholder_weights(weights: Weights) -> InitialWeights:
    """Give a model the table widths of stored `weights`, without the files that set them."""

    def create_empty_rows(key: str) -> SparseRows | None:
        return SparseRows(np.arange(0), weights[key][:0]) if key in weights else None

    return InitialWeights(create_empty_rows(keys.ENTITY_INPUTS), create_empty_rows(keys.WORDS))
