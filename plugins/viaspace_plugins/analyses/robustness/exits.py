"""How soon a viable point is lost: under a random walk, and when one parameter moves alone."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from viaspace.analyses import Verdicts

SMALLEST_BATCH = 64
LOOKAHEAD = 8  # a straggler may run ahead by one step in this many, which bounds the waste
LADDER = 3.0
HALVINGS = 4


def exit_steps(
    starts: np.ndarray, sigma: np.ndarray, most: int, reflect: bool, rng: np.random.Generator
) -> Generator[np.ndarray, Verdicts, tuple[np.ndarray, np.ndarray]]:
    """Gaussian walks in the unit cube (Dayarian et al. 2009). Yields points, and is sent their verdicts.

    Gives the number of the first step that was not viable, or infinity for a walk that lasted `most`;
    and whether the evaluation failed at that step.
    """
    steps, ended_failing = np.full(len(starts), np.inf), np.zeros(len(starts), bool)
    alive, position, taken = np.arange(len(starts)), starts, 0
    while len(alive) and taken < most:
        # A path does not depend on the costs, so the last few walks can fill a batch with later steps.
        ahead = min(max(min(SMALLEST_BATCH // len(alive), taken // LOOKAHEAD), 1), most - taken)
        path = position + np.cumsum(rng.normal(size=(ahead, *position.shape)) * sigma, axis=0)
        if reflect:
            path = 1 - np.abs(path % 2 - 1)
        inside = ((path >= 0) & (path <= 1)).all(axis=-1)
        viable, failed = np.zeros((2, *inside.shape), bool)
        if inside.any():
            viable[inside], failed[inside] = yield path[inside]
        stays = viable.all(axis=0)
        last = viable[:, ~stays].argmin(axis=0)
        steps[alive[~stays]], ended_failing[alive[~stays]] = taken + 1 + last, failed[last, ~stays]
        alive, position, taken = alive[stays], path[-1, stays], taken + ahead
    return steps, ended_failing


def margins(
    points: np.ndarray, first: np.ndarray
) -> Generator[np.ndarray, Verdicts, tuple[np.ndarray, np.ndarray]]:
    """How far each coordinate can fall and rise alone, as points × coordinates × 2; infinity to the face.

    The distance grows from `first` until a point is not viable, and that last gap is then halved.
    Also gives which margins end at a failed evaluation.
    """
    shape = (*points.shape, 2)
    point, axis, side = np.indices(shape).reshape(3, -1)
    room = np.where(side, 1 - points[point, axis], points[point, axis])
    inside, outside = np.zeros(len(point)), np.full(len(point), np.inf)
    ends_failing = np.zeros(len(point), bool)

    def probe(chosen: np.ndarray, distance: np.ndarray) -> Generator[np.ndarray, Verdicts, None]:
        trial = points[point[chosen]]
        trial[np.arange(len(chosen)), axis[chosen]] += (2 * side[chosen] - 1) * distance
        viable, failed = yield trial.clip(0, 1)
        ends_failing[chosen[~viable]] = failed[~viable]
        inside[chosen[viable]], outside[chosen[~viable]] = distance[viable], distance[~viable]

    while len(chosen := np.flatnonzero(np.isinf(outside) & (inside < room))):
        yield from probe(chosen, np.maximum(LADDER * inside, first[axis]).clip(max=room)[chosen])
    chosen = np.flatnonzero(np.isfinite(outside))
    for _ in range(HALVINGS if len(chosen) else 0):
        yield from probe(chosen, (inside + outside)[chosen] / 2)
    return ((inside + outside) / 2).reshape(shape), ends_failing.reshape(shape)
