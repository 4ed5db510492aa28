"""Evaluated blocks of rows in SQLite, so that a run can be replayed instead of saved."""

import hashlib
import logging
import sqlite3
import struct
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from viaspace.driver.evaluations import PENDING, Evaluations, Status
from viaspace.errors import UserError

log = logging.getLogger("viaspace")

_TABLES = ("blocks", "set_aside")
_COLUMNS = (
    "digest BLOB NOT NULL, rows BLOB NOT NULL, answers BLOB NOT NULL, status BLOB NOT NULL, timeout REAL, "
    "checksum INTEGER"
)
# Exclusive locking lets the write-ahead log work without shared memory, which network disks lack.
_SCHEMA = f"""
PRAGMA page_size = 16384;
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
_VALUES = "VALUES (?, ?, ?, ?, ?, ?, ?)"


class Block(NamedTuple):
    number: int
    evaluations: Evaluations
    timeout: float
    """The seconds that each of its evaluations was allowed."""
    rows: np.ndarray
    has_checksum: bool = True
    """The blocks of a format 1 run have none."""
    digest: bytes = b""
    """Stands for the rows in a block that keeps none. Its `rows` then have no columns."""

    def holds(self, rows: np.ndarray) -> bool:
        if self.digest:
            return self.digest == _digest(_bytes(rows))
        return np.array_equal(self.rows, rows, equal_nan=True)


class Journal:
    """Blocks are numbered from 1 in the order of their evaluation, and found by their rows.

    A damaged block is never given out. What is added reaches the disk at `commit` or `close`.
    """

    def __init__(self, path: Path, keeps_rows: bool = True) -> None:
        self.path = path
        self._added: list[Block] = []
        self.keeps_rows = keeps_rows
        """Without them, a block takes nine bytes for each cost, and serves only to replay the same run."""
        self.is_writable = True
        """False once a commit has failed: the next block would take the number of a lost one."""
        with self._explained():
            self._database = _opened(path)
            if not _is_whole(self._database):
                self._salvage()
            self._has_set_aside = bool(self._database.execute("SELECT 1 FROM set_aside").fetchone())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        with self._transaction() as database:
            return database.execute("SELECT COALESCE(MAX(number), 0) FROM blocks").fetchone()[0]

    def read(self, number: int) -> Block | None:
        """The block of this number, unless it is damaged or lost."""
        return self._first("blocks WHERE number = ?", number)

    def find(self, rows: np.ndarray, after: int = 0) -> Block | None:
        """The first block past number `after` that holds exactly these rows."""
        return self._first("blocks WHERE digest = ? AND number > ?", _digest(_bytes(rows)), after)

    def find_set_aside(self, rows: np.ndarray) -> Block | None:
        """These rows among the blocks that are off the run's path: begun, or left after a revision."""
        if not self._has_set_aside:
            return None
        return self._first("set_aside WHERE digest = ?", _digest(_bytes(rows)))

    def add(self, rows: np.ndarray, evaluations: Evaluations, timeout: float) -> None:
        kept, digest = (rows.copy(), b"") if self.keeps_rows else (rows[:, :0].copy(), _digest(_bytes(rows)))
        self._added.append(Block(0, Evaluations.joined([evaluations]), timeout, kept, digest=digest))

    def set_aside(self, rows: np.ndarray, evaluations: Evaluations, timeout: float) -> None:
        """Keep what there is of a block whose turn to be added has not come."""
        record = _record(Block(0, evaluations, timeout, rows))
        with self._transaction() as database:
            database.execute("DELETE FROM set_aside WHERE digest = ?", record[:1])
            database.execute(f"INSERT INTO set_aside {_VALUES}", (0, *record))
        self._has_set_aside = True

    def revise(self, block: Block, *, set_aside_later: bool) -> None:
        """Replace a block. Later blocks may have been asked for because of its old answers."""
        with self._transaction() as database:
            database.execute(f"REPLACE INTO blocks {_VALUES}", (block.number, *_record(block)))
            if set_aside_later:
                later = "FROM blocks WHERE number > ?"
                database.execute(f"INSERT INTO set_aside SELECT * {later}", (block.number,))
                database.execute(f"DELETE {later}", (block.number,))
                self._has_set_aside = True

    def blocks(self, last: int) -> Iterator[tuple[np.ndarray, Evaluations]]:
        """The rows and evaluations of the undamaged blocks up to number `last`."""
        for number in range(1, last + 1):
            if block := self.read(number):
                yield block.rows, block.evaluations

    def commit(self) -> None:
        if not self._added:
            return
        added, self._added, self.is_writable = self._added, [], False
        with self._explained(), self._database as database:
            for record in map(_record, added):
                database.execute(f"INSERT INTO blocks {_VALUES}", (None, *record))
                if self._has_set_aside:
                    database.execute("DELETE FROM set_aside WHERE digest = ?", record[:1])
        self.is_writable = True

    def close(self) -> None:
        try:
            self.commit()
        finally:
            with suppress(sqlite3.Error):  # on a full disk the log stays, and is read at the next opening
                self._database.close()

    def _first(self, where: str, *arguments: object) -> Block | None:
        with self._transaction() as database:
            found = database.execute(f"SELECT * FROM {where} ORDER BY number LIMIT 1", arguments).fetchone()
        return _block(*found) if found else None

    def _salvage(self) -> None:
        """Put the blocks that can still be read into a new file."""
        log.warning("The journal '%s' is damaged. What cannot be read of it is evaluated again.", self.path)
        draft = self.path.with_name(f".{self.path.name}.draft")
        draft.unlink(missing_ok=True)
        with closing(self._database) as old, closing(_opened(draft)) as new, new:
            last = 0
            with suppress(sqlite3.DatabaseError):
                for (number,) in old.execute("SELECT number FROM blocks INDEXED BY blocks_by_digest"):
                    last = max(last, number)
            with suppress(sqlite3.DatabaseError):
                last = max(last, old.execute("SELECT COALESCE(MAX(number), 0) FROM blocks").fetchone()[0])
            for number in range(1, min(last, self.path.stat().st_size // 32) + 1):  # no block is smaller
                with suppress(sqlite3.DatabaseError):
                    found = old.execute("SELECT * FROM blocks WHERE number = ?", (number,)).fetchone()
                    if found and _block(*found):
                        new.execute(f"INSERT INTO blocks {_VALUES}", found)
        draft.replace(self.path)
        self._database = _opened(self.path)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self.commit()
        with self._explained(), self._database as database:
            yield database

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


def _opened(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path)
    database.text_factory = bytes  # damage can make text of a blob, and need not be UTF-8
    try:
        database.executescript(_SCHEMA)
        for table in _TABLES:
            if len(database.execute(f"PRAGMA table_info({table})").fetchall()) == 6:  # format 1
                database.execute(f"ALTER TABLE {table} ADD COLUMN checksum INTEGER")
    except sqlite3.Error:
        database.close()
        raise
    return database


def _is_whole(database: sqlite3.Connection) -> bool:
    try:
        return database.execute("PRAGMA integrity_check(1)").fetchone()[0] == b"ok"
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        return False


def _record(block: Block) -> tuple[bytes, bytes, bytes, bytes, float, int]:
    rows, answers = _bytes(block.rows), _bytes(block.evaluations.values)
    digest, status = block.digest or _digest(rows), block.evaluations.status.tobytes()
    return digest, rows, answers, status, block.timeout, _checksum(digest, answers, status, block.timeout)


def _block(number: int, *record: Any) -> Block | None:
    """What a record holds, or None if it is damaged."""
    digest, rows, answers, status, timeout, checksum = record
    try:
        is_lean = rows == b"" and checksum is not None
        if not is_lean and _digest(rows) != digest:
            return None
        if checksum not in (None, _checksum(digest, answers, status, timeout)):
            return None
        points, values = (np.frombuffer(each, "<f8").reshape(len(status), -1) for each in (rows, answers))
        evaluations = Evaluations(values.copy(), np.frombuffer(status, np.uint8).copy())
    except (TypeError, ValueError, struct.error):
        return None
    is_known = (evaluations.status < len(Status)) | (evaluations.status == PENDING) & (number == 0)
    if not is_known.all() or (np.isnan(values).all(axis=1) == evaluations.ok).any():
        return None
    return Block(number, evaluations, timeout, points.copy(), checksum is not None, digest * is_lean)


def _bytes(array: np.ndarray) -> bytes:
    return array.astype("<f8", copy=False).tobytes()


def _digest(rows: bytes) -> bytes:
    return hashlib.blake2b(rows, digest_size=16).digest()


def _checksum(digest: bytes, answers: bytes, status: bytes, timeout: float) -> int:
    return zlib.crc32(answers, zlib.crc32(digest + status + struct.pack("<d", timeout)))
