"""The entry point for reading a table in any supported format. All fields are read as strings."""

import re
from collections.abc import Sequence

from kbtext.data.tables.delimited import read_delimited
from kbtext.data.tables.grid import Grid
from kbtext.data.tables.header import Column
from kbtext.data.tables.options import DEFAULT_OPTIONS, ReadOptions
from kbtext.data.tables.rdf import RDF_FORMATS, read_rdf
from kbtext.data.tables.records import read_json, read_parquet
from kbtext.data.tables.streams import Source, enter_archive, get_format_suffix, read_blocks
from kbtext.data.tables.table import Table
from kbtext.data.tables.workbook import read_workbook
from kbtext.errors import InvalidArgumentError, InvalidDataError

_PARQUET_SUFFIXES = ".parquet", ".pq"
_JSON_SUFFIXES = ".jsonl", ".ndjson", ".json"
_WORKBOOK_SUFFIXES = ".xlsx", ".xlsm", ".xls", ".ods"
_TYPED_SUFFIXES = *_PARQUET_SUFFIXES, *_JSON_SUFFIXES, *_WORKBOOK_SUFFIXES, *RDF_FORMATS
FORMAT_SUFFIXES = "", ".txt", ".tsv", ".csv", *_TYPED_SUFFIXES
"""The file extensions that are recognized in a dataset directory."""

# For standard input, and other files whose extension does not determine the format.
_SIGNATURES = {
    rb"PAR1[\x15\x00]": ".parquet",
    rb"PK\x03\x04": ".xlsx",
    rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:': ".json",
    rb"(?:#.*\n|\s)*+(?:@prefix|@base|PREFIX) +\S*:? *<": ".ttl",
    rb"(?:#.*\n|\s)*+(?:<[^\s>]+>|_:\S+) <[^\s>]+> .* \.\r?\n": ".nt",
}


def read_table(
    path: Source,
    columns: Sequence[Column],
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    allow_extra_columns: bool = False,
    flag: str | None = None,
) -> Table:
    """Read some columns of a table, and log the others.

    Args:
        path: A file in any supported format, which may be compressed, or `-` for standard input.
        columns: The columns to read: by name if the file has a header, otherwise by position.
        options: The delimiter, the encoding, and any names that identify `columns`.
        allow_extra_columns: Whether a file without a header may have additional non-empty columns.
        flag: The flag that selects `columns`, which errors advise.

    Raises:
        InvalidDataError: If the file is missing or malformed, or exceeds a limit.
    """
    if 0 < len(options.column_names) != len(columns):
        names = ",".join(column.name.upper() for column in columns)
        raise InvalidArgumentError(f"columns: expected {names}; got {options.columns!r}")
    grid = read_grid(path, columns, options)
    indices = grid.find_columns(
        columns, options.column_names, allow_extra_columns=allow_extra_columns, flag=flag
    )
    grid.report_unused(indices)
    return grid.select_columns(columns, indices)


def read_grid(path: Source, columns: Sequence[Column], options: ReadOptions) -> Grid:
    """Read every column of `path`. See `read_table` for the arguments."""
    if (path := enter_archive(path)).is_dir():
        raise InvalidDataError(f"{path}: expected one file; got a directory or several files")
    suffix = detect_typed_format(path)
    if suffix in _PARQUET_SUFFIXES:
        return read_parquet(path)
    if suffix in _JSON_SUFFIXES:
        return read_json(path, columns, options)
    if suffix in _WORKBOOK_SUFFIXES:
        return read_workbook(path, columns, options)
    if suffix in RDF_FORMATS and len(columns) == 3:
        return read_rdf(path, suffix, options.encoding)
    return read_delimited(path, columns, options)


def detect_typed_format(path: Source) -> str:
    """Return the extension of the format of `path`, or an empty string for delimited text."""
    if (suffix := get_format_suffix(path)) in _TYPED_SUFFIXES:
        return suffix
    start = next(read_blocks(path), b"")[:100_000].removeprefix(b"\xef\xbb\xbf")
    return next((x for pattern, x in _SIGNATURES.items() if re.match(pattern, start)), "")
