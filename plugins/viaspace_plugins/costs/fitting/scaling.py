"""Scales, offsets and fitted σ, which have closed forms given the simulated values."""

from collections.abc import Collection

import numpy as np

from viaspace_plugins.costs.fitting.measurements import Measurements


class Scaling:
    """From runs × measurements to the scale, offset and σ of each, by a regression for each observable.

    A `sigma` of NaN is fitted. On a log scale, a scale is the regression's intercept.
    """

    def __init__(
        self, data: Measurements, sigma: np.ndarray, scaled: Collection[str], shifted: Collection[str]
    ) -> None:
        names, self._owner = np.unique(data.observable, return_inverse=True)
        self._order = np.argsort(self._owner, kind="stable")
        self._firsts = np.searchsorted(self._owner[self._order], np.arange(len(names)))
        self._data, self._sigma, self._is_fitted = data, sigma, np.isnan(sigma)
        self.rescales, self._fits_sigma = bool(scaled or shifted), self._is_fitted.any()
        self.parameters = len(scaled) + len(shifted) + len(set(data.observable[self._is_fitted]))
        """How many numbers it fits."""
        weights = np.where(self._is_fitted, 1.0, sigma**-2)
        self._weights = weights / np.bincount(self._owner, weights)[self._owner]
        is_scaled = np.isin(data.observable, list(scaled))
        self._has_slope = is_scaled & (data.log_base == 0)
        self._fits_slope = self._has_slope.any()
        self._has_intercept = np.isin(data.observable, list(shifted)) | (is_scaled & (data.log_base > 0))
        self._level = self._mean(data.target[None])[0] * self._has_intercept
        self._least = 1e-9 * np.maximum.reduceat(np.abs(data.target[self._order]), self._firsts)[self._owner]

    def __call__(self, simulated: np.ndarray) -> tuple[np.ndarray | float, np.ndarray | float, np.ndarray]:
        if not (self.rescales or self._fits_sigma):
            return 1.0, 0.0, self._sigma
        data, moved, slope = self._data, simulated.copy(), np.ones(simulated.shape)
        if len(logs := data.logs):
            moved[:, logs] = np.log(np.maximum(simulated[:, logs], 1e-300)) / data.log_base[logs]
        level, target = self._mean(moved) * self._has_intercept, data.target - self._level
        moved -= level
        if self._fits_slope:
            spread = self._mean(moved * moved)
            # Never negative, as a signal that falls is no measure of a species that rises; and 0 where
            # nothing moves, or the solver's noise would be blown up into a fit.
            best = np.where(spread > 1e-14 * level**2, np.maximum(self._mean(moved * target) / spread, 0), 0)
            slope = np.where(self._has_slope, best, 1.0)
        sigma, intercept = self._sigma, self._level - slope * level
        if self._fits_sigma:
            scatter = np.sqrt(self._mean((target - slope * moved) ** 2))
            sigma = np.where(self._is_fitted, np.maximum(scatter, self._least), sigma)
        if len(logs):
            slope[:, logs] = np.exp(np.minimum(intercept[:, logs] * data.log_base[logs], 700))
            intercept[:, logs] = 0
        return slope, intercept, sigma

    def _mean(self, values: np.ndarray) -> np.ndarray:
        """For each measurement, the weighted mean over those of its observable."""
        sums = np.add.reduceat((values * self._weights).take(self._order, axis=1), self._firsts, axis=1)
        return sums.take(self._owner, axis=1)
