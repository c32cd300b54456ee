"""Caches the vectors of texts across runs. It stores a digest of each text, not the text."""

import hashlib
import logging
import sqlite3
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pooch

from kbtext.utils.arrays import Float32Array

log = logging.getLogger(__name__)

_LOCK_TIMEOUT_SECONDS = 60
_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB NOT NULL)"


class VectorCache:
    """The cached vectors of one `model`. Each write is durable, so interrupted work resumes.

    Args:
        model: A name on a model hub, or a directory. Editing the directory starts a new cache.
        max_token_count: The number of tokens to which texts are truncated.
    """

    def __init__(self, model: str, max_token_count: int) -> None:
        identity: list[object] = [model, max_token_count]
        if (directory := Path(model)).is_dir():
            paths = sorted(filter(Path.is_file, directory.resolve().rglob("*")))
            identity += [(str(x), x.stat().st_size, x.stat().st_mtime_ns) for x in paths]
        name = _compute_digest(repr(identity)).hex()
        path = Path(pooch.os_cache("kbtext"), "descriptions", f"{name}.sqlite")
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._connection = sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS)
            self._connection.execute(_SCHEMA)
        except (OSError, sqlite3.Error) as error:
            log.warning("Description vectors are not cached, as %s is unusable: %s", path, error)
            self._connection = sqlite3.connect(":memory:")
            self._connection.execute(_SCHEMA)

    def find_vector(self, text: str) -> Float32Array | None:
        """Return the vector of `text`, or None if it is not cached."""
        query = "SELECT vector FROM vectors WHERE digest = ?"
        row = self._connection.execute(query, [_compute_digest(text)]).fetchone()
        return row and np.frombuffer(row[0], "<f4")

    def save_vectors(self, texts: Sequence[str], vectors: Float32Array) -> None:
        """Store a row of `vectors` for each of `texts`. Raises `OSError` if the disk is full."""
        rows = zip(map(_compute_digest, texts), map(bytes, vectors.astype("<f4")), strict=True)
        try:
            with self._connection:
                self._connection.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
        except sqlite3.Error as error:
            raise OSError(f"cannot cache the description vectors: {error}") from None

    def close(self) -> None:
        """Close the database."""
        self._connection.close()


def _compute_digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()
