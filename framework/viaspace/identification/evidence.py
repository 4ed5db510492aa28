"""How unlikely each signal's rhythm is in noise, whatever its period and shape.

The statistic is a Bayes factor of rhythms against noise, which may have a memory or drift. The other signals
of the table say how common each rhythm and each kind of noise is. The p-value comes from drawing such noise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from viaspace.identification.noise import GRADES, Noise
from viaspace.identification.periods import gap_patterns
from viaspace.identification.repetition import p_value_bounds
from viaspace.identification.templates import Likelihoods, Templates

OVERSAMPLING = 5  # frequencies for each cycle over the record
MOST_TIMES = 500  # beyond which neighbours are averaged
FOLDS, ROUNDS, MOST_VOTERS = 10, 40, 1500  # for the prior
EVEN_SHARE = 0.1  # of the prior of rhythms, so that a signal unlike all others can still be found
BOUND_SHARE = 0.05  # of the rate of errors, for the test of close repetition; the templates get the rest
PLAIN = 1e-9  # p-values that are all bounded by this need no draws
WORK = 1e5  # draws of each grade, times frequencies
DRAWS, DRAWS_EACH = (250, 4000), 25  # of each grade of noise: the fewest and most, and for each signal
LENDERS = 10  # signals whose gaps the draws take
TAIL = 15  # draws, beyond which a p-value falls as the Bayes factor rises
BLOCK = 1 << 19  # signals times frequencies


class Evidence(NamedTuple):
    p_value: np.ndarray
    period: np.ndarray
    """The likeliest of the grid."""


class _Prior(NamedTuple):
    noise: np.ndarray
    """How many signals are mere noise of each kind: on their values, and then on their ranks."""
    rhythm: np.ndarray
    """The share of each rhythm: scales, noises and shapes × frequencies."""


def evidence(times: np.ndarray, values: np.ndarray, period: float | None, fitted: np.ndarray) -> Evidence:
    """For signals (rows) that vary, with NaN for gaps; at this period, or at any.

    `fitted` holds a period that was fitted to each signal, or NaN.
    """
    clock, thinned, step = _in_steps(times, values, period)
    span = clock[-1] + 1
    cycles = np.arange(1, max(min(span, MOST_TIMES) / 2.5, 1.1), 1 / OVERSAMPLING)
    test = _Test(clock, np.array([step / period]) if period else cycles / span, thinned)
    statistics, likeliest = test.statistics(thinned, test.folds)
    p_values, bounds = np.exp(-statistics.clip(0)), np.full(len(values), np.inf)  # Markov's bound

    def bound_the_doubtful() -> None:
        for each in np.unique(fitted[np.isfinite(fitted)]):
            if len(rows := np.flatnonzero((fitted == each) & (p_values > PLAIN) & np.isinf(bounds))):
                own_clock, own, own_step = _in_steps(times, values[rows], each)
                bounds[rows] = p_value_bounds(own_clock, own, each / own_step, is_fitted=not period)

    bound_the_doubtful()
    if np.minimum(p_values, bounds).max() > PLAIN:
        p_values = test.p_values(statistics)
        bound_the_doubtful()
    p_values = np.minimum(p_values / (1 - BOUND_SHARE), bounds / BOUND_SHARE)
    return Evidence(p_values.clip(max=1), step / test.templates.frequencies[likeliest])


class _Test:
    def __init__(self, times: np.ndarray, frequencies: np.ndarray, values: np.ndarray) -> None:
        self.times, self.values, self.templates = times, values, Templates(times, frequencies)
        self.rng = np.random.default_rng(0)
        self.folds = np.arange(len(values)) % FOLDS
        voters = self.rng.permutation(len(values))[:MOST_VOTERS]
        rows, parts = zip(*self._likelihoods(values[voters]), strict=True)
        folds = self.folds[voters[np.concatenate(rows)]]
        noise, rhythm = map(np.vstack, zip(*parts, strict=True))
        highest = np.maximum(noise.max(axis=1), rhythm.max(axis=(1, 2)))[:, None]
        noise, rhythm = (np.exp(each.clip(-60)) for each in (noise - highest, rhythm - highest[..., None]))
        # No signal has a say in its own prior, which keeps the test fair.
        self.priors = [
            _prior(noise[folds != fold], rhythm[folds != fold], frequencies)
            for fold in range(self.folds.max() + 1)
        ]

    def _likelihoods(self, values: np.ndarray) -> Iterator[tuple[np.ndarray, Likelihoods]]:
        """Blocks of rows, with the likelihoods of their values and then of their ranks side by side."""
        ranks, count = _normal_scores(values), len(self.templates.frequencies)
        for shared, present in gap_patterns(values):
            noise = Noise(self.times[present])
            for rows in np.array_split(shared, 1 + len(shared) * count // BLOCK):
                own = np.ix_(rows, present)
                scales = np.hstack([noise.likelier_scale(values[own]), ranks[own]]).reshape(2 * len(rows), -1)
                alone, rhythm = self.templates.likelihoods(scales, present, noise)
                yield rows, Likelihoods(alone.reshape(len(rows), -1), rhythm.reshape(len(rows), -1, count))

    def statistics(self, values: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logarithm of each signal's Bayes factor, and the place of its likeliest frequency."""
        noises = np.log([each.noise / each.noise.sum() for each in self.priors])
        rhythms = np.log([each.rhythm for each in self.priors], dtype=np.float32)
        statistics, likeliest = np.empty(len(values)), np.empty(len(values), int)
        for rows, (noise, rhythm) in self._likelihoods(values):
            rhythm += rhythms[folds[rows]]
            highest = rhythm.max(axis=(1, 2))
            shares = np.exp((rhythm - highest[:, None, None]).clip(-60)).sum(axis=1)
            against = np.logaddexp.reduce(noise + noises[folds[rows]], axis=1)
            statistics[rows] = highest + np.log(shares.sum(axis=1)) - against
            likeliest[rows] = shares.argmax(axis=1)
        return statistics, likeliest

    def p_values(self, statistics: np.ndarray) -> np.ndarray:
        """The chance in the table's mixture of noise, with one signal more of each grade.

        That one stands for the signal itself. So a signal on its own is judged by the worst grade.
        """
        counts, grades = np.mean([each.noise for each in self.priors], axis=0), np.tile(GRADES, 2)
        draws = int(
            np.clip(min(WORK / len(self.templates.frequencies), DRAWS_EACH * len(statistics)), *DRAWS)
        )
        chosen = set(self.rng.permutation(len(statistics))[:LENDERS])
        lenders = np.concatenate([rows for rows, _ in gap_patterns(self.values) if chosen.intersection(rows)])
        rows = self.rng.choice(lenders, (GRADES.max() + 1) * draws)
        shares = [counts * (grades == grade) for grade in range(GRADES.max() + 1)]
        kinds = np.concatenate([self.rng.choice(len(each), draws, p=each / each.sum()) for each in shares])
        nulls = self.statistics(self._drawn(self.values[rows], kinds), self.folds[rows])[0]
        chances = np.array([_share_beyond(each, statistics) for each in nulls.reshape(-1, draws)])
        return np.minimum((np.sum(shares, axis=1) + 1) / counts.sum() @ chances, chances.max(axis=0))

    def _drawn(self, like: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        """Noise with these signals' gaps. Independent noise, and that of ranks, reorders their values."""
        result, (is_of_ranks, kinds) = np.full(like.shape, np.nan), np.divmod(kinds, len(GRADES))
        for rows, present in gap_patterns(like):
            drawn = Noise(self.times[present]).draw(kinds[rows], self.rng)
            ordered = np.take_along_axis(np.sort(like[rows]), drawn.argsort().argsort(), axis=1)
            result[np.ix_(rows, present)] = np.where(
                ((is_of_ranks > 0) | (kinds == 0))[rows, None], ordered, drawn
            )
        return result


def _in_steps(
    times: np.ndarray, values: np.ndarray, period: float | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """The times in sampling steps, the values, and that step. A very long record is averaged in stretches."""
    if len(times) > MOST_TIMES:
        width = min(np.ptp(times) / (MOST_TIMES - 1), (period or np.inf) / 6)
        means = pd.DataFrame(np.vstack([times, values]).T).groupby((times - times[0]) // width).mean()
        times, values = means[0].to_numpy(), means.to_numpy().T[1:]
    step = float(np.median(np.diff(np.unique(times))))
    return (times - times[0]) / step, values, step


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Ranks as quantiles of a normal distribution, which no outlier and no transform can sway."""
    ranks = pd.DataFrame(values).rank(axis=1).to_numpy()
    return ndtri((ranks - 0.5) / np.isfinite(values).sum(axis=1, keepdims=True))


def _prior(noise: np.ndarray, rhythm: np.ndarray, frequencies: np.ndarray) -> _Prior:
    """How common each kind of noise and of rhythm is, from likelihoods, by expectation and maximisation.

    One imagined signal of noise and one with a rhythm are spread over all kinds.
    """
    any_noise = np.tile(np.where(GRADES, 1 / np.count_nonzero(GRADES), 1), 2) / 4
    any_shape = np.full(rhythm.shape[1], 1 / rhythm.shape[1])
    any_frequency = 1 / frequencies / (1 / frequencies).sum()
    counts, by_shape, by_frequency = any_noise, any_shape, any_frequency
    flat = rhythm.reshape(len(rhythm), any_shape.size * any_frequency.size)
    for _ in range(ROUNDS):
        rhythms = np.outer(by_shape, by_frequency / by_frequency.sum())
        inverse = 1 / (noise @ counts + flat @ rhythms.ravel().astype(np.float32))
        votes = rhythms * (inverse.astype(np.float32) @ flat).reshape(rhythms.shape)
        counts = any_noise + counts * (inverse @ noise)
        by_shape, by_frequency = any_shape + votes.sum(axis=1), any_frequency + votes.sum(axis=0)
    shapes, periods = (
        (1 - EVEN_SHARE) * each / each.sum() + EVEN_SHARE * even
        for each, even in ((by_shape, any_shape), (by_frequency, any_frequency))
    )
    return _Prior(counts, np.outer(shapes, periods))


def _share_beyond(null: np.ndarray, statistics: np.ndarray) -> np.ndarray:
    null = np.sort(null)
    beyond = len(null) - null.searchsorted(statistics - 1e-4)
    tail = TAIL * np.exp(np.minimum(null[-TAIL] - statistics, 0))
    return np.where(beyond < TAIL, np.maximum(tail, beyond), beyond) / len(null)
