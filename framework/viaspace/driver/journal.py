"""Evaluated blocks of rows in SQLite, so that a run can be replayed instead of saved."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from viaspace.driver.evaluations import Evaluations
from viaspace.errors import UserError

# Exclusive locking lets the write-ahead log work without shared memory, which network disks lack.
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS blocks (
    number INTEGER PRIMARY KEY, digest BLOB NOT NULL, rows BLOB NOT NULL, answers BLOB NOT NULL,
    status BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS by_digest ON blocks (digest);
"""


class Journal:
    """Blocks are numbered from 1 in the order of their evaluation, and found by their rows."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._explained():
            self._database = sqlite3.connect(path)
            self._database.executescript(_SCHEMA)

    def __len__(self) -> int:
        return self._database.execute("SELECT COALESCE(MAX(number), 0) FROM blocks").fetchone()[0]

    def find(self, rows: np.ndarray, after: int = 0) -> tuple[int, Evaluations] | None:
        """The first block past number `after` that holds exactly these rows, with its number."""
        query = "SELECT number, answers, status FROM blocks WHERE digest = ? AND number > ? ORDER BY number"
        with self._explained():
            found = self._database.execute(query, (_digest(rows), after)).fetchone()
        return (found[0], _evaluations(*found[1:])) if found else None

    def add(self, rows: np.ndarray, evaluations: Evaluations) -> None:
        block = (_digest(rows), _bytes(rows), _bytes(evaluations.values), evaluations.status.tobytes())
        with self._explained(), self._database:
            self._database.execute("INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?)", block)

    def blocks(self, last: int) -> Iterator[tuple[np.ndarray, Evaluations]]:
        """The rows and evaluations of the blocks up to number `last`."""
        query = "SELECT rows, answers, status FROM blocks WHERE number <= ? ORDER BY number"
        with self._explained():
            for rows, answers, status in self._database.execute(query, (last,)):
                yield _array(rows, len(status)), _evaluations(answers, status)

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"The journal '{self.path}' cannot be used: {error}. If the disk is full, make room "
                "and resume the run; what was journalled is kept."
            ) from None


def _bytes(array: np.ndarray) -> bytes:
    return array.astype("<f8", copy=False).tobytes()


def _array(stored: bytes, rows: int) -> np.ndarray:
    return np.frombuffer(stored, "<f8").reshape(rows, -1).copy()


def _digest(rows: np.ndarray) -> bytes:
    return hashlib.blake2b(_bytes(rows), digest_size=16).digest()


def _evaluations(answers: bytes, status: bytes) -> Evaluations:
    return Evaluations(_array(answers, len(status)), np.frombuffer(status, np.uint8).copy())
