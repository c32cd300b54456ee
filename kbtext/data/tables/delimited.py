"""Reading TSV and CSV in their common dialects, one chunk at a time, with each row's line."""

import logging
import re
from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kbtext.data.tables.content import read_chunks
from kbtext.data.tables.grid import Grid
from kbtext.data.tables.header import Column
from kbtext.data.tables.layout import COMMENT_PATTERN, Layout, detect_layout
from kbtext.data.tables.limits import MAX_ROW_BYTES
from kbtext.data.tables.options import ReadOptions
from kbtext.data.tables.streams import Source
from kbtext.data.tables.table import Table
from kbtext.errors import InvalidDataError
from kbtext.utils.arrays import Int64Array

log = logging.getLogger(__name__)

_QUOTED_FIELD = rb'"(?:[^"]++|"")*+"'
_SINGLE_LINE_QUOTED_FIELD = rb'"(?:[^"\n]++|"")*+"'
_REDUNDANT_SPACES = re.compile(rb'(?m)("[^"\n]*")|^ +| +$|( ) +')


def read_delimited(path: Source, columns: Sequence[Column], options: ReadOptions) -> Grid:
    """Read every column of a TSV or CSV file. `columns` identify its header and its delimiter."""
    layout, parts, comment_count = None, [], 0
    pending, pending_line = b"", 0
    for first_line, chunk in read_chunks(path, options.encoding):
        if pending:  # A quoted field continues from the previous chunk.
            first_line, chunk = pending_line, pending + chunk
        elif chunk.isspace():
            continue
        if not (layout := layout or detect_layout(path, chunk, first_line, columns, options)):
            comment_count += chunk.count(b"\n#") + chunk.startswith(b"#")
            continue
        if layout.delimiter == " ":
            chunk = _REDUNDANT_SPACES.sub(rb"\1\2", chunk)
        rows, line_numbers, pending = _split_rows(chunk, first_line, layout)
        if pending:
            pending_line = first_line + chunk.count(b"\n", 0, len(chunk) - len(pending))
            if len(pending) > MAX_ROW_BYTES:
                break
        is_comment, is_blank = _classify_rows(rows, layout)
        comment_count += int((is_comment & (line_numbers != layout.header_line)).sum())
        is_data = ~(is_comment | is_blank) & (line_numbers > layout.header_line)
        if is_data.any():
            rows = rows if is_data.all() else rows.filter(is_data)
            parts.append(_parse_rows(path, rows, line_numbers[is_data], layout))
    if pending:
        raise InvalidDataError(
            f"{path}, line {pending_line}: a field starts with a quote but does not end with one. "
            'Write "Weird Al as """Weird Al", or use tabs and no quoting.'
        )
    if comment_count:
        log.warning("%s: skipped %s comment lines, which start with #", path, f"{comment_count:,}")
    return _join_parts(path, parts, layout or Layout("\t", False, len(columns)))


def _split_rows(
    chunk: bytes, first_line: int, layout: Layout
) -> tuple[pa.Array, Int64Array, bytes]:
    """Return the rows of `chunk`, their line numbers, and the rest from an unclosed quote on."""
    offsets = np.append(0, np.flatnonzero(np.frombuffer(chunk, np.uint8) == ord("\n")) + 1)
    is_boundary, position = np.ones(len(offsets), bool), len(chunk)
    if layout.is_quoted and b'"' in chunk:
        # The CSV parser would merge later rows into a field whose quote does not enclose it.
        pattern = _compile_row_pattern(layout.delimiter)
        for match in pattern.finditer(chunk):
            position = match.end()
            if not match[1]:
                break
            start, end = np.searchsorted(offsets, match.span(1))
            is_boundary[start + 1 : end] = False
    line_indices = np.flatnonzero(is_boundary & (offsets <= position))
    buffers = [None, pa.py_buffer(offsets[line_indices].astype(np.int32)), pa.py_buffer(chunk)]
    rows = pa.Array.from_buffers(pa.string(), len(line_indices) - 1, buffers)
    return rows, first_line + line_indices[:-1], chunk[position:]


def _compile_row_pattern(delimiter: str) -> re.Pattern[bytes]:
    """Match valid single-line rows and comments, then capture one valid multi-line row, if any."""
    separator, padding = rb"\x%02x" % ord(delimiter), b"" if delimiter == " " else b" *+"
    unquoted_field = rb'(?!%b")[^%b\n]*+' % (padding, separator)
    rows = []
    for quoted_field in (_SINGLE_LINE_QUOTED_FIELD, _QUOTED_FIELD):
        field = rb"(?:%b%b%b|%b)" % (padding, quoted_field, padding, unquoted_field)
        rows.append(rb"%b(?:%b%b)*+\n" % (field, separator, field))
    return re.compile(rb"(?:%b|%b)*+(%b)?" % (COMMENT_PATTERN.encode(), rows[0], rows[1]))


def _classify_rows(rows: pa.Array, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Return which `rows` are comments, and which are blank. The first byte rules out most."""
    _, offsets, content = rows.buffers()
    first_bytes = np.frombuffer(content, np.uint8)[np.frombuffer(offsets, np.int32)[:-1]]
    is_comment, is_blank = np.zeros(len(rows), bool), first_bytes == ord("\n")
    delimiter = rf"\x{ord(layout.delimiter):02x}"
    may_be_blank = (first_bytes == ord(layout.delimiter)) | (first_bytes > 127)
    may_be_blank |= (first_bytes <= ord(" ")) & ~is_blank
    for mask, is_candidate, pattern in (
        (is_comment, first_bytes == ord("#"), rf"^(?:{COMMENT_PATTERN}|#[^\d{delimiter}]*$)"),
        (is_blank, may_be_blank, rf"^[\s\pZ{delimiter}]*$"),
    ):
        if is_candidate.any():
            mask[is_candidate] = pc.match_substring_regex(rows.filter(is_candidate), pattern)
    return is_comment, is_blank


def _parse_rows(path: Source, rows: pa.Array, line_numbers: Int64Array, layout: Layout) -> Table:
    """Split `rows` into fields, and strip the whitespace around those."""
    _, offsets, buffer = rows.buffers()
    content = buffer[: np.frombuffer(offsets, np.int32)[len(rows)]].to_pybytes()
    if layout.is_quoted and layout.delimiter != " " and b' "' in content:
        # The parser would treat a field with a space before its opening quote as unquoted.
        pattern = rb"(?<![^\x%02x\n]) *+(%b)" % (ord(layout.delimiter), _QUOTED_FIELD)
        content = re.sub(pattern, rb"\1", content)
    invalid_rows: list[pyarrow.csv.InvalidRow] = []

    def record_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
        invalid_rows.append(row)
        return "error"

    names = [str(index) for index in range(layout.field_count)]
    try:
        fields = pyarrow.csv.read_csv(
            pa.py_buffer(content),
            # With threads, the parser does not number its rows.
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(content), use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter,
                quote_char='"' if layout.is_quoted else False,
                newlines_in_values=layout.is_quoted,
                invalid_row_handler=record_invalid_row,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        ).columns
    except pa.ArrowInvalid as error:
        if not invalid_rows:
            raise InvalidDataError(f"{path} cannot be read as a table: {error}") from error
        row = invalid_rows[0]
        raise InvalidDataError(
            f"{path}, line {line_numbers[row.number - 1]}: expected {layout.field_count} fields "
            f"separated by {layout.delimiter_name}; got {row.actual_columns}: {row.text[:100]!r}"
        ) from None
    if not layout.is_quoted and b'"' in content:
        fields = [_unescape_quotes(values) for values in fields]
    fields = [pc.utf8_trim_whitespace(values) for values in fields]
    if not pc.min(pc.binary_length(fields[0])).as_py():
        has_value = reduce(pc.or_, (pc.not_equal(values, "") for values in fields))
        fields = [values.filter(has_value) for values in fields]
        line_numbers = line_numbers[has_value.to_numpy()]
    return Table(path, fields, line_numbers)


def _unescape_quotes(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spreadsheets and pandas escape quotes even in TSV, by doubling them inside a pair."""
    is_escaped = pc.match_substring_regex(values, r'^ *"[^"]*(""[^"]*)+" *$')
    if not pc.any(is_escaped).as_py():
        return values
    unquoted_values = pc.utf8_slice_codeunits(pc.utf8_trim_whitespace(values), 1, -1)
    return pc.if_else(is_escaped, pc.replace_substring(unquoted_values, '""', '"'), values)


def _join_parts(path: Source, parts: list[Table], layout: Layout) -> Grid:
    fields = [
        pa.chunked_array([x for part in parts for x in part.columns[index].chunks], pa.string())
        for index in range(layout.field_count)
    ]
    line_numbers = np.concatenate([np.arange(0), *(part.line_numbers for part in parts)])
    table = Table(path, fields, line_numbers)
    if layout.header:
        header_matches = map(pc.equal, fields, layout.header, strict=True)
        table.reject_rows(
            reduce(pc.and_, header_matches), lambda _: "expected data; got the header again"
        )
    return Grid(table, layout.header, is_text=True, may_span_lines=layout.is_quoted)
