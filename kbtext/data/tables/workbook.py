"""Reading the sheet of a workbook that holds the table. Formulas yield their saved values."""

import io
import logging
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np

from kbtext.data.tables.grid import Grid
from kbtext.data.tables.header import Column
from kbtext.data.tables.layout import SAMPLE_ROW_COUNT, Row, find_header
from kbtext.data.tables.limits import MAX_DOCUMENT_BYTES
from kbtext.data.tables.options import ReadOptions
from kbtext.data.tables.streams import Source, read_blocks
from kbtext.data.tables.table import Table
from kbtext.data.tables.workbook_limits import check_workbook_archive
from kbtext.errors import InvalidDataError

log = logging.getLogger(__name__)

_MAX_EXACT_INTEGER = 10**15  # A spreadsheet rounds a longer number.


def read_workbook(path: Source, columns: Sequence[Column], options: ReadOptions) -> Grid:
    """Read the only sheet of `path` that has a header for `columns`, or else the only wide one."""
    from python_calamine import CalamineError, CalamineWorkbook

    content = io.BytesIO(b"".join(read_blocks(path, MAX_DOCUMENT_BYTES)))
    if zipfile.is_zipfile(content):
        check_workbook_archive(path, content)
    content.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(content)
        sheets = (
            workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in workbook.sheet_names
        )
        grids = {
            sheet.name: _convert_sheet(f"{path}, sheet {sheet.name!r}", sheet, columns, options)
            for sheet in sheets
            if sheet.height
        }
    except CalamineError as error:
        raise InvalidDataError(f"{path} cannot be read as a workbook: {error}") from error
    names = [name for name, grid in grids.items() if grid.header] or [
        name for name, grid in grids.items() if grid.column_count >= min(2, len(columns))
    ]
    if len(names) != 1:
        raise InvalidDataError(
            f"{path}: expected one sheet with a table; got {names or 'none'}. Save the table as a "
            "file of its own."
        )
    if unused_names := [name for name in grids if name not in names]:
        log.warning("%s: reading the sheet %r; unused sheets: %s", path, names[0], unused_names)
    return grids[names[0]]


def _convert_sheet(
    source: str, sheet: Any, columns: Sequence[Column], options: ReadOptions
) -> Grid:
    rows = [
        (number, [_convert_cell(cell) for cell in cells])
        for number, cells in enumerate(sheet.to_python(), sheet.start[0] + 1)
        if any(str(cell).strip() for cell in cells)
    ]
    sample = [
        Row(number, [str(x).strip() for x in cells]) for number, cells in rows[:SAMPLE_ROW_COUNT]
    ]
    if header := find_header(source, sample, columns, options):
        rows = [row for row in rows if row[0] > header.line_number]
    values = [[cells[index] for _, cells in rows] for index in range(sheet.width)]
    table = Table(source, values, np.array([number for number, _ in rows], np.int64), "row")
    return Grid(table, header.fields if header else None)


def _convert_cell(cell: Any) -> Any:
    is_integer = isinstance(cell, float) and cell.is_integer() and abs(cell) < _MAX_EXACT_INTEGER
    return int(cell) if is_integer else cell
