"""How far each parameter can go while the others keep the cost below a level: all profiles as one batch.

A ray walks out along one side of one parameter (Raue et al. 2009). Its end is then challenged from
other points, as a walk can follow a valley that is not the lowest.
"""

import math
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import numpy as np

from viaspace.studies import Box, Profiles
from viaspace_plugins.costs.fitting.legs import Leg, joined

STEPS, MOST_LEGS = 6, 6  # of the descent at one position
FIRST_STRIDE, LONGEST_STRIDE = 0.004, 0.15  # of a range
RISE = 0.3  # of the root of the cost in one stride, as a share of that at the level
AT_LEVEL = 0.002  # of the level's height
NARROW = 1e-3  # a bracket, as a share of its distance from the start
BEYOND = 0.01  # likewise the place of a challenge
SHAKES = np.array([0.04, 0.06, 0.09, 0.13])  # of a range
OUTERMOST = 8  # one in so many of the points below the level
MOST_STRIDES = 60
MOST_WAVES = 12
LEAP, WARY_CHALLENGES = 0.1, 3  # once a challenge has moved any end by this share, each must stand so many


class _Reached(NamedTuple):
    point: np.ndarray
    cost: float


Steps = Generator[list[Leg], list[tuple[Any, ...]], Any]


def profiled(
    box: Box,
    known: np.ndarray,
    costs: np.ndarray,
    height: float,
    rng: np.random.Generator,
    *,
    restart_below: float = -math.inf,
    of_region: Sequence[int] = (),
    may_be_rough: bool = False,
) -> Generator[Any, Any, Profiles]:
    """Walk from the lowest of the `known` points of the cube to a level `height` above it, by `Leg`s.

    The level falls when a lower point is met, and one below `restart_below` ends all. For the parameters
    `of_region` only the ends matter: the level stays, and walks begin at the farthest known points.
    """
    field = _Field(known, costs, height, not of_region, may_be_rough)
    start = field.reached[int(costs.argmin())]
    columns = list(of_region or range(box.dimension))
    rays = [_Ray(field, start, column, side) for column in columns for side in (-1, 1)]
    going = [ray.walk(ray.farthest() if of_region else start) for ray in rays]
    for wave in range(MOST_WAVES + 1):
        asked = _next_requests(dict.fromkeys(going))
        while asked and field.best > restart_below:
            yield f"Profiles: {len(rays) - len(asked)} of {len(rays)} ends {'checked' if wave else 'found'}"
            answers = zip(*(yield joined([leg for legs in asked.values() for leg in legs])), strict=True)
            asked = _next_requests({each: [next(answers) for _ in legs] for each, legs in asked.items()})
        doubtful = [ray for ray in rays if ray.is_doubtful]
        if not doubtful or field.best <= restart_below:
            break
        going = [ray.challenged(rng) for ray in doubtful]
    points, found = map(np.array, zip(*field.reached, strict=True))
    ends = np.reshape([ray.side * ray.end for ray in rays], (-1, 2))
    is_settled = np.reshape([ray.is_settled and not ray.is_doubtful for ray in rays], (-1, 2))
    limits = np.where(
        ends == [0, 1], [-np.inf, np.inf], box.low[columns, None] + ends * (box.high - box.low)[columns, None]
    )
    return Profiles(box.from_cube(points), found, np.array(field.held), limits, is_settled)


def _next_requests(answers: dict[Steps, Any]) -> dict[Steps, list[Leg]]:
    requests = {}
    for steps, answer in answers.items():
        try:
            requests[steps] = steps.send(answer)
        except StopIteration:
            continue
    return requests


def _unlike(first: np.ndarray, points: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Some of the points, drawn to be far from the first and from each other."""
    chosen = [first]
    for _ in range(count):
        gaps = np.min([((points - each) ** 2).sum(axis=1) for each in chosen], axis=0) ** 2 + 1e-300
        chosen.append(points[rng.choice(len(points), p=gaps / gaps.sum())])
    return chosen[1:]


class _Field:
    """What the rays share."""

    def __init__(
        self, known: np.ndarray, costs: np.ndarray, height: float, follows_best: bool, may_be_rough: bool
    ) -> None:
        self.reached, self.held = list(map(_Reached, known, costs.tolist())), [-1] * len(known)
        self.best, self.height, self._may_be_rough = float(costs.min()), height, may_be_rough
        self._follows_best, self.challenges = follows_best, 1

    @property
    def level(self) -> float:
        return self.best + self.height

    def rise(self, cost: float) -> float:
        """0 at the best and 1 at the level. For a quadratic cost it grows in proportion to the distance."""
        return math.sqrt(max(cost - self.best, 0) / self.height)

    def inside(self) -> list[_Reached]:
        return [each for each in self.reached if each.cost < self.level]

    def lowest(self, starts: list[np.ndarray], column: int) -> Steps:
        """The lowest end of descents that hold one parameter. Only one that may yet matter goes on."""
        gain = AT_LEVEL * self.height / 4
        legs = [
            Leg(each, STEPS, held=column, is_rough=self._may_be_rough, small_gain=gain) for each in starts
        ]
        costs, ends = [math.inf] * len(legs), []
        for left in reversed(range(MOST_LEGS)):
            going, answers = [], (yield legs)
            for leg, before, (point, cost, radius, has_ended, _) in zip(legs, costs, answers, strict=True):
                is_better = self._follows_best and cost < self.best - 4 * gain
                is_inside = not is_better and self.rise(cost) < 1 - RISE / 2
                is_outside = cost - 2 * left * (before - float(cost)) > self.level + 4 * gain
                if left and leg.is_rough and (is_better or cost == math.inf):
                    going.append((leg._replace(points=point, is_rough=False), math.inf))
                elif has_ended or is_inside or is_outside or not left:
                    ends.append(_Reached(point, float(cost)))
                else:
                    going.append((leg._replace(points=point, radii=radius), float(cost)))
            if not going or any(each.cost < self.level for each in ends):
                break
            legs, costs = map(list, zip(*going, strict=True))
        found = min(ends, key=lambda each: each.cost)
        self.reached.append(found)
        self.held.append(column)
        if self._follows_best:
            self.best = min(self.best, found.cost)
        return found


class _Ray:
    """Positions are the held coordinate times the `side`, so that they grow outwards."""

    def __init__(self, field: _Field, start: _Reached, column: int, side: int) -> None:
        self.field, self.column, self.side = field, column, side
        self._origin, self._bound = self._at(start), float(side > 0)
        self._inner, self.end, self.is_settled = start, self._origin, False
        self._challenged_at: list[float] = []
        self._level = field.level

    @property
    def is_doubtful(self) -> bool:
        """Whether the level has fallen since its walk, or its end has not stood its challenges."""
        if self._level - self.field.level > 5 * AT_LEVEL * self.field.height:
            return self.end < self._bound or self._inner.cost >= self.field.level
        if self.end >= self._bound:
            return False
        return (
            self._challenged_at.count(self.end) < self.field.challenges
            or self._at(self.farthest()) > self._beyond
        )

    @property
    def _beyond(self) -> float:
        return min(self.end + BEYOND * abs(self.end - self._origin) + 1e-9, self._bound)

    def walk(self, inner: _Reached) -> Steps:
        field, before, outer, stride, misses = self.field, inner, None, FIRST_STRIDE, 0
        self.is_settled = True
        for _ in range(MOST_STRIDES):
            self._inner, self.end, self._level = inner, self._at(inner), field.level
            if self.end >= self._bound or inner.cost >= field.level:
                return
            rise = field.rise(inner.cost)
            wanted = min(rise + RISE, 1) - rise
            if outer is None:
                if (slope := (rise - field.rise(before.cost)) / (self.end - self._at(before) + 1e-300)) > 0:
                    stride = min(stride, (wanted + AT_LEVEL) / slope)
                position = min(self.end + stride, self._bound)
            else:
                width, span = self._at(outer) - self.end, field.rise(outer.cost) - rise
                is_level = min(1 - rise, rise + span - 1) < AT_LEVEL
                if is_level or width < NARROW * abs(self.end - self._origin) + 1e-12:
                    self.end += width * (1 - rise) / span
                    return
                # Interpolation alone creeps up on a sharp bend from one side.
                least = 0.5 if span == math.inf or abs(misses) > 1 else 0.02
                position = self.end + width * min(max(wanted / span, least * (misses >= 0)), 1 - least)
                position = max(position, self.end + 0.02 * width)
            found = yield from field.lowest([self._guess(before, inner, position)], self.column)
            if found.cost < field.level:
                before, inner, misses = inner, found, max(misses, 0) + (outer is not None)
                stride = min(3 * stride, LONGEST_STRIDE)
            else:
                outer, misses = found, min(misses, 0) - 1
        self.is_settled = False

    def challenged(self, rng: np.random.Generator) -> Steps:
        """Walk on from any point below the level that lies beyond the end, or can be brought there."""
        farthest = self.farthest()
        if self._at(farthest) > self._beyond or self._level - self.field.level > AT_LEVEL * self.field.height:
            yield from self.walk(farthest)
        if self.end >= self._bound:
            return
        self._challenged_at.append(end := self.end)
        own = self._inner.point
        inside = np.array([each.point for each in sorted(self.field.inside(), key=self._at, reverse=True)])
        shaken = own + SHAKES[:, None] * rng.normal(size=(len(SHAKES), len(own)))
        outermost = _unlike(own, inside[: len(inside) // OUTERMOST + 1], 2, rng)
        other, *scouts = _unlike(own, inside, 3, rng)
        starts = [self._placed(each, self._beyond) for each in (*shaken, *outermost, other)]
        starts += [self._placed(each, rng.uniform(self._beyond, self._bound)) for each in scouts]
        if (found := (yield from self.field.lowest(starts, self.column))).cost < self.field.level:
            yield from self.walk(found)
            if self.end - end > LEAP * abs(end - self._origin):
                self.field.challenges = WARY_CHALLENGES

    def farthest(self) -> _Reached:
        return max(self.field.inside(), key=self._at)

    def _at(self, reached: _Reached) -> float:
        return float(self.side * reached.point[self.column])

    def _guess(self, before: _Reached, inner: _Reached, position: float) -> np.ndarray:
        """The path so far, drawn on. A parameter that has leapt is not expected to do so again."""
        last, ahead = self._at(inner) - self._at(before), position - self._at(inner)
        slopes = (inner.point - before.point) / last if last > 0 else np.zeros_like(inner.point)
        return self._placed(inner.point + ahead * np.where(np.abs(slopes) < 10, slopes, 0), position)

    def _placed(self, point: np.ndarray, position: float) -> np.ndarray:
        placed = point.clip(0, 1)
        placed[self.column] = abs(position)
        return placed
