"""Tables whose rows are split over several `.npy` files, so that no process needs a whole one."""

import json
import os
import weakref
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from kbtext.errors import CorruptRunError
from kbtext.storage import integrity, keys
from kbtext.utils.arrays import Float32Array, IntArray
from kbtext.utils.files import write_atomically


class ShardFile(NamedTuple):
    """The `name` of a file in the shard directory, its `row_count` and its `checksum`."""

    name: str
    row_count: int
    checksum: str


def write_shard(path: Path, rows: Float32Array) -> str:
    """Write `rows` to `path`, and return the checksum of that file."""
    with write_atomically(path) as file:
        np.save(file, rows.astype("<f4", copy=False))
    return integrity.compute_file_checksum(path)


class ShardedArray:
    """A read-only matrix with `column_count` columns, stored in the `files` of `directory`.

    Indexing reads only the selected rows. They are read and not mapped, so they do not stay
    resident. The files stay open, so on a local disk they outlive their deletion.
    """

    def __init__(self, directory: Path, files: Sequence[ShardFile], column_count: int) -> None:
        self.files = list(files)
        self._readers = [_ShardReader(directory / x.name, x, column_count) for x in files]
        self._bounds = list(accumulate((x.row_count for x in files), initial=0))
        self.shape = self._bounds[-1], column_count

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | IntArray) -> Float32Array:
        if isinstance(rows, slice):
            return self._read_sorted_rows(np.arange(*rows.indices(len(self))))
        ids, inverse = np.unique(rows, return_inverse=True)
        return self._read_sorted_rows(ids)[inverse]

    def encode_manifest(self) -> np.ndarray:
        """Return the bytes that represent this array in a checkpoint."""
        files = [dict(zip(keys.SHARD_FILE_FIELDS, x, strict=True)) for x in self.files]
        manifest = {keys.SHARD_COLUMN_COUNT: self.shape[1], keys.SHARD_FILES: files}
        return np.array(json.dumps(manifest).encode())

    @classmethod
    def from_manifest(cls, directory: Path, encoded: np.ndarray) -> Self:
        """Open the array in `directory` that `encode_manifest` described as `encoded`."""
        manifest = json.loads(encoded.item())
        files = [
            ShardFile(*(x[key] for key in keys.SHARD_FILE_FIELDS))
            for x in manifest[keys.SHARD_FILES]
        ]
        if any(Path(x.name).name != x.name for x in files):
            raise ValueError("the name of a shard has a directory")
        return cls(directory, files, manifest[keys.SHARD_COLUMN_COUNT])

    def _read_sorted_rows(self, ids: IntArray) -> Float32Array:
        if len(ids) and not 0 <= ids[0] <= ids[-1] < len(self):
            raise IndexError(f"ids: expected 0 to {len(self) - 1}; got {ids[0]} to {ids[-1]}")
        rows = np.empty((len(ids), self.shape[1]), "<f4")
        # One read for each run of consecutive ids within a file.
        shards = np.searchsorted(self._bounds, ids, "right") - 1
        is_start = (np.diff(ids, prepend=-2) != 1) | (np.diff(shards, prepend=-1) != 0)
        starts = np.flatnonzero(is_start).tolist()
        for start, end in zip(starts, [*starts[1:], len(ids)], strict=False):
            shard = shards[start]
            self._readers[shard].read_rows(int(ids[start]) - self._bounds[shard], rows[start:end])
        return rows


class _ShardReader:
    def __init__(self, path: Path, file: ShardFile, column_count: int) -> None:
        self._path, self._file, self._row_bytes = path, file, 4 * column_count
        try:
            self._descriptor = os.open(path, os.O_RDONLY)
        except FileNotFoundError:
            raise CorruptRunError(
                f"{path} is missing, but the checkpoint lists it. If the run is being trained, "
                "try again. Otherwise, not all workers wrote to this directory"
            ) from None
        weakref.finalize(self, os.close, self._descriptor)

    def read_rows(self, first_row: int, output: Float32Array) -> None:
        """Fill `output` with the rows from `first_row`."""
        buffer, offset = output.data.cast("B"), self._data_offset + first_row * self._row_bytes
        while buffer:  # One call reads at most 2 GB.
            if not (byte_count := os.preadv(self._descriptor, [buffer], offset)):
                raise CorruptRunError(f"{self._path} is corrupt: it ends at byte {offset:,}")
            buffer, offset = buffer[byte_count:], offset + byte_count

    @cached_property
    def _data_offset(self) -> int:
        """The size of the header. Only a file that is read is verified, once."""
        checksum = integrity.compute_descriptor_checksum(self._descriptor)
        if checksum != (expected := self._file.checksum):
            raise integrity.create_mismatch_error(self._path, "checksum", expected, checksum)
        return os.fstat(self._descriptor).st_size - self._file.row_count * self._row_bytes
