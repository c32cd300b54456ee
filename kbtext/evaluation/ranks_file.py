"""Writes the ranks of each evaluated triple as a table."""

import csv
import io
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from kbtext.data.graph import COLUMN, Field, Graph
from kbtext.errors import InvalidArgumentError
from kbtext.evaluation.metrics import RanksCallback
from kbtext.ranking.ranks import Ranks
from kbtext.utils.arrays import Int32Array
from kbtext.utils.files import write_atomically
from kbtext.utils.formatting import escape_formula

# The suffix of the column title for each field of `Ranks`.
_SUFFIXES = {"filtered": "rank", "raw": "raw_rank", "tie_counts": "ties"}


def create_ranks_writer(path: Path, graph: Graph) -> RanksCallback:
    """Validate `path` before any ranking, and return the callback that writes it.

    Raises:
        InvalidArgumentError: If `path` is a directory or a device, or its parent is no directory.
    """
    if path.exists() and not path.is_file():
        raise InvalidArgumentError(f"ranks: expected the path of a regular file; got {path}")
    if not path.parent.is_dir():
        raise InvalidArgumentError(f"ranks: the directory {path.parent} does not exist")
    return partial(_write_ranks, path, graph)


def _write_ranks(
    path: Path, graph: Graph, triples: Int32Array, ranks: Mapping[Field, Ranks]
) -> None:
    columns: dict[str, Sequence[str]] = {}
    for field, column in COLUMN.items():
        labels = list(map(graph.get_labels(field).__getitem__, triples[:, column].tolist()))
        columns[field] = list(map(escape_formula, labels))
        if names := graph.get_names(field):
            columns[f"{field}_name"] = [escape_formula(names.get(label, "")) for label in labels]
    for target, target_ranks in ranks.items():
        for name, suffix in _SUFFIXES.items():
            columns[f"{target}_{suffix}"] = [f"{x:.12g}" for x in getattr(target_ranks, name)]

    delimiter = "," if path.suffix.lower() == ".csv" else "\t"
    with write_atomically(path) as file, io.TextIOWrapper(file, "utf-8", newline="") as text:
        writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))
