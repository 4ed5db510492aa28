"""One chain's way down a cost, from a point in the unit cube to the first viable one.

Quasi-Newton steps take few evaluations where the cost is smooth. Where they stall, at a wall of infinite
cost, on a plateau or in noise, random steps take over.
"""

import math
from collections.abc import Generator, Sequence

import numpy as np

from viaspace import Requests, Search

GOLDEN = 0.382


class _Done(Exception):
    """The chain is viable, or out of patience."""


class Descent:
    def __init__(self, search: Search, point: np.ndarray, cost: float, patience: int) -> None:
        self.search, self.patience = search, patience
        self.point, self.cost = point.copy(), float(cost)
        self._metric: np.ndarray | None = None  # the inverse Hessian
        self._stride = 0.1
        self._spent = 0

    @property
    def is_viable(self) -> bool:
        return self.cost < self.search.threshold

    def inherit(self, other: "Descent") -> None:
        self._metric = other._metric

    def run(self) -> Requests:
        try:
            while True:
                before = self.cost
                yield from self._quasi_newton()
                yield from self._random_steps()
                if before - self.cost <= 1e-3 * (before - self.search.threshold):
                    return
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
        fresh, stalls = True, 0
        while stalls < 2:
            gradient = yield from self._gradient()
            if last is not None:
                fresh &= not self._learn(self.point - last[0], gradient - last[1])
            last = (self.point, gradient)
            direction = self._direction(gradient)
            if not (slope := float(direction @ gradient)) < 0:
                break
            threshold = self.search.threshold
            to_zero = (self.cost - threshold + (abs(threshold) or 1e-3 * self.cost)) / -slope
            gap, cost = self.cost - threshold, self.cost
            yield from self._line_search(direction, to_zero if fresh else min(1.0, 2 * to_zero))
            stalls = stalls + 1 if cost - self.cost < 0.02 * gap else 0
            if self.cost == cost:
                break
        self._metric = None

    def _gradient(self) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
        steps = np.where(self.point < 0.5, 1.0, -1.0) * np.clip(1e-4 * self._stride, 1e-9, 1e-4)
        differences = (yield from self._ask(self.point + np.diag(steps))) - self.cost
        return np.where(np.isfinite(differences), differences / steps, 0.0)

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

    def _line_search(self, direction: np.ndarray, first: float) -> Requests:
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

    def _random_steps(self) -> Requests:
        """A (1+1) evolution strategy that adapts its covariance (Igel et al. 2006), while it gains."""
        rng, dimension = self.search.rng, len(self.point)
        size, shape, path = (
            max(self._stride, 0.1) / math.sqrt(dimension),
            np.eye(dimension),
            np.zeros(dimension),
        )
        memory, learning, checkpoint = 2 / (dimension + 2), 2 / (dimension**2 + 6), math.inf
        while checkpoint - self.cost > 0.05 * (self.cost - self.search.threshold):
            checkpoint = self.cost
            for _ in range(6 * dimension + 20):
                noise = rng.normal(size=dimension)
                trial = np.abs(self.point + size * shape @ noise) % 2
                trial = np.minimum(trial, 2 - trial)  # reflected at the faces
                cost = float((yield from self._ask(trial[None]))[0])
                size = min(size * math.exp(((cost <= self.cost) - 0.2) / (0.8 + dimension / 6)), 0.5)
                if cost < self.cost:
                    path = (1 - memory) * path + math.sqrt(memory * (2 - memory)) * noise
                    stretch = math.sqrt(1 + learning * (path @ path)) - 1
                    shape = shape + stretch / (path @ path) * np.outer(shape @ path, path)
                if cost <= self.cost:
                    self.point, self.cost, self._stride = trial, cost, size * math.sqrt(dimension)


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
