"""The way down a cost from many points in the unit cube at once.

Each step goes to the lowest cost along a path from a quadratic model. Where the cost has residuals, that is
the path of Levenberg and Marquardt. Elsewhere it is the line of BFGS, which learns the curvature as it goes.
"""

from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from viaspace import Search

GOLDEN = 0.382
MOST_TRIALS = 13
FIRST_DAMPING = 1e-4  # of the largest curvature
LONGEST_DAMPED_STEP = 0.25  # of a range

Path = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From some of the descents that are stepping, and a length for each, to points."""


class Descents:
    """Every array has one row for each descent, and `which` holds positions among them."""

    def __init__(
        self, search: Search, points: np.ndarray, costs: np.ndarray, is_held: np.ndarray | None = None
    ) -> None:
        count, dimension = points.shape
        self._is_free = np.ones(points.shape, bool) if is_held is None else ~is_held
        self.search, self.points, self.costs = search, points.copy(), costs.copy()
        self.spent = np.zeros(count, int)
        """The evaluations of each."""
        self.strides = np.full(count, 0.1)
        self.curvatures = np.zeros((count, dimension, dimension))
        """Those of the last step; 0 while none is known."""
        self._dampings, self._is_tested = np.zeros(count), np.zeros(count, bool)
        self._last = np.full((2, count, dimension), np.nan)  # the point and the gradient

    def ask(self, which: np.ndarray, points: np.ndarray) -> Generator[Any, Any, np.ndarray]:
        """The costs of one point for each descent, or of several."""
        costs = yield points.reshape(-1, self.search.dimension)
        self.spent[which] += len(costs) // len(which)
        return costs.reshape(points.shape[:-1])

    def move(self, which: np.ndarray, points: np.ndarray, costs: np.ndarray) -> None:
        self.strides[which] = np.linalg.norm(points - self.points[which], axis=1)
        self.points[which], self.costs[which] = points, costs

    def forget(self, which: np.ndarray) -> None:
        """Drop what these have learnt, as it has led them nowhere."""
        self.curvatures[which], self._dampings[which], self._last[:, which] = 0, 0, np.nan
        self._is_tested[which] = False

    def step(self, which: np.ndarray, is_slow: np.ndarray) -> Generator[Any, Any, np.ndarray]:
        """One step of each, which ends at the first viable point. It gives whether each met a wall.

        Those that gain slowly get more care. Without residuals they pay for central differences, as forward
        ones are biased in a narrow valley. With residuals, BFGS learns the curvature that Gauss-Newton leaves
        out (Fletcher and Xu 1987).
        """
        search, points, costs = self.search, self.points[which], self.costs[which]
        moves = np.clip(3e-5 * self.strides[which], 1e-8, 1e-4)[:, None, None] * np.eye(search.dimension)
        gradients, curvatures = yield from search.linearise(points, costs, moves)
        self.spent[which] += search.dimension
        if curvatures is None and is_slow.any():
            behind = yield from search.gradients(points[is_slow], costs[is_slow], -moves[is_slow])
            gradients[is_slow] = (gradients[is_slow] + behind) / 2
            self.spent[which[is_slow]] += search.dimension
        gradients, is_damped = np.nan_to_num(gradients) * self._is_free[which], curvatures is not None
        learning = is_slow | (not is_damped)
        if curvatures is not None:
            self.curvatures[which[~learning]] = curvatures[~learning]
        if learning.any():
            self._learn(which[learning], gradients[learning])
        self._last[:, which] = points, gradients
        free = self._is_free[which] & ~(((points <= 0) & (gradients > 0)) | ((points >= 1) & (gradients < 0)))
        values, vectors = _axes(self.curvatures[which], free)
        pulls = np.einsum("nij,ni->nj", vectors, gradients * free)
        if is_damped:
            dampings = np.where(
                self._dampings[which] > 0, self._dampings[which], FIRST_DAMPING * values[:, -1]
            )
            fixed, easing, first = values, dampings[:, None], np.ones(len(which))
        else:
            fixed, easing, first = (
                0 * values,
                values,
                self._first_lengths(which, (pulls**2 / values).sum(axis=1)),
            )

        def steps(some: np.ndarray, lengths: np.ndarray) -> np.ndarray:
            along = pulls[some] / (fixed[some] + easing[some] / lengths[:, None])
            return -np.einsum("nij,nj->ni", vectors[some], along) * free[some]

        def path(some: np.ndarray, lengths: np.ndarray) -> np.ndarray:
            moved = steps(some, lengths)
            excess = np.abs(moved).max(axis=1, keepdims=True) / (LONGEST_DAMPED_STEP if is_damped else 1)
            return (points[some] + moved / np.maximum(excess, 1)).clip(0, 1)

        if not is_damped:
            first /= np.maximum(np.abs(steps(np.arange(len(which)), first)).max(axis=1), 1)
        lengths, at_wall = yield from self._lowest_along(which, path, first, is_damped)
        if is_damped:
            self._dampings[which] = dampings / np.where(lengths > 0, 2 * lengths, np.inf)
        return at_wall

    def _learn(self, which: np.ndarray, gradients: np.ndarray) -> None:
        """The update of BFGS."""
        steps, changes = np.array([self.points[which], gradients]) - self._last[:, which]
        bends = (steps * changes).sum(axis=1)
        usable = bends > 1e-12 * np.linalg.norm(steps, axis=1) * np.linalg.norm(changes, axis=1)
        own, steps, changes, bends = which[usable], steps[usable], changes[usable], bends[usable, None]
        curvatures = self.curvatures[own]
        is_new = ~curvatures.any(axis=(1, 2))
        guesses = bends / (steps**2).sum(axis=1, keepdims=True)
        curvatures[is_new] = guesses[is_new, None] * np.eye(self.search.dimension)
        # Lowering a curvature that is too high costs BFGS many steps; raising one costs it few.
        values, vectors = _axes(curvatures, np.ones(steps.shape, bool))
        expected = (np.einsum("nij,ni->nj", vectors, changes) ** 2 / values).sum(axis=1, keepdims=True)
        values /= np.maximum(bends / expected, 1)
        along = np.einsum("nij,ni->nj", vectors, steps)
        old = np.einsum(
            "nij,nj->ni", vectors, values * along / np.sqrt((values * along**2).sum(axis=1))[:, None]
        )
        new = changes / np.sqrt(bends)
        kept = (vectors * values[:, None]) @ vectors.swapaxes(1, 2) - old[:, :, None] * old[:, None]
        self.curvatures[own], self._is_tested[own] = kept + new[:, :, None] * new[:, None], True

    def _first_lengths(self, which: np.ndarray, falls: np.ndarray) -> np.ndarray:
        """Where the slope would take the cost to 0, until the curvature is known to be better."""
        costs, threshold = self.costs[which], self.search.threshold
        to_zero = (costs - threshold + (abs(threshold) or 1e-3 * costs)) / np.where(falls > 0, falls, 1)
        return np.where(self._is_tested[which], np.minimum(2 * to_zero, 1), to_zero)

    def _lowest_along(
        self, which: np.ndarray, path: Path, trials: np.ndarray, is_damped: bool
    ) -> Generator[Any, Any, tuple[np.ndarray, np.ndarray]]:
        """Move each along its path. The search is careful, as a gradient costs many evaluations."""
        growth, refinements = (6.0, 0) if is_damped else (2.0, 3)
        count, starts = len(which), self.points[which]
        # Each bracket holds the lengths below, at and above the lowest cost so far.
        lengths, costs = np.tile([0, 0, np.inf], (count, 1)), np.repeat(self.costs[which, None], 3, axis=1)
        best, left, at_wall = starts.copy(), np.full(count, refinements), np.zeros(count, bool)
        some = np.arange(count)
        for _ in range(MOST_TRIALS):
            points = path(some, trials)
            gone = np.linalg.norm(best[some] - starts[some], axis=1)
            is_new = (
                np.linalg.norm(points - best[some], axis=1) > (0.05 if is_damped else 1e-3) * gone + 1e-12
            )
            some, trials, points = some[is_new], trials[is_new], points[is_new]
            if not len(some):
                break
            found = yield from self.ask(which[some], points)
            at_wall[some] |= found == np.inf
            is_lower, is_longer = found < costs[some, 1], trials > lengths[some, 1]
            best[some[is_lower]], side = points[is_lower], np.where(is_lower == is_longer, 0, 2)
            for bracket, value in ((lengths, trials), (costs, found)):
                bracket[some, side] = np.where(is_lower, bracket[some, 1], value)
                bracket[some[is_lower], 1] = value[is_lower]
            _, middle, high = lengths[some].T
            is_closed = (middle > 0) & (high < np.inf)
            left[some] -= is_closed
            trials = np.where(middle > 0, growth * middle, high / growth**2)
            trials[is_closed] = _between(lengths[some[is_closed]], costs[some[is_closed]])
            goes_on = (left[some] >= (refinements > 0)) & (costs[some, 1] >= self.search.threshold)
            some, trials = some[goes_on], trials[goes_on]
        moved = lengths[:, 1] > 0
        self.move(which[moved], best[moved], costs[moved, 1])
        return lengths[:, 1], at_wall


def _axes(curvatures: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positive eigenvalues and their vectors, with the parameters that are not `free` set apart."""
    largest = np.abs(curvatures * free[:, None] * free[:, :, None]).max(axis=(1, 2))[:, None]
    apart = ~free | (largest == 0)
    largest[largest == 0] = 1
    diagonals = (apart * largest)[:, None] * np.eye(free.shape[1])
    values, vectors = np.linalg.eigh(np.where(apart[:, None] | apart[:, :, None], diagonals, curvatures))
    return np.maximum(values, 1e-16 * largest), vectors


def _between(lengths: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The next length in each bracket: a parabola's vertex, or beside a wall the golden section."""
    (a, b, c), (at_a, at_b, at_c) = lengths.T, costs.T
    with np.errstate(all="ignore"):
        left, right = (b - a) * (at_c - at_b), (c - b) * (at_a - at_b)
        vertex = b + ((c - b) * right - (b - a) * left) / (2 * (left + right))
    return np.where(np.isfinite(vertex), vertex, b + GOLDEN * np.where(at_c == np.inf, c - b, a - b))
