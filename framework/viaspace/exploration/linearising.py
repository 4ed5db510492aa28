"""Slopes of a cost in the unit cube, by difference quotients, at many points at once."""

from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from viaspace.driver import Driver, Execution, Status, Task
from viaspace.driver.mapping import answered
from viaspace.studies.box import Box
from viaspace.studies.residuals import Residuals

T = TypeVar("T")
DIFFERENCE = 2e-5  # of a range: small beside the curvature, large beside the solver's noise
STEEPEST = 1e110  # a steeper slope counts as a wall, as its square would overflow
MOST_NUMBERS = 4_000_000  # in the Jacobians that are held at once


class Slopes(NamedTuple):
    gradients: np.ndarray
    """Points × parameters; NaN for a parameter whose probe met a wall of infinite cost."""
    curvatures: np.ndarray | None = None
    """The Gauss-Newton matrices, where the cost has residuals."""


class Linearise(NamedTuple):
    """A request for the slopes at some points, which only a search with residuals makes."""

    points: np.ndarray


def probes(points: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Points × moves × parameters: each point after each move, or its opposite if that leaves the cube."""
    ahead = points[:, None] + moves
    inside = (np.abs(ahead - 0.5) <= 0.5).all(axis=2, keepdims=True)
    return np.where(inside, ahead, points[:, None] - moves).clip(0, 1)


def quotients(moves: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Points × parameters × quantities: the slopes that explain how each move changed some quantities."""
    along = moves.diagonal(axis1=1, axis2=2)[..., None]
    is_along_axes = np.count_nonzero(moves) == np.count_nonzero(along) == along.size
    with np.errstate(all="ignore"):
        slopes = changes / along if is_along_axes else np.linalg.pinv(moves) @ changes
    slopes[np.abs(slopes) > STEEPEST] = np.nan
    return slopes


def jacobians(
    residuals: Residuals, box: Box, points: np.ndarray, difference: float = DIFFERENCE
) -> tuple[np.ndarray, np.ndarray]:
    """The terms at points in the cube, and their slopes as points × parameters × terms."""
    count, dimension = points.shape
    nearby = probes(points, difference * np.eye(dimension))
    rows = np.concatenate([points[:, None], nearby], axis=1).reshape(-1, dimension)
    terms = residuals.terms(box.values_of(box.from_cube(rows)), dimension + 1)
    terms = terms.reshape(count, dimension + 1, -1)
    return terms[:, 0], quotients(nearby - points[:, None], terms[:, 1:] - terms[:, :1])


class Linearisation:
    """A cost's residuals as a task. Workers reduce each Jacobian, which is large, to the slopes."""

    def __init__(self, residuals: Residuals, box: Box) -> None:
        self.residuals, self.box = residuals, box
        self._upper = np.triu_indices(box.dimension)
        self._width = 1 + box.dimension + len(self._upper[0])

    @property
    def task(self) -> Task:
        """From a point in the cube and whether to linearise there, to its cost and its slopes."""
        return Task(self._answers, self._width, vectorized=True)

    def beside(self, driver: Driver, execution: Execution, journal: Path | None) -> Driver:
        """A driver of `task` that adds to the counts and the progress bar of another."""
        timeout = execution.timeout and execution.timeout * (self.box.dimension + 1)
        second = Driver(self.task, replace(execution, timeout=timeout), journal=journal)
        second.counts, second.progress = driver.counts, driver.progress
        return second

    def drive(self, driver: Driver, requests: Generator[Any, Any, T]) -> T:
        """Answer a search's requests for costs and for slopes through a driver of `task`."""

        def reply(request: Any) -> Any:
            if isinstance(request, Linearise):
                return self.slopes(driver, request.points)
            costs = driver.map(np.column_stack([request, np.zeros(len(request))])).values[:, 0]
            return np.where(np.isnan(costs), np.inf, costs)

        return answered(requests, reply)

    def slopes(self, driver: Driver, points: np.ndarray) -> Slopes:
        """Through a driver of `task`, whose count then holds every probe."""
        count, dimension = points.shape
        answers = driver.map(np.column_stack([points, np.ones(count)])).values
        driver.counts[Status.OK] += points.size
        curvatures, (rows, columns) = np.empty((count, dimension, dimension)), self._upper
        curvatures[:, rows, columns] = curvatures[:, columns, rows] = answers[:, 1 + dimension :]
        return Slopes(answers[:, 1 : 1 + dimension], np.nan_to_num(curvatures))

    def _answers(self, rows: np.ndarray) -> np.ndarray:
        answers = np.full((len(rows), self._width), np.nan)
        for group, answer in ((1, self._plain), (self.box.dimension + 1, self._linearised)):
            own = (rows[:, -1] == (group > 1)).nonzero()[0]
            size = max(MOST_NUMBERS // (group * self.residuals.width), 1)
            for piece in (own[first : first + size] for first in range(0, len(own), size)):
                found = answer(rows[piece, :-1])
                answers[piece, : found.shape[1]] = found
        return answers

    def _plain(self, points: np.ndarray) -> np.ndarray:
        terms = self.residuals.terms(self.box.values_of(self.box.from_cube(points)), 1)
        return self.residuals.costs(terms)[:, None]

    def _linearised(self, points: np.ndarray) -> np.ndarray:
        """With the slopes of log σ among those of the residuals, the curvature is the Fisher information."""
        terms, slopes = jacobians(self.residuals, self.box, points)
        weights = terms.copy()
        weights[:, self.residuals.count :] = 1
        gradients = 2 * (slopes @ weights[..., None])[..., 0]
        slopes[np.isnan(gradients)] = 0
        curvatures = 2 * slopes @ slopes.swapaxes(1, 2)
        costs = self.residuals.costs(terms[:, None])
        return np.concatenate([costs, gradients, curvatures[:, *self._upper]], axis=1)
