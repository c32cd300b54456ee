"""Limits on input files. They are above real data, and stop a small file from filling memory."""

from kbtext.errors import InvalidDataError

MAX_FILE_BYTES = 2**34
MAX_DOCUMENT_BYTES = 2**30  # For a workbook or a JSON array, which is parsed as a whole.
MAX_ROW_BYTES = 2**24
MAX_COLUMN_COUNT = 2**14
MAX_CELL_COUNT = 20_000_000  # For a sheet, whose empty cells take memory too.
MAX_INFLATION = 200
_MIN_INFLATED_BYTES = 2**25  # Less content than this may have any compression ratio.


def check_size(
    source: object, byte_count: int, stored_byte_count: float, max_bytes: int = MAX_FILE_BYTES
) -> None:
    """Raise `InvalidDataError` if `byte_count` bytes of content exceed a limit.

    Args:
        source: The file's name in the message.
        byte_count: The size of the content that has been decompressed or expanded.
        stored_byte_count: The number of bytes in the file that encode this content.
        max_bytes: The size limit of the file's format.
    """
    if byte_count > max_bytes:
        raise InvalidDataError(f"{source} exceeds the size limit of {max_bytes >> 30} GB")
    if byte_count > max(_MIN_INFLATED_BYTES, MAX_INFLATION * stored_byte_count):
        raise InvalidDataError(
            f"{source} exceeds the inflation limit: it expands to over {MAX_INFLATION} times its "
            "size. If its content is intended, save it as an uncompressed TSV file."
        )


def check_column_count(location: object, column_count: int) -> None:
    """Raise `InvalidDataError`, naming `location`, if `column_count` exceeds the limit."""
    if column_count > MAX_COLUMN_COUNT:
        raise InvalidDataError(f"{location}: exceeds the limit of {MAX_COLUMN_COUNT:,} columns")
