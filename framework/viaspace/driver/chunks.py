"""How many rows a worker is given at once, from the times of the chunks so far."""

import math
from collections.abc import Iterator

from viaspace.driver.evaluations import Answer, Task

LONGEST_CHUNK = 0.5  # seconds; bounds what a kill loses, and keeps the progress bar moving
OVERHEAD_SHARE = 0.04  # of a chunk's time that may go to its round trip and its call, for an even finish
MEMORY = 0.8  # the weight that a chunk's time keeps when the next arrives, as a run moves to dearer rows


class Chunker:
    def __init__(self, task: Task, timeout: float | None) -> None:
        self._task = task
        self._longest = min(LONGEST_CHUNK, (timeout or math.inf) / 4)
        self._rows, self._seconds = 0, 0.0
        self._recent_rows = self._recent_seconds = 0.0
        self._smallest_call = (math.inf, 0.0)  # its rows and seconds
        self._first_call_each = 0.0

    @property
    def seconds_each(self) -> float:
        """The mean time of a row. First calls count only while there is nothing else; 0 before those."""
        return self._seconds / self._rows if self._rows else self._first_call_each

    def record(self, answer: Answer) -> None:
        rows, seconds = len(answer.evaluations.status), answer.seconds
        if seconds is None:
            return
        if answer.is_first_call:
            self._first_call_each = seconds / rows
            return
        self._rows, self._seconds = self._rows + rows, self._seconds + seconds
        self._recent_rows = MEMORY * self._recent_rows + rows
        self._recent_seconds = MEMORY * self._recent_seconds + seconds
        self._smallest_call = min(self._smallest_call, (rows, seconds))

    def chunks(self, rows: int, workers: int, round_trip: float) -> Iterator[slice]:
        """Rounds of equal chunks, one for each worker. Each round is sized when it is reached."""
        first, group = 0, self._task.group
        while first < rows:
            size = group * math.ceil(self._size(rows - first, workers, round_trip) / group)
            for _ in range(workers):
                if first < rows:
                    yield slice(first, first := min(first + size, rows))

    def _size(self, rows: int, workers: int, round_trip: float) -> float:
        """Half of a worker's share, so that all finish together, or all of it where that is quick."""
        if not self._rows:
            return 1
        each = max(self._recent_seconds / self._recent_rows, 1e-9)
        fewest, seconds = self._smallest_call
        call = max(seconds - fewest * each, 0) if self._task.vectorized else 0
        share = max(rows / workers, round_trip / each)
        if workers > 1 and share / 2 * each * OVERHEAD_SHARE > round_trip + call:
            share /= 2
        return share / math.ceil(share * each / self._longest)
