"""A density on the unit cube that can follow a thin, curved sheet.

The parameters are ordered from loose to stiff. Each, given the looser ones, lies on a plateau with two tails.
Where the plateau lies, its width and its tails come from a linear regression and one masked hidden layer
(Germain et al. 2015), which is trained in single precision.
"""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from viaspace_plugins.estimators.bridge.plateaus import DEEPEST, OUTPUTS, plateaus

SINGLE = np.float32
HIDDEN, LEAST_HIDDEN = 4, 48  # units that each parameter adds, and in all
BATCH = 128
LEARNING_RATE = 0.06
SPARSITY = 0.2  # until unseen points show what is needed
PROBE = 512  # points that tell whether training has helped
STALE = 3.0  # the `mismatch` past which a density is begun again


class Density:
    def __init__(self, points: np.ndarray, rng: np.random.Generator) -> None:
        """The regression alone. `train` adds the network."""
        self.dimension = dimension = points.shape[1]
        covariance = np.atleast_2d(np.cov(points.T))
        covariance += np.diag(1e-10 * np.diag(covariance) + 1e-28)
        factor, pivots, *_ = lapack.dpstrf(covariance, lower=True, tol=0.0)
        self._order, self._factor = pivots - 1, np.tril(factor)
        self._log_widths = np.log(np.diag(factor)).sum()
        moments = np.column_stack([points.mean(axis=0), np.sqrt(np.diag(covariance))])[self._order]

        hidden, parameters = max(HIDDEN, LEAST_HIDDEN // dimension), np.arange(dimension)
        self._plateaus = plateaus(dimension, hidden)
        owners = np.tile(parameters, hidden)[:, None]
        used = np.append(-1, np.tile(parameters, 1 + hidden)) < np.tile(parameters, OUTPUTS)[:, None]
        seen = np.append(-1, parameters) <= owners
        outer, inner = np.zeros(used.shape), seen * rng.normal(size=seen.shape) / np.sqrt(owners + 2.0)
        outer[dimension:, 0] = -0.35  # about as wide as the regression's residuals
        self._numbers = _joined(outer, inner, np.hstack([moments, self._factor]))
        self._weights = self._numbers[: outer.size + inner.size]
        self._paces = _joined(used / dimension**0.5, seen).astype(SINGLE)
        self._is_slope = _joined(*(np.indices(each.shape)[1] > 0 for each in (outer, inner)))
        self._moments = np.zeros((2, len(self._weights)), SINGLE)
        self._steps, self._pace = 0, LEARNING_RATE

    def mismatch(self, points: np.ndarray) -> float:
        """The largest factor by which the points are wider or narrower than those of the regression."""
        whitening = solve_triangular(self._factor, np.eye(self.dimension), lower=True)
        variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(whitening @ points.T[self._order])))
        return float(np.sqrt(max(variances[-1], 1 / max(variances[0], 1e-30))))

    def quantiles(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that `points_at` turns into these, and their log density."""
        found = self._plateaus.quantiles(self._numbers, points.take(self._order, axis=1))
        return found[:, :-1], found[:, -1] - self._log_widths

    def points_at(self, quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows whose parameters lie at these quantiles of their plateaus, and their log density."""
        found = self._plateaus.points(self._numbers, quantiles)
        return found.take(np.argsort(self._order), axis=1), found[:, -1] - self._log_widths

    def train(self, points: np.ndarray, steps: int, sparsity: float, rng: np.random.Generator) -> None:
        """Raise the likelihood of the points by Adam (Kingma and Ba 2015), at a rate that falls to 0.

        `sparsity` is the share of a step that pulls each weight to 0, as most parameters do not interact.
        """
        probe = points[rng.integers(len(points), size=PROBE)]
        before, weights = self.quantiles(probe)[1], self._weights.copy()
        self._descend(points, steps, sparsity, rng)
        # The sharper the density gets, the shorter the steps that it can bear.
        if (self.quantiles(probe)[1] - before).clip(-DEEPEST, DEEPEST).mean() > 0:
            self._pace = min(1.25 * self._pace, LEARNING_RATE)
        else:
            self._weights[:], self._pace = weights, max(self._pace / 2, LEARNING_RATE / 100)

    def _descend(self, points: np.ndarray, steps: int, sparsity: float, rng: np.random.Generator) -> None:
        weights, (mean, square) = self._weights.astype(SINGLE), self._moments
        pulls = sparsity * self._paces * self._is_slope
        for step, batch in enumerate(rng.integers(len(points), size=(steps, BATCH))):
            self._steps += 1
            rate = self._pace * min(1 - step / steps, (step + 1) / 10) * (1 - 0.99**self._steps) ** 0.5
            gradient = self._gradient(points[batch], weights)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            weights += rate * self._paces * mean / (np.sqrt(square) + 1e-6)
            weights -= np.maximum(np.minimum(weights, pull := rate * pulls), -pull)
            self._weights[:] = weights
        self._moments[np.abs(self._moments) < 1e-20] = 0  # subnormal numbers are slow

    def _gradient(self, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Of the mean log density by the weights, which are given in single precision. Masked ones count."""
        by_output, slopes, features, inputs = self._plateaus.slopes(self._numbers, points[:, self._order])
        by_output = by_output / len(points)
        outer = weights[: by_output.shape[1] * features.shape[1]].reshape(-1, features.shape[1])
        by_unit = by_output @ outer[:, 1 + self.dimension :] * slopes
        return _joined(by_output.T @ features, by_unit.T @ inputs)


def refitted(
    density: Density | None,
    points: np.ndarray,
    steps: int,
    rng: np.random.Generator,
    sparsity: float = SPARSITY,
) -> Density:
    """The density trained further, or a new one if the points have outgrown its regression."""
    if density is None or density.mismatch(points) > STALE:
        density, steps = Density(points, rng), steps if density is None else 3 * steps
    density.train(points, steps, sparsity, rng)
    return density


def _joined(*arrays: np.ndarray) -> np.ndarray:
    return np.concatenate(arrays, axis=None)
