"""A run directory's copy of the training data."""

import json
from typing import Any

import numpy as np
from pyarrow import feather

from kbtext.data.graph import SPLITS, Graph
from kbtext.data.sentences import Sentences
from kbtext.data.textual import TextualTriples
from kbtext.data.training_data import TrainingData
from kbtext.storage import consistency, integrity, keys
from kbtext.storage.file_formats import (
    open_arrays,
    report_corruption,
    write_arrays,
    write_json,
    write_table,
)
from kbtext.storage.run_layout import RunLayout
from kbtext.utils.arrays import Int32Array


class DataFiles(RunLayout):
    """Reads and writes the labels, the splits, the text and the descriptions."""

    @property
    def creation_time(self) -> float:
        """The POSIX time at which the copy of the data was written."""
        return self._splits.stat().st_mtime

    def write_data(self, data: TrainingData) -> None:
        """Store a copy of `data`, so that the run does not depend on the original files."""
        graph, text, sentences = data.graph, data.text, data.sentences
        write_json(self._labels, {key: getattr(graph, name) for name, key in keys.LABELS.items()})
        optional = {
            keys.TRAIN_WEIGHTS: graph.train_weights,
            keys.BACKGROUND: graph.background,
            keys.IS_OWN_SPLIT: None if data.is_presplit else True,
        }
        write_arrays(
            self._splits,
            {split: graph.get_split(split) for split in SPLITS}
            | {key: array for key, array in optional.items() if array is not None},
        )
        if graph.entity_descriptions:
            write_json(self._descriptions, graph.entity_descriptions)
        if text is not None:
            arrays = {key: getattr(text, name) for name, key in keys.TEXT_ARRAYS.items()}
            write_arrays(self._text, arrays)
            write_table(self._paths, {keys.PATH_COLUMN: text.paths})
        if sentences is not None:
            spans = dict(zip(keys.SPAN_COLUMNS, sentences.spans.T, strict=True))
            write_table(self._sentences, {keys.SENTENCE_COLUMN: sentences.texts} | spans)
        if data.negatives:
            write_arrays(self._negatives, data.negatives)

    def read_graph(self) -> Graph:
        """Read the labels and the splits, and verify the data files."""
        fingerprint, checksums = self.read_fingerprint(), self._read_checksums()
        # Checking an Arrow file means reading it, so that is deferred until it is needed.
        integrity.check_files(
            (x for x in self._list_data_files() if x.suffix != ".arrow"), checksums
        )
        with report_corruption(self._labels):
            stored = json.loads(self._labels.read_bytes())
            labels = {name: stored[key] for name, key in keys.LABELS.items()}
        if self._descriptions.exists():
            labels["entity_descriptions"] = json.loads(self._descriptions.read_bytes())
        with open_arrays(self._splits) as splits:
            graph = Graph(
                **labels,
                **{split: splits[split] for split in SPLITS},
                train_weights=splits.get(keys.TRAIN_WEIGHTS),
                background=splits.get(keys.BACKGROUND),
            )
        if not checksums:
            data = TrainingData(
                graph, self.read_text(), self.read_sentences(), self.read_negatives()
            )
            with report_corruption(self.path):
                consistency.check_data(self.path, data, self.read_settings(), fingerprint)
        return graph

    def read_is_presplit(self) -> bool:
        """Read whether the user supplied the test split. Release 0.1.0's runs count as presplit."""
        with open_arrays(self._splits) as splits:
            return keys.IS_OWN_SPLIT not in splits

    def read_text(self) -> TextualTriples | None:
        """Read the textual triples, if the run has any."""
        integrity.check_files([self._text, self._paths], self._read_checksums())
        if not self._text.exists():
            return None
        with report_corruption(self._paths):
            paths = feather.read_table(self._paths)[keys.PATH_COLUMN].combine_chunks()
        with open_arrays(self._text) as arrays:
            columns = {name: arrays[key] for name, key in keys.TEXT_ARRAYS.items()}
            return TextualTriples(paths=paths, **columns)

    def read_sentences(self) -> Sentences | None:
        """Read the example sentence of each textual triple, if the run has them."""
        integrity.check_files([self._sentences], self._read_checksums())
        if not self._sentences.exists():
            return None
        with report_corruption(self._sentences):
            table = feather.read_table(self._sentences)
            spans = np.column_stack([table[key] for key in keys.SPAN_COLUMNS])
            return Sentences(table[keys.SENTENCE_COLUMN].combine_chunks(), spans)

    def read_negatives(self) -> dict[Any, Int32Array]:
        """Read the triples that are known to be false, by split."""
        if not self._negatives.exists():
            return {}
        with open_arrays(self._negatives) as arrays:
            return dict(arrays)
