"""From weighted viable points to any number of distinct, uniform ones."""

import math
from collections.abc import Generator

import numpy as np

from viaspace.driver import Driver
from viaspace.exploration.result import Exploration
from viaspace.exploration.search import Search
from viaspace.exploration.session import Session
from viaspace.exploration.walking import walk
from viaspace.studies.weights import effective_size

MOVES = 4  # that a walk makes on average
FEW_COPIES = 0.04  # the share of second copies up to which only they have to move


def cheap_count(weights: np.ndarray) -> int:
    """How many points resampling gives before more than a few are second copies."""
    shares = np.sort(weights)[::-1] / weights.sum()
    ranks = np.arange(1, len(shares) + 1)
    # With the k heaviest points drawn more than once, n points hold n * their share - k extra copies.
    above = np.cumsum(shares) - FEW_COPIES
    return max(int((ranks[above > 0] / above[above > 0]).min() / (1 + 1e-9)), 1)


def by_rejection(points: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Exactly uniform points at no cost, in random order; few where the weights are uneven."""
    return rng.permutation(points[rng.random(len(points)) * weights.max(initial=0.0) < weights])


def draw_uniform(
    search: Search, points: np.ndarray, weights: np.ndarray, count: int
) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
    """Resample by weight, and walk until the copies are apart; past the effective size, double and walk."""
    rng, cheap = search.rng, cheap_count(weights)
    if len(free := by_rejection(points, weights, rng)) >= count:
        return free[:count]
    size = min(count, max(round(effective_size(weights)), cheap))
    order = rng.permutation(len(points))
    marks = (rng.random() + np.arange(size)) / size * weights.sum()
    population = points[order[np.searchsorted(np.cumsum(weights[order]), marks).clip(max=len(points) - 1)]]
    if size > cheap:
        # All must move. The copies alone come from where draws were scarce, and would drain it.
        population = yield from walk(search, population, points, MOVES)
    population = yield from _made_distinct(search, population, points)
    while (missing := count - len(population)) > 0:
        grown = yield from walk(search, rng.permutation(population)[:missing], population, MOVES)
        before, population = (
            len(population),
            (yield from _made_distinct(search, np.vstack([population, grown]), points)),
        )
        if len(population) <= before:
            break
    return rng.permutation(population)


def _made_distinct(
    search: Search, population: np.ndarray, guides: np.ndarray
) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
    """Move each second copy just enough to be distinct. One that cannot move is dropped."""
    for _ in range(10):
        is_copy = np.ones(len(population), bool)
        is_copy[np.unique(population, axis=0, return_index=True)[1]] = False
        if not is_copy.any():
            return population
        population[is_copy] = yield from walk(search, population[is_copy], guides, 1)
    return np.unique(population, axis=0)


def walked_points(result: Exploration, count: int, driver: Driver, rng: np.random.Generator) -> np.ndarray:
    """Uniform points of a finished exploration, on the parameters' scales."""
    box, search = result.box, Search(result.box.dimension, result.threshold, rng)
    walks = draw_uniform(search, box.to_cube(result.weighted_points), result.weights, count)
    return box.from_cube(Session(driver, box, search, math.inf).complete(walks, "The walk"))
