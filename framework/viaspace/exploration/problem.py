"""What is explored, whether it came from a study or from a Python function."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from viaspace.driver import Status, Task
from viaspace.errors import UserError, listing
from viaspace.exploration.result import Exploration
from viaspace.runs import RunFolder, load
from viaspace.studies.box import Box
from viaspace.studies.points import points_in
from viaspace.studies.residuals import Residuals


@dataclass(frozen=True)
class Problem:
    name: str
    box: Box
    task: Task
    """The cost of a point on the parameters' scales."""
    threshold: float
    rule: str
    """What viable means, as a clause."""
    known: np.ndarray
    """Points in the box that may be viable."""
    spent: Sequence[int] = (0,) * len(Status)
    """The evaluations that calibrating the cost took, by their `Status`."""
    fixed: Mapping[str, float] = field(default_factory=dict)
    residuals: Residuals | None = None
    work: float = math.inf
    """The seconds that one evaluation takes, by the simulator's count of its work; infinity if unknown."""
    fewest_points: int = 0
    """The uniform points that a run gives by default, even if it has to walk for them."""
    weighted: bool = False
    """Whether the cost is minus twice a log-likelihood. The "fraction" is then its mean over the cube."""


def function_task(function: Callable[[np.ndarray], Any], threshold: float, vectorized: bool) -> Task:
    """A user's function as a cost. True means viable and False not viable, whatever the threshold."""
    return Task(partial(_as_cost, function, cost_of_true(threshold)), vectorized=vectorized)


def cost_of_true(threshold: float) -> float:
    return threshold - max(abs(threshold), 1.0)


def _as_cost(function: Callable[[np.ndarray], Any], if_true: float, points: np.ndarray) -> Any:
    answer = function(points)
    return np.where(answer, if_true, np.inf) if np.asarray(answer).dtype == bool else answer


def known_points(start: Any, box: Box, base: Path = Path()) -> np.ndarray:
    """Start points as rows, from one point or several, by position or by name, or from an earlier run.

    An earlier run's points count where they lie in the box; any other point has to.
    """
    if isinstance(start, str | Path):
        start = load(RunFolder.open(base / start, "explore"))
    if isinstance(start, Exploration):
        return _from_run(start, box)
    points = points_in(box, [] if start is None else start, "A start")
    for point in points[~box.contains(points)][:1]:
        at = int(np.argmin((point >= box.low) & (point <= box.high)))
        raise UserError(
            f"The start has {box.names[at]} = {point[at]:g}, outside [{box.low[at]:g}, {box.high[at]:g}]. "
            "Give a point within the bounds, on the parameters' scales."
        )
    return points


def _from_run(run: Exploration, box: Box) -> np.ndarray:
    if missing := [name for name in box.names if name not in run.box.names]:
        raise UserError(f"The earlier run did not vary {listing(missing)}, so it cannot give a start.")
    values = run.box.values_of([run.best_point, *run.points.to_numpy()])[
        :, [run.box.names.index(name) for name in box.names]
    ]
    points = box.points_of(values)
    return points[box.contains(points)][:500]
