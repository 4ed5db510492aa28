"""A few steps of a descent on residuals as one row of a task, so that Jacobians stay in the workers."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from viaspace.driver import Driver, Execution, Status, Task
from viaspace.exploration.descending import FIRST_RADIUS, TRIALS, Descended, Descents
from viaspace.exploration.linearising import Squares

MOST_NUMBERS = 4_000_000  # in the Jacobians that are held at once


class Descend(NamedTuple):
    """A request for some steps towards the threshold, which only a search with residuals makes."""

    points: np.ndarray
    radii: np.ndarray
    steps: Any
    small_share: Any


def evaluations_a_step(dimension: int) -> int:
    return dimension + 1 + TRIALS


def pieces(rows: np.ndarray, dimension: int, width: int) -> Iterator[np.ndarray]:
    """As many rows at a time as their Jacobians allow, with `width` numbers for each evaluation."""
    size = max(MOST_NUMBERS // ((dimension + 1) * width), 1)
    return (rows[first : first + size] for first in range(0, len(rows), size))


def stepped(descents: Descents, steps: Any, small_gain: Any = 0.0, small_share: Any = 0.0) -> np.ndarray:
    """The answers of such a task, from descents that have their own `squares`."""
    next(descents.advance(np.arange(len(descents.points)), steps, small_gain, small_share), None)
    return np.column_stack(descents.state)


def descended(driver: Driver, request: tuple[Any, ...]) -> Descended:
    """Through a driver of such a task, whose count then holds every evaluation. A row is a point of the
    request, followed by its entry in each of the request's other fields."""
    points, *orders = request
    found = driver.map(np.column_stack([points, *(np.broadcast_to(each, len(points)) for each in orders)]))
    lost = np.column_stack([points, np.tile([np.inf, FIRST_RADIUS, 1, 1], (len(points), 1))])
    rows = np.where(found.ok[:, None], found.values, lost)
    costs, radii, has_ended, evaluations = rows[:, -4:].T
    counted, is_lost = evaluations[found.ok].astype(int), costs[found.ok] == np.inf
    driver.counts[Status.OK] += counted[~is_lost].sum() - len(counted)  # it has counted each row once
    driver.counts[Status.SOLVER_FAILURE] += counted[is_lost].sum()
    driver.progress.advance(int(counted.sum()) - len(counted))
    return Descended(rows[:, :-4], costs, radii, has_ended > 0, evaluations.astype(int))


def driver_beside(
    driver: Driver, squares: Squares, threshold: float, execution: Execution, journal: Path | None
) -> Driver:
    """A driver for requests to `Descend`, which adds to the counts and the progress bar of another."""
    dimension = squares.box.dimension

    def answers(rows: np.ndarray) -> np.ndarray:
        found = []
        for piece in pieces(rows, dimension, squares.residuals.width):
            asked = Descend(piece[:, :dimension], *piece[:, dimension:].T)
            descents = Descents(asked.points, enough=threshold, squares=squares, radii=asked.radii)
            found.append(stepped(descents, asked.steps, small_share=asked.small_share))
        return np.vstack(found)

    timeout = execution.timeout and execution.timeout * evaluations_a_step(dimension)
    task = Task(answers, dimension + 4, vectorized=True)
    second = Driver(task, replace(execution, timeout=timeout), journal=journal)
    second.counts, second.progress = driver.counts, driver.progress
    return second
