"""Checking a zipped workbook's limits before it is parsed.

The library inflates members without a limit, and allocates a sheet up to its last cell. An `.xls`
file needs no check: it is not compressed, and its 65,536 × 256 cells are within the limit.
"""

import io
import re
import zipfile
from collections.abc import Iterable
from functools import reduce
from xml.parsers import expat

from kbtext.data.tables.limits import MAX_CELL_COUNT, MAX_DOCUMENT_BYTES, check_size
from kbtext.data.tables.streams import Source, read_blocks
from kbtext.errors import InvalidDataError

_ODS_CONTENT = "content.xml"
_CELL_REFERENCE = re.compile(
    rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,9})(\d{1,18})[^<>]*(?<!/)>"""
)


def check_workbook_archive(path: Source, content: io.BytesIO) -> None:
    """Raise `InvalidDataError` if `content`, the workbook `path`, is corrupt or exceeds a limit."""
    try:
        archive = zipfile.ZipFile(content)
        archive.filename = str(path)
        byte_count = sum(member.file_size for member in archive.infolist())
        check_size(path, byte_count, content.getbuffer().nbytes, MAX_DOCUMENT_BYTES)
        for name in archive.namelist():
            if not name.endswith("/"):
                check_sheets = _check_ods_sheets if name == _ODS_CONTENT else _check_xlsx_sheet
                check_sheets(path, read_blocks(zipfile.Path(archive, name)))
    except (zipfile.BadZipFile, expat.ExpatError, ValueError) as error:
        raise InvalidDataError(f"{path} cannot be read as a workbook: {error}") from error


def _check_xlsx_sheet(path: Source, blocks: Iterable[bytes]) -> None:
    row_count = column_count = 0
    previous_block = b""
    for block in blocks:
        if cells := _CELL_REFERENCE.findall(previous_block[-1000:] + block):
            letters, digits = map(set, zip(*cells, strict=True))
            row_count = max(row_count, *map(int, digits))
            column_count = max(column_count, *map(_parse_column_letters, letters))
            _check_extent(path, row_count, column_count)
        previous_block = block


def _parse_column_letters(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _check_ods_sheets(path: Source, blocks: Iterable[bytes]) -> None:
    """Rows and cells have repeat counts, and those after the last value take no memory."""
    row_count = column_count = max_column_count = 0

    def start_element(name: str, attributes: dict[str, str]) -> None:
        nonlocal row_count, column_count, max_column_count
        if name == "table:table":
            row_count = max_column_count = 0
        elif name == "table:table-row":
            row_count += int(attributes.get("table:number-rows-repeated", 1))
            column_count = 0
        elif name in ("table:table-cell", "table:covered-table-cell"):
            column_count += int(attributes.get("table:number-columns-repeated", 1))
            if any(key.startswith("office:") for key in attributes):
                max_column_count = max(max_column_count, column_count)
                _check_extent(path, row_count, max_column_count)

    parser = expat.ParserCreate()
    parser.StartElementHandler = start_element
    for block in blocks:
        parser.Parse(block)


def _check_extent(path: Source, row_count: int, column_count: int) -> None:
    if row_count * column_count > MAX_CELL_COUNT:
        raise InvalidDataError(
            f"{path} exceeds the limit of {MAX_CELL_COUNT:,} cells: a sheet spans "
            f"{row_count:,} rows and {column_count:,} columns"
        )
