"""Atomic writers for the file formats of a run. None of these formats can hold code."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import feather

from kbtext.errors import CorruptRunError
from kbtext.utils.files import write_atomically


@contextmanager
def report_corruption(path: Path) -> Iterator[None]:
    """Raise a decoding error in the block as a `CorruptRunError` that names `path`."""
    try:
        yield
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        EOFError,
        zipfile.BadZipFile,
    ) as error:
        raise CorruptRunError(f"{path} is corrupt: {error}") from None


@contextmanager
def open_arrays(path: Path) -> Iterator[Mapping[str, Any]]:
    """Open the NumPy archive `path`, whose arrays are read on access. A pickle is an error."""
    with report_corruption(path), np.load(path) as arrays:
        yield arrays


def write_arrays(path: Path, arrays: Mapping[Any, Any], origin: str | None = None) -> None:
    """Write `arrays` to `path` as a NumPy archive, whose comment is `origin`."""
    with write_atomically(path) as file:
        save_archive(file, arrays, origin)


def save_archive(file: BinaryIO, arrays: Mapping[Any, Any], origin: str | None) -> None:
    """Like `write_arrays`, but write to `file`, which must be readable too."""
    np.savez(file, **arrays)
    if origin:
        with zipfile.ZipFile(file, "a") as archive:
            archive.comment = origin.encode()


def write_json(path: Path, value: Any, *, indent: int | None = None) -> None:
    """Write `value` to `path` as UTF-8 JSON, with the given `indent`."""
    with write_atomically(path) as file:
        file.write(json.dumps(value, indent=indent, ensure_ascii=False).encode())


def write_table(path: Path, columns: Mapping[str, Any]) -> None:
    """Write `columns` to `path` as an Arrow file."""
    with write_atomically(path) as file:
        feather.write_feather(pa.table(columns), file)
