"""All the columns of a table in any format, and the selection of those that a caller reads."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kbtext.data.tables.header import Column, find_named_columns, match_header
from kbtext.data.tables.table import Table
from kbtext.errors import InvalidDataError

log = logging.getLogger(__name__)

_PANDAS_HINT = (
    ". pandas parses labels such as NA and null as missing values, unless it "
    "reads with dtype=str, keep_default_na=False"
)
_MAX_LISTED_COLUMN_COUNT = 30


@dataclass(frozen=True, eq=False)
class Grid:
    """A table as its file has it.

    Attributes:
        table: Every column, as an Arrow array or as a list of Python values.
        header: The heading of each column, if there is a header.
        is_text: Whether every column already holds stripped strings.
        may_span_lines: Whether the format allows a line break in a value.
    """

    table: Table
    header: list[str] | None = None
    is_text: bool = False
    may_span_lines: bool = True

    @property
    def column_count(self) -> int:
        """The number of columns, including empty ones."""
        return len(self.table.columns)

    def format_columns(self, indices: Collection[int]) -> str:
        """List the columns `indices` for a message, by heading or else by position from 1."""
        names = [repr(self.header[i]) if self.header and self.header[i] else i + 1 for i in indices]
        ellipsis = ["..."] * (len(names) > _MAX_LISTED_COLUMN_COUNT)
        return ", ".join(map(str, names[:_MAX_LISTED_COLUMN_COUNT] + ellipsis))

    def list_unused(self, used_indices: Collection[int]) -> list[int]:
        """Return the indices of the other columns that have a value in some row."""
        return [
            index
            for index in range(self.column_count)
            if index not in used_indices and _has_value(self.table.columns[index])
        ]

    def report_unused(self, used_indices: Collection[int], level: int = logging.INFO) -> None:
        """Log the columns that have values but are not in `used_indices`."""
        if indices := self.list_unused(used_indices):
            template = (
                "%s: column %s is unused" if len(indices) == 1 else "%s: columns %s are unused"
            )
            log.log(level, template, self.table.source, self.format_columns(indices))

    def find_columns(
        self,
        columns: Sequence[Column],
        names: Sequence[str] = (),
        *,
        allow_extra_columns: bool,
        flag: str | None = None,
    ) -> list[int]:
        """Return the index of each of `columns`: from `names`, from the header, or by position.

        An error advises `flag`, which is how the user would pass `names`.

        Raises:
            InvalidDataError: If a column is missing or ambiguous, or if columns are taken by
                position and there are more, unless `allow_extra_columns` is true.
        """
        source, headings = self.table.source, self.header or [""] * self.column_count
        if names:
            if indices := find_named_columns(headings, names):
                return indices
            raise self.create_column_error(f"expected one column for each of {','.join(names)}")
        if indices := match_header(headings, columns, source, flag):
            return indices
        indices = list(range(len(columns)))
        named_indices = [
            {x.field_index for x in column.find_matches(headings)} for column in columns
        ]
        is_in_order = all(
            i in named_indices[i] or not any(i in x for x in named_indices) for i in indices
        )
        has_extra_columns = not allow_extra_columns and self.list_unused(indices)
        if is_in_order and self.column_count >= len(columns) and not has_extra_columns:
            return indices
        expected_names = ", ".join(column.name for column in columns)
        advice = f"Pass {flag}, or add" if flag else "Add"
        raise self.create_column_error(
            f"expected columns named {expected_names}", f". {advice} a header with those names."
        )

    def create_column_error(self, expectation: str, advice: str = "") -> InvalidDataError:
        """Create an error that lists the columns between `expectation` and `advice`."""
        table, actual = self.table, f"the columns {self.format_columns(range(self.column_count))}"
        if self.header is None and len(table):
            first_row = [str(values[0]) for values in table.columns[:_MAX_LISTED_COLUMN_COUNT]]
            location = f"{table.source}, {table.unit} {table.line_numbers[0]}"
            actual = f"{self.column_count} fields: {str(first_row)[:500]}"
            return InvalidDataError(f"{location}: {expectation}; got {actual}{advice}")
        return InvalidDataError(f"{table.source}: {expectation}; got {actual}{advice}")

    def select_columns(self, columns: Sequence[Column], indices: Sequence[int]) -> Table:
        """Return the columns `indices` as strings that are valid for `columns`."""
        table = replace(self.table, columns=[])
        for column, index in zip(columns, indices, strict=True):
            strings = self.table.columns[index]
            if not self.is_text:
                strings = self._convert_to_strings(index, column)
                if not (column.is_free_text or column.is_optional):
                    self._reject_nulls(strings, index)
                strings = pc.utf8_trim_whitespace(strings.fill_null(""))
            table.check_labels(column, strings, may_span_lines=self.may_span_lines)
            table.columns.append(strings)
        return table

    def format_values(self, index: int) -> pa.ChunkedArray:
        """Return the column `index`, of any type, as lower-case strings. Null becomes empty."""
        values = self.table.columns[index]
        if not self.is_text:
            strings = [str(x).strip() if x is not None else "" for x in _list_values(values)]
            values = pa.chunked_array([strings], pa.string())
        return pc.utf8_lower(values)

    def _reject_nulls(self, strings: pa.ChunkedArray, index: int) -> None:
        hint = _PANDAS_HINT if self.table.unit == "row" else ""
        message = f"a label is missing in column {self.format_columns([index])}{hint}"
        self.table.reject_rows(strings.is_null(), lambda _: message)

    def _convert_to_strings(self, index: int, column: Column) -> pa.ChunkedArray:
        """Accept integers, which have one text form, but not floats or dates, which have many."""
        table, values = self.table, self.table.columns[index]
        if isinstance(values, pa.ChunkedArray) and values.type in (pa.string(), pa.large_string()):
            return values.cast(pa.string())
        value_list = _list_values(values)
        valid_types = str | (Real if column.is_free_text else Integral) | None
        for row, value in enumerate(value_list):
            if isinstance(value, bool) or not isinstance(value, valid_types):
                raise InvalidDataError(
                    f"{table.source}, {table.unit} {table.line_numbers[row]}: the {column.name} "
                    f"{value!r:.100} is a {type(value).__name__}, and a label must be a string or "
                    "an integer"
                )
        try:
            return pa.chunked_array([[x if x is None else str(x) for x in value_list]], pa.string())
        except UnicodeEncodeError as error:
            raise InvalidDataError(f"{table.source}: invalid {column.name}: {error}") from None


def _list_values(values: pa.ChunkedArray | list[Any]) -> list[Any]:
    return values if isinstance(values, list) else values.to_pylist()


def _has_value(values: pa.ChunkedArray | list[Any]) -> bool:
    if isinstance(values, list):
        return any(value is not None and str(value).strip() for value in values)
    if values.type == pa.string():
        return bool(pc.any(pc.not_equal(values, "")).as_py())
    return values.null_count < len(values)
