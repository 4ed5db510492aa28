"""What is explored, whether it came from a study or from a Python function."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from viaspace.driver import Status, Task
from viaspace.errors import UserError, listing
from viaspace.studies.box import Box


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


def known_points(start: Any, box: Box, base: Path = Path()) -> np.ndarray:
    """Start points as rows, from one point or several, by position or by name, or from an earlier run.

    An earlier run's points count where they lie in the box; any other point has to.
    """
    from viaspace.exploration.result import Exploration
    from viaspace.runs import open_run

    if isinstance(start, str | Path):
        start = open_run(base / start)
    if isinstance(start, Exploration):
        return _from_run(start, box)
    if hasattr(start, "to_dict"):  # a DataFrame or a Series
        start = start.to_dict("records") if start.ndim == 2 else start.to_dict()
    if start is None or not len(start):
        return np.empty((0, box.dimension))
    rows = [start] if isinstance(start, Mapping) or np.isscalar(start[0]) else start
    points = np.array([_row(row, box) for row in rows])
    for point in points[~box.contains(points)][:1]:
        at = int(np.argmin((point >= box.low) & (point <= box.high)))
        raise UserError(
            f"The start has {box.names[at]} = {point[at]:g}, outside [{box.low[at]:g}, {box.high[at]:g}]. "
            "Give a point within the bounds, on the parameters' scales."
        )
    return points


def _row(row: Any, box: Box) -> np.ndarray:
    if isinstance(row, Mapping):
        if set(row) != set(box.names):
            raise UserError(f"A start by name needs exactly the varied parameters: {listing(box.names)}.")
        row = [row[name] for name in box.names]
    if np.shape(row) != (box.dimension,):
        raise UserError(f"A start needs {box.dimension} numbers, one for each parameter, not {np.size(row)}.")
    return np.asarray(row, float)


def _from_run(run: Any, box: Box) -> np.ndarray:
    if missing := [name for name in box.names if name not in run.box.names]:
        raise UserError(f"The earlier run did not vary {listing(missing)}, so it cannot give a start.")
    values = run.box.values_of([run.best_point, *run.points.to_numpy()])[
        :, [run.box.names.index(name) for name in box.names]
    ]
    points = box.points_of(values)
    return points[box.contains(points)][:500]
