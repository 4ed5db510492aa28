"""Evaluations that a cost needs before sampling begins, such as the search for a best fit."""

import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from viaspace.driver import Driver, Execution, Status, Task
from viaspace.runs import RunFolder


class Calibration:
    """Gives a cost drivers with the run's workers and journals, and counts what they evaluate."""

    def __init__(
        self,
        execution: Execution | None = None,
        folder: RunFolder | None = None,
        budget: float = math.inf,
        starts: Iterable[np.ndarray] = (),
    ) -> None:
        self.budget = budget
        """The evaluations that are left for it."""
        self.starts = list(starts)
        """Plain values of the varied parameters that the user gave as starts."""
        self.seed = 0
        """Only `fit` sets another, so that all explorations of a study measure from the same best fit."""
        self.counts = np.zeros(len(Status), int)
        self._execution, self._folder = execution or Execution(1, inline=True), folder
        self._numbers = itertools.count(1)

    @contextmanager
    def driver(self, task: Task, label: str, evaluations_a_row: int = 1) -> Iterator[Driver]:
        timeout, journal = self._execution.timeout, None
        execution = replace(self._execution, timeout=timeout and timeout * evaluations_a_row)
        if self._folder is not None:
            journal = self._folder.journal(f"calibration-{next(self._numbers)}")
        with Driver(task, execution, journal=journal, label=label) as driver:
            yield driver
        self.counts += driver.counts
        self.budget -= driver.evaluations
