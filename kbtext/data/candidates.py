"""Reads the candidates of a query from a list with one on each line, or from a table."""

import logging
from pathlib import Path

from kbtext.data.graph import Field
from kbtext.data.label_index import LabelIndex
from kbtext.data.tables.column_selection import format_column_flag
from kbtext.data.tables.content import read_lines
from kbtext.data.tables.grid import Grid
from kbtext.data.tables.header import Column
from kbtext.data.tables.options import DEFAULT_OPTIONS, ReadOptions
from kbtext.data.tables.readers import detect_typed_format, read_grid
from kbtext.errors import UnknownLabelError
from kbtext.utils.formatting import unescape_formula

_TABLE_NAME = "candidates"
_FLAG = format_column_flag(_TABLE_NAME)


def read_candidates(
    path: Path, label_index: LabelIndex, field: Field, options: ReadOptions = DEFAULT_OPTIONS
) -> list[str]:
    """Read labels or names of `field`.

    Raises:
        InvalidDataError: If `path` is malformed or empty, or its column is ambiguous.
        UnknownLabelError: If `label_index` does not have one of the candidates.
    """
    options = options.select_table(_TABLE_NAME)
    if not options.column_names and (rows := _read_list(path, label_index, field, options)):
        unit = "line"
    else:
        rows, unit = _read_column(path, label_index, field, options)
    for number, label in rows:
        if not label_index.has_label(field, label):
            message = label_index.format_unknown_label(field, label)
            raise UnknownLabelError(f"{path}, {unit} {number}: {message}")
    return [label for _, label in rows]


def _read_list(
    path: Path, label_index: LabelIndex, field: Field, options: ReadOptions
) -> list[tuple[int, str]]:
    """Return the numbered lines if each is a whole label, even one with a delimiter or a quote."""
    if detect_typed_format(path):
        return []
    rows = [(number, line.strip()) for number, line in read_lines(path, options.encoding)]
    return rows if all(label_index.has_label(field, line) for _, line in rows) else []


def _read_column(
    path: Path, label_index: LabelIndex, field: Field, options: ReadOptions
) -> tuple[list[tuple[int, str]], str]:
    columns = [Column("candidate", ("candidates", field, "entity", "id"), ("label", "name"))]
    grid = read_grid(path, columns, options)
    grid.table.check_not_empty("candidate")
    indices = grid.find_columns(
        columns, options.column_names, allow_extra_columns=not grid.header, flag=_FLAG
    )
    table = grid.select_columns(columns, indices)
    labels = list(map(unescape_formula, table.columns[0].to_pylist()))
    if not (grid.header or options.column_names):
        _check_other_columns(grid, labels[0], label_index, field)
    grid.report_unused(indices, logging.INFO if grid.header else logging.WARNING)
    return list(zip(table.line_numbers.tolist(), labels, strict=True)), table.unit


def _check_other_columns(grid: Grid, label: str, label_index: LabelIndex, field: Field) -> None:
    """Without a header, the first row must not name several candidates."""
    values = [label, *(str(column[0]).strip() for column in grid.table.columns[1:])]
    if len({label_index.get_id(field, x) for x in values if label_index.has_label(field, x)}) > 1:
        raise grid.create_column_error(
            "expected one candidate in each row", f". Pass {_FLAG}, by position from 1."
        )
