"""The search for the best fit: a pool of descents in the unit cube, refilled until the lowest value recurs.

A descent that ends, or falls too slowly to matter, gives its place to a new one. That starts from random
draws, or from a mixture of the best points so far. Costs are twice the negative log-likelihood.
"""

import logging
import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from viaspace.exploration import FIRST_RADIUS
from viaspace_plugins.costs.fitting.legs import ROUGH_GAIN, Leg, joined

log = logging.getLogger("viaspace")

STEPS = 10  # between two looks at a descent
FORESIGHT = 5  # a descent goes on if so many more legs like its last would put it among the parents
PARENTS = 8
SAME, NEAR = 0.1, 1.0
RECURRENCES = 3
PATIENCE, RUGGED_PATIENCE = 20, 60  # descents for each parameter of the model
RARE = 0.125
RANDOM_SHARE = 0.4
RANDOM_DRAWS, MIXED_DRAWS = 32, 6
SPREADS = (0.1, 0.2, 1.0)  # around the middle of the box, as ranges are set around what is plausible
LAST_LEGS = 3


@dataclass(eq=False)
class Descent:
    origin: Literal["given", "random", "mixture", "profile"]
    leg: Leg
    """What it does next."""
    cost: float = math.inf
    has_converged: bool = False

    @property
    def point(self) -> np.ndarray:
        return self.leg.points


class Found(NamedTuple):
    descents: list[Descent]
    """Those with a finite cost, the lowest first."""
    is_complete: bool
    """Whether the search came to its end, and was not cut short."""

    @property
    def recurrences(self) -> int:
        """How many descents reached the best value."""
        return sum(each.cost < self.descents[0].cost + NEAR for each in self.descents)

    @property
    def has_recurred(self) -> bool:
        return self.recurrences >= RECURRENCES


def best_fit(
    known: np.ndarray,
    width: int,
    difficulty: int,
    rng: np.random.Generator,
    allowed: Callable[[np.ndarray], float],
) -> Generator[Any, Any, Found]:
    """Descend from the `known` points, and from others until `width` are under way. It asks for `Leg`s.

    `difficulty` counts the parameters that shape the model's course. `allowed` is told where the last
    steps ended, and gives how many are left.
    """
    if len(known) > width:  # as are the points of an earlier run
        first = yield joined([Leg(point, 1, is_rough=True) for point in known])
        known = first.points[np.argsort(first.costs, kind="stable")[:width]]
    pool = [Descent("given", Leg(point, STEPS, is_rough=True)) for point in known]
    ends: list[Descent] = []
    parents: list[Descent] = []
    is_rough, is_complete, reached = True, False, known[:0]
    while pool or not is_complete:
        if not (room := int(min(allowed(reached) / STEPS, 1e9))) and (parents or ends):
            break
        if not is_complete:
            pool += [_begun(parents, known.shape[1], is_rough, rng) for _ in range(width - len(pool))]
        pool = sorted(pool, key=lambda each: each.cost)[: max(room, 1)]
        gains = yield from _advanced(pool)
        parents, reached = _parents(ends + pool), np.array([each.point for each in pool])
        best = parents[0].cost if parents else math.inf
        bar = best + SAME if is_complete else parents[-1].cost if len(parents) == PARENTS else math.inf
        exact = min((each.cost for each in ends + pool if not each.leg.is_rough), default=math.inf)
        for each, gain in zip(list(pool), gains, strict=True):
            is_doubtful = each.cost < min(best + NEAR, exact - ROUGH_GAIN)
            is_doubtful |= each.origin == "given" and each.cost == math.inf
            if each.has_converged and each.leg.is_rough and is_doubtful:
                _made_exact(each)
                exact = min(exact, each.cost)
            elif each.has_converged or each.cost - FORESIGHT * gain > bar:
                pool.remove(each)
                ends.append(each)
        if not parents:  # the model may need more steps than a rough solver takes
            is_rough, is_complete = False, len(ends) >= 4 * width
        else:
            is_complete = _has_recurred(ends, best, width, difficulty)
            log.debug("The best fit so far: %.8g", best)
            yield f"Finding the best fit: {best / 2:.6g} after {len(ends):,} descents"
    return Found((yield from polished(ends + pool)), is_complete and not pool)


def polished(descents: list[Descent]) -> Generator[Any, Any, list[Descent]]:
    """Those with a finite cost, ascending, after the lowest has come to its end at the study's tolerances."""
    legs = 0
    while descents := [each for each in descents if each.cost < math.inf]:
        exact = min((each.cost for each in descents if not each.leg.is_rough), default=math.inf)
        for each in descents:  # to lie so little below an exact value is the rough solver's error
            each.cost = max(each.cost, exact) if each.cost > exact - ROUGH_GAIN else each.cost
        descents.sort(key=lambda each: (each.cost, each.leg.is_rough))
        if (best := descents[0]).leg.is_rough:
            _made_exact(best)
        elif best.has_converged or legs >= LAST_LEGS:
            break
        yield from _advanced([best])
        legs += 1
    return descents


def _advanced(descents: list[Descent]) -> Generator[Any, Any, list[float]]:
    """One leg of each. It gives their gains, which are not known of a first leg."""
    found, gains = (yield joined([each.leg for each in descents])), []
    for each, point, cost, radius, has_ended, _ in zip(descents, *found, strict=True):
        gains.append(each.cost - float(cost))
        each.leg = Leg(point, STEPS, radius, is_rough=each.leg.is_rough)
        each.cost, each.has_converged = float(cost), bool(has_ended)
    return gains


def _made_exact(descent: Descent) -> None:
    descent.leg, descent.has_converged = Leg(descent.point, STEPS, FIRST_RADIUS / 10), False


def _parents(descents: list[Descent]) -> list[Descent]:
    """The latest at each of the lowest levels. So a parent drifts along what the data leave open."""
    costs = np.array([each.cost for each in descents])
    parents: list[Descent] = []
    floor = -math.inf
    while len(parents) < PARENTS and (lowest := costs.min(initial=np.inf, where=costs > floor)) < np.inf:
        parents.append(descents[np.flatnonzero((costs >= lowest) & (costs <= lowest + SAME))[-1]])
        floor = lowest + 2 * NEAR
    return parents


def _has_recurred(ends: list[Descent], best: float, width: int, difficulty: int) -> bool:
    """A mixture may just fall back to its parent, so only random starts tell how easy the best value is to
    find. Where few of them reach it, the landscape is rugged, and a better one may be rarer still."""
    hits = [number for number, each in enumerate(ends, 1) if each.cost < best + NEAR]
    if len(hits) < RECURRENCES:
        return False
    independent = sum(ends[number - 1].origin == "random" for number in hits)
    is_common = independent >= max(RECURRENCES, RARE * sum(each.origin == "random" for each in ends))
    patience = min(difficulty, PATIENCE) if is_common else RUGGED_PATIENCE
    return len(ends) >= max(2 * hits[0], hits[0] + width, 2 * width, patience * difficulty)


def _begun(parents: list[Descent], dimension: int, is_rough: bool, rng: np.random.Generator) -> Descent:
    if len(parents) < 2 or rng.random() < RANDOM_SHARE:
        middle = rng.normal(0.5, 1e-3, dimension)  # it is the seed of the draws, so no two are the same
        leg = Leg(middle, STEPS, is_rough=is_rough, draws=RANDOM_DRAWS, spread=rng.choice(SPREADS))
        return Descent("random", leg)
    odds = 1 / np.arange(1, len(parents) + 1)
    point, other = (parents[n].point for n in rng.choice(len(parents), 2, False, odds / odds.sum()))
    share, spread = 1.0, rng.uniform(0.02, 0.06)
    match rng.integers(4):
        case 0:  # some parameters are drawn afresh
            share, spread = rng.uniform(0.15, 0.5), rng.uniform(1, 2)
        case 1:  # all are shaken
            spread = rng.uniform(0.03, 0.2)
        case 2:  # two parents are crossed
            point = np.where(rng.random(dimension) < 0.5, point, other)
        case 3:  # some return to the middle, as a parameter at an extreme often has no slope
            point = np.where(rng.random(dimension) < rng.uniform(0.2, 0.6), 0.5, point)
    leg = Leg(point, STEPS, is_rough=is_rough, draws=MIXED_DRAWS, spread=spread, share=share)
    return Descent("mixture", leg)
