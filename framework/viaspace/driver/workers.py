"""Where a task runs: in this process, in a pool of processes, or on the user's executor."""

import math
import os
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass

import cloudpickle
import loky
import numpy as np
from loky.backend.context import get_context
from pebble import ProcessExpired, ProcessPool

from viaspace.driver import worker
from viaspace.driver.evaluations import Evaluations, Status, Task
from viaspace.errors import UserError

LONGEST_CHUNK = 0.5  # seconds; keeps the progress bar moving
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Execution:
    """How evaluations are carried out. None of it changes a result, unless an evaluation times out."""

    workers: int | None = None
    """How many processes; by default one for each usable core."""
    executor: Executor | None = None
    """Evaluate here instead of in processes of our own."""
    timeout: float | None = 60.0
    """Seconds after which one evaluation is given up, in our own processes."""
    inline: bool = False
    """With one worker, evaluate in the calling process. A hang or crash is then not survived."""

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise UserError(f"The number of workers is {self.workers}; give at least 1.")

    @property
    def worker_count(self) -> int:
        return self.workers or loky.cpu_count()


class Workers:
    """Evaluates rows in chunks, sized by measured time. Processes start at the first request."""

    def __init__(self, task: Task, execution: Execution) -> None:
        self._task = task
        self._execution = execution
        self._key = uuid.uuid4().hex
        self._pool: ProcessPool | None = None
        self._pickled = b""
        self._rows_timed, self._seconds_timed = 0, 0.0

    def evaluate(self, rows: np.ndarray, advance: Callable[[int], None]) -> Evaluations:
        execution = self._execution
        if execution.inline and execution.worker_count == 1 and execution.executor is None:
            result = self._task.evaluate(rows)
            advance(len(rows))
            return result
        pending = [(chunk, self._submit(chunk)) for chunk in self._chunks(rows)]
        parts = []
        try:
            for chunk, future in pending:
                parts.append(self._collect(chunk, future))
                advance(len(chunk))
        finally:
            for _, future in pending[len(parts) :]:
                future.cancel()
        return Evaluations.joined(parts)

    def close(self) -> None:
        if self._pool is not None:
            self._pool.stop()
            self._pool.join()
            self._pool = None

    def _chunks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Large chunks first and small ones last, so that the workers finish together."""
        count = self._execution.worker_count
        seconds = max(self._seconds_timed / self._rows_timed, 1e-7) if self._rows_timed else 0.02
        shortest = 0.05 if self._execution.executor else 0.003  # several round trips
        smallest = min(math.ceil(shortest / seconds), math.ceil(len(rows) / count))
        largest = math.ceil(LONGEST_CHUNK / seconds)
        while len(rows):
            size = len(rows) if count == 1 else math.ceil(len(rows) / (1.5 * count))
            size = min(max(size, smallest), largest)
            yield rows[:size]
            rows = rows[size:]

    def _submit(self, rows: np.ndarray) -> Future:
        self._pickled = self._pickled or cloudpickle.dumps(self._task)
        if self._execution.executor is not None:
            return self._execution.executor.submit(worker.evaluate, self._key, self._pickled, rows)
        if self._pool is None:
            self._pool = ProcessPool(
                self._execution.worker_count,
                initializer=worker.start,
                initargs=(os.getpid(), self._key, self._pickled),
                context=_SingleThreadedContext(),
            )
        return self._pool.schedule(worker.evaluate, (self._key, None, rows), timeout=self._execution.timeout)

    def _collect(self, rows: np.ndarray, future: Future) -> Evaluations:
        try:
            result, seconds = future.result()
        except (TimeoutError, ProcessExpired) as error:
            if len(rows) == 1:
                status = Status.CRASH if isinstance(error, ProcessExpired) else Status.TIME_OUT
                return Evaluations.filled(1, self._task.width, status)
            singles = [(row[None], self._submit(row[None])) for row in rows]  # to find the culprit
            return Evaluations.joined([self._collect(*single) for single in singles])
        self._rows_timed += len(rows)
        self._seconds_timed += seconds
        return result


class _SingleThreadedContext:
    """loky's context, which never imports the user's `__main__` again, with one BLAS thread."""

    def __init__(self) -> None:
        self._context = get_context("loky")

    def __getattr__(self, name: str) -> object:
        return getattr(self._context, name)

    def Process(self, **arguments: object) -> object:
        return self._context.Process(**arguments, env=ONE_THREAD)
