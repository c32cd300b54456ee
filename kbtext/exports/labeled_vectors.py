"""Vectors with their labels, and writers for the NumPy and word2vec text formats."""

import re
import zipfile
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import quote

import numpy as np

from kbtext.data.graph import Field
from kbtext.errors import CorruptRunError
from kbtext.runs.run import Run
from kbtext.utils.arrays import Float32Array, IntArray

_CHUNK_SIZE = 1 << 14


class LabeledVectors(NamedTuple):
    """A label, a display name and a vector for each entity, or for each relation."""

    labels: list[str]
    names: list[str]
    """The label is used where there is no display name."""
    embed: Callable[[IntArray], Float32Array]
    """Maps ids to vectors."""

    @classmethod
    def from_run(cls, run: Run, field: Field) -> Self:
        """Collect the labels of `field` that occur in train. The others have untrained vectors."""
        labels = run.graph.get_labels(field)[: run.graph.count_embedded(field)]
        names, kind = run.graph.get_names(field), "relation" if field == "relation" else "entity"

        def embed(ids: IntArray) -> Float32Array:
            if np.isfinite(vectors := run.embeddings.embed(field, ids)).all():
                return vectors
            raise CorruptRunError(f"the {kind} vectors are not finite, so the weights are corrupt")

        return cls(labels, [names.get(label, label) for label in labels], embed)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of vectors, and their size."""
        return len(self.labels), self.embed(np.arange(0)).shape[1]

    def iterate_chunks(self) -> Iterator[Float32Array]:
        """Yield the vectors in order, in chunks, as a sharded table may not fit in memory."""
        for start in range(0, len(self.labels), _CHUNK_SIZE):
            yield self.embed(np.arange(start, min(start + _CHUNK_SIZE, len(self.labels))))


def write_numpy(path: Path, entities: LabeledVectors, relations: LabeledVectors) -> None:
    """Write `entities` and `relations` to the `.npz` file `path`."""
    np.savez(
        path,
        entities=entities.labels,
        entity_names=entities.names,
        relations=relations.labels,
        relation_names=relations.names,
    )
    with zipfile.ZipFile(path, "a") as archive:
        for name, table in ("entity_vectors", entities), ("relation_vectors", relations):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                header = {"descr": "<f4", "fortran_order": False, "shape": table.shape}
                np.lib.format.write_array_header_1_0(file, header)
                file.writelines(chunk.astype("<f4").tobytes() for chunk in table.iterate_chunks())


def write_word2vec(path: Path, table: LabeledVectors) -> None:
    """Write `table` to `path` in word2vec's text format."""
    row_count, vector_size = table.shape
    line_format = "%s" + " %.9g" * vector_size + "\n"  # Nine digits round-trip a float32.
    with path.open("w", encoding="utf-8") as file:
        file.write(f"{row_count} {vector_size}\n")
        vectors = chain.from_iterable(table.iterate_chunks())
        for label, vector in zip(table.labels, vectors, strict=True):
            file.write(line_format % (_escape_label(label), *vector.tolist()))


def _escape_label(label: str) -> str:
    """Percent-encode whitespace and `%`, so that `urllib.parse.unquote` restores `label`."""
    return re.sub(r"[\s%]", lambda match: quote(match[0]), label)
