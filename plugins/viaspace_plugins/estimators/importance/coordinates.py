"""Coordinates without faces, in which a region is more nearly Gaussian than in the cube."""

import math
from dataclasses import dataclass
from typing import NamedTuple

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

    def straightened(self, cube: np.ndarray) -> np.ndarray:
        """The points, moved so that the curvature is gone."""
        return cube


class Curvature(NamedTuple):
    """Quadratic terms of the conditional means, in its first parameters."""

    centre: np.ndarray
    coefficients: np.ndarray
    """Parameters × `products` of the offsets from the centre."""

    def of(self, cube: np.ndarray) -> np.ndarray:
        return products(cube[:, : len(self.centre)] - self.centre) @ self.coefficients.T

    def of_next(self, earlier: np.ndarray) -> np.ndarray:
        """For the parameter that follows these, which are given as parameters × points."""
        count = min(len(earlier), len(self.centre))
        form, offsets = np.zeros((count, count)), earlier[:count] - self.centre[:count, None]
        form[np.tri(count, dtype=bool)] = self.coefficients[len(earlier), : count * (count + 1) // 2]
        return np.einsum("ij,ij->j", form @ offsets, offsets)


def products(points: np.ndarray) -> np.ndarray:
    """Of every two columns, in an order where those of the first columns come first."""
    columns = np.ascontiguousarray(points.T)
    return np.concatenate([columns[: index + 1] * column for index, column in enumerate(columns)]).T


@dataclass(frozen=True)
class Conditional(Probit):
    """One parameter after another is a truncated normal whose mean is linear in the earlier ones (Genz 1992).

    A loose parameter thus gets probit coordinates, while a thin slab across the cube stays flat.
    """

    order: np.ndarray
    offsets: np.ndarray
    slopes: np.ndarray
    deviations: np.ndarray
    curvature: Curvature | None = None

    def to_cube(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cube, log_uniform = np.empty(points.shape[::-1]), np.zeros(len(points))
        for index, coordinate in enumerate(points.T):
            deviation, side = self.deviations[index], np.where(coordinate > 0, -1.0, 1.0)
            mean = self.offsets[index] + self.slopes[index, :index] @ cube[:index]
            mean = _near(mean + self.curvature.of_next(cube[:index]) if self.curvature else mean, deviation)
            before, mass = _tail_and_mass(mean, deviation, side)
            standard = side * ndtri(np.maximum(before + ndtr(side * coordinate) * mass, TINY))
            cube[index] = (mean + deviation * standard).clip(0, 1)
            log_uniform += (standard**2 - coordinate**2) / 2 + np.log(mass * deviation)
        return cube[np.argsort(self.order)].T, log_uniform

    def from_cube(self, cube: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse. Points far outside the Gaussian all get the largest coordinates that floats allow."""
        cube = cube[:, self.order]
        means = self.offsets + cube @ self.slopes.T
        means = _near(means + self.curvature.of(cube) if self.curvature else means, self.deviations)
        standard = (cube - means) / self.deviations
        side = np.where(standard > 0, -1.0, 1.0)
        before, mass = _tail_and_mass(means, self.deviations, side)
        points = side * ndtri(((ndtr(side * standard) - before) / mass).clip(TINY, 1 - 1e-16))
        return points, ((standard**2 - points**2) / 2 + np.log(mass * self.deviations)).sum(axis=1)

    def straightened(self, cube: np.ndarray) -> np.ndarray:
        if self.curvature is None:
            return cube
        passed_on = np.linalg.inv(np.eye(len(self.order)) - self.slopes)[np.argsort(self.order)]
        return cube - self.curvature.of(cube[:, self.order]) @ passed_on.T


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
