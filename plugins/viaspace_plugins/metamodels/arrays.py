"""Passes over a large array of runs, a block at a time, so that it is never copied whole."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

BLOCK_CELLS = 1 << 17  # stays in a core's cache


def row_slices(rows: int, width: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    step = max(1, cells // max(width, 1))
    return (slice(first, first + step) for first in range(0, rows, step))


def blocks(array: np.ndarray, cells: int = BLOCK_CELLS) -> Iterator[tuple[slice, np.ndarray]]:
    """Consecutive runs as matrices of doubles. They may be views: do not write to them."""
    for rows in row_slices(len(array), array[0].size, cells):
        yield rows, flat(array[rows]).astype(float, copy=False)


def flat(array: np.ndarray) -> np.ndarray:
    return array.reshape(len(array), -1)


@dataclass(frozen=True)
class Moments:
    """The mean and standard deviation over runs of each cell. A constant cell's is exactly 0."""

    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, array: np.ndarray) -> "Moments":
        origin = array[0].ravel().astype(float)
        total, squares = np.zeros((2, origin.size))
        for _, block in blocks(array):
            shifted = block - origin
            total += shifted.sum(axis=0)
            squares += np.einsum("ij,ij->j", shifted, shifted)
        shift = total / len(array)
        spread = np.sqrt(np.maximum(squares / len(array) - shift**2, 0))
        return cls(origin + shift, np.where(spread > 1e-13 * np.abs(origin), spread, 0.0))

    def variable_spread(self, variables: int) -> np.ndarray:
        """For each cell, the standard deviation of its variable (the second mode) over runs and times.

        It is 0 for a variable that is the same in every run.
        """
        between_runs = np.mean(self.spread.reshape(variables, -1) ** 2, axis=1)
        pooled = np.sqrt(between_runs + self.mean.reshape(variables, -1).var(axis=1)) * (between_runs > 0)
        return np.repeat(pooled, self.spread.size // variables)


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1 / values, and 0 for 0: what is constant gets no weight."""
    return np.divide(1.0, values, out=np.zeros_like(values, float), where=values != 0)


def second_order(matrix: np.ndarray) -> np.ndarray:
    """The squares and products of the columns, in the order of `np.triu_indices`."""
    first, second = np.triu_indices(matrix.shape[1])
    return matrix[:, first] * matrix[:, second]


def squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Points × centres."""
    distances = points @ (-2 * centres.T)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    distances += np.einsum("ij,ij->i", centres, centres)
    return np.maximum(distances, 0, out=distances)
