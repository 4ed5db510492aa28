"""Worker processes in which a hang or a crash costs one evaluation."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool

import numpy as np
from loky.backend.context import get_context
from pebble import ProcessExpired, ProcessPool

from viaspace.driver import worker
from viaspace.driver.evaluations import Evaluations, Status
from viaspace.errors import UserError

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
MOST_RESTARTS = 3

Timed = tuple[Evaluations, float]


class Pool:
    """`count` processes that hold a packed task. They start at the first request."""

    def __init__(self, packed: bytes, width: int, count: int, timeout: float | None) -> None:
        self.count = count
        self._packed, self._width, self._timeout = packed, width, timeout
        self._processes: ProcessPool | None = None

    def evaluate(self, chunks: Sequence[np.ndarray]) -> Iterator[Timed]:
        """Each chunk's evaluations in order, with the seconds that they took."""
        done = 0
        for _ in range(MOST_RESTARTS):
            try:
                for chunk, future in [(chunk, self._submit(chunk)) for chunk in chunks[done:]]:
                    yield self._collect(chunk, future)
                    done += 1
                return
            except BrokenProcessPool:  # a worker died between chunks, which is no evaluation's fault
                self.close()
        raise UserError(
            "The worker processes keep dying before they evaluate anything, perhaps for lack of memory. "
            "Use fewer --workers, and resume the run."
        )

    def close(self) -> None:
        if self._processes is not None:
            self._processes.stop()
            self._processes.join()
            self._processes = None

    def _submit(self, rows: np.ndarray) -> Future:
        if self._processes is None:
            self._processes = ProcessPool(
                self.count,
                initializer=worker.start,
                initargs=(os.getpid(), self._packed),
                context=_SingleThreadedContext(),
            )
        if not self._processes.active:
            raise BrokenProcessPool
        return self._processes.schedule(worker.evaluate, (rows,), timeout=self._timeout)

    def _collect(self, rows: np.ndarray, future: Future) -> Timed:
        try:
            return future.result()
        except (TimeoutError, ProcessExpired) as error:
            if error.__cause__ is not None:  # it carries a worker's traceback: the task itself raised it
                raise
            status = Status.CRASH if isinstance(error, ProcessExpired) else Status.TIME_OUT
        if len(rows) == 1:
            return Evaluations.filled(1, self._width, status), 0.0
        singles = [(row[None], self._submit(row[None])) for row in rows]  # to find the culprit
        parts, seconds = zip(*(self._collect(*single) for single in singles), strict=True)
        return Evaluations.joined(parts), sum(seconds)


class _SingleThreadedContext:
    """loky's context, which never imports the user's `__main__` again, with one BLAS thread."""

    def __init__(self) -> None:
        self._context = get_context("loky")

    def __getattr__(self, name: str) -> object:
        return getattr(self._context, name)

    def Process(self, **arguments: object) -> object:
        return self._context.Process(**arguments, env=ONE_THREAD)
