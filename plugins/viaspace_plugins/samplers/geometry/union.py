"""A union of ellipsoids that covers a region, not only the points that it was fitted to."""

from dataclasses import dataclass

import numpy as np

from viaspace import Search
from viaspace_plugins.samplers.geometry.ellipsoids import (
    Ellipsoid,
    cluster_centres,
    cluster_ellipsoids,
    summed_log_volume,
)

MOST_FITTED = 20_000
MOST_TRIES = 200


@dataclass(frozen=True)
class Union:
    ellipsoids: list[Ellipsoid]

    @property
    def log_volume(self) -> float:
        """Of the sum, in which overlaps count more than once."""
        return summed_log_volume(self.ellipsoids)

    def radii(self, points: np.ndarray) -> np.ndarray:
        return np.min([ellipsoid.radii(points) for ellipsoid in self.ellipsoids], axis=0)

    def scaled(self, factor: float) -> "Union":
        return Union([ellipsoid.scaled(factor) for ellipsoid in self.ellipsoids])

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, int]:
        """About `count` uniform points of the union within the cube, and how many draws that took.

        Equation 12: a draw outside the cube, or inside an earlier ellipsoid, counts as a miss.
        """
        shares = np.exp(np.array([ellipsoid.log_volume for ellipsoid in self.ellipsoids]) - self.log_volume)
        kept: list[np.ndarray] = []
        draws = 0
        while sum(map(len, kept)) < 0.8 * count and draws < MOST_TRIES * count:
            for index, size in enumerate(rng.multinomial(count, shares / shares.sum())):
                points = self.ellipsoids[index].draw(size, rng)
                points = points[Search.contains(points)]
                kept.append(points[Union(self.ellipsoids[:index]).radii(points) > 1] if index else points)
            draws += count
        return np.concatenate(kept), draws


def covering_union(
    points: np.ndarray,
    most_clusters: int,
    coverage: float,
    rng: np.random.Generator,
    uniform: np.ndarray | None = None,
) -> Union:
    """The smallest union around clusters of `points`, once inflated to cover held-out ones.

    A sampler's successive points lie close together, so whole stretches are held out. `uniform` points
    are the last of `points`, and a harder test: half of them are held out too, and covered as well.
    """
    stretch = np.arange(len(points)) * 20 // len(points)
    held = (stretch % 5 == 2) if len(points) >= 20 else np.zeros(len(points), bool)
    tests = [points[held]]
    if uniform is not None and len(uniform) > 1:
        held[-len(uniform) :] = np.arange(len(uniform)) % 2 == 0
        tests = [points[held], uniform[::2]]
    fitted = rng.permutation(points[~held])[:MOST_FITTED]
    candidates = []
    for count in sorted({min(count, most_clusters) for count in (1, 2, 4, 8, most_clusters)}):
        union = Union(cluster_ellipsoids(fitted, cluster_centres(fitted, count, rng)))
        needed = [np.quantile(union.radii(test), coverage, method="higher") for test in tests if len(test)]
        candidates.append(union.scaled(max([1.0, *needed])))
    return min(candidates, key=lambda union: union.log_volume)
