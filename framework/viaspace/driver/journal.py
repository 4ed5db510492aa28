"""Evaluated blocks of rows in SQLite, so that a run can be replayed instead of saved."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from viaspace.driver.evaluations import Evaluations
from viaspace.errors import UserError

_COLUMNS = (
    "digest BLOB NOT NULL, rows BLOB NOT NULL, answers BLOB NOT NULL, status BLOB NOT NULL, timeout REAL"
)
# Exclusive locking lets the write-ahead log work without shared memory, which network disks lack.
_SCHEMA = f"""
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN;
CREATE TABLE IF NOT EXISTS blocks (number INTEGER PRIMARY KEY, {_COLUMNS});
CREATE TABLE IF NOT EXISTS set_aside (number INTEGER, {_COLUMNS});
CREATE INDEX IF NOT EXISTS blocks_by_digest ON blocks (digest);
CREATE INDEX IF NOT EXISTS set_aside_by_digest ON set_aside (digest);
COMMIT;
"""


class Block(NamedTuple):
    number: int
    evaluations: Evaluations
    timeout: float
    """The seconds that each of its evaluations was allowed."""


class Journal:
    """Blocks are numbered from 1 in the order of their evaluation, and found by their rows."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._explained():
            self._database = sqlite3.connect(path)
            try:
                self._database.executescript(_SCHEMA)
            except sqlite3.Error:
                self.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        with self._explained():
            return self._database.execute("SELECT COALESCE(MAX(number), 0) FROM blocks").fetchone()[0]

    def find(self, rows: np.ndarray, after: int = 0) -> Block | None:
        """The first block past number `after` that holds exactly these rows."""
        return self._first("blocks", rows, after)

    def find_set_aside(self, rows: np.ndarray) -> Block | None:
        return self._first("set_aside", rows, 0)

    def add(self, rows: np.ndarray, evaluations: Evaluations, timeout: float) -> None:
        block = (
            _digest(rows),
            _bytes(rows),
            _bytes(evaluations.values),
            evaluations.status.tobytes(),
            timeout,
        )
        with self._explained(), self._database:
            self._database.execute("INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?)", block)

    def revise(self, block: Block, *, set_aside_later: bool) -> None:
        """Replace a block's answers. Later blocks may have been asked for because of the old ones."""
        answers = (_bytes(block.evaluations.values), block.evaluations.status.tobytes(), block.timeout)
        with self._explained(), self._database as database:
            update = "UPDATE blocks SET answers = ?, status = ?, timeout = ? WHERE number = ?"
            database.execute(update, (*answers, block.number))
            if set_aside_later:
                database.execute(
                    "INSERT INTO set_aside SELECT * FROM blocks WHERE number > ?", (block.number,)
                )
                database.execute("DELETE FROM blocks WHERE number > ?", (block.number,))

    def blocks(self, last: int) -> Iterator[tuple[np.ndarray, Evaluations]]:
        """The rows and evaluations of the blocks up to number `last`."""
        query = "SELECT rows, answers, status FROM blocks WHERE number <= ? ORDER BY number"
        with self._explained():
            for rows, answers, status in self._database.execute(query, (last,)):
                yield _array(rows, len(status)), _evaluations(answers, status)

    def close(self) -> None:
        with suppress(sqlite3.Error):  # on a full disk the log stays, and is read at the next opening
            self._database.close()

    def _first(self, table: str, rows: np.ndarray, after: int) -> Block | None:
        query = f"SELECT number, answers, status, timeout FROM {table} WHERE digest = ? AND number > ?"
        with self._explained():
            found = self._database.execute(
                f"{query} ORDER BY number LIMIT 1", (_digest(rows), after)
            ).fetchone()
        return Block(found[0], _evaluations(found[1], found[2]), found[3]) if found else None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise UserError(
                f"The journal '{self.path}' cannot be used: {error}. If the disk is full, make room "
                "and resume the run; what was journalled is kept."
            ) from None
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"The journal '{self.path}' is damaged: {error}. Delete it and resume, to evaluate it again."
            ) from None


def _bytes(array: np.ndarray) -> bytes:
    return array.astype("<f8", copy=False).tobytes()


def _array(stored: bytes, rows: int) -> np.ndarray:
    return np.frombuffer(stored, "<f8").reshape(rows, -1).copy()


def _digest(rows: np.ndarray) -> bytes:
    return hashlib.blake2b(_bytes(rows), digest_size=16).digest()


def _evaluations(answers: bytes, status: bytes) -> Evaluations:
    return Evaluations(_array(answers, len(status)), np.frombuffer(status, np.uint8).copy())
