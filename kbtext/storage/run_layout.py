"""The file names of a run directory, and `run.json`, which describes the other files."""

import json
from pathlib import Path
from typing import Any

from kbtext.config import STORED_CONTEXT, STORED_DEFAULTS, Settings
from kbtext.errors import InvalidArgumentError, MissingComponentError
from kbtext.storage import consistency, integrity, keys
from kbtext.storage.file_formats import (
    report_corruption,
    write_json,
)

FORMAT_VERSION = 1


class RunLayout:
    """The paths and the settings of the run at `path`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.tensorboard_directory = self.path / "tensorboard"
        self.shard_directory = self.path / "shards"
        self._lock = self.path / "run.lock"
        self._description = self.path / "run.json"
        self._labels = self.path / "labels.json"
        self._splits = self.path / "splits.npz"
        self._text = self.path / "text.npz"
        self._paths = self.path / "paths.arrow"
        self._sentences = self.path / "sentences.arrow"
        self._negatives = self.path / "negatives.npz"
        self._descriptions = self.path / "descriptions.json"
        self._retriever = self.path / "retriever.npz"
        self._evidence = self.path / "evidence.npz"
        self._classifier = self.path / "reader.npz"
        self._vocabulary = self.path / "vocabulary.json"
        self._checkpoint = self.path / "checkpoint.npz"
        self._reranker = self.path / "reranker.npz"
        self._held_out_model = self.path / "probability.npz"
        self._refit_weights = self.path / "refit.npz"
        self._refit_evidence = self.path / "refit_evidence.npz"
        self._refit_held_out_model = self.path / "refit_probability.npz"
        self._metrics = self.path / "metrics.json"
        # Holds a run that is being overwritten, until the new run has a checkpoint.
        self._backup = self.path / "replaced"

    @property
    def has_description(self) -> bool:
        """Whether the settings and the data have been written, so that the run can be resumed."""
        return self._description.exists()

    @property
    def has_checkpoint(self) -> bool:
        """Whether training has saved weights."""
        return self._checkpoint.exists()

    def write_description(self, settings: Settings, fingerprint: str) -> None:
        """Write `run.json`, with the `settings` and the `fingerprint` of the data."""
        values = settings.model_dump()
        if self.has_description:
            checksums = self._read_checksums()
        else:
            checksums = integrity.create_checksums(values, self._list_data_files())
        description = {
            keys.FORMAT_VERSION: FORMAT_VERSION,
            keys.FINGERPRINT: fingerprint,
            keys.SETTINGS: values,
        }
        if checksums:
            checksums[keys.SETTINGS] = integrity.compute_json_checksum(values)
            description[keys.CHECKSUMS] = checksums
        write_json(self._description, description, indent=2)

    def read_settings(self) -> Settings:
        """Read the settings. Raises `MissingComponentError` if their scorer is not available."""
        with report_corruption(self._description):
            stored = self._read_description()[keys.SETTINGS]
            try:
                settings = Settings.model_validate(STORED_DEFAULTS | stored, context=STORED_CONTEXT)
            except MissingComponentError as error:
                raise MissingComponentError(f"cannot open {self.path}: {error}") from None
            if checksums := self._read_checksums():
                integrity.check_json(self._description, stored, checksums[keys.SETTINGS])
            else:
                consistency.check_logged_settings(
                    self._description, stored, self.tensorboard_directory
                )
        return settings

    def read_fingerprint(self) -> str:
        """Read the fingerprint of the data that the run was trained on."""
        with report_corruption(self._description):
            return self._read_description()[keys.FINGERPRINT]

    def _read_checksums(self) -> integrity.Checksums:
        with report_corruption(self._description):
            return dict(self._read_description().get(keys.CHECKSUMS, {}))

    def _read_description(self) -> dict[str, Any]:
        if not self.has_description:
            raise InvalidArgumentError(f"{self.path} is not a run directory: it has no run.json")
        description = json.loads(self._description.read_bytes())
        if (version := description[keys.FORMAT_VERSION]) != FORMAT_VERSION:
            raise InvalidArgumentError(
                f"{self.path} has format {version}, and this kbtext reads format "
                f"{FORMAT_VERSION}: upgrade kbtext"
            )
        return description

    def _list_late_artifacts(self) -> list[Path]:
        """List the files that depend on the evidence."""
        refit = self._refit_weights, self._refit_evidence, self._refit_held_out_model
        return [self._metrics, *refit, self._reranker, self._held_out_model]

    def _list_derived_artifacts(self) -> list[Path]:
        """List the files that depend on the checkpoint, each before those that it needs."""
        return [*self._list_late_artifacts(), self._evidence, self._classifier, self._retriever]

    def _list_data_files(self) -> list[Path]:
        text = self._text, self._paths, self._sentences
        return [self._labels, self._splits, self._negatives, self._descriptions, *text]
