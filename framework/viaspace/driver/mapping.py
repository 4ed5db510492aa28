"""The driver: every long computation in viaspace is a series of calls to `Driver.map`."""

import logging
import math
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from viaspace.driver.evaluations import Evaluations, Status, Task
from viaspace.driver.journal import Block, Journal
from viaspace.driver.progress import ProgressBar
from viaspace.driver.workers import Execution, Workers

T = TypeVar("T")
R = TypeVar("R")
log = logging.getLogger("viaspace")


class Diverged(Exception):
    """Replay asked for other rows than the journal holds."""


class OutOfTime(Exception):
    """The next block would end after the execution's deadline."""


class Driver:
    """Maps one task over rows, in a `with` block.

    With a `journal`, rows are stored in blocks of at most `block` as they are evaluated, and asking for
    the same rows again after an interruption answers from there. If other rows are asked for, a `strict`
    driver raises `Diverged`; another evaluates them. The first `inherited` blocks belong
    to an earlier attempt and are not replayed. Journalled time-outs are tried again under a longer limit.
    """

    def __init__(
        self,
        task: Task,
        execution: Execution,
        *,
        journal: Path | None = None,
        label: str = "Evaluating",
        total: int | None = None,
        block: int = 1024,
        strict: bool = False,
        inherited: int = 0,
    ) -> None:
        self.progress = ProgressBar(label, total)
        self.counts = np.zeros(len(Status), int)
        """How many evaluations ended in each `Status`, replayed ones included."""
        self._task, self._block, self._strict = task, block, strict
        self._workers = Workers(task, execution)
        self._timeout, self._deadline = execution.timeout or math.inf, execution.deadline
        self._has_evaluated = False
        self._journal_path = journal
        self._journal: Journal | None = None
        self._replayed = self._stored = inherited
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._open(self._journal_path)
        self._cleanup.enter_context(threadpool_limits(1))  # a second thread changes last digits
        self._cleanup.callback(self._workers.close)
        self._cleanup.callback(self.progress.stop)
        self.progress.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def switch_journal(self, journal: Path | None) -> None:
        """Go on in another journal with the same workers, for a stage whose rows may differ on resuming."""
        self._replayed, self._strict = 0, False
        self._open(journal)

    def _open(self, path: Path | None) -> None:
        self._journal = None if path is None else Journal(path)
        if self._journal is not None:
            self._cleanup.callback(self._journal.close)
            self._stored = len(self._journal)

    @property
    def evaluations(self) -> int:
        return int(self.counts.sum())

    @property
    def failures(self) -> int:
        return self.evaluations - int(self.counts[Status.OK])

    @property
    def seconds_each(self) -> float:
        """The mean time of the evaluations that were not replayed, inside their worker."""
        return self._workers.seconds_each

    @property
    def worker_count(self) -> int:
        return self._workers.count

    def map(self, rows: ArrayLike) -> Evaluations:
        """Evaluate the task on each row of a two-dimensional array."""
        rows = np.ascontiguousarray(rows, float)
        result = Evaluations.filled(len(rows), self._task.width, Status.OK)
        for first in range(0, len(rows), self._block):
            block = slice(first, first + self._block)
            part = self._replay(rows[block]) or self._evaluate(rows[block])
            result.values[block], result.status[block] = part.values, part.status
            self.counts += np.bincount(part.status, minlength=len(Status))
        return result

    def drive(self, requests: Generator[np.ndarray, Evaluations, T]) -> T:
        """Answer a generator that yields rows and is sent their evaluations, and return its result."""
        return answered(requests, self.map)

    def _replay(self, rows: np.ndarray) -> Evaluations | None:
        if self._journal is None or self._replayed >= self._stored:
            return None
        if (block := self._journal.find(rows, after=self._replayed)) is None:
            if self._strict:
                raise Diverged
            log.debug("The journal holds other points than this run asks for; evaluating the new ones.")
            return None
        self._replayed = block.number
        if (retried := self._retried(rows, block)) is not block:
            changed = bool(retried.evaluations.ok.sum() > block.evaluations.ok.sum())
            self._journal.revise(retried, set_aside_later=changed)
            self._stored = block.number if changed else self._stored
        return retried.evaluations

    def _evaluate(self, rows: np.ndarray) -> Evaluations:
        if self._journal is not None and (block := self._journal.find_set_aside(rows)):
            _, result, timeout = self._retried(rows, block)
        else:
            result, timeout = self._fresh(rows), self._timeout
        if self._journal is not None:
            self._journal.add(rows, result, timeout)
        return result

    def _retried(self, rows: np.ndarray, block: Block) -> Block:
        """The block, with its time-outs tried again if the limit is longer now."""
        again = (block.evaluations.status == Status.TIME_OUT) & (block.timeout < self._timeout)
        self.progress.skip(len(rows) - int(again.sum()))
        if not again.any():
            return block
        result, fresh = Evaluations.joined([block.evaluations]), self._fresh(rows[again])
        result.values[again], result.status[again] = fresh.values, fresh.status
        return Block(block.number, result, self._timeout)

    def _fresh(self, rows: np.ndarray) -> Evaluations:
        expected = self.seconds_each * len(rows) / self.worker_count
        # The first block is always begun, so that resuming again and again gets somewhere.
        if self._has_evaluated and time.monotonic() + expected > self._deadline:
            raise OutOfTime
        self._has_evaluated = True
        return self._workers.evaluate(rows, self.progress.advance)


def answered(requests: Generator[np.ndarray, R, T], reply: Callable[[np.ndarray], R]) -> T:
    """Send a generator the `reply` to each of its requests, and return its result."""
    try:
        rows = next(requests)
        while True:
            rows = requests.send(reply(rows))
    except StopIteration as stop:
        return stop.value
