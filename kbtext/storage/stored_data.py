"""The copy of the training data in a run directory."""

from functools import cached_property

from kbtext.data.training_data import TrainingData
from kbtext.errors import InvalidArgumentError
from kbtext.storage.run_directory import RunDirectory


class StoredTrainingData(TrainingData):
    """The data of `directory`. Its text is read on first access, as most queries do not need it."""

    def __init__(self, directory: RunDirectory) -> None:
        self._directory, self._fingerprint = directory, directory.read_fingerprint()
        vars(self).update(graph=directory.read_graph(), negatives=directory.read_negatives())
        vars(self).update(is_presplit=directory.read_is_presplit())

    text = cached_property(lambda self: self._require_same_run().read_text())
    sentences = cached_property(lambda self: self._require_same_run().read_sentences())

    def _require_same_run(self) -> RunDirectory:
        if self._directory.read_fingerprint() != self._fingerprint:
            raise InvalidArgumentError(
                f"{self._directory.path} was overwritten by another run: load it again"
            )
        return self._directory
