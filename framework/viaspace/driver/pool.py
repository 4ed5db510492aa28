"""Worker processes in which a hang or a crash costs one evaluation.

The calling thread talks to each process through a pipe of its own. A pool with scheduler threads would take
longer for a round trip than a hundred cheap rows do.
"""

import math
import pickle
import time
import zlib
from collections import deque
from multiprocessing.connection import wait
from typing import NamedTuple, Self

import cloudpickle
import numpy as np

from viaspace.driver.evaluations import Answer, Evaluations, Status, Task
from viaspace.driver.processes import release_process, take_process
from viaspace.driver.worker import Raised
from viaspace.errors import UserError

MOST_RESTARTS = 3  # in a row for each worker, without an answer
MOST_PIECES = 256  # of a chunk that hung or crashed: each piece costs a call, and each level a time-out
LONGEST_WAIT = 1.0  # seconds; then the caller gets a turn, to write its journal and look at the clock
FIRST_CALL_STARTS = 2  # a first call imports and compiles, and may take so many of its worker's starts longer


class PackedTask(NamedTuple):
    pickled: bytes
    width: int
    group: int
    timeout: float
    """The seconds that one group of rows is allowed."""

    @classmethod
    def of(cls, task: Task, timeout: float | None) -> Self:
        try:
            pickled = zlib.compress(cloudpickle.dumps(task), 1)
        except (pickle.PicklingError, TypeError, ValueError) as error:
            raise UserError(
                f"The function cannot be sent to worker processes ({error}). Create that object inside the "
                "function, or use workers=1."
            ) from None
        return cls(pickled, task.width, task.group, (timeout or math.inf) * task.group)


class WorkerTraceback(Exception):
    """Where in the worker an exception was raised."""


class _Worker:
    def __init__(self, task: PackedTask) -> None:
        self.process = take_process()
        self.process.assign(task.pickled)
        self.began, self.due = time.monotonic(), math.inf
        self.is_ready, self.is_first_call, self.allowance = False, True, 0.0
        self.chunk: tuple[int, np.ndarray] | None = None

    @property
    def is_idle(self) -> bool:
        return self.is_ready and self.chunk is None


class Pool:
    """`count` processes that hold a packed task. They start at the first request."""

    round_trip = 1e-4  # seconds

    def __init__(self, task: PackedTask, count: int) -> None:
        self.count, self._task = count, task
        self._workers: list[_Worker] = []
        self._waiting: deque[tuple[int, np.ndarray]] = deque()
        self._restarts = 0

    @property
    def unanswered(self) -> int:
        return len(self._waiting) + sum(each.chunk is not None for each in self._workers)

    @property
    def has_room(self) -> bool:
        return self.unanswered < self.count

    def submit(self, first: int, rows: np.ndarray) -> None:
        self._waiting.append((first, rows))
        self._hand_out()

    def collect(self) -> list[Answer]:
        """Wait for answers. A chunk that hung or crashed is answered in pieces."""
        busy = {each.process.connection: each for each in self._workers if not each.is_idle}
        patience = min(LONGEST_WAIT, min(each.due for each in busy.values()) - time.monotonic())
        replied, now, answers = wait(list(busy), max(patience, 0)), time.monotonic(), []
        for connection, worker in busy.items():
            if connection in replied:
                answers += self._receive(worker)
            elif now >= worker.due:
                answers += self._lose(worker, Status.TIME_OUT)
        self._hand_out()
        return answers

    def close(self) -> None:
        self._waiting.clear()
        while self._workers:
            if (worker := self._workers.pop()).is_idle:
                release_process(worker.process)
            else:
                worker.process.kill()

    def _hand_out(self) -> None:
        for worker in [each for each in self._workers if each.is_idle][: len(self._waiting)]:
            _, rows = worker.chunk = self._waiting.popleft()
            try:
                worker.process.connection.send((len(rows), rows.tobytes()))
            except OSError:  # it died while it was idle, which is no evaluation's fault
                self._waiting.appendleft(worker.chunk)
                worker.chunk = None
                self._lose(worker, Status.CRASH)
            worker.due = time.monotonic() + self._task.timeout + worker.is_first_call * worker.allowance
        while self._waiting and len(self._workers) < self.count:
            self._workers.append(_Worker(self._task))

    def _receive(self, worker: _Worker) -> list[Answer]:
        try:
            reply = worker.process.connection.recv()
        except (EOFError, OSError):
            return self._lose(worker, Status.CRASH)
        if isinstance(reply, Raised):
            raise reply.error from WorkerTraceback(reply.traceback)
        if worker.chunk is None:
            worker.is_ready, worker.allowance = True, FIRST_CALL_STARTS * (time.monotonic() - worker.began)
            return []
        (first, rows), (values, status, seconds), is_first_call = worker.chunk, reply, worker.is_first_call
        worker.chunk, worker.is_first_call, self._restarts = None, False, 0
        if is_first_call and seconds > self._task.timeout:  # only a second call tells whose time that was
            self._waiting.appendleft((first, rows))
            return []
        evaluations = Evaluations(np.frombuffer(values).reshape(len(rows), -1), np.frombuffer(status, "u1"))
        return [Answer(first, evaluations, seconds, is_first_call)]

    def _lose(self, worker: _Worker, status: Status) -> list[Answer]:
        self._workers.remove(worker)
        worker.process.kill()
        if worker.chunk is None:
            self._restarts += 1
            if self._restarts >= MOST_RESTARTS * self.count:
                raise UserError(
                    "The worker processes keep dying before they evaluate anything, perhaps for lack of "
                    "memory. Use fewer --workers, and resume the run."
                )
            return []
        (first, rows), group = worker.chunk, self._task.group
        if len(rows) <= group:
            return [Answer(first, Evaluations.filled(len(rows), self._task.width, status), None)]
        size = group * math.ceil(len(rows) / group / MOST_PIECES)  # to find the culprit
        self._waiting.extend((first + at, rows[at : at + size]) for at in range(0, len(rows), size))
        return []
