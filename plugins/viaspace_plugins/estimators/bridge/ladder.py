"""The way in from outside: densities are fitted to ever cheaper points, until those are viable.

The ladder only arrives. It loses narrow wings on its way, so what it would make of the volume is not used.
"""

from collections import deque
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from viaspace.studies import effective_size
from viaspace_plugins.estimators.bridge.density import Density, refitted

DRAWS = 200  # on each rung, for each parameter
FEWEST_DRAWS = 1500
KEPT = 0.15  # the share of them that sets the next level
REMEMBERED = 6  # rungs whose draws are learnt from, and over which progress is judged
LEAST_PROGRESS = 0.1  # of the way that is left
REACHES = (1, 1 / 8, 1 / 32, 1 / 256)
MOST_RUNGS = 100
STEPS = 50


class Arrival(NamedTuple):
    points: np.ndarray
    """Viable points, repeated by their weights."""
    costs: np.ndarray
    density: Density


def arrive(
    known: np.ndarray, stays_near: bool, threshold: float, rng: np.random.Generator
) -> Generator[np.ndarray, np.ndarray, Arrival | None]:
    """From the whole cube or, if the cost leads elsewhere, from ever smaller boxes around a viable point."""
    for reach in REACHES[stays_near:]:
        low, high = np.maximum(known - reach, 0), np.minimum(known + reach, 1)
        if arrival := (yield from _descend(low, high, threshold, rng)):
            return arrival
    return None


def _descend(
    low: np.ndarray, high: np.ndarray, threshold: float, rng: np.random.Generator
) -> Generator[np.ndarray, np.ndarray, Arrival | None]:
    dimension, density = len(low), None
    count = max(DRAWS * dimension, FEWEST_DRAWS)
    points, logs = rng.uniform(low, high, (count, dimension)), np.full(count, -np.log(high - low).sum())
    rungs, levels = deque[tuple[np.ndarray, ...]](maxlen=REMEMBERED), [np.inf]
    for _ in range(MOST_RUNGS):
        rungs.append((points, (latest := (yield points)), -logs))
        points, costs, log_weights = map(np.concatenate, zip(*rungs, strict=True))
        level = max(min(levels[-1], np.quantile(latest, KEPT, method="lower")), threshold)
        kept = np.flatnonzero(costs < level)  # strictly, to get off a plateau of the cost
        if len(kept) < 5 * dimension + 20 or _is_stuck([*levels, level], threshold):
            break
        chosen = rng.choice(kept, count, p=_tempered(log_weights[kept]))
        if density and levels[-1] == threshold:
            return Arrival(points[chosen], costs[chosen], density)
        levels.append(level)
        density = refitted(density, points[chosen], STEPS, rng)
        points, logs = density.points_at(rng.random((count, dimension)))
    return None


def _is_stuck(levels: list[float], threshold: float) -> bool:
    left, before = levels[-1] - threshold, levels[max(len(levels) - 1 - REMEMBERED, 0)] - threshold
    return left > (1 - LEAST_PROGRESS) * before


def _tempered(log_weights: np.ndarray) -> np.ndarray:
    """The highest power of the weights, up to 1, that is worth half as many equal ones."""
    for power in 0.8 ** np.arange(30):
        weights = np.exp(power * (log_weights - log_weights.max()))
        if effective_size(weights) > len(weights) / 2:
            break
    return weights / weights.sum()
