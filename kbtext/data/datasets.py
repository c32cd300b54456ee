"""Resolving `--dataset`: the bundled sample, a file, a directory, or the name of a benchmark."""

import difflib
import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kbtext.data.dataset import Dataset, RowExtender, build_dataset
from kbtext.data.dataset_directory import (
    SIDE_STEMS,
    SPLIT_STEMS,
    find_file,
    read_negative_files,
    read_splits,
)
from kbtext.data.download import fetch_dataset, read_manifests
from kbtext.data.facts import read_triples, read_triples_by_key
from kbtext.data.graph import Graph, Split
from kbtext.data.inference_graph import attach_source_graph
from kbtext.data.side_files import add_side_files
from kbtext.data.splitting import SplitOptions
from kbtext.data.tables.options import DEFAULT_OPTIONS, ReadOptions
from kbtext.data.tables.streams import Source, enter_archive, is_pipe
from kbtext.data.triples import Facts
from kbtext.errors import InvalidArgumentError, InvalidDataError
from kbtext.utils.resources import CORPORA_DIRECTORY

log = logging.getLogger(__name__)

MANIFESTS_PATH = CORPORA_DIRECTORY / "datasets.yaml"
SAMPLE = CORPORA_DIRECTORY / "sample"
SAMPLE_TEXT = SAMPLE / "text.tsv"

_FB15K_401 = "FB15k-401"
_FB15K_401_RELATION_COUNT, _FB15K_401_TRIPLE_COUNT = 401, 560_209
_FB15K_401_MIN_TRAINING_TRIPLES = 100


def load_dataset(
    source: str | os.PathLike[str] | Facts | None,
    *,
    seed: int = 0,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> Graph:
    """Return the graph of `read_dataset`, with the default sizes for the splits."""
    return read_dataset(source, options, SplitOptions(), seed=seed).graph


def read_dataset(
    source: str | os.PathLike[str] | Facts | None,
    options: ReadOptions,
    split_options: SplitOptions,
    *,
    seed: int,
    extend_rows: RowExtender | None = None,
) -> Dataset:
    """Read a dataset, with the names, types and negatives in its side files.

    Args:
        source: A directory, a zip archive of one, a benchmark's name or a mapping from splits to
            facts, whose splits are used unchanged; a file, `-` for standard input, or facts in
            memory, which are split here; or None for the bundled sample.
        options: How to read the tables.
        split_options: How to make the splits that `source` lacks.
        seed: Determines those splits.
        extend_rows: Adds triples from another source, before any split is made.

    Raises:
        InvalidArgumentError: If `source` has none of these types.
        InvalidDataError: If the dataset is missing, malformed or too sparse to split.
    """
    build = partial(build_dataset, options=split_options, seed=seed, extend_rows=extend_rows)
    if not isinstance(source, str | os.PathLike | None):
        tables = _read_memory_splits(source, options)
        return build(tables, {}, source="the data")
    name = None if source is None else os.fspath(source)
    if (facts_path := _find_local_file(name)) and not (entry := enter_archive(facts_path)).is_dir():
        tables = {"train": read_triples(entry, options)}
    else:
        tables = load_splits(name, options)
    if facts_path and is_pipe(facts_path):
        return build(tables, {}, source="the input stream")
    directory = find_side_directory(name)
    negatives = read_negative_files(directory, options)
    add_labels = partial(
        add_side_files, directory=directory, options=options, facts_path=facts_path
    )
    if "test" in tables and (inference_path := find_file(directory, "inference")):
        # These splits only fit the ranking stages, which must learn that a mirror predicts a fact.
        source_options = replace(split_options, group_mirrors=False)
        source_graph = build(
            {"train": tables["train"]}, {}, options=source_options, source=f"{name}'s train"
        ).graph
        tables["train"] = read_triples(inference_path, options)
        dataset = build(tables, negatives, source=f"{name}'s inference graph")
        graph = attach_source_graph(dataset.graph, source_graph, str(inference_path))
        return replace(dataset, graph=add_labels(graph), source_graph=add_labels(source_graph))
    dataset = build(tables, negatives, source=name or "the sample")
    return replace(dataset, graph=add_labels(dataset.graph))


def load_splits(
    source: str | None, options: ReadOptions = DEFAULT_OPTIONS
) -> dict[Split, pa.Table]:
    """Read the tables of labels of `source`, a dataset that is already split."""
    splits = read_splits(find_side_directory(source), options)
    return _derive_fb15k_401(splits) if source and _is_derived(source) else splits


def list_dataset_files(source: str | None) -> list[Path]:
    """List the files that the local dataset `source` may consist of, or none for another source."""
    if file := _find_local_file(source):
        stems = tuple(f"{stem}." for stem in SIDE_STEMS)
        return [file, *(x for x in file.parent.iterdir() if f"{x.name.lower()}.".startswith(stems))]
    directory = _find_local_directory(source) if source else None
    return [path for path in directory.iterdir() if path.is_file()] if directory else []


def find_side_directory(source: str | None) -> Source:
    """Like `find_dataset_directory`, but for a zip archive of several files, return its inside."""
    if (file := _find_local_file(source)) and (entry := enter_archive(file)).is_dir():
        return entry
    return find_dataset_directory(source)


def find_dataset_directory(source: str | None) -> Path:
    """Return the directory with the facts and side files of `source`, downloading it if needed.

    Raises:
        InvalidDataError: If `source` is not a path or a benchmark's name, or the download fails.
    """
    if source is None:
        return SAMPLE
    if file := _find_local_file(source):
        return file.parent
    if directory := _find_local_directory(source):
        return directory
    if _is_derived(source):
        return find_dataset_directory("FB15k")
    manifests = read_manifests(MANIFESTS_PATH)
    for manifest in manifests:
        if manifest.name.lower() == source.lower():
            return fetch_dataset(manifest)

    names = {name.lower(): name for name in (*(m.name for m in manifests), _FB15K_401)}
    suggestions = [names[match] for match in difflib.get_close_matches(source.lower(), names)]
    hint = f"Did you mean {' or '.join(suggestions)}? " if suggestions else ""
    raise InvalidDataError(
        f"{source!r} is not a file, a directory or a dataset's name. {hint}"
        f"The names are {', '.join(sorted(names.values()))}."
    )


def _read_memory_splits(facts: Facts, options: ReadOptions) -> dict[Split, pa.Table]:
    if not isinstance(facts, Mapping):
        return {"train": read_triples(facts, options)}
    keys = {split: key for split, stems in SPLIT_STEMS.items() for key in stems if key in facts}
    if len(keys) < len(facts) or not {"train", "test"} <= keys.keys():
        raise InvalidArgumentError(
            f"dataset: expected the keys train, test and optionally valid; got {list(facts)}"
        )
    return read_triples_by_key({split: facts[key] for split, key in keys.items()}, options)


def _find_local_file(source: str | None) -> Path | None:
    path = Path(source or "").expanduser()
    return path if is_pipe(path) or path.is_file() else None


def _find_local_directory(source: str) -> Path | None:
    """Find the directory at the path `source`, or else the one of that name in $KBTEXT_DATA."""
    if source and (path := Path(source).expanduser()).is_dir():
        return path
    if data_root := os.environ.get("KBTEXT_DATA"):
        for directory in sorted(Path(data_root).expanduser().glob("*/")):
            if directory.name.lower() == source.lower():
                return directory
    return None


def _is_derived(source: str) -> bool:
    return source.lower() == _FB15K_401.lower() and _find_local_directory(source) is None


def _derive_fb15k_401(fb15k: dict[Split, pa.Table]) -> dict[Split, pa.Table]:
    """Select the triples of frequent relations whose entities are also in FB15k-237."""
    relations, counts = pc.value_counts(fb15k["train"]["relation"]).flatten()
    frequent_relations = relations.filter(pc.greater_equal(counts, _FB15K_401_MIN_TRAINING_TRIPLES))
    fb15k_237 = pa.concat_tables(read_splits(find_dataset_directory("FB15k-237")).values())
    entities = pc.unique(pa.chunked_array(fb15k_237["head"].chunks + fb15k_237["tail"].chunks))
    row_filter = (
        pc.field("relation").isin(frequent_relations)
        & pc.field("head").isin(entities)
        & pc.field("tail").isin(entities)
    )
    splits = {name: table.filter(row_filter) for name, table in fb15k.items()}

    triples = pa.concat_tables(splits.values())
    relation_count = len(pc.unique(triples["relation"]))
    if (relation_count, len(triples)) != (_FB15K_401_RELATION_COUNT, _FB15K_401_TRIPLE_COUNT):
        raise InvalidDataError(
            f"{_FB15K_401} has {_FB15K_401_RELATION_COUNT} relations and "
            f"{_FB15K_401_TRIPLE_COUNT:,} triples, but these copies of FB15k and FB15k-237 yield "
            f"{relation_count} and {len(triples):,}"
        )
    return splits
