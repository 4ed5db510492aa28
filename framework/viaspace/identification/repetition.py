"""A bound on the p-value of a signal that repeats closely, in any shape, at a period that was fitted.

In a clean signal, what the templates miss would pass for a drift. Here the harmonics are free, and may fade.
"""

import numpy as np
from scipy.special import logsumexp

from viaspace.identification.noise import GRADES, SMOOTH, Noise
from viaspace.identification.periods import gap_patterns
from viaspace.identification.waveform import fourier_basis

FORMS = ((24, 0), (4, 2))  # the most harmonics, and the degree of the polynomial in time that multiplies each
SIZES = (1, 30, 1000)  # the variance of a harmonic, in that of the noise
FALLING, FALLS = 8, (0.2, 0.5)  # harmonics of a smooth shape, and the size of each in that of the one before
FIRST_SIZES = 10.0 ** np.arange(1, 8)  # the variance of its first harmonic, in that of the noise
SHIFTS = np.sort(np.outer([-1, 1], [1e-4, 1e-3, 1e-2, 0.03, 0.1]).ravel())  # in cycles over the record
FEWEST = 12  # values
LATER = 3  # cycles after the first, from which a record is also tried without that one


def p_value_bounds(times: np.ndarray, values: np.ndarray, period: float, is_fitted: bool) -> np.ndarray:
    """For each row, or 1 unless it is smooth. Times are in sampling steps from 0.

    Noise of any kind reaches a Bayes factor B with a chance below 1/B. Cultures often begin with a transient.
    """
    starts = [0, period] if times[-1] >= (LATER + 1) * period else [0]
    logs = np.zeros(len(values))
    for start in starts:
        for rows, present in gap_patterns(np.where(times >= start, values, np.nan)):
            own = values[np.ix_(rows, present)]
            if present.sum() < FEWEST or not (varies := np.ptp(own, axis=1) > 0).any():
                continue
            noise = Noise(times[present])
            scaled = noise.coefficients(noise.likelier_scale(own[varies]))
            is_smooth = GRADES[noise.log_likelihoods(scaled).argmax(axis=1)] == SMOOTH
            if len(rows := rows[varies][is_smooth]):
                found = _log_factors(times[present], scaled[is_smooth], noise, period, is_fitted)
                logs[rows] = np.maximum(logs[rows], found - np.log(len(starts)))
    return np.exp(-logs)


def _log_factors(
    times: np.ndarray, signals: np.ndarray, noise: Noise, period: float, is_fitted: bool
) -> np.ndarray:
    """Of harmonics in noise against the likeliest noise alone.

    A fitted period is charged for the search: only its neighbourhood counts, in a prior that is even in the
    logarithm of the frequency.
    """
    frequencies = 1 / period + (SHIFTS / np.ptp(times) if is_fitted else np.zeros(1))
    phases, resolved = 2 * np.pi * frequencies[:, None] * times, period / 2 - 0.25
    waves = fourier_basis(phases, int(np.clip(resolved, 1, FALLING)))[..., 1:]
    forms = [_with_falling_harmonics(signals, noise.modes.T @ waves, noise)]
    for most, degree in FORMS:
        harmonics = int(np.clip(min(resolved, len(times) / 4 / (degree + 1)), 1, most))
        waves = fourier_basis(phases, harmonics)[..., 1:, None]
        fading = np.polynomial.legendre.legvander(2 * (times - times[0]) / np.ptp(times) - 1, degree)
        columns = noise.modes.T @ (waves * fading[:, None]).reshape(len(frequencies), len(times), -1)
        forms.append(_beside_any_noise(signals, columns, noise, 2 * (degree + 1)))
    logs = logsumexp(forms, axis=0) - np.log(len(forms))
    if not is_fitted:
        return logs[0]
    widths = np.diff(np.log(frequencies))[:, None] / np.log(np.ptp(times) / 2)
    return logsumexp(np.minimum(logs[1:], logs[:-1]), axis=0, b=widths)


def _beside_any_noise(signals: np.ndarray, columns: np.ndarray, noise: Noise, width: int) -> np.ndarray:
    """Frequencies × signals, under Zellner's prior. Each harmonic has `width` columns."""
    alone, count = noise.log_likelihoods(signals), signals.shape[1]
    g, used = count * np.array(SIZES)[:, None, None, None], np.arange(width, columns.shape[2] + 1, width)
    logs = np.full((len(columns), len(signals)), -np.inf)
    for weights, own in zip(noise.weights, alone.T, strict=True):
        weighted = columns.mT * weights
        gram = weighted @ columns
        gram += np.eye(used[-1]) * (1e-9 * np.einsum("fhh->fh", gram)[:, None] + 1e-9)
        gains = np.linalg.solve(np.linalg.cholesky(gram), weighted @ signals.T) ** 2 / (signals**2 @ weights)
        explained = gains.cumsum(axis=1)[:, used - 1].clip(max=1)
        factors = -count / 2 * np.log1p(-g / (1 + g) * explained) - used[:, None] / 2 * np.log1p(g)
        logs = np.logaddexp(logs, own + factors.max(axis=(0, 2)))
    return logs - alone.max(axis=1) - np.log(len(noise.weights) * len(SIZES) * len(used))


def _with_falling_harmonics(signals: np.ndarray, columns: np.ndarray, noise: Noise) -> np.ndarray:
    """Frequencies × signals, if each harmonic tends to be smaller than the one before, as in a smooth shape.

    That costs less than harmonics of any size, which two cycles cannot pay for.
    """
    alone, count = noise.log_likelihoods(signals), signals.shape[1]
    falls = np.array(FALLS)[:, None, None, None] ** (np.arange(columns.shape[2]) // 2)
    kinds, columns = range(0, len(noise.weights), 2), falls * columns
    logs = np.full((columns.shape[1], len(signals)), -np.inf)
    for kind in kinds:
        weighted = columns.mT * noise.weights[kind]
        powers, directions = np.linalg.eigh(weighted @ columns)
        gains = (directions.mT @ weighted @ signals.T) ** 2 / (signals**2 @ noise.weights[kind])
        g = FIRST_SIZES[:, None] / powers[..., None, -1:]
        growth = 1 + g * powers[..., None, :]
        factors = -count / 2 * np.log1p(-(g / growth) @ gains) - np.log(growth).sum(axis=3, keepdims=True) / 2
        logs = np.logaddexp(logs, alone[:, kind] + factors.max(axis=(0, 2)))
    return logs - alone.max(axis=1) - np.log(len(kinds) * len(FALLS) * len(FIRST_SIZES))
