"""Answers the requests of samplers and estimators through the driver, within a budget."""

from collections.abc import Generator
from typing import Any, TypeVar

import numpy as np

from viaspace.driver import Driver, Evaluations
from viaspace.exploration.contracts import Estimate
from viaspace.exploration.remote_descents import Descend, descended, evaluations_a_step
from viaspace.exploration.search import Search
from viaspace.studies.box import Box

T = TypeVar("T")


class OutOfBudget(Exception):
    """The next batch would pass the budget. It is not cut short, so that the run can be continued."""


class Session:
    def __init__(
        self,
        driver: Driver,
        box: Box,
        search: Search,
        budget: float,
        descents_driver: Driver | None = None,
    ) -> None:
        self._descents_driver = descents_driver
        self.driver, self.box, self.search, self.budget = driver, box, search, budget

    def answer(self, cube: Any, asker: str) -> np.ndarray:
        cube = np.asarray(cube, float)
        if cube.ndim != 2 or cube.shape[1] != self.box.dimension or not Search.contains(cube).all():
            raise ValueError(f"{asker} must yield rows of {self.box.dimension} numbers between 0 and 1.")
        self._afford(len(cube))
        evaluations = self.driver.map(self.box.from_cube(cube))
        self.search.record(cube, costs := costs_of(evaluations))
        self.search.failure_count += int(np.count_nonzero(evaluations.status))
        return costs

    def serve(self, requests: Generator[Any, Any, T], asker: str) -> Generator[Estimate, None, T]:
        """Answer a generator's batches, pass on its estimates, and return what it returns."""
        costs: Any = None
        while True:
            try:
                request = requests.send(costs)
            except StopIteration as stop:
                return stop.value
            if isinstance(request, Estimate):
                costs = yield request
            elif isinstance(request, Descend) and self._descents_driver:
                self._afford(request.steps.sum() * evaluations_a_step(self.box.dimension))
                costs = descended(self._descents_driver, request)
            else:
                costs = self.answer(request, asker)

    def complete(self, requests: Generator[np.ndarray, np.ndarray, T], asker: str) -> T:
        """Answer a generator that yields only batches."""
        try:
            next(self.serve(requests, asker))
        except StopIteration as stop:
            return stop.value
        raise TypeError(f"{asker} yielded an estimate, which only an estimator may.")

    def _afford(self, evaluations: int) -> None:
        if self.driver.evaluations + evaluations > self.budget:
            raise OutOfBudget


def costs_of(evaluations: Evaluations) -> np.ndarray:
    return np.where(evaluations.ok, evaluations.values[:, 0], np.inf)
