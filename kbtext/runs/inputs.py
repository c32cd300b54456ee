"""Reads the user's data files for a run, before TensorFlow loads."""

import logging
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from kbtext.config import Settings
from kbtext.data.dataset import Dataset
from kbtext.data.datasets import SAMPLE_TEXT, list_dataset_files, read_dataset
from kbtext.data.descriptions import add_descriptions, read_descriptions
from kbtext.data.domains import NO_TYPES_MESSAGE
from kbtext.data.fingerprint import compute_fingerprint
from kbtext.data.graph import Graph
from kbtext.data.sentences import Sentences, get_sentences_path, read_sentences
from kbtext.data.splitting import SplitOptions
from kbtext.data.tables.options import DEFAULT_OPTIONS, ReadOptions
from kbtext.data.textual import TextualTriples, read_textual_triples
from kbtext.data.training_data import TrainingData
from kbtext.data.triples import Facts
from kbtext.errors import InvalidArgumentError, InvalidDataError
from kbtext.runs.source_data import SourceData
from kbtext.runs.warm_start import preserve_source_splits
from kbtext.storage.run_directory import RunDirectory

log = logging.getLogger(__name__)

DATA_SETTINGS = {"dataset", "text", "descriptions", "columns", "delimiter", "encoding"}
"""The settings that locate the data. They may change on resume, as it has a fingerprint."""


def read_training_data(settings: Settings, facts: Facts | None = None) -> TrainingData:
    """Read the dataset and the text that `settings` name.

    Args:
        settings: The settings of the run.
        facts: A DataFrame or a list of triples to use instead of `settings.dataset`.

    Raises:
        InvalidDataError: If a file is missing or malformed.
    """
    dataset = read_settings_dataset(settings, facts)
    graph = dataset.graph
    if settings.dataset and facts is None:
        _report_unnamed_files(settings)
    if settings.start_from:
        graph = preserve_source_splits(graph, settings, is_presplit=dataset.is_presplit)
        graph = replace(graph, train_weights=dataset.find_train_weights(graph))
    if settings.negative_types == "file" and not graph.entity_types:
        raise InvalidArgumentError(NO_TYPES_MESSAGE)
    source_graph = dataset.source_graph
    if source_graph and (settings.text or settings.start_from or settings.refit):
        raise InvalidArgumentError(
            f"{settings.dataset} has an inference graph, which rules out text, start_from and refit"
        )
    graph = read_graph_descriptions(settings, graph)
    source = TrainingData(read_graph_descriptions(settings, source_graph)) if source_graph else None
    negatives = dataset.encode_negatives(graph)
    data = TrainingData(graph, *read_text(settings, graph), negatives, dataset.is_presplit, source)
    del dataset
    pa.default_memory_pool().release_unused()
    return data


def _report_unnamed_files(settings: Settings) -> None:
    """Point out the files beside the dataset that are read only if a setting names them."""
    for path in list_dataset_files(settings.dataset):
        name = path.name.lower().partition(".")[0]
        is_facts = path == Path(settings.dataset or "")
        if name in ("text", "descriptions") and not (is_facts or getattr(settings, name)):
            log.info("%s is unused. To use it, pass it to --%s", path, name)


def read_settings_dataset(settings: Settings, facts: Facts | None) -> Dataset:
    """Read and split `facts`, or else `settings.dataset`, with the data of any source run."""
    source_data = None
    if settings.start_from and settings.keep_source_data:
        directory = RunDirectory(settings.start_from)
        if settings.dataset is None and directory.read_settings().dataset is not None:
            raise InvalidArgumentError(
                f"start_from={settings.start_from!r} needs --dataset. Without it, the facts of "
                "the bundled sample would be added to those of that run"
            )
        source_data = SourceData(directory)
    dataset = read_dataset(
        settings.dataset if facts is None else facts,
        settings.select(ReadOptions),
        settings.select(SplitOptions),
        seed=settings.seed if settings.split_seed is None else settings.split_seed,
        extend_rows=source_data.extend_rows if source_data else None,
    )
    if source_data:
        return replace(dataset, graph=source_data.add_attributes(dataset.graph))
    return dataset


def read_graph_descriptions(settings: Settings, graph: Graph) -> Graph:
    """Return `graph` with the descriptions that `settings` name, if any."""
    if not settings.descriptions:
        return graph
    descriptions = read_descriptions(settings.descriptions, settings.select(ReadOptions))
    return add_descriptions(graph, descriptions, settings.descriptions)


def read_text(settings: Settings, graph: Graph) -> tuple[TextualTriples | None, Sentences | None]:
    """Read the textual triples that `settings` name, and their sentences, with `graph`'s ids."""
    if not settings.has_text:
        return None, None
    path = SAMPLE_TEXT if settings.text is None else Path(settings.text)
    # The aligner writes both files as TSV in UTF-8, whatever the dataset's format.
    is_from_aligner = get_sentences_path(path).exists()
    options = DEFAULT_OPTIONS if is_from_aligner else settings.select(ReadOptions)
    text = read_textual_triples(path, graph, options)
    sentences = read_sentences(path, graph, text)
    if settings.encoder_spec.reads_sentences and sentences is None:
        raise InvalidDataError(
            f"{settings.encoder} needs {get_sentences_path(path)}, which `kbtext align` writes"
        )
    return text, sentences


def compute_data_fingerprint(settings: Settings, data: TrainingData) -> str:
    """Compute a digest of the parts of `data` that training with `settings` reads."""
    return compute_fingerprint(
        data,
        include_types=settings.negative_types == "file",
        include_sentences=settings.encoder_spec.reads_sentences,
    )


def has_unmodified_files(settings: Settings, stored: Settings, timestamp: float) -> bool:
    """Test whether `settings` name the data files of `stored`, all last written before `timestamp`.

    Such files are still the same input when a fix to a reader has changed their fingerprint.
    """
    if settings.model_dump(include=DATA_SETTINGS) != stored.model_dump(include=DATA_SETTINGS):
        return False
    if not (paths := list_dataset_files(settings.dataset)):
        return False
    if settings.text:
        paths += [
            Path(settings.text),
            *filter(Path.exists, [get_sentences_path(Path(settings.text))]),
        ]
    if settings.descriptions:
        paths.append(Path(settings.descriptions))
    return all(path.is_file() and path.stat().st_mtime < timestamp for path in paths)
