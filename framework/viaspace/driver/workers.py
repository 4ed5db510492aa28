"""Where a task runs: in this process, in a pool of processes, or on the user's cluster."""

import math
from collections.abc import Generator
from dataclasses import dataclass

import loky
import numpy as np

from viaspace.driver.chunks import Chunker
from viaspace.driver.cluster import Cluster, Remote
from viaspace.driver.evaluations import Answer, Task
from viaspace.driver.pool import PackedTask, Pool
from viaspace.errors import UserError


@dataclass(frozen=True)
class Execution:
    """How evaluations are carried out. None of it changes a result, unless an evaluation times out."""

    workers: int | None = None
    """How many processes; by default one for each usable core."""
    executor: Cluster | None = None
    """Evaluate here instead of in processes of our own."""
    timeout: float | None = 60.0
    """Seconds after which one evaluation is given up."""
    inline: bool = False
    """With one worker, evaluate in the calling process. A hang or crash is then not survived."""
    deadline: float = math.inf
    """The `time.monotonic()` at which evaluating stops."""

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise UserError(f"The number of workers is {self.workers}; give at least 1.")

    @property
    def worker_count(self) -> int:
        return self.workers or loky.cpu_count()

    @property
    def in_this_process(self) -> bool:
        return self.inline and self.worker_count == 1 and self.executor is None


class Workers:
    """Evaluates rows in chunks. Nothing starts before the first request."""

    def __init__(self, task: Task, execution: Execution) -> None:
        self._task, self._execution = task, execution
        self._place: _ThisProcess | Pool | Remote | None = None
        self.chunker = Chunker(task, execution.timeout)

    @property
    def count(self) -> int:
        return self._place.count if self._place else self._execution.worker_count

    def evaluate(self, rows: np.ndarray) -> Generator[list[Answer], None, None]:
        """The answers as they come, in any order. The workers have their next chunks by then."""
        place = self._place = self._place or self._opened()
        chunks = self.chunker.chunks(len(rows), place.count, place.round_trip)
        answers: list[Answer] = []
        try:
            while True:
                while place.has_room and (chunk := next(chunks, None)):
                    place.submit(chunk.start, rows[chunk])
                yield answers
                if not place.unanswered:
                    return
                answers = place.collect()
                for answer in answers:
                    self.chunker.record(answer)
        finally:
            if place.unanswered:  # or their answers would be taken for those of the next request
                self.close()

    def close(self) -> None:
        if self._place is not None:
            self._place.close()
            self._place = None

    def _opened(self) -> "_ThisProcess | Pool | Remote":
        execution = self._execution
        if execution.in_this_process:
            return _ThisProcess(self._task)
        packed = PackedTask.of(self._task, execution.timeout)
        if execution.executor is None:
            return Pool(packed, execution.worker_count)
        # A single worker is the default of some calls, and says nothing about a cluster.
        return Remote(execution.executor, packed, execution.workers if execution.workers != 1 else None)


class _ThisProcess:
    count, round_trip = 1, 0.0

    def __init__(self, task: Task) -> None:
        self._task, self._calls = task, 0
        self._waiting: list[tuple[int, np.ndarray]] = []

    @property
    def unanswered(self) -> int:
        return len(self._waiting)

    @property
    def has_room(self) -> bool:
        return not self._waiting

    def submit(self, first: int, rows: np.ndarray) -> None:
        self._waiting.append((first, rows))

    def collect(self) -> list[Answer]:
        first, rows = self._waiting.pop()
        self._calls += 1
        return [Answer(first, *self._task.timed(rows), self._calls == 1)]

    def close(self) -> None:
        self._waiting.clear()
