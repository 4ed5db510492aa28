"""Coordinates without faces, in which a region is more nearly Gaussian than in the cube."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from viaspace.exploration import probit

FURTHEST = 6.0  # standard deviations that a mean may lie outside the cube
TINY = 1e-300


class Probit:
    """Coordinates in which the cube's uniform distribution is the standard normal."""

    def to_cube(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points of the cube, and the log density here of the cube's uniform distribution."""
        return ndtr(points), _log_normal(points)

    def from_cube(self, cube: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = probit(cube)
        return points, _log_normal(points)


@dataclass(frozen=True)
class Chart(Probit):
    """One parameter after another is a truncated normal whose mean is linear in the earlier ones (Genz 1992).

    A loose parameter thus gets probit coordinates, while a thin slab across the cube stays flat.
    """

    order: np.ndarray
    offsets: np.ndarray
    slopes: np.ndarray
    deviations: np.ndarray

    def to_cube(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cube, log_uniform = np.empty(points.shape[::-1]), np.zeros(len(points))
        for index, coordinate in enumerate(points.T):
            deviation, side = self.deviations[index], np.where(coordinate > 0, -1.0, 1.0)
            mean = _near(self.offsets[index] + self.slopes[index, :index] @ cube[:index], deviation)
            before, mass = _tail_and_mass(mean, deviation, side)
            standard = side * ndtri(np.maximum(before + ndtr(side * coordinate) * mass, TINY))
            cube[index] = (mean + deviation * standard).clip(0, 1)
            log_uniform += (standard**2 - coordinate**2) / 2 + np.log(mass * deviation)
        return cube[np.argsort(self.order)].T, log_uniform

    def from_cube(self, cube: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse. Points far outside the Gaussian all get the largest coordinates that floats allow."""
        cube = cube[:, self.order]
        means = _near(self.offsets + cube @ self.slopes.T, self.deviations)
        standard = (cube - means) / self.deviations
        side = np.where(standard > 0, -1.0, 1.0)
        before, mass = _tail_and_mass(means, self.deviations, side)
        points = side * ndtri(((ndtr(side * standard) - before) / mass).clip(TINY, 1 - 1e-16))
        return points, ((standard**2 - points**2) / 2 + np.log(mass * self.deviations)).sum(axis=1)


def _log_normal(points: np.ndarray) -> np.ndarray:
    return -np.einsum("ij,ij->i", points, points) / 2 - points.shape[1] / 2 * math.log(2 * math.pi)


def _near(means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    return means.clip(-FURTHEST * deviations, 1 + FURTHEST * deviations)


def _tail_and_mass(
    means: np.ndarray, deviations: np.ndarray, side: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The normal's mass before the cube and within it, counted from the side that keeps the digits."""
    first = np.where(side > 0, -means, means - 1) / deviations
    before = ndtr(first)
    return before, ndtr(first + 1 / deviations) - before
