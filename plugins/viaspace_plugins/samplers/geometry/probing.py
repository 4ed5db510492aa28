"""Where the region ends, seen from a viable point along each axis."""

from collections.abc import Generator

import numpy as np

from viaspace import Search

NEAREST = 1e-10  # of the way to the face


def axis_boundaries(
    search: Search, start: np.ndarray, refinements: int
) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
    """The last viable point in both directions of every axis, as an array of 2 × axes × coordinates.

    The way to the face is cut by eights until a point is viable, and then bisected on a log scale.
    """
    dimension = len(start)
    ways = np.concatenate([np.diag(-start), np.diag(1 - start)])
    inside, outside, trial = np.zeros(2 * dimension), np.ones(2 * dimension), np.ones(2 * dimension)
    left = np.where(ways.any(axis=1), refinements + 1, 0)
    while len(lines := np.flatnonzero((left > 0) & (inside < 1) & (trial > NEAREST))):
        viable = (yield (start + ways[lines] * trial[lines, None]).clip(0, 1)) < search.threshold
        inside[lines[viable]], outside[lines[~viable]] = trial[lines[viable]], trial[lines[~viable]]
        left -= inside > 0
        trial = np.where(inside > 0, np.sqrt(inside * outside), outside / 8)
    return (start + ways * inside[:, None]).clip(0, 1).reshape(2, dimension, dimension)
