"""Noise that drifts or has a memory. Shuffling would take it for a rhythm, so it gets a test of its own."""

import numpy as np
import pandas as pd
from scipy.special import betainc, ndtr, stdtr

from viaspace.identification.waveform import fourier_basis

MEMORIES = (0.0, 0.3, 0.6, 0.8, 0.9, 0.99)  # the autocorrelations that are tried
HARMONICS = (1, 3)
PLAUSIBLE = 1.64  # in twice the log-likelihood: a one-sided 90% bound
LONG = 30  # measurements, from which a memory is told from the higher harmonics


def steadiness(times: np.ndarray, values: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """The p-value of having, beside harmonics of this period, no slope and no memory in the residuals."""
    present = np.isfinite(values)
    waves = fourier_basis(2 * np.pi * times / periods[:, None], HARMONICS[-1])
    used = 4 + (present.sum(axis=1) >= LONG) * (waves.shape[2] - 3)
    waves *= np.arange(waves.shape[2]) < used[:, None, None] - 1
    design = np.dstack([waves, np.broadcast_to(times / times[-1], values.shape)]) * present[..., None]
    inverse, values = np.linalg.pinv(design.mT @ design), np.nan_to_num(values)
    coefficients = np.einsum("spq,stq,st->sp", inverse, design, values, optimize=True)
    residuals, counts = values - np.einsum("stp,sp->st", design, coefficients), present.sum(axis=1)
    squares = np.square(residuals).sum(axis=1) + 1e-12
    slope = np.abs(coefficients[:, -1]) / np.sqrt(inverse[:, -1, -1] * squares / (counts - used) + 1e-300)
    residuals = np.take_along_axis(residuals, np.argsort(~present, axis=1, kind="stable"), axis=1)
    # Each smooth curve that is fitted lowers the autocorrelation of white noise by up to 1 / n.
    memory = (residuals[:, 1:] * residuals[:, :-1]).sum(axis=1) / squares + 0.75 * used / counts
    return 2 * np.minimum(2 * stdtr(counts - used, -slope), ndtr(-memory * np.sqrt(counts)))


def whitened(values: np.ndarray) -> np.ndarray:
    """Each value less what the one before it predicts, so that a drift does not hide a period."""
    centred = values - np.nanmean(values, axis=1, keepdims=True)
    before = pd.DataFrame(centred).ffill(axis=1).shift(axis=1).to_numpy()
    memory = np.nansum(centred * before, axis=1) / np.nansum(before**2, axis=1)
    return centred - memory.clip(0, 1)[:, None] * before


def p_values_beside_memory(times: np.ndarray, values: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """F tests of harmonics beside a parabola, under the least favourable memory that is plausible.

    The restricted likelihood judges that, as the harmonics would hide a long memory from the plain one.
    """
    order = np.argsort(np.isnan(values), axis=1, kind="stable")
    values, clock = np.take_along_axis(values, order, axis=1), times[order]
    values = (values - np.nanmean(values, axis=1, keepdims=True)) / np.nanstd(values, axis=1, keepdims=True)
    waves = fourier_basis(2 * np.pi * clock / periods[:, None], HARMONICS[-1])
    columns, present = (
        np.dstack([clock / times[-1], (clock / times[-1]) ** 2, waves, np.nan_to_num(values)]),
        np.isfinite(values),
    )
    left = np.array([(columns[:, 1:] - each * columns[:, :-1]) * present[:, 1:, None] for each in MEMORIES])
    roots = np.linalg.cholesky(left.mT @ left + 1e-9 * len(times) * np.eye(left.shape[3]))
    # Axes: memory, signal, how many columns are fitted.
    squares = np.cumsum(roots[..., -1, ::-1] ** 2, axis=2)[..., -2::-1]
    volumes = 2 * np.cumsum(np.log(np.einsum("msii->msi", roots)), axis=2)
    # The constant is left out of the volume, as a random walk has no level.
    volumes -= 2 * np.log(1 - np.array(MEMORIES))[:, None, None]
    tests = []
    for count in HARMONICS:
        last, spare = 2 + 2 * count, present.sum(axis=1) - 4 - 2 * count
        losses = spare * np.log(squares[..., last]) + volumes[..., last]
        chances = betainc(np.maximum(spare, 1) / 2, count, squares[..., last] / squares[..., 2])
        # Harmonics that do not repeat can take the place of any memory.
        is_plausible = (losses <= losses.min(axis=0) + PLAUSIBLE) | (periods > times[-1] / 1.5)
        worst = (chances * is_plausible).max(axis=0)
        tests.append(np.where(spare > 1, worst, 1))
    return len(tests) * np.min(tests, axis=0)
