"""The way down a cost from many points in the unit cube at once, by trust-region steps.

Each step has a quadratic model whose curvature is learnt along the way. Residuals add the model of Gauss and
Newton, and tell how to bend a step back into its valley.
"""

import math
from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from viaspace.exploration.linearising import Squares, gradients
from viaspace.exploration.trust_region import LARGEST_RADIUS, RADII, SMALLEST_RADIUS, MissingCurvature, Models

FIRST_RADIUS = 0.05
TRIALS = 2 * (len(RADII) + 1)  # in one step, at most
MOST_STALLS = 2
PROBE = 3e-5  # of the radius, for the slopes of a cost without residuals


class Descended(NamedTuple):
    points: np.ndarray
    costs: np.ndarray
    """Infinite where there is none."""
    radii: np.ndarray
    has_ended: np.ndarray
    evaluations: np.ndarray


class Descents:
    """Every array has one row for each descent, and `which` holds positions among them.

    With `squares` it evaluates those itself. Otherwise it yields points, and is sent their costs. A descent
    ends as soon as its cost is below `enough`, which without `squares` must be finite.
    """

    def __init__(
        self,
        points: np.ndarray,
        costs: Any = math.inf,
        enough: float = -math.inf,
        *,
        squares: Squares | None = None,
        is_held: Any = False,
        radii: Any = FIRST_RADIUS,
    ) -> None:
        count, self.dimension = points.shape
        self.points, self.enough, self._squares = points.copy(), enough, squares
        self.costs, self.radii = np.full(count, costs, float), np.full(count, radii, float)
        self.spent, self._stalls = np.zeros((2, count), int)
        self._is_held = np.broadcast_to(is_held, points.shape)
        self._count, width = (squares.residuals.count, squares.residuals.width) if squares else (0, 1)
        self._terms, self._slopes = np.zeros((count, width)), np.zeros((*points.shape, width))
        self._has_moved, self._is_new = np.ones((2, count), bool)
        self.learnt = MissingCurvature(points, self._count, width)

    @property
    def has_ended(self) -> np.ndarray:
        return (self._stalls >= MOST_STALLS) | (self.costs < self.enough)

    @property
    def state(self) -> Descended:
        return Descended(self.points, self.costs, self.radii, self.has_ended, self.spent)

    def adopt(self, which: np.ndarray, found: Descended) -> None:
        """Go on from where steps that were taken elsewhere have led."""
        self.move(which, found.points, found.costs)
        self.radii[which], self._stalls[which] = found.radii, MOST_STALLS * found.has_ended
        self.spent[which] += found.evaluations

    def ask(self, which: np.ndarray, points: np.ndarray) -> Generator[Any, Any, np.ndarray]:
        """The costs of one point for each descent, or of several."""
        costs = yield points.reshape(-1, self.dimension)
        self.spent[which] += len(costs) // len(which)
        return costs.reshape(points.shape[:-1])

    def move(self, which: np.ndarray, points: np.ndarray, costs: np.ndarray) -> None:
        self.points[which], self.costs[which], self._has_moved[which] = points, costs, True

    def restart(self, which: np.ndarray) -> None:
        """Drop what these have learnt, as it has led them nowhere."""
        self._stalls[which], self.radii[which], self._is_new[which] = 0, FIRST_RADIUS, True
        self.learnt.matrices[which] = 0

    def advance(
        self, which: np.ndarray, steps: Any, small_gain: Any = 0.0, small_share: Any = 0.0
    ) -> Generator[Any, Any, None]:
        """Up to so many steps of each. One ends when it twice gains less than its `small_gain`, or than its
        `small_share` of the way to `enough`."""
        for number in range(int(np.max(steps, initial=0))):
            yield from self._linearise(which[~self.has_ended[which] & (number < steps)])
            if not (goes_on := ~self.has_ended[which] & (number < steps)).any():
                return
            with np.errstate(invalid="ignore"):
                small = np.fmax(small_gain, small_share * (self.costs[which] - self.enough))
            yield from self._step(which[goes_on], small[goes_on])

    def _linearise(self, which: np.ndarray) -> Generator[Any, Any, None]:
        if not len(own := which[self._has_moved[which]]):
            return
        if self._squares:
            terms, slopes = self._squares.jacobians(self.points[own])
            self.costs[own], self.spent[own] = self._squares.costs(terms), self.spent[own] + 1
        else:
            moves = np.clip(PROBE * self.radii[own], 1e-8, 1e-4)[:, None, None] * np.eye(self.dimension)
            found = yield from gradients(self.points[own], self.costs[own], moves)
            terms, slopes = self.costs[own, None] / 2, found[..., None] / 2
        slopes[self._is_held[own] | np.isnan(slopes.sum(axis=2))] = 0
        self._terms[own], self._slopes[own], self._has_moved[own] = terms, slopes, False
        self.spent[own] += self.dimension
        self._stalls[own[self.costs[own] == np.inf]] = MOST_STALLS

    def _step(self, own: np.ndarray, small_gain: np.ndarray) -> Generator[Any, Any, None]:
        models = self._models(own)
        if self._squares:
            trials, found, lengths = self._best_of_all(own, models, self._squares)
        else:
            trials, found, lengths = yield from self._best_in_turn(own, models)
        gains, radii = self.costs[own] - found, self.radii[own]
        self.move(own[gains > 0], trials[gains > 0], found[gains > 0])
        # A step that gains little only because it is short, or fails only because it is long, is no stall.
        is_short = (gains > 0) & (lengths > 2 * radii)
        is_rash = ~(gains > 0) & (models.least_promise > small_gain) & (radii > SMALLEST_RADIUS)
        self._stalls[own] = np.where(gains > small_gain, 0, self._stalls[own] + ~(is_short | is_rash))
        if self._squares:  # a curvature that is only learnt may hide a way on
            self._stalls[own[np.fmax(gains, models.whole_promise) < small_gain]] = MOST_STALLS
        shorter = models.lengths.min(axis=(1, 2)) / 8
        self.radii[own] = np.where(gains > 0, lengths, shorter).clip(SMALLEST_RADIUS, LARGEST_RADIUS)

    @np.errstate(all="ignore")
    def _models(self, own: np.ndarray) -> Models:
        points, terms, slopes, is_new = (
            each[own] for each in (self.points, self._terms, self._slopes, self._is_new)
        )
        weights = np.where(np.arange(terms.shape[1]) < self._count, terms, 1)[..., None]
        pulls, learnt = (slopes @ weights)[..., 0], self.learnt.update(own, points, slopes, weights, is_new)
        self._is_new[own] = False
        if self._squares:
            plain = slopes @ slopes.mT
            return Models(points, pulls, np.stack([plain, plain + learnt], axis=1), self.radii[own])
        # A first step goes to where the slope would take the cost to 0.
        fall = self.costs[own] - self.enough + (abs(self.enough) or 1e-3 * self.costs[own])
        to_zero = np.fmin(fall / 2 / np.linalg.norm(pulls, axis=1), math.sqrt(self.dimension) / 2)
        self.radii[own[is_new]] = to_zero[is_new]
        return Models(points, pulls, learnt[:, None], self.radii[own])

    def _best_of_all(self, own: np.ndarray, models: Models, squares: Squares) -> tuple[np.ndarray, ...]:
        """For each its lowest trial, with the cost there and the length of the step."""
        terms = squares.terms(models.trials)
        costs, rows = squares.costs(terms), np.arange(len(own))
        lowest = costs.argmin(axis=2)
        # Gauss-Newton's next longer step is bent, which is how the radius grows in a curved valley.
        longer = np.minimum(lowest + np.array([1, 0]), len(RADII) - 1)
        straight, chosen = ((rows[:, None], np.arange(2), each) for each in (lowest, longer))
        bent = models.bent(chosen, terms[chosen] - self._terms[own, None], self._slopes[own])
        costs = np.hstack([costs[straight], squares.costs(squares.terms(bent))])
        best = rows, costs.argmin(axis=1)
        lengths = np.hstack([models.lengths[straight], models.lengths[chosen]])
        self.spent[own] += TRIALS
        return np.hstack([models.trials[straight], bent])[best], costs[best], lengths[best]

    def _best_in_turn(self, own: np.ndarray, models: Models) -> Generator[Any, Any, tuple[np.ndarray, ...]]:
        """Likewise with few evaluations: the middle trial, then longer ones while they gain, or a shorter."""
        best, costs, lengths = self.points[own], self.costs[own], np.zeros(len(own))
        tried, is_open = models.lengths[:, 0, 1].copy(), np.ones(len(own), bool)
        for number in range(TRIALS):
            points = models.steps(tried[:, None, None])[0][:, 0, 0]
            if not len(some := np.flatnonzero(is_open & (points != best).any(axis=1))):
                break
            found = yield from self.ask(own[some], points[some])
            lower = some[is_lower := found < costs[some]]
            is_open[:] = False
            is_open[some] = np.where(is_lower, (number == 0) | (lengths[some] > 0), number == 0)
            is_open[some] &= found >= self.enough
            best[lower], costs[lower], lengths[lower] = points[lower], found[is_lower], tried[lower]
            tried[some] *= np.where(is_lower, RADII[-1], RADII[0])
        return best, costs, lengths
