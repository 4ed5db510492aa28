"""Minimum-volume ellipsoids around points and around their clusters."""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster.vq import kmeans2, vq
from scipy.special import logsumexp


@dataclass(frozen=True)
class Ellipsoid:
    """The image of the unit ball under `centre + axes @ x`."""

    centre: np.ndarray
    axes: np.ndarray

    @cached_property
    def log_volume(self) -> float:
        half = len(self.centre) / 2
        return half * math.log(math.pi) - math.lgamma(half + 1) + float(np.linalg.slogdet(self.axes)[1])

    @cached_property
    def _inverse(self) -> np.ndarray:
        return np.linalg.inv(self.axes)

    def radii(self, points: np.ndarray) -> np.ndarray:
        """1 on the surface, and less inside."""
        return np.linalg.norm((points - self.centre) @ self._inverse.T, axis=1)

    def scaled(self, factor: float) -> "Ellipsoid":
        return Ellipsoid(self.centre, self.axes * factor)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        ball = rng.normal(size=(count, len(self.centre)))
        ball *= (rng.random(count) ** (1 / len(self.centre)) / np.linalg.norm(ball, axis=1))[:, None]
        return self.centre + ball @ self.axes.T


def enclosing_ellipsoid(points: np.ndarray, tolerance: float = 0.02) -> Ellipsoid:
    """The smallest ellipsoid that holds the points, by the multiplicative update of Titterington (1976).

    The solve is approximate, so the result is rescaled to hold them all. Points that span fewer
    dimensions than they have get a thin ellipsoid.
    """
    dimension = points.shape[1]
    active, weights = points, np.full(len(points), 1 / len(points))
    for _ in range(150):
        centre = weights @ active
        offsets = active - centre
        scatter = (offsets.T * weights) @ offsets
        ellipsoid = Ellipsoid(
            centre, np.linalg.cholesky(scatter + np.diag(1e-10 * scatter.diagonal() + 1e-24))
        )
        leverage = (ellipsoid.radii(active) ** 2 + 1) / (dimension + 1)
        if leverage.max() < 1 + tolerance:
            break
        weights = weights * leverage
        kept = (weights > 1e-3 / len(points)) | (leverage > 0.8)
        active, weights = active[kept], weights[kept] / weights[kept].sum()
    return ellipsoid.scaled(max(ellipsoid.radii(points).max(), 1e-3) * (1 + 1e-9))


def cluster_centres(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """At most `count` centres by k-means, each with enough points for an ellipsoid if possible."""
    least = 3 * (points.shape[1] + 1)
    sample = points[:: max(len(points) // 5000, 1)]
    count = max(min(count, len(np.unique(sample, axis=0)) // least), 1)
    with warnings.catch_warnings(action="ignore"):  # an empty cluster is dropped below
        centres, _ = kmeans2(sample, count, iter=20, minit="++", rng=rng)
    while len(centres) > 1:
        sizes = np.bincount(vq(points, centres)[0], minlength=len(centres))
        if sizes.min() >= least:
            break
        centres = np.delete(centres, sizes.argmin(), axis=0)
    return centres


def cluster_ellipsoids(points: np.ndarray, centres: np.ndarray) -> list[Ellipsoid]:
    labels = vq(points, centres)[0]
    return [enclosing_ellipsoid(points[labels == label]) for label in np.unique(labels)]


def summed_log_volume(ellipsoids: list[Ellipsoid]) -> float:
    return float(logsumexp([ellipsoid.log_volume for ellipsoid in ellipsoids]))
