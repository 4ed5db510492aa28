"""Where a task runs: in this process, in a pool of processes, or on the user's cluster."""

import math
import pickle
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cloudpickle
import loky
import numpy as np

from viaspace.driver.cluster import Cluster, Remote
from viaspace.driver.evaluations import Evaluations, Task
from viaspace.driver.pool import Pool
from viaspace.errors import UserError

LONGEST_CHUNK = 0.5  # seconds; keeps the progress bar moving
SHORTEST_CHUNK = {Pool: 0.003, Remote: 0.05}  # seconds; several round trips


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
    """The `time.monotonic()` after which no further block is begun."""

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
    """Evaluates rows in chunks, sized by measured time. Nothing starts before the first request."""

    def __init__(self, task: Task, execution: Execution) -> None:
        self._task, self._execution = task, execution
        self._place: Pool | Remote | None = None
        self._rows_timed, self._seconds_timed = 0, 0.0

    @property
    def count(self) -> int:
        return self._place.count if self._place else self._execution.worker_count

    @property
    def seconds_each(self) -> float:
        """The mean time of one evaluation inside a worker; 0 before the first."""
        return self._seconds_timed / max(self._rows_timed, 1)

    def evaluate(self, rows: np.ndarray, advance: Callable[[int], None]) -> Evaluations:
        if self._execution.in_this_process:
            answers = iter([self._task.timed(rows)])
        else:
            self._place = self._place or self._opened()
            answers = self._place.evaluate(list(self._chunks(rows, SHORTEST_CHUNK[type(self._place)])))
        parts = []
        for part, seconds in answers:
            parts.append(part)
            self._rows_timed += len(part.status)
            self._seconds_timed += seconds
            advance(len(part.status))
        return Evaluations.joined(parts)

    def close(self) -> None:
        if self._place is not None:
            self._place.close()
            self._place = None

    def _opened(self) -> Pool | Remote:
        execution, width = self._execution, self._task.width
        try:
            packed = zlib.compress(cloudpickle.dumps(self._task), 1)
        except (pickle.PicklingError, TypeError, ValueError) as error:
            raise UserError(
                f"The function cannot be sent to worker processes ({error}). Create that object inside the "
                "function, or use workers=1."
            ) from None
        if execution.executor is None:
            return Pool(packed, width, execution.worker_count, execution.timeout)
        # A single worker is the default of some calls, and says nothing about a cluster.
        count = execution.workers if execution.workers != 1 else None
        return Remote(execution.executor, packed, width, count, execution.timeout)

    def _chunks(self, rows: np.ndarray, shortest: float) -> Iterator[np.ndarray]:
        """Large chunks first and small ones last, so that the workers finish together."""
        count, seconds = self.count, max(self.seconds_each, 1e-7) if self._rows_timed else 0.02
        smallest = min(math.ceil(shortest / seconds), math.ceil(len(rows) / count))
        largest = math.ceil(min(LONGEST_CHUNK, (self._execution.timeout or math.inf) / 4) / seconds)
        while len(rows):
            size = len(rows) if count == 1 else math.ceil(len(rows) / (1.5 * count))
            size = min(max(size, smallest), largest)
            yield rows[:size]
            rows = rows[size:]
