"""The driver: every long computation in viaspace is a series of calls to `Driver.map`."""

import logging
import math
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from viaspace.driver.evaluations import PENDING, Evaluations, Status, Task
from viaspace.driver.journal import Block, Journal
from viaspace.driver.progress import ProgressBar
from viaspace.driver.saving import Saver
from viaspace.driver.spot_checks import mended_anywhere, mended_zeros
from viaspace.driver.workers import Execution, Workers

T = TypeVar("T")
R = TypeVar("R")
log = logging.getLogger("viaspace")

LEAST_SECONDS = 1.0  # of evaluating, whatever the deadline, so that resuming again and again gets somewhere


class Diverged(Exception):
    """Replay asked for other rows than the journal holds."""


class Mended(Diverged):
    """Replay went astray on wrong answers in the journal. They are mended, so it can begin again."""


class OutOfTime(Exception):
    """The execution's deadline has passed."""


class Driver:
    """Maps one task over rows, in a `with` block.

    With a `journal`, rows are stored in blocks of at most `block` as they are evaluated, and asking for
    the same rows again after an interruption answers from there. If other rows are asked for, a `strict`
    driver raises `Diverged`; another evaluates them. The first `inherited` blocks belong
    to an earlier attempt and are not replayed. Journalled time-outs are tried again under a longer limit,
    and damaged blocks are evaluated again.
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
        self._task, self._strict = task, strict
        self._block = max(block // task.group, 1) * task.group
        self._workers = Workers(task, execution)
        self._timeout, self._deadline = execution.timeout or math.inf, execution.deadline
        self._first_answer_at = math.inf
        self._journal_path = journal
        self._journal: Journal | None = None
        self._saver = Saver(None, self._timeout)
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

    def switch_journal(self, journal: Path | None, *, keeps_rows: bool = True) -> None:
        """Go on in another journal with the same workers, for a stage whose rows may differ on resuming."""
        self._replayed, self._strict = 0, False
        self._open(journal, keeps_rows)

    def _open(self, path: Path | None, keeps_rows: bool = True) -> None:
        if self._journal is not None:
            self._journal.close()
        self._journal = None if path is None else Journal(path, keeps_rows)
        self._saver = Saver(self._journal, self._timeout)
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
        """The mean time of the evaluations that were not replayed, without their workers' start."""
        return self._workers.chunker.seconds_each

    @property
    def worker_count(self) -> int:
        return self._workers.count

    def map(self, rows: ArrayLike) -> Evaluations:
        """Evaluate the task on each row of a two-dimensional array."""
        rows = np.ascontiguousarray(rows, float)
        if len(rows) % self._task.group:
            raise ValueError(f"{len(rows)} rows are no whole number of groups of {self._task.group}.")
        result, missing = Evaluations.filled(len(rows), self._task.width, PENDING), []
        try:
            for first in range(0, len(rows), self._block):
                block = slice(first, first + self._block)
                if replayed := self._replay(rows[block]):
                    result[block] = replayed
                else:
                    missing.append(block)
            self._evaluate(rows, result, missing)
        finally:
            self.counts += np.bincount(result.status, minlength=len(Status))[: len(Status)]
        return result

    def drive(self, requests: Generator[np.ndarray, Evaluations, T]) -> T:
        """Answer a generator that yields rows and is sent their evaluations, and return its result."""
        return answered(requests, self.map)

    def _replay(self, rows: np.ndarray) -> Evaluations | None:
        journal = self._journal
        if journal is None or self._replayed >= self._stored:
            return None
        block = journal.read(self._replayed + 1)
        if block is None or not block.holds(rows):
            block = journal.find(rows, after=self._replayed) if block else self._restored(journal, rows)
        if block is None or block.evaluations.values.shape[1] != self._task.width:
            if self._strict:
                raise Mended if self._mend_unchecked(journal) else Diverged
            log.debug("The journal holds other points than this run asks for; evaluating the new ones.")
            return None
        self._replayed = block.number
        if self._needs_spot_checks(block) and (mended := mended_zeros(block, self._fresh)):
            _report_damage(journal, block.number)
            journal.revise(block := mended, set_aside_later=False)
        result = self._reusable(block)
        if len(again := np.flatnonzero(result.status == PENDING)):
            self._fill(rows, result, save=lambda: None)
            changed = bool(result.ok[again].any())
            journal.revise(Block(block.number, result, self._timeout, rows), set_aside_later=changed)
            self._stored = block.number if changed else self._stored
        return result

    def _restored(self, journal: Journal, rows: np.ndarray) -> Block:
        """The next block, which is damaged, evaluated again."""
        _report_damage(journal, self._replayed + 1)
        block = Block(self._replayed + 1, self._fresh(rows), self._timeout, rows)
        journal.revise(block, set_aside_later=False)
        return block

    def _needs_spot_checks(self, block: Block) -> bool:
        is_of_this_task = block.evaluations.values.shape[1] == self._task.width and self._task.group == 1
        return is_of_this_task and not block.has_checksum

    def _mend_unchecked(self, journal: Journal) -> bool:
        """After a divergence, look for damage: it may be the cause, or go into the run that follows."""
        numbers = []
        for number in range(1, self._stored + 1):
            if (block := journal.read(number)) is None:
                log.warning("Block %d of the journal '%s' is damaged, and is left out.", number, journal.path)
            elif self._needs_spot_checks(block) and (
                mended := mended_anywhere(block, self._fresh, every_row=number == self._replayed)
            ):
                journal.revise(mended, set_aside_later=False)
                numbers.append(number)
        if numbers:
            log.warning(
                f"The journal '{journal.path}' is damaged, or its cost has changed: evaluating again gives "
                f"other answers in {len(numbers):,} of its blocks, from block {numbers[0]} on. The new "
                "answers replace them."
            )
        return bool(numbers)

    def _reusable(self, block: Block) -> Evaluations:
        """A block's evaluations, without its time-outs if the limit is longer now."""
        status = block.evaluations.status
        if block.timeout < self._timeout:
            status = np.where(status == Status.TIME_OUT, np.uint8(PENDING), status)
        self.progress.skip(int((status != PENDING).sum()))
        return Evaluations(block.evaluations.values, status)

    def _evaluate(self, rows: np.ndarray, result: Evaluations, blocks: list[slice]) -> None:
        """Fill in these blocks of the result, and journal them."""
        if len(blocks) > 1 and time.monotonic() > self._deadline:
            self._evaluate(rows, result, blocks[:1])
            raise OutOfTime
        for block in blocks:
            if self._journal is not None and (found := self._journal.find_set_aside(rows[block])):
                result[block] = self._reusable(found)
        with self._saver.saving(rows, result, blocks) as save:
            self._fill(rows, result, save)

    def _fresh(self, rows: np.ndarray) -> Evaluations:
        """Evaluations that mend the journal. They cannot be kept in part, so no deadline ends them."""
        result = Evaluations.filled(len(rows), self._task.width, PENDING)
        if len(rows):
            with closing(self._workers.evaluate(rows)) as arrivals:
                for answer in chain.from_iterable(arrivals):
                    result[answer.first : answer.first + len(answer.evaluations.status)] = answer.evaluations
        return result

    def _fill(self, rows: np.ndarray, result: Evaluations, save: Callable[[], None]) -> None:
        pending = np.flatnonzero(result.status == PENDING)
        if not (left := len(pending)):
            return
        if self._first_answer_at < math.inf and time.monotonic() > self._deadline:
            raise OutOfTime
        with closing(self._workers.evaluate(rows if left == len(rows) else rows[pending])) as arrivals:
            for answers in arrivals:
                for first, evaluations, *_ in answers:
                    count = len(evaluations.status)
                    result[pending[first : first + count]] = evaluations
                    self.progress.advance(count)
                    self._first_answer_at, left = min(self._first_answer_at, time.monotonic()), left - count
                if left:
                    if time.monotonic() > max(self._deadline, self._first_answer_at + LEAST_SECONDS):
                        raise OutOfTime
                    save()


def _report_damage(journal: Journal, number: int) -> None:
    log.warning("Block %d of the journal '%s' is damaged, and is evaluated again.", number, journal.path)


def answered(requests: Generator[np.ndarray, R, T], reply: Callable[[np.ndarray], R]) -> T:
    """Send a generator the `reply` to each of its requests, and return its result."""
    try:
        rows = next(requests)
        while True:
            rows = requests.send(reply(rows))
    except StopIteration as stop:
        return stop.value
