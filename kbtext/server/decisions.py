"""Stores review decisions in SQLite, by label, so that they outlive the run's ids and weights."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from kbtext.errors import KbtextError
from kbtext.prediction.results import Fact, Prediction

FILE_NAME = "decisions.sqlite"

type Status = Literal["undecided", "accepted", "rejected"]

_LOCK_TIMEOUT_SECONDS = 30
_CREATE_TABLE = """
    CREATE TABLE IF NOT EXISTS decisions (
        head TEXT, relation TEXT, tail TEXT, status TEXT, score REAL, probability REAL,
        decided_at TEXT, UNIQUE (head, relation, tail)
    )
"""
_WHERE_TRIPLE = "FROM decisions WHERE (head, relation, tail) = (?, ?, ?)"


class DecisionConflictError(KbtextError):
    """Another client has set a triple's `status` since this one read it."""

    def __init__(self, expected: Status, status: Status) -> None:
        super().__init__(f"another client has changed this fact from {expected} to {status}")
        self.status = status


class DecisionStorageError(KbtextError):
    """The file of decisions cannot be read or written."""


class Decision(NamedTuple):
    """An accepted or rejected triple, with its score and probability when it was decided."""

    triple: Fact
    status: Status
    score: float | None
    probability: float | None
    decided_at: str


class DecisionStore:
    """The decisions in the file `path`, which the first decision creates.

    Threads and processes can share the file. Every method raises `DecisionStorageError` if it is
    unusable, and so does the constructor.
    """

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        if not self._path.parent.is_dir():
            raise DecisionStorageError(f"--decisions: {path.parent} is not a directory")
        self.list_decisions()

    def list_decisions(self) -> list[Decision]:
        """Return all decisions, oldest first."""
        if not self._path.exists():
            return []
        with self._connect() as connection:
            rows = connection.execute("SELECT * FROM decisions ORDER BY rowid")
            return [Decision(row[:3], *row[3:]) for row in rows]

    def read_statuses(self) -> dict[Fact, Status]:
        """Return the status of each decided triple, oldest first."""
        return {decision.triple: decision.status for decision in self.list_decisions()}

    def set_status(self, prediction: Prediction, status: Status, expected: Status | None) -> None:
        """Commit the `status` of `prediction` to disk.

        Raises:
            DecisionConflictError: If `expected` is given, and the stored status is neither
                `expected` nor `status`.
        """
        triple = prediction.head, prediction.relation, prediction.tail
        with self._connect() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            row = connection.execute(f"SELECT status {_WHERE_TRIPLE}", triple).fetchone()
            stored: Status = row[0] if row else "undecided"
            if stored == status:
                return
            if expected is not None and expected != stored:
                raise DecisionConflictError(expected, stored)
            connection.execute(f"DELETE {_WHERE_TRIPLE}", triple)
            if status != "undecided":
                time = datetime.now(UTC).isoformat(timespec="seconds")
                values = *triple, status, prediction.score, prediction.probability, time
                connection.execute("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=_LOCK_TIMEOUT_SECONDS)) as connection:
                connection.execute(_CREATE_TABLE)
                yield connection
        except sqlite3.Error as error:
            raise DecisionStorageError(
                f"cannot use {self._path} for decisions: {error}. Start the server with another "
                "--decisions FILE"
            ) from None
