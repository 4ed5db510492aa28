"""Random walks that keep the uniform distribution on the viable region."""

from collections.abc import Generator

import numpy as np
from scipy.special import ndtr, ndtri

from viaspace.exploration.search import Search

ACCEPTANCE = 0.3
EDGE = 1e-12


def probit(cube: np.ndarray) -> np.ndarray:
    """Coordinates without faces, in which the uniform distribution on the cube is the standard normal."""
    return ndtri(np.clip(cube, EDGE, 1 - EDGE))


def walk(
    search: Search, start: np.ndarray, guides: np.ndarray, moves: int, most_steps: int = 100
) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
    """Metropolis walks from viable points until they have made `moves` moves on average.

    Gives where they end. Half of the steps are scaled differences of two
    `guides`, which follow the region's shape; the others redraw a few coordinates, which lets a loose
    parameter cross its whole range. Steps are taken in probit coordinates, so none leaves the cube.
    """
    rng, (count, dimension) = search.rng, start.shape
    position, guides = probit(start), probit(guides)
    spread = guides.std(axis=0) if len(guides) > 1 else np.full(dimension, 1e-3)
    scales = np.array([1 / np.sqrt(dimension), 1.0])
    made = np.zeros(count, int)
    for _ in range(most_steps):
        if made.mean() >= moves:
            break
        kind = rng.integers(2, size=len(start))
        first, second = guides[rng.choice(len(guides), (2, count))]
        noise = rng.normal(size=(count, dimension)) * spread
        axes = rng.random((count, dimension)) < 1 / dimension
        axes[np.arange(count), rng.integers(dimension, size=count)] = True
        step = np.where(kind[:, None], noise * axes, first - second + 0.01 * noise)
        proposed = position + step * (scales[kind] * np.exp(0.5 * rng.normal(size=count)))[:, None]
        accepted = (proposed**2 - position**2).sum(axis=1) < 2 * rng.exponential(size=count)
        if accepted.any():
            accepted[accepted] = (yield ndtr(proposed[accepted])) < search.threshold
        position[accepted] = proposed[accepted]
        made += accepted
        for each in range(2):  # by the whole population, so that no walker's own place sets its step
            surplus = (accepted[kind == each] - ACCEPTANCE).sum()
            scales[each] *= np.exp(2 * surplus / max((kind == each).sum(), 10))
    return np.where(made[:, None] > 0, ndtr(position), start)
