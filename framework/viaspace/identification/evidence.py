"""How unlikely each signal's rhythm is in noise, whatever its period and shape.

The statistic is a Bayes factor over periods, phases and shapes. Its p-value comes from shuffling the
signals, so it holds for noise of any distribution, and for any gaps.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtri

from viaspace.identification.grouping import false_discovery_rates
from viaspace.identification.wandering import LONG, p_values_beside_memory, steadiness, whitened

SHARPNESS = (0.0, 2.0, 6.0)
"""Of the shapes exp(κ cos φ): a cosine, a peak and a spike."""
PHASES = (8, 12, 20)  # that are tried for each shape
LEAST_SAMPLES = (0, 5, 6)  # in a cycle, for each shape
SIGNAL_SHARE = 0.9  # g / (1 + g) of Zellner's prior
OVERSAMPLING = 5  # frequencies for each cycle over the record
MOST_FREQUENCIES = 1500
FOLDS, ROUNDS, MOST_VOTERS = 10, 12, 3000  # for the prior
EVEN_SHARE = 0.1  # of the prior, so that a signal unlike all others can still be found
LEAST_CYCLES = 2  # that tell a rhythm from noise that wanders
WANDERING = 0.05  # the false-discovery rate at which noise is taken to wander
WORK = 5e7  # shuffles times templates
SHUFFLES = (100, 1000, 20_000)  # at first; and the fewest and the most if a p-value is then doubtful
SHUFFLES_EACH = 100
DOUBTFUL = (1e-6, 0.3)
TAIL = 20  # shuffles, beyond which a p-value falls as the Bayes factor rises
BLOCK = 1 << 17


class Evidence(NamedTuple):
    p_value: np.ndarray
    period: np.ndarray
    """The likeliest of the grid."""


class _Templates:
    def __init__(self, times: np.ndarray, frequencies: np.ndarray, step: float) -> None:
        """A component is a frequency with a shape, and its templates differ in phase."""
        components = [
            (frequency, shape)
            for frequency in frequencies
            for shape, least in enumerate(LEAST_SAMPLES)
            if least * step * frequency <= 1.001
        ]
        curves = []
        for frequency, shape in components:
            waves = np.cos(
                2 * np.pi * (frequency * times - np.arange(PHASES[shape])[:, None] / PHASES[shape])
            )
            curves.append(np.exp(SHARPNESS[shape] * (waves - 1)) if shape else waves)
        self.frequencies, self._counts = np.array(components)[:, 0], np.array([len(each) for each in curves])
        self.curves = np.concatenate(curves).astype(np.float32)
        self._squares = self.curves**2

    def correlations(self, values: np.ndarray) -> np.ndarray:
        """Signals × templates, over each signal's own times."""
        present = np.isfinite(values)
        centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
        centred /= np.linalg.norm(centred, axis=1, keepdims=True)
        masks = present[: 1 if (present == present[0]).all() else None].astype(np.float32)
        counts = masks.sum(axis=1, keepdims=True)
        spreads = masks @ self._squares.T - (masks @ self.curves.T) ** 2 / counts
        return centred.astype(np.float32) @ self.curves.T / np.sqrt(np.maximum(spreads, 1e-4 * counts))

    def log_factors(self, scales: np.ndarray) -> np.ndarray:
        """Signals × (each component on the first of the `scales`, then on the second)."""
        result = np.empty((*scales.shape[:2], len(self._counts)), np.float32)
        size, starts = max(BLOCK // len(self.curves), 16), np.cumsum(self._counts) - self._counts
        for values, own in zip(scales, result, strict=True):
            for rows in (slice(first, first + size) for first in range(0, len(values), size)):
                logs = np.maximum(self.correlations(values[rows]), 0)
                logs = np.log(1 - SIGNAL_SHARE * logs * logs)
                logs *= (1 - np.isfinite(values[rows]).sum(axis=1, keepdims=True, dtype=np.float32)) / 2
                logs -= (highest := logs.max(axis=1, keepdims=True))
                sums = np.add.reduceat(np.exp(np.maximum(logs, -60)), starts, axis=1)
                own[rows] = np.log(sums / self._counts * np.sqrt(1 - SIGNAL_SHARE)) + highest
        return np.hstack(list(result))


def evidence(times: np.ndarray, values: np.ndarray, period: float | None, known: np.ndarray) -> Evidence:
    """For signals (rows) that vary, with NaN for gaps; at this period, or at any.

    `known` holds a period, or NaN, for each signal. It is used where the noise wanders.
    """
    step = float(np.median(np.diff(np.unique(times))))
    times, span = times - times[0], np.ptp(times) + step
    frequencies = (
        np.array([1 / period])
        if period
        else np.arange(1, max(span / step / 2.5, 1.1), 1 / OVERSAMPLING) / span
    )
    frequencies = frequencies[:MOST_FREQUENCIES]
    templates, scales = _Templates(times, frequencies, step), np.array([values, _normal_scores(values)])
    factors, tried = templates.log_factors(scales), np.tile(templates.frequencies, len(scales))
    folds = np.arange(len(values)) % FOLDS
    priors = [_prior(factors[folds != fold], tried) for fold in range(folds.max() + 1)]
    log_priors = np.log(priors, dtype=np.float32)
    factors += log_priors[folds]
    statistics, periods = logsumexp(factors, axis=1), 1 / tried[factors.argmax(axis=1)]

    rng, null = np.random.default_rng(0), np.empty(0)
    most = np.clip(min(WORK / len(templates.curves), SHUFFLES_EACH * len(values)), *SHUFFLES[1:])
    for count in (SHUFFLES[0], int(most)):
        rows = np.sort(np.resize(rng.permutation(len(values)), count - len(null)))
        shuffled = templates.log_factors(_shuffled(scales[:, rows], rng)) + log_priors[folds[rows]]
        null = np.sort(np.append(null, logsumexp(shuffled, axis=1)))
        beyond = count - null.searchsorted(statistics - 1e-4)
        tail = TAIL * np.exp(np.minimum(null[-TAIL] - statistics, 0))
        p_values = np.where(beyond < TAIL, np.maximum(tail, beyond), beyond) / count
        if not ((p_values > DOUBTFUL[0]) & (p_values < DOUBTFUL[1])).any():
            break
    wanders = false_discovery_rates(steadiness(times, scales[1], periods)) < WANDERING
    # A drift can pass for one slow cycle. Only a short record is taken to be meant as that.
    wanders |= (periods > span / 1.5) & (len(np.unique(times)) >= LONG and not period)
    if wanders.any():
        searched = templates.log_factors(whitened(values[wanders])[None])
        repeats = templates.frequencies >= min(LEAST_CYCLES / span, frequencies[-1])
        own = 1 / templates.frequencies[np.where(repeats, searched, -np.inf).argmax(axis=1)]
        weights = np.array(priors)[folds[wanders]].reshape(-1, len(scales), len(repeats)).sum(axis=1)
        common = 1 / templates.frequencies[(weights * repeats).argmax(axis=1)]
        choices = np.array([own, common, np.where(np.isnan(known[wanders]), own, known[wanders])])
        # Each period is charged for the search by its share of the prior: a weighted Bonferroni correction.
        shares = [
            (weights * (abs(templates.frequencies - 1 / each[:, None]) < 0.25 / span)).sum(axis=1)
            for each in choices
        ]
        tests = [p_values_beside_memory(times, values[wanders], each) for each in choices]
        corrected = np.divide(tests, np.maximum(shares, EVEN_SHARE / len(repeats)))
        periods[wanders], p_values[wanders] = (
            np.choose(corrected.argmin(axis=0), choices),
            corrected.min(axis=0),
        )
    return Evidence(np.minimum(p_values, 1), periods)


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Ranks as quantiles of a normal distribution, which no outlier and no transform can sway."""
    ranks = pd.DataFrame(values).rank(axis=1).to_numpy()
    return ndtri((ranks - 0.5) / np.isfinite(values).sum(axis=1, keepdims=True))


def _prior(log_factors: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """How common each component is among these signals, by expectation and maximisation.

    It is used for other signals only. None has a say in its own prior, which keeps the test fair.
    """
    even = 1 / frequencies / (1 / frequencies).sum()
    log_factors = log_factors[:: len(log_factors) // MOST_VOTERS + 1]
    highest = np.maximum(log_factors.max(axis=1), 0).astype(float)
    factors, of_noise = np.exp(log_factors - highest[:, None]), np.exp(-highest)
    prior, share = even, 0.1
    for _ in range(ROUNDS):
        votes = share * prior * (1 / (share * factors @ prior + (1 - share) * of_noise + 1e-300) @ factors)
        prior, share = (votes + even) / (votes.sum() + 1), (votes.sum() + 0.1) / (len(factors) + 1)
    return (1 - EVEN_SHARE) * prior + EVEN_SHARE * even


def _shuffled(scales: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each signal's values in a random order, with its gaps in place."""
    present = np.isfinite(scales[0])
    order = np.argsort(np.where(present, rng.random(present.shape), 2), axis=1)
    result = np.full(scales.shape, np.nan)
    result[:, present] = np.take_along_axis(scales, order[None], axis=2)[:, np.sort(present, axis=1)[:, ::-1]]
    return result
