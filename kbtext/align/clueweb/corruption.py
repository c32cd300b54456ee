"""Add the file name to gzip, tar and JSON errors, since a corpus has thousands of files."""

import gzip
import json
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kbtext.errors import InvalidDataError

INPUT_FILE_HINT = "Copy it again, or remove it from the input"

_DECODING_ERRORS = (EOFError, gzip.BadGzipFile, json.JSONDecodeError, tarfile.TarError, zlib.error)


@contextmanager
def convert_decoding_errors(path: Path, hint: str = INPUT_FILE_HINT) -> Iterator[None]:
    """Raise a decoding error in the block as an `InvalidDataError` with `path` and `hint`."""
    try:
        yield
    except _DECODING_ERRORS as error:
        raise InvalidDataError(f"{path} is corrupt or truncated: {error}. {hint}") from error
