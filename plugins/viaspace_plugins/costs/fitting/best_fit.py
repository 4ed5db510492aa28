"""The search for the best fit: descents from many starts in the unit cube, of which the worse are dropped."""

from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from viaspace import Search
from viaspace_plugins.samplers.descent import MOST_TRIALS, Descents

DRAWS_PER_START = 20
ROUNDS_PER_HALVING = 12
FINALISTS = 3
MOST_ROUNDS = 400
SLOW_GAIN, SMALL_GAIN = 0.1, 1e-3  # in twice the log-likelihood
MOST_STALLS = 4


class Found(NamedTuple):
    point: np.ndarray
    value: float
    converged: bool
    """Whether its descent came to an end within the budget."""


def best_fit(known: np.ndarray, starts: int, budget: float) -> Generator[Any, Any, Found | None]:
    """The end of the lowest descent, if any point gave a number. It asks as a sampler does.

    The starts are the best `known` points and the best of some uniform draws. The worse half of the descents
    is dropped again and again, though never one from a known point. The draws never change, so that every
    run of a study measures from the same best fit.
    """
    dimension, rng = known.shape[1], np.random.default_rng(0)
    budget = min(budget, 1e15)
    starts = int(min(starts, max(budget // (40 * (dimension + 3)), 1)))
    points = np.vstack([known, rng.random((int(min(DRAWS_PER_START * starts, budget // 2)), dimension))])
    costs = yield points
    usable = np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()]
    trusted, others = usable[usable < len(known)][:FINALISTS], usable[usable >= len(known)][:starts]
    if not len(chosen := np.concatenate([trusted, others])):
        return None
    descents = Descents(Search(dimension, -np.inf, rng, has_residuals=True), points[chosen], costs[chosen])
    stalls, is_kept = np.zeros(len(chosen), int), np.ones(len(chosen), bool)
    gains = np.full(len(chosen), np.inf)
    for number in range(1, MOST_ROUNDS + 1):
        order = np.argsort(descents.costs, kind="stable")
        affordable = max(budget - len(points) - descents.spent.sum(), 0) // (dimension + 1 + MOST_TRIALS)
        if not len(going := order[(is_kept & (stalls < MOST_STALLS))[order]][: int(affordable)]):
            break
        before = descents.costs[going]
        # Before a descent ends, both kinds of curvature have failed it twice.
        yield from descents.step(going, (gains[going] < SLOW_GAIN) & (stalls[going] % 2 == 0))
        gains[going] = before - descents.costs[going]
        stalls[going] = (stalls[going] + 1) * (gains[going] < SMALL_GAIN)
        if number % ROUNDS_PER_HALVING == 0:
            order = np.argsort(descents.costs, kind="stable")
            ranked = order[is_kept[order] & (order >= len(trusted))]
            is_kept[ranked[max((len(ranked) + 1) // 2, FINALISTS) :]] = False
    best = descents.costs.argmin()
    return Found(descents.points[best], float(descents.costs[best]), bool(stalls[best] >= MOST_STALLS))
