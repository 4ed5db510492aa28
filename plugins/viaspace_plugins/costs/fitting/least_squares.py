"""Trust-region steps on a sum of squares within the unit cube, from many points at once.

Each step tries several radii on two quadratic models. One is that of Gauss and Newton. The other adds the
curvature that this leaves out, as learnt along the way (Dennis et al. 1981). The best trial of each is then
bent back into its valley by the residuals that it met, as in Transtrum and Sethna (2012).
"""

from typing import NamedTuple

import numpy as np

from viaspace.exploration import jacobians
from viaspace.studies import Box, Residuals

RADII = np.array([0.25, 1.0, 3.0])  # of the trials, as multiples of the trust radius
SHARES = np.array([0.5, 1.0, 2.0])  # of a model's whole step, where that is shorter
TRIALS = 2 * (len(RADII) + 1)
SMALLEST_RADIUS, LARGEST_RADIUS = 1e-6, 0.3
NEAR_BOUND = 0.1
DIFFERENCE = 2e-6
MOST_STALLS = 2


class Descended(NamedTuple):
    points: np.ndarray
    costs: np.ndarray
    """Infinite where there is none."""
    radii: np.ndarray
    has_ended: np.ndarray
    evaluations: np.ndarray


@np.errstate(all="ignore")
def descend(
    residuals: Residuals,
    box: Box,
    points: np.ndarray,
    is_held: np.ndarray,
    radii: np.ndarray,
    steps: np.ndarray,
    small_gain: np.ndarray,
) -> Descended:
    """Up to so many steps from each point. A descent ends when it twice gains less than its `small_gain`."""
    points, radii, (count, dimension) = points.copy(), radii.copy(), points.shape
    costs, stalls, spent = np.full(count, np.inf), np.zeros(count, int), np.zeros(count, int)
    missing = _MissingCurvature(points, residuals)
    for number in range(int(steps.max())):
        if not len(own := np.flatnonzero((stalls < MOST_STALLS) & (number < steps))):
            break
        terms, slopes = jacobians(residuals, box, points[own], DIFFERENCE)
        costs[own], spent[own] = _costs(residuals, terms), spent[own] + dimension + 1
        stalls[own[~(solved := costs[own] < np.inf)]] = MOST_STALLS
        if not len(own := own[solved]):
            break
        terms, slopes = terms[solved], slopes[solved]
        slopes[is_held[own] | np.isnan(slopes.sum(axis=2))] = 0
        weights = np.where(np.arange(residuals.width) < residuals.count, terms, 1)[..., None]
        extra = missing.learnt(own, points[own], slopes, weights)
        models = _Models(points[own], terms, slopes, (slopes @ weights)[..., 0], extra, radii[own])
        trials, found, lengths = _best_trials(residuals, box, models)
        gains, spent[own] = costs[own] - found, spent[own] + TRIALS
        points[own[gains > 0]], costs[own[gains > 0]] = trials[gains > 0], found[gains > 0]
        # A step that gains little only because it is short, or fails only because it is long, is no stall.
        is_cramped = (gains > 0) & (lengths > 2 * radii[own])
        is_rash = ~(gains > 0) & (models.least_promise > small_gain[own]) & (radii[own] > SMALLEST_RADIUS)
        stalls[own] = np.where(gains > small_gain[own], 0, stalls[own] + ~(is_cramped | is_rash))
        stalls[own[(np.fmax(gains, models.whole_promise) < small_gain[own])]] = MOST_STALLS
        shorter = models.lengths.min(axis=(1, 2)) / 8
        radii[own] = np.where(gains > 0, lengths, shorter).clip(SMALLEST_RADIUS, LARGEST_RADIUS)
    return Descended(points, costs, radii, stalls >= MOST_STALLS, spent)


def _costs(residuals: Residuals, terms: np.ndarray) -> np.ndarray:
    costs = residuals.costs(terms)
    return np.where(np.isfinite(costs), costs, np.inf)


class _MissingCurvature:
    """What the Hessian has beyond the Gauss-Newton matrix, by symmetric updates of rank one."""

    def __init__(self, points: np.ndarray, residuals: Residuals) -> None:
        self._points, self._count = points.copy(), residuals.count
        self._slopes = np.zeros((*points.shape, residuals.width))
        self._matrices = np.zeros((*points.shape, points.shape[1]))

    def learnt(
        self, own: np.ndarray, points: np.ndarray, slopes: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        moves, matrices = (points - self._points[own])[..., None], self._matrices[own]
        of_sigmas = slopes[..., self._count :]
        changes = (slopes - self._slopes[own]) @ weights - of_sigmas @ (of_sigmas.mT @ moves)
        matrices *= np.fmin(np.abs((moves.mT @ changes) / (moves.mT @ matrices @ moves)), 1)
        misses = changes - matrices @ moves
        bends = misses.mT @ moves
        is_sound = bends**2 > 1e-12 * (misses.mT @ misses) * (moves.mT @ moves)
        matrices += np.where(is_sound, misses @ misses.mT / bends, 0)
        self._points[own], self._slopes[own], self._matrices[own] = points, slopes, matrices
        return matrices


class _Models:
    """Both models of half the cost, along their principal axes. Arrays begin with points × models.

    Near a bound that the cost falls towards, steps shorten by the scaling of Coleman and Li (1996).
    """

    def __init__(
        self,
        points: np.ndarray,
        terms: np.ndarray,
        slopes: np.ndarray,
        gradients: np.ndarray,
        extra: np.ndarray,
        radii: np.ndarray,
    ) -> None:
        self._points, self._terms, self._slopes = points[:, None], terms[:, None], slopes
        room = np.where(gradients > 0, points, 1 - points) / NEAR_BOUND
        widths = (np.sqrt(np.minimum(room, 1)) * (gradients != 0))[:, None, :, None]
        plain, diagonal = slopes @ slopes.mT, np.arange(points.shape[1])
        curvatures = np.stack([plain, plain + extra], axis=1) * widths * widths.mT
        curvatures[..., diagonal, diagonal] += (np.abs(gradients) * (room < 1) / NEAR_BOUND)[:, None]
        values, vectors = np.linalg.eigh(np.nan_to_num(curvatures, posinf=0, neginf=0))
        values = np.maximum(np.abs(values), 1e-16 * values[..., -1:] + 1e-100)[:, :, None]
        self._axes = vectors * widths
        pulls = gradients[:, None, None] @ self._axes
        whole = np.linalg.norm(pulls / values, axis=3)
        self.lengths = np.minimum(radii[:, None, None] * RADII, whole * SHARES) + 1e-30
        self._stiffness = values + _dampings(pulls, values, self.lengths[..., None])
        along = pulls / self._stiffness
        along *= self.lengths[..., None] / (np.linalg.norm(along, axis=3, keepdims=True) + 1e-300)
        self.least_promise = 2 * (along * pulls)[:, 0, 0].sum(axis=1)
        far = _dampings(pulls[:, 0], values[:, 0], np.array(LARGEST_RADIUS))
        self.whole_promise = 2 * (pulls[:, 0] ** 2 / (values[:, 0] + far)).sum(axis=(1, 2))
        self.trials = (points[:, None, None] - np.nan_to_num(along @ self._axes.mT)).clip(0, 1)

    def bent(self, chosen: tuple[np.ndarray, ...], terms: np.ndarray) -> np.ndarray:
        """One trial of each model, corrected for what the slopes did not foresee of its terms."""
        trials = self.trials[chosen]
        surprises = terms - self._terms - (trials - self._points) @ self._slopes
        pulls = (surprises @ self._slopes.mT)[:, :, None] @ self._axes
        along = np.nan_to_num(pulls / self._stiffness[chosen][:, :, None])
        along /= np.maximum(np.linalg.norm(along, axis=3) / self.lengths[chosen][..., None], 1)[..., None]
        return (trials - np.nan_to_num(along @ self._axes.mT)[:, :, 0]).clip(0, 1)


def _dampings(pulls: np.ndarray, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Those that give steps of these lengths, by Newton's method (Moré and Sorensen 1983)."""
    dampings = (np.abs(pulls) / lengths - values).max(axis=-1, keepdims=True).clip(0)
    for _ in range(4):
        parts = (pulls / (values + dampings)) ** 2
        squares, fall = (each.sum(axis=-1, keepdims=True) for each in (parts, parts / (values + dampings)))
        dampings += np.fmax(squares / fall * (np.sqrt(squares) / lengths - 1), 0)
    return dampings


def _best_trials(residuals: Residuals, box: Box, models: _Models) -> tuple[np.ndarray, ...]:
    """For each point its lowest trial, with the cost there and the length of the step."""

    def terms_at(trials: np.ndarray) -> np.ndarray:
        rows = box.values_of(box.from_cube(trials.reshape(-1, box.dimension)))
        return residuals.terms(rows, 1).reshape(*trials.shape[:-1], -1)

    terms = terms_at(models.trials)
    costs, rows = _costs(residuals, terms), np.arange(len(terms))
    lowest = costs.argmin(axis=2)
    # Gauss-Newton's next longer step is bent, which is how the radius grows in a curved valley.
    longer = np.minimum(lowest + np.array([1, 0]), len(RADII) - 1)
    straight, chosen = ((rows[:, None], np.arange(2), each) for each in (lowest, longer))
    bent = models.bent(chosen, terms[chosen])
    costs = np.hstack([costs[straight], _costs(residuals, terms_at(bent))])
    best = rows, costs.argmin(axis=1)
    lengths = np.hstack([models.lengths[straight], models.lengths[chosen]])
    return np.hstack([models.trials[straight], bent])[best], costs[best], lengths[best]
