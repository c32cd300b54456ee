"""The files of a run directory that training produces."""

import json
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kbtext.errors import CorruptRunError, InvalidArgumentError
from kbtext.storage import consistency, integrity, keys
from kbtext.storage.checkpoint import (
    Checkpoint,
    ClassifierState,
    History,
    Weights,
    decode_selected_weights,
)
from kbtext.storage.file_formats import (
    open_arrays,
    report_corruption,
    save_archive,
    write_arrays,
    write_json,
)
from kbtext.storage.run_layout import RunLayout
from kbtext.storage.shard_files import ShardedArray
from kbtext.utils.files import write_atomically


class ModelFiles(RunLayout):
    """Reads and writes the checkpoint, the stages that are fitted to it, and the metrics."""

    def write_vocabulary(self, vocabulary: list[str]) -> None:
        """Store the tokens of the relation encoder."""
        write_json(self._vocabulary, vocabulary, indent=0)

    def write_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Store `checkpoint`, and delete what was derived from the previous one."""
        arrays = checkpoint.to_arrays()
        tables = {key: x for key, x in arrays.items() if isinstance(x, ShardedArray)}
        arrays |= {key: table.encode_manifest() for key, table in tables.items()}
        with write_atomically(self._checkpoint) as file:
            save_archive(file, arrays, self._read_checksums().get(keys.RUN_ID))
            file.flush()
            self.delete_derived_artifacts()  # Only now, so that a failed save loses nothing.
        shutil.rmtree(self._backup, ignore_errors=True)
        shard_names = {file.name for table in tables.values() for file in table.files}
        # Not every file, as NFS renames one that is deleted while it is open.
        for pattern in ("*.npy", ".*.tmp"):
            for path in self.shard_directory.glob(pattern):
                if path.name not in shard_names:
                    path.unlink(missing_ok=True)

    def write_evidence(self, arrays: Mapping[str, Any], classifier: ClassifierState | None) -> None:
        """Store the evidence's `arrays` and its `classifier`, and delete what used the old ones."""
        origin = self._compute_evidence_origin()
        if classifier:
            vocabulary = {keys.CLASSIFIER_VOCABULARY: json.dumps(classifier.vocabulary).encode()}
            write_arrays(self._classifier, {**vocabulary, **classifier.weights}, origin)
        with write_atomically(self._evidence) as file:
            save_archive(file, arrays, origin)
            file.flush()
            for stale in self._list_late_artifacts() + [self._classifier] * (not classifier):
                stale.unlink(missing_ok=True)

    def write_retriever(self, weights: Weights) -> None:
        """Store the `weights` of the description retriever, before the evidence that uses them."""
        write_arrays(self._retriever, weights, self._compute_evidence_origin())

    def write_reranker(self, weights: Weights) -> None:
        """Store the `weights` of the reranker."""
        self._write_late_artifact(self._reranker, weights)

    def write_held_out_model(self, weights: Weights) -> None:
        """Store the `weights` of the classifier that probabilities are computed from."""
        self._write_late_artifact(self._held_out_model, weights)

    def write_refit(
        self, weights: Weights, evidence_arrays: Mapping[str, Any] | None, held_out_model: Weights
    ) -> None:
        """Store the `weights`, `evidence_arrays` and `held_out_model` that have seen all facts."""
        if evidence_arrays:
            self._write_late_artifact(self._refit_evidence, evidence_arrays)
        self._write_late_artifact(self._refit_held_out_model, held_out_model)
        self._write_late_artifact(self._refit_weights, weights)  # Last, as it marks completion.

    def write_metrics(self, metrics: Mapping[str, Any]) -> None:
        """Store the `metrics` of each split."""
        description = self._read_description()
        if checksums := description.get(keys.CHECKSUMS):
            self._metrics.unlink(missing_ok=True)  # It must never disagree with its checksum.
            checksums[self._metrics.name] = integrity.compute_json_checksum(metrics)
            write_json(self._description, description, indent=2)
        write_json(self._metrics, metrics)

    def delete_derived_artifacts(self) -> None:
        """Delete all that was fitted to the stored weights, and their metrics."""
        for path in self._list_derived_artifacts():
            path.unlink(missing_ok=True)

    def read_metrics(self) -> dict[str, Any]:
        """Read the metrics by split. An unfinished run raises `FileNotFoundError`."""
        with report_corruption(self._metrics):
            metrics = json.loads(self._metrics.read_bytes())
        if checksums := self._read_checksums():
            integrity.check_json(self._metrics, metrics, checksums.get(self._metrics.name))
        return metrics

    def read_evidence[T](self, decode: Callable[[Mapping[str, Any]], T]) -> T | None:
        """Apply `decode` to the arrays of the evidence, if the run has any."""
        return _read_derived(self._evidence, self._compute_evidence_origin(), decode)

    def read_retriever(self) -> Weights | None:
        """Read the weights of the description retriever, if one has been trained."""
        if not self._retriever.exists():
            if self._descriptions.exists() and self._evidence.exists():
                raise CorruptRunError(f"{self._retriever} is missing, but the evidence needs it")
            return None
        return _read_derived(self._retriever, self._compute_evidence_origin(), dict)

    def read_reranker(self) -> Weights | None:
        """Read the weights of the reranker, if one has been fitted."""
        return _read_derived(self._reranker, self.compute_model_version(), dict)

    def read_held_out_model(self) -> Weights | None:
        """Read the weights of the classifier behind the probabilities, if it has been fitted."""
        return _read_derived(self._held_out_model, self.compute_model_version(), dict)

    def read_refit[T](
        self, decode_evidence: Callable[[Mapping[str, Any]], T]
    ) -> tuple[Weights, T | None, Weights] | None:
        """Read what `write_refit` stored, if anything, applying `decode_evidence` to its arrays."""
        version = self.compute_model_version()
        if (weights := _read_derived(self._refit_weights, version, dict)) is None:
            return None
        evidence = _read_derived(self._refit_evidence, version, decode_evidence)
        held_out_model = _read_derived(self._refit_held_out_model, version, dict)
        if held_out_model is None or (evidence is None and self._evidence.exists()):
            raise CorruptRunError(f"{self.path} is corrupt: a file of its refit is missing")
        return weights, evidence, held_out_model

    def compute_model_version(self) -> str:
        """Compute a checksum of the first stage's files, on which later stages depend."""
        paths = filter(Path.exists, (self._checkpoint, self._retriever, self._evidence))
        return integrity.compute_json_checksum(list(map(integrity.compute_file_checksum, paths)))

    def read_classifier(self) -> ClassifierState | None:
        """Read the relation classifier, if the run has text evidence."""
        if not self._classifier.exists():
            return None
        integrity.check_origin(self._classifier, self._compute_evidence_origin())
        with open_arrays(self._classifier) as arrays:
            weights = dict(arrays)
            vocabulary = json.loads(weights.pop(keys.CLASSIFIER_VOCABULARY).item())
            return ClassifierState(vocabulary, weights)

    def read_checkpoint(self) -> Checkpoint:
        """Read the whole training state."""
        with open_arrays(self._require_checkpoint()) as arrays:
            checkpoint = Checkpoint.from_arrays(arrays)
            checkpoint = checkpoint.map_entity_tables(lambda _, array: self._open_table(array))
            self._check_weights(checkpoint.selected_weights)
        return checkpoint

    def read_selected_weights(self) -> tuple[History, Weights]:
        """Read only the history and the weights with the highest valid MRR."""
        with open_arrays(self._require_checkpoint()) as arrays:
            history, weights = decode_selected_weights(arrays)
            weights = {key: self._open_table(array) for key, array in weights.items()}
            self._check_weights(weights)
        return history, weights

    def _open_table(self, array: np.ndarray) -> Any:
        """Return `array`, or the `ShardedArray` of which it is the manifest."""
        is_manifest = array.dtype.kind == "S"
        return ShardedArray.from_manifest(self.shard_directory, array) if is_manifest else array

    def _check_weights(self, weights: Weights) -> None:
        run_id = self._read_checksums().get(keys.RUN_ID)
        integrity.check_origin(self._checkpoint, run_id)
        if not run_id:
            consistency.check_row_counts(self._checkpoint, weights, self._labels)

    def _compute_evidence_origin(self) -> str | None:
        return integrity.compute_file_checksum(self._checkpoint) if self._read_checksums() else None

    def _require_checkpoint(self) -> Path:
        if not self.has_checkpoint:
            hint = f". The run that it replaces is in {self._backup}" * self._backup.exists()
            raise InvalidArgumentError(
                f"{self.path} has no weights: training ended before its first validation{hint}"
            )
        return self._checkpoint

    def _write_late_artifact(self, path: Path, arrays: Mapping[str, Any]) -> None:
        write_arrays(path, arrays, self.compute_model_version())


def _read_derived[T](
    path: Path, origin: str | None, decode: Callable[[Mapping[str, Any]], T]
) -> T | None:
    if not path.exists():
        return None
    integrity.check_origin(path, origin)
    with open_arrays(path) as arrays:
        return decode(arrays)
