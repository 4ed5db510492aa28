"""The search of a fit's profiles, on the cost of any region."""

from collections.abc import Callable, Generator
from functools import partial
from typing import Any

import numpy as np

from viaspace import Region
from viaspace.driver import answered
from viaspace.exploration import Descended, Descents, descended
from viaspace_plugins.analyses.extent.finding import Extent
from viaspace_plugins.costs.fitting.fit import Fit
from viaspace_plugins.costs.fitting.legs import Leg, Legs
from viaspace_plugins.costs.fitting.profiles import profiled

OTHER_POINTS = 100  # beside the most extreme ones
BLIND_TRIES = 24
SMALL_SHARE = 0.005  # of the way to the region's inside; a step that gains less is a stall


def pushed(region: Region, columns: list[int], budget: int) -> Extent:
    box, result, rng = region.box, region.result, region.rng("extent")
    viable = result.weighted_points
    chosen = [*viable.argmin(axis=0), *viable.argmax(axis=0), *rng.integers(len(viable), size=OTHER_POINTS)]
    points = np.vstack([result.best_point, viable[np.unique(chosen)]])
    costs = region.costs(points)
    known, costs = box.to_cube(points[costs < region.threshold]).clip(0, 1), costs[costs < region.threshold]
    height = region.threshold - costs.min()
    descend: Callable[[Leg], Descended]
    if region.study and isinstance(cost := region.study.calibrated_cost, Fit):
        legs = Legs(cost.likelihood(region.study.setup), region.study.setup)
        costs += cost.level
        descend = partial(descended, region.driver("pushing", legs.task))
        may_be_rough = legs.is_rough_enough(known[0], costs[0])
    else:
        descend, may_be_rough = partial(_by_costs, region, region.threshold - height / 2, rng, known), False
    is_cut = False

    def reply(request: Any) -> Descended | None:
        nonlocal is_cut
        if isinstance(request, str):
            return None
        if is_cut := region.counts.sum() > budget:
            return _ended(request, request.points, np.full(len(request.points), np.inf))
        return descend(request)

    requests = profiled(box, known, costs, height, rng, of_region=columns, may_be_rough=may_be_rough)
    found = answered(requests, reply)
    sampled = np.column_stack([viable.min(axis=0), viable.max(axis=0)])
    ends, names = sampled.copy(), [box.names[column] for column in columns]
    ends[columns] = found.ends.clip(box.low[columns, None], box.high[columns, None])
    is_settled = (found.is_settled & (np.isinf(found.ends) | (not is_cut))).all(axis=1)
    return Extent(box, names, ends, sampled, np.array(names)[~is_settled].tolist())


def _ended(leg: Leg, points: np.ndarray, costs: np.ndarray) -> Descended:
    return Descended(points, costs, leg.radii, np.ones(len(costs), bool), np.zeros(len(costs)))


def _by_costs(
    region: Region, enough: float, rng: np.random.Generator, known: np.ndarray, leg: Leg
) -> Descended:
    def costs_of(cube: np.ndarray) -> np.ndarray:
        costs = region.costs(region.box.from_cube(cube))
        return np.where(np.isnan(costs), np.inf, costs)

    return answered(_descents(enough, rng, known, leg), costs_of)


def _descents(
    enough: float, rng: np.random.Generator, known: np.ndarray, leg: Leg
) -> Generator[Any, Any, Descended]:
    """Until each is well inside the region, or gains too little to get there."""
    points, dimension = leg.points.copy(), known.shape[1]
    is_held = leg.held[:, None] == np.arange(dimension)
    costs = yield points
    if len(lost := np.flatnonzero(costs == np.inf)):  # no slope there, so moves follow the region's shape
        shape = (len(lost), BLIND_TRIES)
        first, second = known[rng.integers(len(known), size=(2, *shape))]
        moves = (first - second) * 10 ** rng.uniform(-2, -0.3, (*shape, 1)) * ~is_held[lost, None]
        tries = (points[lost, None] + moves).clip(0, 1)
        found = (yield tries.reshape(-1, dimension)).reshape(shape)
        points[lost], costs[lost] = tries[np.arange(len(lost)), found.argmin(axis=1)], found.min(axis=1)
    descents = Descents(points, costs, enough, is_held=is_held)
    yield from descents.advance(np.flatnonzero(costs < np.inf), 10 + 3 * dimension, small_share=SMALL_SHARE)
    return _ended(leg, descents.points, descents.costs)
