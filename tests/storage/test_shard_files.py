import numpy as np
import pytest

from kbtext.errors import CorruptRunError
from kbtext.storage.shard_files import ShardedArray, ShardFile, write_shard

TABLE = np.random.default_rng(0).standard_normal((23, 5), np.float32)


@pytest.fixture
def manifest(tmp_path):
    files = [
        ShardFile(f"{index}.npy", len(rows), write_shard(tmp_path / f"{index}.npy", rows))
        for index, rows in enumerate(np.split(TABLE, [7, 8]))
    ]
    return ShardedArray(tmp_path, files, 5).encode_manifest()


def test_indexing_matches_numpy_even_after_the_files_are_deleted(manifest, tmp_path):
    array = ShardedArray.from_manifest(tmp_path, manifest)
    for path in tmp_path.iterdir():
        path.unlink()
    ids = np.random.default_rng(0).integers(23, size=40)
    for rows in (slice(None), slice(5, 12), slice(0), ids, ids[:0]):
        np.testing.assert_array_equal(array[rows], TABLE[rows], strict=True)
    with pytest.raises(IndexError):
        array[np.array([23])]


def test_edited_or_missing_shard_raises(manifest, tmp_path):
    np.save(tmp_path / "2.npy", TABLE[8:] + 1)
    with pytest.raises(CorruptRunError, match=r"2\.npy is corrupt"):
        ShardedArray.from_manifest(tmp_path, manifest)[:]
    (tmp_path / "2.npy").unlink()
    with pytest.raises(CorruptRunError, match=r"2\.npy is missing"):
        ShardedArray.from_manifest(tmp_path, manifest)
