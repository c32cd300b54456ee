"""Reading tables with typed values: Parquet, JSON, DataFrames and lists of rows."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtext.data.tables.content import read_content, read_lines
from kbtext.data.tables.grid import Grid
from kbtext.data.tables.header import Column, find_header_row
from kbtext.data.tables.limits import (
    MAX_CELL_COUNT,
    MAX_DOCUMENT_BYTES,
    check_column_count,
    check_size,
)
from kbtext.data.tables.options import ReadOptions
from kbtext.data.tables.streams import Source, check_limits, read_blocks
from kbtext.data.tables.table import Table, Unit
from kbtext.errors import InvalidDataError

_JSON_ROW_TYPES = dict, list
_MIN_VALUE_BYTES = 8
_MAX_DENSE_KEY_COUNT = 100  # With more keys, most values are probably absent, yet take memory.


def is_data_frame(source: object) -> bool:
    """Test whether `source` is a table of pandas, Polars or Arrow, without importing them."""
    return hasattr(source, "columns") and hasattr(source, "__arrow_c_stream__")


def read_data_frame(frame: Any, source: str = "the DataFrame") -> Grid:
    """Read every column of `frame`, which messages call `source`."""
    if not hasattr(frame, "iloc"):
        return _convert_arrow_table(source, pa.table(frame))
    values = [x.to_numpy(object, na_value=None).tolist() for _, x in frame.items()]
    header = [str(name) for name in frame.columns]
    is_unnamed = all(name.isdecimal() for name in header)
    table = Table(source, values, np.arange(len(frame)) + 1, "row")
    return Grid(table, None if is_unnamed else header)


def read_list(rows: Iterable[Any], columns: Sequence[Column], source: str = "the list") -> Grid:
    """Read `rows`, each of which has one value for each of `columns`."""
    rows = list(rows)
    for row_number, row in enumerate(rows, 1):
        if not isinstance(row, tuple | list | np.ndarray) or len(row) != len(columns):
            names = ", ".join(column.name for column in columns)
            raise InvalidDataError(f"{source}, row {row_number}: expected ({names}); got {row!r}")
    values = [[row[index] for row in rows] for index in range(len(columns))]
    return Grid(Table(source, values, np.arange(len(rows)) + 1, "row"))


def read_parquet(path: Source) -> Grid:
    """Read every column of a Parquet file."""
    from pyarrow import parquet  # Slow to import, and rarely needed.

    content = pa.py_buffer(b"".join(read_blocks(path)))
    try:
        metadata = parquet.ParquetFile(content).metadata
        row_groups = map(metadata.row_group, range(metadata.num_row_groups))
        check_size(path, sum(group.total_byte_size for group in row_groups), len(content))
        check_size(path, _MIN_VALUE_BYTES * metadata.num_rows * metadata.num_columns, len(content))
        # Dictionaries give the size of repeated strings before those take any memory.
        table = parquet.ParquetFile(content, read_dictionary=metadata.schema.names).read()
        for index, values in enumerate(table.columns):
            if pa.types.is_dictionary(values.type) and values.type.value_type == pa.string():
                lengths = (pc.binary_length(x.dictionary).take(x.indices) for x in values.chunks)
                byte_count = sum(pc.sum(x).as_py() or 0 for x in lengths)
                check_size(path, byte_count, len(content))
                table = table.set_column(index, table.column_names[index], values.cast(pa.string()))
    except (pa.ArrowException, OSError) as error:
        raise InvalidDataError(f"{path} cannot be read as Parquet: {error}") from error
    names = [name for name in table.column_names if name.startswith("__index_level_")]
    return _convert_arrow_table(path, table.drop_columns(names))


def read_json(path: Source, columns: Sequence[Column], options: ReadOptions) -> Grid:
    """Read JSON Lines, or one JSON array. A row is an object or an array."""
    lines = read_lines(path, options.encoding)
    first_lines = [line for line in [next(lines, None)] if line]
    unit: Unit = "line"
    rows: Iterator[tuple[int, Any]]
    if first_lines and _starts_document(first_lines[0][1]):
        check_limits(path, MAX_DOCUMENT_BYTES)
        document = _parse_json(path, 1, read_content(path, options.encoding).decode())
        rows, unit = enumerate(document, 1), "row"
    else:
        rows = ((number, _parse_json(path, number, x)) for number, x in chain(first_lines, lines))

    values_by_key: dict[Any, list[Any]] = {}
    numbers: list[int] = []
    for number, row in rows:
        if not isinstance(row, _JSON_ROW_TYPES):
            raise InvalidDataError(f"{path}, {unit} {number}: expected an object; got {row!r:.100}")
        row = row if isinstance(row, dict) else dict(enumerate(row))
        if not row.keys() <= values_by_key.keys():
            key_count = len(values_by_key.keys() | row.keys())
            check_column_count(f"{path}, {unit} {number}", key_count)
            values_by_key |= {key: [None] * len(numbers) for key in row if key not in values_by_key}
        if (
            len(values_by_key) > _MAX_DENSE_KEY_COUNT
            and len(values_by_key) * len(numbers) > MAX_CELL_COUNT
        ):
            raise InvalidDataError(
                f"{path}, {unit} {number}: exceeds the limit of {MAX_CELL_COUNT:,} cells for a "
                f"file with over {_MAX_DENSE_KEY_COUNT} keys"
            )
        for key, values in values_by_key.items():
            values.append(row.get(key))
        numbers.append(number)
    header = [str(key) for key in values_by_key]
    fields = list(values_by_key.values()) or [[] for _ in columns]
    if all(isinstance(key, int) for key in values_by_key):
        header = [str(values[0]) for values in values_by_key.values()]
        if find_header_row([header], columns, options.column_names) is None:
            return Grid(Table(path, fields, np.array(numbers, np.int64), unit))
        fields, numbers = [values[1:] for values in fields], numbers[1:]
    return Grid(Table(path, fields, np.array(numbers, np.int64), unit), header)


def _starts_document(line: str) -> bool:
    """Test whether `line` opens an array of rows, rather than being a row."""
    text = line.strip()
    return text.startswith("[") and text[1:].lstrip()[:1] in ("", "[", "{")


def _parse_json(path: Source, first_line: int, text: str) -> Any:
    try:
        return _JSON_DECODER.decode(text)
    except json.JSONDecodeError as error:
        location = f"{path}, line {first_line + error.lineno - 1}"
        raise InvalidDataError(f"{location}: expected JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise InvalidDataError(f"{path}, line {first_line}: {error}") from None


def _create_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        raise ValueError(f"an object repeats one of the keys {', '.join(values)}")
    return values


_JSON_DECODER = json.JSONDecoder(object_pairs_hook=_create_object)


def _convert_arrow_table(source: Source | str, table: pa.Table) -> Grid:
    header = table.column_names
    is_unnamed = all(name.isdecimal() for name in header)
    rows = Table(source, table.columns, np.arange(len(table)) + 1, "row")
    return Grid(rows, None if is_unnamed else header)
