"""What a worker evaluates. It stands apart from `Study` so that a worker need not import pandas."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from viaspace.driver import Task
from viaspace.studies.box import Box
from viaspace.studies.cost import only_cost


@dataclass(frozen=True)
class PointCost:
    """A bound cost as a function of points on the study's scales."""

    box: Box
    of_values: Callable[[np.ndarray], np.ndarray]

    def __call__(self, point: np.ndarray) -> float:
        return only_cost(self.of_points, point)

    def of_points(self, points: np.ndarray) -> np.ndarray:
        return self.of_values(self.box.values_of(points))

    @property
    def task(self) -> Task:
        return Task(self.of_points, vectorized=True)
