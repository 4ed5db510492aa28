"""A density for each separate part of a region. Most regions have one."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from viaspace_plugins.estimators.bridge.density import Density, refitted

GAP = 0.2  # of a parameter's extent: a longer stretch without a point lies between two parts
MOST_PARTS = 16
FEWEST_CHAINS = 3  # in a part; fewer have only strayed far


@dataclass(frozen=True)
class Mixture:
    """A point's `part` and `quantiles` are the random numbers that it could have been drawn from."""

    densities: list[Density]
    shares: np.ndarray

    @classmethod
    def fitted(
        cls, states: np.ndarray, earlier: list[Density], steps: int, sparsity: float, rng: np.random.Generator
    ) -> Self:
        """To states as sweeps × chains × parameters. Each part goes on from an `earlier` density."""
        points, earlier = states.reshape(-1, states.shape[2]), list(earlier)
        parts, densities = _parts(points, FEWEST_CHAINS * len(states)), []
        for part in parts:
            fits = [each.quantiles(part[:: 1 + len(part) // 64])[1].mean() for each in earlier]
            start = earlier.pop(int(np.argmax(fits))) if earlier else None
            densities.append(refitted(start, part, math.ceil(steps * len(part) / len(points)), rng, sparsity))
        shares = np.sqrt([len(part) for part in parts])  # a small part needs more than its share of draws
        return cls(densities, shares / shares.sum())

    def log_density(self, points: np.ndarray) -> np.ndarray:
        logs = [each.quantiles(points)[1] for each in self.densities]
        return np.logaddexp.reduce(logs + np.log(self.shares)[:, None])

    def encode(
        self, points: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each point a part, drawn by its chance; the quantiles in it; and the log density."""
        quantiles, logs = map(
            np.array, zip(*(each.quantiles(points) for each in self.densities), strict=True)
        )
        logs += np.log(self.shares)[:, None]
        parts = (logs + rng.gumbel(size=logs.shape)).argmax(axis=0)
        return parts, quantiles[parts, np.arange(len(points))], np.logaddexp.reduce(logs)

    def decode(self, parts: np.ndarray, quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points, and their log density."""
        if len(self.densities) == 1:
            return self.densities[0].points_at(quantiles)
        points = np.empty(quantiles.shape)
        for part in np.unique(parts):
            points[parts == part] = self.densities[part].points_at(quantiles[parts == part])[0]
        return points, self.log_density(points)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        parts = rng.choice(len(self.shares), count, p=self.shares)
        return self.decode(parts, rng.random((count, self.densities[0].dimension)))

    def joined(self, other: Self) -> "Mixture":
        return Mixture(self.densities + other.densities, np.append(self.shares, other.shares) / 2)


def _parts(points: np.ndarray, fewest: int) -> list[np.ndarray]:
    """The points, split at gaps for as long as there are any; the largest part first."""
    whole, pending = list[np.ndarray](), [points]
    while pending:
        part = pending.pop(0)
        ordered = np.sort(part, axis=0)
        gaps = np.diff(ordered, axis=0)[fewest - 1 : 1 - fewest] / (ordered[-1] - ordered[0] + 1e-300)
        if gaps.max(initial=0) < GAP or len(whole) + len(pending) + 2 > MOST_PARTS:
            whole.append(part)
        else:
            row, column = np.unravel_index(gaps.argmax(), gaps.shape)
            is_below = part[:, column] <= ordered[row + fewest - 1, column]
            pending += [part[is_below], part[~is_below]]
    return sorted(whole, key=len, reverse=True)
