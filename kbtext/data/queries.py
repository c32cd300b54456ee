"""Files of queries or triples for a trained model. Row order and duplicates are preserved."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from kbtext.data.fact_columns import TRIPLE_COLUMN_FLAG, TRIPLE_COLUMNS
from kbtext.data.tables.options import DEFAULT_OPTIONS, ReadOptions
from kbtext.data.tables.readers import read_table
from kbtext.data.tables.records import is_data_frame, read_data_frame
from kbtext.data.tables.table import Table
from kbtext.utils.formatting import unescape_formula

_QUERY_COLUMNS = [replace(column, is_optional=True) for column in TRIPLE_COLUMNS]
_TARGET_MARKERS = ("", "?")


@dataclass(frozen=True)
class LabelRows[Label: str | None]:
    """The rows of a file.

    Attributes:
        triples: The head, relation and tail labels of each row.
        lines: The line number at which each row starts; for Parquet, the row number.
    """

    triples: list[tuple[Label, Label, Label]]
    lines: list[int]


def read_queries(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> LabelRows[str | None]:
    """Read the queries in `path`. The target field, which is empty or `?`, becomes None.

    Raises:
        InvalidDataError: If the file is malformed or empty, or a row has no target or several.
    """
    table = read_table(path, _QUERY_COLUMNS, options, flag=TRIPLE_COLUMN_FLAG)
    table.check_not_empty("query")
    queries = [
        (_parse_field(head), _parse_field(relation), _parse_field(tail))
        for head, relation, tail in _list_triples(table)
    ]
    target_counts = [query.count(None) for query in queries]
    table.reject_rows(
        pa.array([count != 1 for count in target_counts]),
        lambda row: f"expected one field that is empty or '?'; got {target_counts[row]}",
    )
    return LabelRows(queries, table.line_numbers.tolist())


def read_triples_to_score(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> LabelRows[str]:
    """Read the triples in `path`. Raise `InvalidDataError` if it is malformed or empty."""
    table = read_table(path, TRIPLE_COLUMNS, options, flag=TRIPLE_COLUMN_FLAG)
    table.check_not_empty("triple")
    return LabelRows(_list_triples(table), table.line_numbers.tolist())


def convert_data_frame(rows: Any, *, is_query: bool) -> Any:
    """Convert a DataFrame to a list of triples, or of queries. Return other `rows` unchanged."""
    if not is_data_frame(rows):
        return rows
    grid, columns = read_data_frame(rows), _QUERY_COLUMNS if is_query else TRIPLE_COLUMNS
    table = grid.select_columns(columns, grid.find_columns(columns, allow_extra_columns=False))
    triples = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return [tuple(map(_parse_field, row)) if is_query else row for row in triples]


def _list_triples(table: Table) -> list[tuple[str, str, str]]:
    heads, relations, tails = (map(unescape_formula, x.to_pylist()) for x in table.columns)
    return list(zip(heads, relations, tails, strict=True))


def _parse_field(field: str) -> str | None:
    return None if field in _TARGET_MARKERS else field
