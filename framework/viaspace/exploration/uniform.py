"""From weighted viable points to any number of distinct, uniform ones."""

from collections.abc import Generator

import numpy as np

from viaspace.exploration.search import Search
from viaspace.exploration.walking import walk

MOVES = 3  # for each doubling of the number of points


def effective_size(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum()) if len(weights) else 0.0


def by_rejection(points: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Exactly uniform points at no cost, in random order; few where the weights are uneven."""
    return rng.permutation(points[rng.random(len(points)) * weights.max(initial=0.0) < weights])


def draw_uniform(
    search: Search, points: np.ndarray, weights: np.ndarray, count: int
) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
    """Resample by weight, and walk each extra copy of a point away from its original."""
    rng = search.rng
    if len(free := by_rejection(points, weights, rng)) >= count:
        return free[:count]
    first = min(count, max(round(effective_size(weights)), 16))
    edges = np.cumsum(weights / weights.sum()) * first
    copies = np.diff(np.floor(np.append(0.0, edges) + rng.random())).astype(int)
    population, extra = points[copies > 0], np.repeat(points, np.maximum(copies - 1, 0), axis=0)
    for _ in range(2 * count.bit_length() + 20):
        if len(extra):
            guides = np.concatenate([population, points[:1000]]) if len(population) < 50 else population
            moved, made = yield from walk(search, extra, guides, MOVES, most_steps=40 * MOVES)
            population, extra = np.concatenate([population, moved[made > 0]]), moved[made == 0]
        if (missing := count - len(population)) <= 0:
            break
        extra = np.concatenate([extra, rng.permutation(population)])[:missing]
    return rng.permutation(population)[:count]
