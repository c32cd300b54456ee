"""Writes columns of results to standard output as a table, TSV or JSON."""

import argparse
import csv
import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import batched
from types import SimpleNamespace
from typing import Any

from rich import box
from rich.table import Column, Table

from kbtext.cli.console import console
from kbtext.utils.formatting import escape_formula, format_label

log = logging.getLogger(__name__)

Columns = Mapping[str, Sequence[Any]]
"""Sequences of equal length, by column title."""

_MAX_TABLE_ROWS = 2000
_LINE_CHUNK_SIZE = 1000
# `writerow` returns the result of `write`, which here is the formatted line.
_format_line = csv.writer(SimpleNamespace(write=str), delimiter="\t", lineterminator="\n").writerow


def add_format_flags(parser: argparse.ArgumentParser) -> None:
    """Add `--json` and `--tsv` to `parser`. They set `format`, which is None for a table."""
    group = parser.add_mutually_exclusive_group()
    for name in ("json", "tsv"):
        help_text = f"Print {name.upper()} instead of a table."
        group.add_argument(
            f"--{name}", dest="format", action="store_const", const=name, help=help_text
        )


def write_columns(columns: Columns, output_format: str | None) -> None:
    """Print `columns` on standard output.

    Args:
        columns: The values to print. A table merges the column `X_name` into the column `X`.
        output_format: `"json"`, `"tsv"`, or None for a table. A long table is printed as TSV.
    """
    row_count = len(next(iter(columns.values())))
    exceeds_table = row_count > _MAX_TABLE_ROWS
    if output_format is None and exceeds_table:
        log.info("Printing TSV, because %s rows are too many for a table", f"{row_count:,}")
    if output_format == "json":
        print(json.dumps(list_records(columns), indent=None if exceeds_table else 2))
    elif output_format == "tsv" or exceeds_table:
        print(_format_line(columns), end="")
        rows = zip(*map(_format_tsv_column, columns.values()), strict=True)
        for lines in batched(map("\t".join, rows), _LINE_CHUNK_SIZE, strict=False):
            print("\n".join(lines))
    else:
        console.print(_build_table(columns))


def list_records(columns: Columns) -> list[dict[str, Any]]:
    """Convert `columns` to the objects of the JSON output, one for each row."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def create_table(text_titles: Sequence[str], number_titles: Sequence[str] = ()) -> Table:
    """Create an empty table with the columns `text_titles`, then right-aligned `number_titles`."""
    return _create_styled_table(
        *(_create_column(title, is_numeric=False) for title in text_titles),
        *(_create_column(title, is_numeric=True) for title in number_titles),
    )


def _build_table(columns: Columns) -> Table:
    headers, cell_columns = [], []
    for title, values in columns.items():
        if title.endswith("_name"):
            continue
        names = columns.get(f"{title}_name", [None] * len(values))
        cell_columns.append(map(format_label, map(_format_value, values), names, strict=True))
        is_numeric = any(isinstance(value, int | float) for value in values)
        headers.append(_create_column(title, is_numeric=is_numeric))
    table = _create_styled_table(*headers)
    for row in zip(*cell_columns, strict=True):
        table.add_row(*row)
    return table


def _create_column(title: str, *, is_numeric: bool) -> Column:
    if is_numeric:
        return Column(title, justify="right", no_wrap=True)
    return Column(title, overflow="fold")


def _create_styled_table(*columns: Column) -> Table:
    return Table(
        *columns,
        box=box.HORIZONTALS,
        collapse_padding=True,
        pad_edge=False,
        title_justify="left",
        caption_justify="left",
    )


def _format_tsv_column(values: Sequence[Any]) -> Iterable[str]:
    value_type = type(next((value for value in values if value is not None), None))
    if value_type is float:
        return ("" if value is None else f"{value:.7g}" for value in values)
    # A column may hold millions of repeated labels, so each distinct one is quoted only once.
    return map(_format_tsv_cell if value_type is list else cache(_format_tsv_cell), values)


def _format_tsv_cell(value: Any) -> str:
    text = _format_value(value, separator=" | ")
    # `csv` would quote an empty cell, because it is the only one in its row.
    return _format_line([escape_formula(text)]).removesuffix("\n") if text else ""


def _format_value(value: Any, separator: str = "\n") -> str:
    if isinstance(value, list):
        return separator.join(map(str, value))
    if isinstance(value, float):
        return f"{value:.4f}"
    return "" if value is None else str(value)
