"""Reading the bytes of a file, a zip archive's member or a pipe, decompressed and within limits."""

import bz2
import gzip
import lzma
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from kbtext.data.tables.limits import MAX_FILE_BYTES, check_size
from kbtext.errors import InvalidDataError

type Source = Path | zipfile.Path

STANDARD_INPUT = "-"
COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip")

_BLOCK_BYTES = 2**22
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
    rb"\x04\x22\x4d\x18": partial(pa.CompressedInputStream, compression="lz4"),
}
_READ_ERRORS = (
    *(OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError),
    RuntimeError,  # zipfile raises it for a password or an unsupported compression method.
)


def is_pipe(path: Source) -> bool:
    """Test whether `path` is `-` or another stream that can be read only once."""
    if not isinstance(path, Path):
        return False
    return str(path) == STANDARD_INPUT or path.is_fifo()


def get_format_suffix(path: Source) -> str:
    """Return the lower-case extension of `path`, ignoring one of `COMPRESSION_SUFFIXES`."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSION_SUFFIXES else name.suffix


def list_visible_entries(directory: Source) -> list[Source]:
    """List the entries of `directory` by name, except hidden ones and macOS's metadata."""
    entries: Iterator[Source] = directory.iterdir()
    visible = (entry for entry in entries if not entry.name.startswith((".", "__MACOSX")))
    return sorted(visible, key=lambda entry: entry.name)


def enter_archive(path: Source) -> Source:
    """Return the only file of the zip archive `path`, or else the directory of its files.

    Any other `path` is returned unchanged.
    """
    if not (isinstance(path, Path) and path.suffix.lower() == ".zip" and path.is_file()):
        return path
    with _report_read_errors(path):
        entry: Source = zipfile.Path(path)
    while entry.is_dir() and len(entries := list_visible_entries(entry)) == 1:
        (entry,) = entries
    return entry


def read_blocks(path: Source, max_bytes: int = MAX_FILE_BYTES) -> Iterator[bytes]:
    """Yield the content of `path` in blocks. Its first bytes determine the decompressor.

    Raises:
        InvalidDataError: If the file is missing or corrupt, or exceeds a limit.
    """
    with _report_read_errors(path), _open_stored_bytes(path) as (file, size, stored_size):
        check_size(path, size, stored_size, max_bytes)
        signature = file.read(10)
        file.seek(0)
        matches = (x for pattern, x in _DECOMPRESSORS.items() if re.match(pattern, signature))
        stream, byte_count = next(matches, lambda file: file)(file), 0
        while block := stream.read(_BLOCK_BYTES):
            byte_count += len(block)
            check_size(path, byte_count, file.tell() * stored_size / max(size, 1), max_bytes)
            yield block


def check_limits(path: Source, max_bytes: int = MAX_FILE_BYTES) -> None:
    """Raise as `read_blocks` would, without keeping any of the content."""
    for _ in read_blocks(path, max_bytes):
        pass


@contextmanager
def _report_read_errors(path: Source) -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        raise InvalidDataError(f"{path} cannot be read: {error}") from error


@contextmanager
def _open_stored_bytes(path: Source) -> Iterator[tuple[IO[bytes], int, int]]:
    """Yield a seekable file, its size, and the size that it takes on disk."""
    if is_pipe(path):
        path = Path(
            _copy_pipe(path, sys.stdin.buffer if str(path) == STANDARD_INPUT else None).name
        )
    if not path.is_file():
        raise InvalidDataError(f"{path}: no such file")
    if isinstance(path, Path):
        size = stored_size = path.stat().st_size
    else:
        info = path.root.getinfo(path.at)
        size, stored_size = info.file_size, info.compress_size
    with path.open("rb") as file:
        yield file, size, stored_size


@cache
def _copy_pipe(path: Path, stdin: IO[bytes] | None) -> IO[bytes]:
    """Copy the pipe to a temporary file, since each trial of a search reads the dataset again."""
    copy = tempfile.NamedTemporaryFile(prefix="kbtext-")  # noqa: SIM115  # Deleted at exit.
    with nullcontext(stdin) if stdin else path.open("rb") as pipe:
        while block := pipe.read(_BLOCK_BYTES):
            check_size(path, copy.tell(), copy.tell())
            copy.write(block)
    copy.flush()
    return copy
