"""A region of known volume, on which samplers and estimators are tried."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from viaspace.driver import Driver, Execution, Task
from viaspace.exploration.search import Search
from viaspace.exploration.session import OutOfBudget, Session
from viaspace.studies.box import Box, Parameter

BUDGET = 1_000_000


@dataclass(frozen=True)
class HalfEllipsoid:
    """Its centre lies on the face x₁ = 0, so half of it is in the cube. Viable is a cost below 1."""

    dimension: int = 3
    finite_below: float = math.inf
    """Costs from this one up are infinite."""

    @property
    def radii(self) -> np.ndarray:
        return np.linspace(0.5, 0.25, self.dimension)

    @property
    def fraction(self) -> float:
        return math.pi ** (self.dimension / 2) / math.gamma(self.dimension / 2 + 1) * self.radii.prod() / 2

    @property
    def centre(self) -> np.ndarray:
        return np.append(0.0, np.full(self.dimension - 1, 0.5))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        costs = np.square((points - self.centre) / self.radii).sum(axis=1)
        return np.where(costs < self.finite_below, costs, np.inf)

    @contextmanager
    def session(self, seed: int = 0) -> Iterator[Session]:
        """Answers requests as in a real run."""
        box = Box({f"x{n}": Parameter(range=(0, 1), scale="linear") for n in range(self.dimension)})
        search = Search(self.dimension, 1.0, np.random.default_rng(seed))
        with Driver(Task(self, vectorized=True), Execution(1, inline=True), label="Checking") as driver:
            try:
                yield Session(driver, box, search, BUDGET)
            except OutOfBudget:
                raise AssertionError(f"It has not finished after {BUDGET:,} evaluations.") from None
