"""Triples that are given to a run after its training."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from kbtext.data.facts import Triples, read_triples
from kbtext.data.graph import COLUMN
from kbtext.data.label_index import LabelIndex
from kbtext.data.tables.options import DEFAULT_OPTIONS, ReadOptions
from kbtext.data.tables.streams import enter_archive
from kbtext.data.training_data import TrainingData
from kbtext.errors import InvalidDataError, UnknownLabelError
from kbtext.utils.arrays import BoolArray, isin_sorted

type FactSource = str | os.PathLike[str] | Triples
"""A file, a DataFrame or a list of triples."""


def read_fact_source(source: FactSource, options: ReadOptions) -> tuple[pa.Table, str]:
    """Return the result of `read_triples` for `source`, and its name in messages."""
    if isinstance(source, str | os.PathLike):
        return read_triples(enter_archive(Path(source).expanduser()), options), os.fspath(source)
    return read_triples(source, options), "the data"


def get_truth_values(rows: pa.Table) -> BoolArray:
    """Return whether each of the `rows` from `read_triples` is a fact, and not a known negative."""
    if "is_true" not in rows.column_names:
        return np.ones(len(rows), bool)
    return rows["is_true"].to_numpy()


def replace_test_split(
    data: TrainingData, source: FactSource, options: ReadOptions = DEFAULT_OPTIONS
) -> TrainingData:
    """Make `source` the test split of `data`. The other test facts join valid, and still filter.

    Raises:
        InvalidDataError: If `source` is malformed, or has no true row.
        UnknownLabelError: If `data` lacks one of its labels.
    """
    (rows, name), graph = read_fact_source(source, options), data.graph
    try:
        triples = LabelIndex(graph).encode_queries({x: rows[x].to_pylist() for x in COLUMN})
    except UnknownLabelError as error:
        raise UnknownLabelError(f"{name}: {error}. `kbtext update` adds entities") from None
    if not (is_true := get_truth_values(rows)).any():
        raise InvalidDataError(f"{name}: expected at least one true fact")
    negatives = dict(data.negatives)
    negatives.pop("test", None)
    if not is_true.all():
        negatives["test"] = triples[~is_true]
    is_given = isin_sorted(graph.pack_triples(graph.test), np.sort(graph.pack_triples(triples)))
    valid = np.vstack([graph.valid, graph.test[~is_given]])
    graph = replace(graph, valid=valid, test=triples[is_true])
    return TrainingData(graph, data.text, None, negatives)
