"""Slopes of a cost in the unit cube, by difference quotients, at many points at once."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from viaspace.studies.box import Box
from viaspace.studies.residuals import Residuals

STEEPEST = 1e110  # a steeper slope counts as a wall, as its square would overflow


def probes(points: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Points × moves × parameters: each point after each move, or its opposite if that leaves the cube."""
    ahead = points[:, None] + moves
    inside = (np.abs(ahead - 0.5) <= 0.5).all(axis=2, keepdims=True)
    return np.where(inside, ahead, points[:, None] - moves).clip(0, 1)


def quotients(moves: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Points × parameters × quantities: the slopes that explain how each move changed some quantities."""
    along = moves.diagonal(axis1=1, axis2=2)[..., None]
    is_along_axes = np.count_nonzero(moves) == np.count_nonzero(along) == along.size
    with np.errstate(all="ignore"):
        slopes = changes / along if is_along_axes else np.linalg.pinv(moves) @ changes
    slopes[np.abs(slopes) > STEEPEST] = np.nan
    return slopes


def gradients(
    points: np.ndarray, costs: np.ndarray, moves: np.ndarray
) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
    """Of the cost itself, from a probe along each row of each point's square matrix of `moves`."""
    nearby = probes(points, moves)
    found = yield nearby.reshape(-1, points.shape[1])
    with np.errstate(invalid="ignore"):
        changes = found.reshape(points.shape) - costs[:, None]
    return quotients(nearby - points[:, None], changes[..., None])[..., 0]


class Squares(NamedTuple):
    """A cost's residuals as a function of points in the cube."""

    residuals: Residuals
    box: Box
    difference: float = 2e-5
    """Of a range: small beside the curvature, large beside the solver's noise."""

    def terms(self, points: np.ndarray, group: int = 1) -> np.ndarray:
        rows = self.box.values_of(self.box.from_cube(points.reshape(-1, self.box.dimension)))
        return self.residuals.terms(rows, group).reshape(*points.shape[:-1], -1)

    @np.errstate(all="ignore")
    def costs(self, terms: np.ndarray) -> np.ndarray:
        """Infinite where there is none."""
        costs = self.residuals.costs(terms)
        return np.where(np.isfinite(costs), costs, np.inf)

    @np.errstate(all="ignore")
    def jacobians(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The terms at some points, and their slopes as points × parameters × terms."""
        nearby = probes(points, self.difference * np.eye(self.box.dimension))
        terms = self.terms(np.concatenate([points[:, None], nearby], axis=1), self.box.dimension + 1)
        return terms[:, 0], quotients(nearby - points[:, None], terms[:, 1:] - terms[:, :1])
