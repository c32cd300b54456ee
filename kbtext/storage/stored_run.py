"""The link from a loaded run to its directory, which another process may since have changed."""

import logging
from typing import NamedTuple

from kbtext.errors import InvalidArgumentError
from kbtext.storage.checkpoint import Weights
from kbtext.storage.run_directory import RunDirectory

log = logging.getLogger(__name__)


class StoredRun(NamedTuple):
    """A run's `directory`, and the `version` that its model had when the run was loaded."""

    directory: RunDirectory
    version: str

    @property
    def is_current(self) -> bool:
        """Whether the directory still holds that model."""
        return self.directory.compute_model_version() == self.version

    def cache_held_out_model(self, weights: Weights) -> None:
        """Store `weights` if possible, so that the next process need not fit them again."""
        if not self.is_current:  # Locking would recreate a deleted directory.
            return
        try:
            with self.directory.acquire_lock():
                if self.is_current:
                    self.directory.write_held_out_model(weights)
        except (OSError, InvalidArgumentError) as error:
            log.info("The probability model was not saved: %s", error)

    def read_accumulators(self) -> Weights:
        """Read the optimizer's state, which is empty if the directory holds another model."""
        return self.directory.read_checkpoint().accumulators if self.is_current else {}
