"""Each signal's own period, phase and amplitude with their errors, by least squares on its harmonics."""

from typing import NamedTuple

import numpy as np

from viaspace.identification.periods import Records
from viaspace.identification.waveform import fourier_basis

MOST_HARMONICS = 8
STEPS = 4  # of Gauss and Newton in the frequency
PHASES = 360
BLOCK = 1 << 20  # values of the signals' designs that are held at once


class Cosinor(NamedTuple):
    loss: np.ndarray
    """The BIC, comparable between scales and periods."""
    explained: np.ndarray
    """The share of the variance around the trend that the harmonics explain."""
    period: np.ndarray
    period_error: np.ndarray
    phase: np.ndarray
    """The time of the peak, modulo the period."""
    amplitude: np.ndarray
    """Half the way from the trough to the peak."""


def cosinor(times: np.ndarray, values: np.ndarray, starts: np.ndarray, is_fixed: bool) -> Cosinor:
    """The best fit of each signal (row), as it is or as its logarithm, from each of its periods `starts`."""
    records, best = Records(times, values), np.full((len(Cosinor._fields), len(values)), np.nan)
    best[0], size = np.inf, max(BLOCK // (len(times) * (2 * MOST_HARMONICS + 7)), 1)
    for periods in starts:
        for is_log in (False, True):
            rows = np.flatnonzero(np.isfinite(periods) & (records.is_positive | (not is_log)))
            for part in np.array_split(rows, len(rows) // size + 1) if len(rows) else ():
                fit = np.array(_fitted(records, times, values[part], periods[part], is_log, is_fixed))
                is_better = fit[0] < best[0, part]
                best[:, part[is_better]] = fit[:, is_better]
    return Cosinor(*best)


def _fitted(
    records: Records, times: np.ndarray, values: np.ndarray, periods: np.ndarray, is_log: bool, is_fixed: bool
) -> Cosinor:
    present, middle = np.isfinite(values), (times[0] + times[-1]) / 2
    counts, clock = present.sum(axis=1), times - middle
    scaled = np.log(values) if is_log else values
    mean, spread = np.nanmean(scaled, axis=1), np.nanstd(scaled, axis=1)
    target = np.nan_to_num((scaled - mean[:, None]) / spread[:, None])
    limits = {each: (records.resolved(each, times), records.degree(each)) for each in np.unique(periods)}
    resolved, degrees = np.transpose([limits[each] for each in periods])
    resolved = np.clip((counts - 4) // 3, 1, np.minimum(resolved, MOST_HARMONICS))
    trend = np.polynomial.legendre.legvander(2 * clock / records.span, degrees.max())[:, 1:]
    first, orders = trend.shape[1], np.arange(1, resolved.max() + 1)

    def design(frequencies: np.ndarray, harmonics: np.ndarray, degree: np.ndarray) -> np.ndarray:
        """The trend, a constant and the harmonics. What a signal does not use, or lacks, is zero."""
        waves = fourier_basis(2 * np.pi * frequencies[:, None] * clock, len(orders))
        used = np.hstack(
            [np.arange(first) < degree[:, None], np.arange(waves.shape[2]) <= 2 * harmonics[:, None]]
        )
        return (
            np.dstack([np.broadcast_to(trend, (len(waves), *trend.shape)), waves])
            * present[..., None]
            * used[:, None]
        )

    def bic(squares: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """With a correction for short records."""
        small = 2 * parameters * (parameters + 1) / np.maximum(counts - parameters - 1, 1)
        return counts * np.log(np.maximum(squares / counts, 1e-9)) + parameters * np.log(counts) + small

    def chosen(frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number of harmonics, with the trend or without it, that has the least BIC."""
        losses = []
        for degree in (0 * degrees, degrees):
            columns = design(frequencies, resolved, degree)
            drops = (
                np.linalg.solve(np.linalg.cholesky(_gram(columns)), columns.mT @ target[..., None])[..., 0]
                ** 2
            )
            squares = counts - np.cumsum(drops, axis=1)[:, first + 2 :: 2].T
            losses.append(
                np.where(orders[:, None] <= resolved, bic(squares, degree + 2 + 2 * orders[:, None]), np.inf)
            )
        has_trend, harmonics = np.divmod(np.concatenate(losses).argmin(axis=0), len(orders))
        return harmonics + 1, degrees * has_trend

    frequencies = 1 / periods
    for step in range(1 if is_fixed else 2 * STEPS + 1):
        if step % STEPS == 0:
            harmonics, degree = chosen(frequencies)
        columns = design(frequencies, harmonics, degree)
        solver = np.linalg.solve(_gram(columns), columns.mT)
        coefficients = (solver @ target[..., None])[..., 0]
        residuals = target - (columns @ coefficients[..., None])[..., 0]
        turned = np.ascontiguousarray(coefficients[:, first + 1 :]).view(complex) * (-2j * np.pi * orders)
        slopes = columns[..., first + 1 :] @ turned.view(float)[..., None] * clock[:, None]
        free = (slopes - columns @ (solver @ slopes))[..., 0]
        stiffness = np.square(free).sum(axis=1) + 1e-300
        if not is_fixed and step < 2 * STEPS:
            change = ((free * residuals).sum(axis=1) / stiffness).clip(
                -0.1 / records.span, 0.1 / records.span
            )
            frequencies = (frequencies + change).clip(0.9 / records.span, 0.45 / records.step)

    squares, parameters = np.square(residuals).sum(axis=1), degree + 2 + 2 * harmonics
    # Noise with a memory is worth fewer measurements.
    memory = ((residuals[:, 1:] * residuals[:, :-1]).sum(axis=1) / (squares + 1e-300)).clip(0, 0.95)
    variance = squares / np.maximum(counts - parameters, 1) * (1 + memory) / (1 - memory)
    cycle = coefficients[:, first:] @ fourier_basis(2 * np.pi * np.arange(PHASES) / PHASES, len(orders)).T
    cycle = mean[:, None] + spread[:, None] * cycle
    waves = (columns[..., first + 1 :] @ coefficients[:, first + 1 :, None])[..., 0]
    return Cosinor(
        bic(squares, parameters) + 2 * counts * (np.log(spread) + is_log * mean),
        1 - squares / (np.square(waves + residuals).sum(axis=1) + 1e-300),
        periods if is_fixed else 1 / frequencies,
        np.full(len(values), np.nan) if is_fixed else np.sqrt(variance / stiffness) / frequencies**2,
        (middle + cycle.argmax(axis=1) / PHASES / frequencies) % (1 / frequencies),
        np.ptp(np.exp(cycle.clip(max=700)) if is_log else cycle, axis=1) / 2,
    )


def _gram(columns: np.ndarray) -> np.ndarray:
    """The small ridge keeps harmonics that the times cannot tell apart from growing without bound."""
    return columns.mT @ columns + 1e-6 * columns.shape[1] * np.eye(columns.shape[2])
