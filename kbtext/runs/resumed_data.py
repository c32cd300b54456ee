"""Verifies that the data named with `--resume` is the data that the run was trained on."""

import logging
from dataclasses import replace

import numpy as np

from kbtext.config import Settings
from kbtext.data.graph import COLUMN, Graph
from kbtext.data.normal_forms import normalize_label
from kbtext.data.training_data import TrainingData
from kbtext.data.triples import Facts
from kbtext.errors import InvalidArgumentError, InvalidDataError
from kbtext.runs.inputs import (
    compute_data_fingerprint,
    has_unmodified_files,
    read_graph_descriptions,
    read_settings_dataset,
    read_text,
    read_training_data,
)
from kbtext.storage.run_directory import RunDirectory
from kbtext.storage.stored_data import StoredTrainingData

log = logging.getLogger(__name__)


def read_resumed_data(
    settings: Settings, facts: Facts | None, directory: RunDirectory
) -> TrainingData:
    """Return the data of the run in `directory`, if `facts` or `settings` name the same input.

    If the input now yields other ids or splits, the run continues on its stored copy.

    Raises:
        InvalidArgumentError: If the input differs from that of the run.
        InvalidDataError: If a file that has changed is malformed.
    """
    stored, fingerprint = directory.read_settings(), directory.read_fingerprint()
    is_unmodified = has_unmodified_files(settings, stored, directory.creation_time)
    try:
        data = read_training_data(settings, facts)
        if compute_data_fingerprint(stored, data) == fingerprint:
            return data
    except InvalidDataError as error:
        if not is_unmodified:
            raise
        log.warning("%s", error)

    stored_data = StoredTrainingData(directory)
    if not (is_unmodified or _has_same_content(settings, facts, directory, stored_data)):
        raise InvalidArgumentError(f"cannot resume {directory.path}: it was trained on other data")
    log.warning(
        "%s now yields other ids or splits, so resuming on the copy of the data in %s",
        *(settings.dataset, directory.path),
    )
    return stored_data


def _has_same_content(
    settings: Settings, facts: Facts | None, directory: RunDirectory, stored_data: TrainingData
) -> bool:
    """Test whether the input is one table of the stored facts, and has the stored text."""
    dataset = read_settings_dataset(settings, facts)
    graph, stored_graph = dataset.graph, stored_data.graph
    if dataset.is_presplit or not _has_same_facts(graph, stored_graph):
        return False
    # Anything else that training reads must be unchanged, which the fingerprint verifies.
    weights = dataset.find_train_weights(replace(stored_graph, train_weights=None))
    graph = replace(stored_graph, entity_types=graph.entity_types, train_weights=weights)
    graph = read_graph_descriptions(settings, graph)
    data = TrainingData(graph, *read_text(settings, graph), dataset.encode_negatives(graph))
    return compute_data_fingerprint(settings, data) == directory.read_fingerprint()


def _has_same_facts(graph: Graph, stored_graph: Graph) -> bool:
    stored_triples, columns = stored_graph.concatenate_splits(), []
    for field, column in COLUMN.items():
        ids = {normalize_label(x): index for index, x in enumerate(graph.get_labels(field))}
        id_map = np.array([ids.get(normalize_label(x), -1) for x in stored_graph.get_labels(field)])
        columns.append(id_map[stored_triples[:, column]])
    if ((triples := np.column_stack(columns)) < 0).any():
        return False
    keys, stored_keys = graph.pack_triples(graph.concatenate_splits()), graph.pack_triples(triples)
    return np.array_equal(np.unique(keys), np.unique(stored_keys))
