"""Atomic file writes: other processes see the old content or the new, never a partial file.

A writer locks its temporary file or directory. The operating system releases that lock however the
process ends, so the next writer can delete what a killed one has left.
"""

import fcntl
import glob
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_DIRECTORY_PREFIX = ".kbtext-tmp-"


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` if the block exits without an exception."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pattern = f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.tmp"
    for stale_path in filter(_is_abandoned, path.parent.glob(pattern)):
        stale_path.unlink(missing_ok=True)
    # `tempfile` would create the file with mode 0600, ignoring the umask.
    temporary_path = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        # A second handle holds the lock and syncs, since some callers close the yielded one.
        with temporary_path.open("xb") as lock:
            try_lock(lock)
            with temporary_path.open("r+b") as file:
                yield file
            os.fsync(lock.fileno())
            temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def create_temporary_directory(parent: Path) -> Iterator[Path]:
    """Yield a new directory in `parent` that is deleted on exit, or else by a later call."""
    for lock_path in filter(_is_abandoned, list(parent.glob(f"{_DIRECTORY_PREFIX}*/.lock"))):
        shutil.rmtree(lock_path.parent, ignore_errors=True)
    with (
        tempfile.TemporaryDirectory(dir=parent, prefix=_DIRECTORY_PREFIX) as directory,
        Path(directory, ".lock").open("xb", buffering=0) as lock,
    ):
        try_lock(lock)
        lock.write(b"\n")
        yield Path(directory)


def try_lock(file: BinaryIO) -> bool:
    """Lock `file` until it is closed, or return False if another handle has locked it."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # On a file system without locks, the caller continues without one.
        return not isinstance(error, BlockingIOError)
    return True


def _is_abandoned(path: Path) -> bool:
    with suppress(OSError), path.open("r+b") as file:
        # The writer of an empty file may be about to lock it.
        if file.read(1):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return False
