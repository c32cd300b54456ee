"""Writes a run's settings, losses, validation metrics and embeddings for TensorBoard."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
import yaml
from pyarrow import csv
from tensorboard.plugins import projector
from tensorboard.plugins.hparams import summary_v2

from kbtext.data.graph import HEAD, RELATION, TAIL, Field
from kbtext.embeddings.representation import Embeddings
from kbtext.ops.file_errors import convert_write_errors
from kbtext.training.callbacks import TrainingCallback
from kbtext.training.objective import TOTAL_LOSS
from kbtext.training.state import TrainingState
from kbtext.utils.arrays import Float32Array, IntArray

_MAX_POINT_COUNT = 10_000  # The limit of the projector's UMAP and t-SNE.
_MAX_COLUMN_COUNT = 2000  # Wider rows are matrices, which the projector cannot display usefully.
# For each tensor of the projector: its field, and the columns of a triple in which its ids occur.
_TENSORS: dict[str, tuple[Field, list[int]]] = {
    "entities": ("head", [HEAD, TAIL]),
    "relations": ("relation", [RELATION]),
}


class TensorBoardLogger(TrainingCallback):
    """Logs to `directory`. It must follow `Validation`, and must be closed.

    Its methods raise `OSError` if they cannot write.
    """

    def __init__(self, state: TrainingState, directory: Path) -> None:
        super().__init__(state)
        self._directory = directory
        with convert_write_errors(directory):
            self._writer = tf.summary.create_file_writer(str(directory))

    def on_train_begin(self, logs: Any = None) -> None:
        values = self.state.settings.model_dump()
        lines = yaml.safe_dump(values, sort_keys=False).splitlines()
        with convert_write_errors(self._directory), self._writer.as_default(step=0):
            # Indentation makes a code block, so that no value is interpreted as Markdown.
            tf.summary.text("settings", "\n".join(f"    {line}" for line in lines))
            summary_v2.hparams({name: x for name, x in values.items() if x is not None})

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        record = self.state.history[-1]
        with convert_write_errors(self._directory), self._writer.as_default(step=record.number):
            for group, values in (("loss", record.losses), ("valid", record.valid)):
                for name, value in values.items():
                    tf.summary.scalar(f"{group}/{'total' if name == TOTAL_LOSS else name}", value)
            if record.valid:
                self._writer.flush()

    def on_train_end(self, logs: Any = None) -> None:
        """Export the entities and relations with the most training facts to the projector."""
        embeddings = Embeddings.from_weights(self.state.create_checkpoint().selected_weights)
        config = projector.ProjectorConfig()
        for name, (field, columns) in _TENSORS.items():
            fact_counts = np.bincount(self.model.graph.train[:, columns].ravel())
            if field != "relation":  # The chief of a sharded run has only the first rows.
                fact_counts = fact_counts[: embeddings.entities.entity_count]
            ids = np.argsort(-fact_counts, kind="stable")[:_MAX_POINT_COUNT]
            tensor = config.embeddings.add(
                tensor_name=name,
                tensor_path=f"{name}_vectors.tsv",
                metadata_path=f"{name}_labels.tsv",
            )
            self._write_vectors(tensor.tensor_path, embeddings.embed(field, ids))
            self._write_metadata(tensor.metadata_path, field, ids, fact_counts)
        with convert_write_errors(self._directory):
            projector.visualize_embeddings(str(self._directory), config)

    def close(self) -> None:
        with convert_write_errors(self._directory):
            self._writer.close()

    def _write_vectors(self, filename: str, vectors: Float32Array) -> None:
        columns = np.ascontiguousarray(vectors[:, :_MAX_COLUMN_COUNT].T)
        table = pa.table({str(index): column for index, column in enumerate(columns)})
        options = csv.WriteOptions(include_header=False, delimiter="\t")
        csv.write_csv(table, self._directory / filename, options)

    def _write_metadata(
        self, filename: str, field: Field, ids: IntArray, fact_counts: IntArray
    ) -> None:
        labels, names = self.model.graph.get_labels(field), self.model.graph.get_names(field)
        rows = [("name", "label", "facts")]
        rows += [(names.get(labels[i], labels[i]), labels[i], str(fact_counts[i])) for i in ids]
        lines = ("\t".join(" ".join(cell.split()) for cell in row) for row in rows)
        (self._directory / filename).write_text("\n".join(lines) + "\n", encoding="utf-8")
