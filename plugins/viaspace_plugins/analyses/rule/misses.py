"""The estimator's non-viable draws, and how a few are chosen to stand for all."""

from __future__ import annotations

import numpy as np

import viaspace

MISSES = "analyses/misses.nc"
MOST_MISSES = 20_000


def kept_misses(region: viaspace.Region) -> np.ndarray | None:
    """The estimator's non-viable draws: rows of a point, its cost, and its volume over the region's."""
    result, folder = region.result, region.folder
    if (estimate := result.estimate) is None:
        return folder.read_dataset(MISSES)["misses"].values if folder and folder.has(MISSES) else None
    if estimate.misses is None or estimate.miss_costs is None or estimate.miss_weights is None:
        return None
    shares = estimate.miss_weights / estimate.weights.sum()
    misses = np.column_stack([result.box.from_cube(estimate.misses), estimate.miss_costs, shares])
    kept, shares = priority_sample(shares, priorities(misses), MOST_MISSES, region.rng("misses"))
    misses = np.column_stack([misses[kept, :-1], shares])
    if folder is not None:
        import xarray as xr

        folder.write_dataset(MISSES, xr.Dataset({"misses": (("draw", "column"), misses)}))
    return misses


def priorities(misses: np.ndarray) -> np.ndarray:
    """A draw's volume, discounted by that of all narrower misses, so the cost's unit does not matter."""
    order, nearer = np.argsort(misses[:, -2], kind="stable"), np.empty(len(misses))
    nearer[order] = np.cumsum(misses[order, -1]) - misses[order, -1]
    return misses[:, -1] / (1 + nearer) ** 1.5


def priority_sample(
    weights: np.ndarray, priority: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Priority sampling: `count` indices, and weights under which their sums are unbiased."""
    if len(weights) <= count:
        return np.arange(len(weights)), weights
    keys = priority / (1 - rng.random(len(weights)))
    order = np.argsort(-keys, kind="stable")
    kept = np.sort(order[:count])
    with np.errstate(divide="ignore", invalid="ignore"):
        return kept, weights[kept] * np.fmax(keys[order[count]] / priority[kept], 1)
