"""A run directory: its lock, and the replacement of one run by another."""

import fcntl
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kbtext.errors import InvalidArgumentError
from kbtext.storage.data_files import DataFiles
from kbtext.storage.model_files import ModelFiles

log = logging.getLogger(__name__)


class RunDirectory(DataFiles, ModelFiles):
    """Reads and writes the run at `path`, replacing each file atomically.

    A corrupt or edited file raises `CorruptRunError`.
    """

    def check_available(self, *, overwrite: bool) -> None:
        """Raise `InvalidArgumentError` if a new run would destroy files without `overwrite`."""
        if self.path.exists() and not self._lock.exists() and any(self.path.iterdir()):
            raise InvalidArgumentError(
                f"{self.path} holds files that are not a run: choose another --out"
            )
        if (self.has_checkpoint or self._backup.exists()) and not overwrite:
            raise InvalidArgumentError(
                f"{self.path} already holds a run: pass --resume to continue it, --overwrite to "
                "replace it, or another --out"
            )

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Be the only writer. The operating system releases the lock however the process ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self._lock.open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InvalidArgumentError(f"another run is writing to {self.path}") from None
            for temporary_path in self.path.glob(".*.tmp"):
                temporary_path.unlink()
            yield

    @contextmanager
    def replace_run(self) -> Iterator[None]:
        """Remove the existing run, and restore it if the block saves no checkpoint."""
        if self.has_checkpoint:
            if stale := [name for name in ("export", "report.html") if (self.path / name).exists()]:
                log.warning("%s keeps the old run's %s", self.path, " and ".join(stale))
            shutil.rmtree(self._backup, ignore_errors=True)
            self._backup.mkdir()
            for path in filter(Path.exists, self._list_run_files()):
                path.replace(self._backup / path.name)
        self._delete_run_files()
        try:
            yield
        finally:
            if self._backup.exists() and not self.has_checkpoint:
                self._delete_run_files()
                for path in self._backup.iterdir():
                    path.replace(self.path / path.name)
                self._backup.rmdir()

    def _list_run_files(self) -> list[Path]:
        data = self._list_data_files()
        derived = self._vocabulary, *self._list_derived_artifacts()
        directories = self.shard_directory, self.tensorboard_directory
        return [self._checkpoint, self._description, *data, *derived, *directories]

    def _delete_run_files(self) -> None:
        for directory in (self.shard_directory, self.tensorboard_directory):
            shutil.rmtree(directory, ignore_errors=True)
        for path in self._list_run_files():
            path.unlink(missing_ok=True)
