"""Decoding a text file into chunks of whole lines of UTF-8."""

import codecs
import logging
from collections.abc import Iterator
from itertools import chain

import numpy as np

from kbtext.data.tables.limits import MAX_ROW_BYTES
from kbtext.data.tables.streams import Source, check_limits, read_blocks
from kbtext.errors import InvalidDataError

log = logging.getLogger(__name__)

_UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE


def read_content(path: Source, encoding: str | None = None) -> bytes:
    """Return all the chunks of `read_chunks` as one."""
    return b"".join(chunk for _, chunk in read_chunks(path, encoding))


def read_lines(path: Source, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line of `path` that is not blank."""
    check_limits(path)  # Handling each line in Python is far slower than decompressing.
    for first_line, chunk in read_chunks(path, encoding):
        if not chunk.isspace():
            lines = enumerate(chunk.decode().split("\n"), first_line)
            yield from ((number, line) for number, line in lines if line and not line.isspace())


def read_chunks(path: Source, encoding: str | None = None) -> Iterator[tuple[int, bytes]]:
    """Yield `(first_line_number, lines)`: UTF-8 with line feeds and without byte-order marks.

    Raises:
        InvalidDataError: If the file is unreadable, is not in `encoding`, or exceeds a limit.
    """
    line_number, pending = 1, b""
    for block in chain(_transcode_blocks(path, encoding), [b""]):
        content = pending + block
        # A final carriage return may be the first half of a line break.
        end = max(content.rfind(b"\n"), content.rfind(b"\r", 0, -1)) + 1 if block else len(content)
        chunk, pending = content[:end], content[end:]
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if max(len(pending), chunk.find(b"\n")) > MAX_ROW_BYTES:
            raise InvalidDataError(
                f"{path}, line {line_number}: exceeds the row limit of {MAX_ROW_BYTES >> 20} MB"
            )
        if (offset := chunk.find(b"\0")) >= 0:  # Valid UTF-8, but it indicates UTF-16 or binary.
            error_line = line_number + chunk.count(b"\n", 0, offset)
            raise _create_encoding_error(path, error_line, encoding, b"\0")
        if not chunk.isascii():  # Each of several concatenated files may start with a mark.
            chunk = chunk.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
        if chunk:
            yield line_number, chunk if block else chunk.removesuffix(b"\n") + b"\n"
            line_number += _count_line_breaks(chunk)


def _transcode_blocks(path: Source, encoding: str | None) -> Iterator[bytes]:
    blocks = read_blocks(path)
    first_block = next(blocks, b"")
    if first_block.startswith(codecs.BOM_UTF8):
        encoding = None
    codec = codecs.lookup(encoding or "utf-8")
    is_utf8, decoder, line_number = codec.name == "utf-8", codec.incrementaldecoder(), 1
    if not (is_utf8 or first_block.isascii()) and _is_utf8(first_block):
        log.warning("%s is valid UTF-8, but is read as %s because of --encoding", path, encoding)
    for block in chain([first_block], blocks, [b""]):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            valid_text = error.object[: error.start].decode(codec.name, "replace")
            line_number += valid_text.count("\n") or valid_text.count("\r")
            invalid_bytes = error.object[error.start :]
            raise _create_encoding_error(path, line_number, encoding, invalid_bytes) from None
        if content := block if is_utf8 else text.encode(errors="replace"):
            line_number += _count_line_breaks(content)
            yield content


def _count_line_breaks(content: bytes) -> int:
    """NumPy is several times faster than `bytes.count` if lines are short."""
    count = np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n"))
    return int(count) or content.count(b"\r")


def _is_utf8(block: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(block)
    except UnicodeDecodeError:
        return False
    return b"\0" not in block


def _create_encoding_error(
    path: Source, line_number: int, encoding: str | None, invalid_bytes: bytes
) -> InvalidDataError:
    example = "utf-16" if invalid_bytes.startswith((b"\0", *_UTF16_MARKS)) else "cp1252"
    return InvalidDataError(
        f"{path}, line {line_number}: expected {encoding or 'UTF-8'} text; got the byte "
        f"0x{invalid_bytes[0]:02x}. Pass the file's encoding, such as --encoding {example}, or "
        "save it as UTF-8."
    )
