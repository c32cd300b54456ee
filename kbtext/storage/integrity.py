"""Detects files of a run that were edited, or that come from another run.

`run.json` holds the checksums of its own settings, of the data files and of the metrics, and a run
id. An archive that training replaces cannot be listed there atomically, so it names its origin in
its ZIP comment instead: the run id for a checkpoint, and the checkpoint's checksum for evidence.
Rewriting an archive drops the comment. These checks detect accidents, not forgery.
"""

import json
import os
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from kbtext.errors import CorruptRunError
from kbtext.storage import keys
from kbtext.storage.file_formats import report_corruption

Checksums = dict[str, str]
"""By file name, and by the keys `SETTINGS` and `RUN_ID`. Empty for a run that predates them."""

_CHUNK_SIZE = 1 << 20


def compute_json_checksum(value: Any) -> str:
    """Compute a checksum of `value` that does not depend on the order of its keys."""
    return f"{zlib.crc32(json.dumps(value, sort_keys=True).encode()):08x}"


def compute_file_checksum(path: Path) -> str:
    """Compute the checksum of `path`. For an archive, the time is independent of its size."""
    if path.suffix == ".npz":
        # An archive lists the CRC-32 of each array, which is verified when that array is read.
        with report_corruption(path), zipfile.ZipFile(path) as archive:
            return compute_json_checksum({x.filename: x.CRC for x in archive.infolist()})
    with path.open("rb") as file:
        return compute_descriptor_checksum(file.fileno())


def compute_descriptor_checksum(descriptor: int) -> str:
    """Compute the checksum of the whole open file `descriptor`, without moving its position."""
    checksum, offset = 0, 0
    while chunk := os.pread(descriptor, _CHUNK_SIZE, offset):
        checksum, offset = zlib.crc32(chunk, checksum), offset + len(chunk)
    return f"{checksum:08x}"


def create_checksums(settings: Mapping[str, Any], data_paths: Iterable[Path]) -> Checksums:
    """Compute the checksums of a new run, from its `settings` and those `data_paths` that exist."""
    checksums = {path.name: compute_file_checksum(path) for path in data_paths if path.exists()}
    return checksums | {keys.RUN_ID: compute_json_checksum([settings, checksums])}


def check_files(paths: Iterable[Path], checksums: Checksums) -> None:
    """Raise `CorruptRunError` unless exactly the listed ones of `paths` exist, unchanged."""
    for path in paths if checksums else ():
        if not path.exists():
            if path.name in checksums:
                raise CorruptRunError(f"{path} is missing, but run.json lists it")
        elif (actual := compute_file_checksum(path)) != checksums.get(path.name):
            raise create_mismatch_error(path, "checksum", checksums.get(path.name), actual)


def check_json(path: Path, value: Any, expected: str | None) -> None:
    """Raise `CorruptRunError` unless `value`, which is from `path`, has the checksum `expected`."""
    if (actual := compute_json_checksum(value)) != expected:
        raise create_mismatch_error(path, "checksum", expected, actual)


def check_origin(path: Path, expected: str | None) -> None:
    """Raise `CorruptRunError` unless the archive `path` has the comment `expected`, or none."""
    with report_corruption(path), zipfile.ZipFile(path) as archive:
        actual = archive.comment.decode() or None
    if actual != expected:
        raise create_mismatch_error(path, "origin", expected, actual)


def create_mismatch_error(path: Path, name: str, expected: Any, actual: Any) -> CorruptRunError:
    """Create the error for a file `path` whose property `name` is `actual`, not `expected`."""
    return CorruptRunError(
        f"{path} is corrupt: expected {name} {expected}; got {actual}. A file of this run was "
        "edited, or comes from another run"
    )
