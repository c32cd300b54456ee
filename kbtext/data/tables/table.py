"""The result of every reader: columns of strings, with the source location of each row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from kbtext.data.tables.header import Column
from kbtext.data.tables.streams import Source
from kbtext.errors import InvalidDataError
from kbtext.utils.arrays import Int64Array

type Unit = Literal["line", "row", "statement"]


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of strings. Its methods raise `InvalidDataError` with the source location.

    Attributes:
        source: The file, or a description of data in memory.
        columns: One string array for each column.
        line_numbers: The line at which each row starts, counted from 1.
        unit: What `line_numbers` counts. Only text files have lines.
    """

    source: Source | str
    columns: list[pa.ChunkedArray]
    line_numbers: Int64Array
    unit: Unit = "line"

    def __len__(self) -> int:
        return len(self.line_numbers)

    def reject_rows(self, is_invalid: pa.ChunkedArray, format_error: Callable[[int], str]) -> None:
        """Raise with `format_error(row_index)` for the first row where `is_invalid`, if any."""
        if count := pc.sum(is_invalid).as_py():
            row = pc.index(is_invalid, True).as_py()
            suffix = f" ({count:,} rows have this error)" if count > 1 else ""
            location = f"{self.source}, {self.unit} {self.line_numbers[row]}"
            raise InvalidDataError(f"{location}: {format_error(row)}{suffix}")

    def check_not_empty(self, row_kind: str) -> None:
        """Raise if the table has no rows. `row_kind` names a row in the message."""
        if not len(self):
            raise InvalidDataError(f"{self.source}: expected at least one {row_kind}; got none")

    def check_labels(
        self, column: Column, values: pa.ChunkedArray, *, may_span_lines: bool
    ) -> None:
        """Raise if `values` has an empty or multi-line value that `column` does not allow."""
        if not (column.is_free_text or column.is_optional):
            self.reject_rows(pc.equal(values, ""), lambda _: f"the {column.name} is empty")
        if may_span_lines and not column.is_free_text:
            self.reject_rows(
                pc.match_substring_regex(values, r"[\r\n]"),
                lambda row: (
                    f"the {column.name} contains a line break: {values[row].as_py()[:100]!r}"
                ),
            )
