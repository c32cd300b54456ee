"""Detecting a text table's delimiter, quoting, title and header from its first rows."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import multimode
from typing import NamedTuple

from kbtext.data.tables.header import Column, find_header_row
from kbtext.data.tables.limits import check_column_count
from kbtext.data.tables.options import ReadOptions
from kbtext.errors import InvalidDataError

COMMENT_PATTERN = r"#+(?: [^\n]*)?\n"  # `#12` is a label.
SAMPLE_ROW_COUNT = 50

_SAMPLE_BYTES = 100_000  # Below the csv module's field size limit.
_DELIMITER_NAMES = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "pipes", " ": "spaces"}
_PREAMBLE = re.compile(rf"(?:\s*\n|({COMMENT_PATTERN}))*+".encode())


@dataclass(frozen=True)
class Layout:
    """The structure of a TSV or CSV file.

    Attributes:
        delimiter: The field separator.
        is_quoted: Whether quotes are syntax rather than part of a value.
        field_count: The number of fields in each row, including unused ones.
        header: The header's fields, if there is a header.
        header_line: The header's line number, or 0.
    """

    delimiter: str
    is_quoted: bool
    field_count: int
    header: list[str] | None = None
    header_line: int = 0

    @property
    def delimiter_name(self) -> str:
        """The delimiter as a plural noun, for messages."""
        return _DELIMITER_NAMES.get(self.delimiter, repr(self.delimiter))


class Row(NamedTuple):
    """A row near the start of a table."""

    line_number: int
    fields: list[str]


def detect_layout(
    source: object, chunk: bytes, first_line: int, columns: Sequence[Column], options: ReadOptions
) -> Layout | None:
    """Detect the layout of `chunk`, or return None if it has only blank lines and comments.

    Raises:
        InvalidDataError: If the layout is ambiguous. The message names `source`.
    """
    preamble = _PREAMBLE.match(chunk)
    assert preamble
    if (start := preamble.end()) == len(chunk):
        return None
    sample = chunk[start : start + _SAMPLE_BYTES].decode(errors="ignore")  # May split a character.
    sample = re.sub(f"(?m)^{COMMENT_PATTERN}", "\n", sample)
    sample_line = first_line + chunk.count(b"\n", 0, start)
    delimiter, is_quoted = _detect_dialect(source, sample, sample_line, columns, options)
    rows = _parse_rows(sample, sample_line, delimiter, is_quoted=is_quoted)

    min_count = sum(not column.may_be_absent for column in columns)
    modes = multimode(len(row.fields) for row in rows) or [0]
    field_count = len(columns) if len(columns) in modes else max(modes[0], min_count)
    header = find_header(source, rows, columns, options)
    if not header and preamble[1]:  # Some programs write the header as the last comment.
        comment = preamble[1][:_SAMPLE_BYTES].decode(errors="ignore").lstrip("# ")
        comment_line = first_line + chunk.count(b"\n", 0, preamble.start(1))
        candidates = _parse_rows(comment, comment_line, delimiter, is_quoted=is_quoted)
        if [len(row.fields) for row in candidates] == [field_count]:
            header = find_header(source, candidates + rows, columns, options)
    field_count = len(header.fields) if header else field_count
    check_column_count(f"{source}, line {sample_line}", field_count)
    if header:
        return Layout(delimiter, is_quoted, field_count, header.fields, header.line_number)
    return Layout(delimiter, is_quoted, field_count)


def find_header(
    source: object, rows: Sequence[Row], columns: Sequence[Column], options: ReadOptions
) -> Row | None:
    """Find the header among the first `rows` of `source`. Only a title may be above it."""
    index = find_header_row([row.fields for row in rows], columns, options.column_names)
    if index is None:
        return None
    header = rows[index]
    # A title has fewer fields than a data row. Any other row above a header may be data.
    full_count = min(max(2, len(columns)), sum(map(bool, header.fields)))
    for row in rows[:index]:
        if sum(map(bool, row.fields)) >= full_count and not row.fields[0].startswith("#"):
            raise InvalidDataError(
                f"{source}, line {header.line_number}: this looks like a header, but line "
                f"{row.line_number} above it looks like data. Remove one of them."
            )
    return header


def _detect_dialect(
    source: object, sample: str, first_line: int, columns: Sequence[Column], options: ReadOptions
) -> tuple[str, bool]:
    """Return `(delimiter, is_quoted)`."""
    requested = options.delimiter_character
    rows = {
        x: [row.fields for row in _parse_rows(sample, first_line, x, is_quoted=x != "\t")]
        for x in (*_DELIMITER_NAMES, requested or "\t")
    }
    counts = {delimiter: [len(fields) for fields in rows[delimiter]] for delimiter in rows}
    column_count, min_count = len(columns), sum(not column.may_be_absent for column in columns)

    def has_header(delimiter: str) -> bool:
        return find_header_row(rows[delimiter], columns, options.column_names) is not None

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        """Count the rows with at least, and with exactly, `column_count` fields."""
        row_counts = counts[delimiter]
        return sum(count >= column_count for count in row_counts), row_counts.count(column_count)

    # One --delimiter applies to all the files of a command, of which some may be plain TSV.
    is_tsv = min(counts["\t"], default=0) >= max(2, column_count)
    if requested and requested != "\t" and not is_tsv and max(counts[requested], default=0) > 1:
        return requested, True
    tsv_rows = [fields for fields in rows["\t"] if len(fields) > 1]
    if tsv_rows and (has_header("\t") or len(tsv_rows) >= len(rows["\t"]) // 2):
        # TSV has no quoting, but R and some other exporters quote every field.
        first_row = tsv_rows[find_header_row(tsv_rows, columns, options.column_names) or 0]
        return "\t", all(re.fullmatch('".*"', field) for field in first_row)

    if column_count == 1:  # Any delimiter yields one field, so it must divide most rows.
        dividing = [x for x in ",;|" if 2 * counts[x].count(1) < len(counts[x])]
        return max(dividing, key=lambda x: (has_header(x), x != ","), default="\t"), True
    if delimiter := next(filter(has_header, ",;|"), None):
        return delimiter, True
    best = max(",;|", key=score_delimiter)
    if best == "," and score_delimiter(",") == score_delimiter(";") != (0, 0):
        raise InvalidDataError(
            f"{source}: commas and semicolons both divide its rows into {column_count} fields. "
            "Pass --delimiter, or add a header."
        )
    if 2 * score_delimiter(best)[0] > len(counts[best]):
        return best, True
    # Spaces and short rows occur in prose too, so nearly every row must have the same shape.
    for delimiter, count in [
        *((x, min_count) for x in ",;|"),
        (" ", column_count),
        (" ", min_count),
    ]:
        if counts[delimiter].count(count) >= 0.9 * len(counts[delimiter]):
            return delimiter, True
    if has_header(" ") and len(set(counts[" "])) == 1:
        return " ", True
    if score_delimiter(best) == (0, 0):
        raise InvalidDataError(
            f"{source}, line {first_line}: expected {column_count} fields "
            f"({', '.join(column.name for column in columns)}) separated by tabs, commas, "
            f"semicolons, pipes or spaces; got {sample.partition('\n')[0][:100]!r}. For another "
            "separator, pass --delimiter."
        )
    return best, True


def _parse_rows(sample: str, first_line: int, delimiter: str, *, is_quoted: bool) -> list[Row]:
    reader = csv.reader(
        io.StringIO(re.sub("(?m)(?<! ) +$", "", sample) if delimiter == " " else sample),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
    )
    rows = (Row(first_line + reader.line_num - 1, [x.strip() for x in row]) for row in reader)
    return list(islice((row for row in rows if any(row.fields)), SAMPLE_ROW_COUNT))
