"""Removing drift and damping: signal = baseline(t) + exp(rate t) cycle(t)."""

import numpy as np
from scipy.optimize import minimize_scalar

from viaspace.identification.waveform import fourier_basis


def detrended(times: np.ndarray, values: np.ndarray, period: float, harmonics: int) -> np.ndarray:
    """The signal with the baseline and amplitude that it has in the middle of the record. Gaps stay."""
    present = np.isfinite(values)
    position = 2 * (times - times[0]) / np.ptp(times) - 1
    # A polynomial with as many bends as there are cycles would take the rhythm with it.
    degree = int(np.clip(np.ptp(times) / period - 0.5, 1, 3))
    baseline = np.vander(position, degree + 1, increasing=True)
    waves = fourier_basis(2 * np.pi * times / period, harmonics)[:, 1:]

    def fit(rate: float) -> tuple[float, np.ndarray]:
        design = np.hstack([baseline, waves * np.exp(rate * position)[:, None]])[present]
        coefficients = np.linalg.lstsq(design, values[present])[0]
        return float(((design @ coefficients - values[present]) ** 2).sum()), coefficients[: degree + 1]

    rate = minimize_scalar(lambda rate: fit(rate)[0], bounds=(-3, 3), options={"xatol": 1e-3}).x
    trend = fit(rate)[1]
    steady = trend[0] + (values - baseline @ trend) * np.exp(-rate * position)
    if np.nanmin(steady) <= 0 < np.nanmin(values):
        # The drift scales the signal, as bleaching does. Shifted below zero, the logarithm is final.
        shift = np.log(np.nanmax(values))
        return np.exp(shift + detrended(times, np.log(values) - shift, period, harmonics))
    return steady
