"""When evaluations are written to the journal: while the workers run, and before a kill would cost much."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from viaspace.driver.evaluations import PENDING, Evaluations
from viaspace.driver.journal import Journal

COMMIT_SECONDS = 0.1  # between commits while the workers are busy
UNSAVED_SECONDS = 1.0  # of work that may wait for that; then even a part of a block is written


class Saver:
    def __init__(self, journal: Journal | None, timeout: float) -> None:
        self._journal, self._timeout = journal, timeout
        self._committed_at = time.monotonic()

    @contextmanager
    def saving(
        self, rows: np.ndarray, result: Evaluations, blocks: Sequence[slice]
    ) -> Iterator[Callable[[], None]]:
        """Journal these blocks of a result as it fills. The function given is called while workers run."""
        if (journal := self._journal) is None:
            yield lambda: None
            return
        waiting, kept, progressed_at = deque(blocks), dict[int, int](), time.monotonic()

        def add_finished() -> None:
            nonlocal progressed_at
            while waiting and result.status[waiting[0]].max() < PENDING:
                block, progressed_at = waiting.popleft(), time.monotonic()
                journal.add(rows[block], result[block], self._timeout)

        def keep_begun() -> None:
            nonlocal progressed_at
            for block in waiting:
                if (done := np.count_nonzero(result.status[block] != PENDING)) > kept.get(block.start, 0):
                    journal.set_aside(rows[block], result[block], self._timeout)
                    kept[block.start] = int(done)
            progressed_at = time.monotonic()

        def save() -> None:
            if time.monotonic() > self._committed_at + COMMIT_SECONDS:
                add_finished()
                self._commit(journal)
                if time.monotonic() > progressed_at + UNSAVED_SECONDS:
                    keep_begun()

        try:
            yield save
        finally:
            if journal.is_writable:
                add_finished()
                keep_begun()
                if time.monotonic() > self._committed_at + UNSAVED_SECONDS:
                    self._commit(journal)

    def _commit(self, journal: Journal) -> None:
        journal.commit()
        self._committed_at = time.monotonic()
