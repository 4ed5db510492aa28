"""One chain's way down a cost, from a point in the unit cube to the first viable one.

Quasi-Newton steps take few evaluations where the cost is smooth. Where they stall, at a wall of infinite
cost, on a plateau or in noise, random steps take over.
"""

import math
from collections.abc import Generator, Sequence

import numpy as np

from viaspace import Requests, Search

GOLDEN = 0.382
SLACK = 0.5  # the temperature of the random steps, in units of the logarithm of the cost
STEEPEST = 1e100  # a steeper slope counts as a wall, as its square would overflow
LOOK_EVERY = 6  # gradients' worth of evaluations between looks at whether a chain heads for a known point


class _Done(Exception):
    """The chain is viable, out of patience, or in a basin that is known already."""


class Descent:
    def __init__(self, search: Search, point: np.ndarray, cost: float, patience: int) -> None:
        self.search, self.patience = search, patience
        self.point, self.cost = point.copy(), float(cost)
        self._metric: np.ndarray | None = None  # the inverse Hessian
        self._stride = 0.1
        self._spent = self._looked = 0

    @property
    def is_viable(self) -> bool:
        return self.cost < self.search.threshold

    def inherit(self, other: "Descent") -> None:
        self._metric = other._metric

    def run(self) -> Requests:
        try:
            while True:
                yield from self._quasi_newton()
                yield from self._random_steps()
        except _Done:
            return

    def _ask(self, points: np.ndarray) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
        if self._spent >= self.patience:
            raise _Done
        self._spent += len(points)
        costs = yield points
        if costs.min() < self.search.threshold:
            self.point, self.cost = points[costs.argmin()], float(costs.min())
            raise _Done
        return costs

    def _quasi_newton(self) -> Requests:
        """BFGS with a careful line search, since a gradient costs an evaluation for each parameter."""
        last: tuple[np.ndarray, np.ndarray] | None = None
        fresh, central, stalls = True, False, 0
        while stalls < 4:
            yield from self._look_ahead()
            gradient = yield from self._gradient(central)
            if last is not None:
                fresh &= not self._learn(self.point - last[0], gradient - last[1])
            last = (self.point, gradient)
            direction = self._direction(gradient)
            if not (slope := float(direction @ gradient)) < 0:
                break
            threshold = self.search.threshold
            to_zero = (self.cost - threshold + (abs(threshold) or 1e-3 * self.cost)) / -slope
            gap, cost = self.cost - threshold, self.cost
            at_wall = yield from self._line_search(direction, to_zero if fresh else min(1.0, 2 * to_zero))
            stalled = cost - self.cost < 0.05 * gap
            if stalled and (at_wall or (central and self.cost == cost)):
                break
            stalls, central = stalls + 1 if stalled else 0, central or stalled
        self._metric = None

    def _look_ahead(self) -> Requests:
        """End the chain if the cost falls all the way to the nearest viable point."""
        if self._spent - self._looked < LOOK_EVERY * (len(self.point) + 4) or not len(
            known := self.search.viable_points
        ):
            return
        self._looked = self._spent
        way = known[((known - self.point) ** 2).sum(axis=1).argmin()] - self.point
        costs = yield from self._ask(self.point + np.outer([0.15, 0.35, 0.6, 0.85], way))
        if np.isfinite(costs).all() and (np.diff(costs, prepend=self.cost) < 0).all():
            raise _Done

    def _gradient(self, central: bool) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
        """Forward differences are biased in a narrow valley, where central ones are worth twice the price."""
        size = np.clip(3e-5 * self._stride, 1e-8, 1e-4)
        steps = np.where(self.point < 0.5, size, -size)
        ends = (self.point + np.diag(steps), (self.point - np.diag(steps)).clip(0, 1))
        costs = yield from self._ask(np.concatenate(ends[: 1 + central]))
        behind, start = (costs[len(steps) :], ends[1].diagonal()) if central else (self.cost, self.point)
        with np.errstate(invalid="ignore", over="ignore"):  # at a wall
            slopes = (costs[: len(steps)] - behind) / (self.point + steps - start)
        return np.where(np.abs(slopes) < STEEPEST, slopes, 0.0)

    def _direction(self, gradient: np.ndarray) -> np.ndarray:
        """Downhill, without the parameters that press against a face."""
        free = ~(((self.point <= 0) & (gradient > 0)) | ((self.point >= 1) & (gradient < 0)))
        if self._metric is None:
            return -gradient * free
        held, metric = ~free, self._metric
        pull = np.linalg.lstsq(metric[np.ix_(held, held)], (metric @ gradient)[held])[0] if held.any() else []
        return -(metric @ gradient - metric[:, held] @ pull) * free

    def _learn(self, step: np.ndarray, change: np.ndarray) -> bool:
        if (curvature := float(step @ change)) <= 1e-12 * np.linalg.norm(step) * np.linalg.norm(change):
            return False
        identity = np.eye(len(step))
        metric = identity * (step @ step) / curvature if self._metric is None else self._metric
        # Growing a metric that is too small costs BFGS many steps; shrinking one costs it few.
        metric = metric * max(curvature / (change @ metric @ change), 1.0)
        projection = identity - np.outer(step, change) / curvature
        self._metric = projection @ metric @ projection.T + np.outer(step, step) / curvature
        return True

    def _line_search(self, direction: np.ndarray, first: float) -> Generator[np.ndarray, np.ndarray, bool]:
        """Move to the lowest cost along a direction, and say whether an infinite one was met."""
        longest = 1 / np.abs(direction).max()
        tried, length = {0.0: self.cost}, min(first, longest)
        refinements = 3
        while refinements and len(tried) < 14 and length not in tried:
            tried[length] = float(
                (yield from self._ask((self.point + length * direction).clip(0, 1)[None]))[0]
            )
            lengths = sorted(tried)
            best = min(range(len(lengths)), key=lambda index: tried[lengths[index]])
            if best == 0:
                length = lengths[1] / 4
            elif best == len(lengths) - 1:
                length = min(2 * lengths[-1], longest)
            else:
                bracket = lengths[best - 1 : best + 2]
                length = _between(bracket, [tried[each] for each in bracket])
                refinements = 0 if abs(length / bracket[1] - 1) < 1e-3 else refinements - 1
        if length := min(tried, key=tried.__getitem__):
            moved = (self.point + length * direction).clip(0, 1)
            self._stride = float(np.linalg.norm(moved - self.point))
            self.point, self.cost = moved, tried[length]
        return math.inf in tried.values()

    def _random_steps(self) -> Requests:
        """Metropolis steps on the logarithm of the cost. Going uphill gets it out of corners."""
        rng, dimension, threshold = self.search.rng, len(self.point), self.search.threshold
        size, floor = 0.1, threshold - abs(threshold)
        for _ in range(6 * dimension):
            moving = rng.random(dimension) < max(0.3, 2 / dimension)
            moving[rng.integers(dimension)] = True
            trial = np.abs(self.point + size * moving * rng.normal(size=dimension)) % 2
            trial = np.minimum(trial, 2 - trial)  # reflected at the faces
            cost = float((yield from self._ask(trial[None]))[0])
            accepted = cost - floor <= (self.cost - floor) * math.exp(SLACK * rng.exponential())
            size = min(size * math.exp((accepted - 0.3) / 3), 0.5)
            if accepted:
                self.point, self.cost, self._stride = trial, cost, size


def _between(lengths: list[float], costs: list[float]) -> float:
    """The next length to try inside a bracket: a parabola's vertex, or beside a wall the golden section."""
    (a, b, c), (at_a, at_b, at_c) = lengths, costs
    left, right = (b - a) * (at_c - at_b), (c - b) * (at_a - at_b)
    if 0 < left + right < math.inf:
        return b + ((c - b) * right - (b - a) * left) / (2 * (left + right))
    return b + GOLDEN * (c - b if at_c == math.inf else a - b)


def side_by_side(chains: Sequence[Requests]) -> Requests:
    """Run generators in step, with their requests joined into one batch."""
    waiting = [(chain, points) for chain in chains if (points := next(chain, None)) is not None]
    while waiting:
        costs = yield np.concatenate([points for _, points in waiting])
        shares = np.split(costs, np.cumsum([len(points) for _, points in waiting]))
        answered, waiting = zip(waiting, shares, strict=False), []
        for (chain, _), share in answered:
            try:
                waiting.append((chain, chain.send(share)))
            except StopIteration:
                continue
