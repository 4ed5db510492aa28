"""The shape of a sloppy region in many dimensions, from planes that touch it.

A draw tells one bit, but a gradient tells a whole direction. So the cube is cut down, plane by plane,
until what is left is not much larger than the region.
"""

from collections.abc import Generator

import numpy as np

from viaspace import Search
from viaspace_plugins.estimators.importance.polytope import Polytope

CUTS = 8  # between two fits
TRIALS = 40
STEP = 0.03  # of a difference quotient, as a share of the way from the anchor
GOOD_ENOUGH = 0.25  # share of viable trials


def surrounding_polytope(search: Search, anchor: np.ndarray) -> Generator[np.ndarray, np.ndarray, Polytope]:
    """Planes around the region that holds the viable point `anchor`."""
    polytope, sizes, first = Polytope(anchor), [], search.evaluations
    batch = max(CUTS, search.batch_size // search.dimension)
    while True:
        polytope.fit()
        sizes.append(np.linalg.slogdet(polytope.covariance)[1] / 2)
        drawn = polytope.coordinates().to_cube(search.rng.normal(size=(4000, search.dimension)))[0]
        trials = drawn[
            np.argsort(np.maximum(polytope.gauges(drawn).max(axis=0, initial=0.0), 1), kind="stable")[
                : max(TRIALS, batch)
            ]
        ]
        costs = yield trials
        viable = costs < search.threshold
        if viable.mean() >= GOOD_ENOUGH or (len(sizes) > 5 and sizes[-6] - sizes[-1] < 1.0):
            return polytope
        polytope.cut(
            *(yield from _tangents(search, polytope, trials[~viable][:batch], costs[~viable][:batch]))
        )
        polytope.admit(search.points[first:][search.costs[first:] < search.threshold])


def _tangents(
    search: Search, polytope: Polytope, outside: np.ndarray, costs: np.ndarray
) -> Generator[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """The planes where the cost crosses the threshold, on the ways from the anchor to points outside."""
    anchor, threshold, dimension = polytope.anchor, search.threshold, search.dimension
    lowest = search.costs.min()
    way, rise = np.ones(len(outside)), (costs - lowest) / (threshold - lowest)
    power = np.full(len(outside), 1.5)  # the cost rises as a power of the way, to be learnt
    for _ in range(3):
        closer = np.minimum(way * (1.05 / np.clip(rise, 1e-2, 1e4)) ** (1 / power), 1.0)
        points = anchor + closer[:, None] * (outside - anchor)
        costs = yield points
        now = (costs - lowest) / (threshold - lowest)
        with np.errstate(all="ignore"):
            power = np.nan_to_num(np.log(now / rise) / np.log(closer / way), nan=1.5).clip(0.5, 3.0)
        way, rise = closer, now
    steps = STEP * way[:, None, None] * np.linalg.cholesky(polytope.covariance).T
    gradients = yield from search.gradients(points, costs, steps)
    normals, highs = [], []
    for point, cost, gradient in zip(points, costs, gradients, strict=True):
        if np.isfinite(cost) and (climb := gradient @ (point - anchor)) > 0:
            # Far from the threshold a tangent is a poor guide, so it is moved only so much.
            share = np.clip(1 + (threshold - cost) / climb, 0.3, 3.0)
            normals.append(gradient / np.linalg.norm(gradient))
            highs.append(normals[-1] @ (anchor + share * (point - anchor)))
    return np.reshape(normals, (-1, dimension)), np.array(highs)
