"""Periods, and the evidence for a rhythm, by least squares on the actual times."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betainc

from viaspace.identification.waveform import fourier_basis

MOST_CYCLES = 400
MOST_HARMONICS = 12
RATES, BINS = 20, 64  # for bunches of samples: rates for each cycle over the record, and bins in the fastest
PEAK = 9.2
"""The power, in variances of the noise, that a harmonic of noise exceeds once in a hundred times."""
DECISIVE = 9.2
"""The difference in BIC that odds of 100 to 1 make."""


@dataclass(frozen=True)
class Rhythmicity:
    """For each signal, how it fits one period."""

    p_value: np.ndarray
    """Of having no rhythm, against noise that may wander."""
    explained: np.ndarray
    """The share of the variance around the trend that the harmonics explain."""
    is_irregular: np.ndarray
    """Whether it drifts, or leaves residuals that are no noise: damping, or a wandering phase."""


class Records:
    """Signals (rows) over shared times, with NaN for gaps. Positive ones are fitted as logarithms."""

    def __init__(self, times: np.ndarray, values: np.ndarray) -> None:
        self.times, self.measured = times - times[0], values
        self.is_positive = np.nanmin(values, axis=1) > 0
        self.values = logarithms(values)
        self.step = float(np.median(np.diff(np.unique(times))))
        self.span = float(self.times[-1]) + self.step
        self._patterns = gap_patterns(values)

    def resolved(self, period: float, times: np.ndarray) -> int:
        """How many harmonics the sampling resolves while leaving room to judge the noise."""
        by_rate = int((period / self.step - 0.5) / 2)
        by_count = min((len(np.unique(times)) - 2 - self.degree(period)) // 2, (len(times) - 2) // 3)
        return max(1, min(by_rate, by_count, MOST_HARMONICS))

    def best_period(self, longest: float) -> float:
        """The period, up to `longest`, that explains most over all signals."""
        lowest, spacing = 1 / longest, 1 / (6 * self.span)
        highest = max(min(1 / (2.5 * self.step), MOST_CYCLES / self.span), lowest)
        frequencies = np.arange(lowest, highest + spacing, spacing)
        power = self._periodogram(frequencies) * self._repetition(frequencies)
        padded = np.r_[-np.inf, power, -np.inf]
        peaks = np.flatnonzero((power >= padded[:-2]) & (power >= padded[2:]))
        strongest = frequencies[peaks[np.argsort(-power[peaks])[:3]]]
        # A strong line may be the second or third harmonic.
        centres = [f / n for n in (1, 2, 3) for f in strongest[: 4 - n] if f / n >= lowest - spacing]
        best = self._polished(centres, lowest, 2)[0][1]
        return (
            1 / self._polished([best, *self._aliases(best, lowest)], lowest)[0][1] if self._rate else 1 / best
        )

    def best_period_near(self, period: float) -> float:
        return 1 / self._polished([1 / period], 1 / self.span)[0][1]

    def rival_periods(self, period: float) -> list[float]:
        """The aliases of a period that fit about as well.

        Where samples cover only part of each day, a curve of 12 h can take the place of one of 24 h, and
        which of the two needs a harmonic more says little.
        """
        lowest = 1.5 / self.span
        if not (aliases := self._aliases(1 / period, lowest)):
            return []
        gains = self._gains(period, period)
        margin = DECISIVE + np.minimum(gains / 10, 4 * np.log(len(self.times))).sum()
        rivals = [1 / frequency for _, frequency in self._polished(aliases, lowest)]
        return [each for each in rivals if self._gains(each, each).sum() > gains.sum() - margin]

    def own_periods(self, period: float) -> np.ndarray:
        """For each signal, a period near this one that halves its residuals beyond doubt; otherwise NaN."""
        shifts, own = np.linspace(-1, 1, 41) / self.span, np.full(len(self.values), np.nan)
        periods = 1 / (1 / period + shifts[1 / period + shifts > 1.5 / self.span])
        for rows, times, values in self._blocks() if len(periods) else ():
            designs = [self._design(times, each, period) for each in (period, *periods)]
            shared, *others = (_nested_squares(each, values, self.degree(period))[-1] for each in designs)
            least, spare = np.min(others, axis=0), len(times) - designs[0].shape[1]
            is_better = (least < shared / 4) & (spare * np.log(shared / least) > 3 * DECISIVE)
            own[rows[is_better]] = periods[np.argmin(others, axis=0)][is_better]
        return own

    def _polished(self, centres: list[float], lowest: float, most: int = 8) -> list[tuple[float, float]]:
        """The loss and frequency of the optima around the most promising centres, best first."""
        from scipy.optimize import minimize_scalar

        def loss(frequency: float, centre: float) -> float:
            return -self._gains(1 / frequency, like=1 / centre).sum() * repetition[centre]

        spacing, starts = 1 / (6 * self.span), []
        repetition = dict(zip(centres, self._repetition(np.array(centres)), strict=True))
        for centre in centres:
            near = np.maximum(centre + spacing * np.linspace(-1, 1, 5), lowest)
            starts.append(min((loss(frequency, centre), frequency, centre) for frequency in near))
        # A sharp signal has a narrow optimum, so more than the best start is polished.
        polished = [
            minimize_scalar(
                loss,
                bounds=(max(frequency - 1.5 * spacing, lowest), frequency + 1.5 * spacing),
                args=(centre,),
                options={"xatol": spacing * 1e-4},
            )
            for _, frequency, centre in sorted(starts)[:most]
        ]
        return sorted((found.fun, found.x) for found in polished)

    @cached_property
    def _rate(self) -> float:
        """The frequency at which the samples come in bunches, as by day; 0 if they do not."""
        times = np.unique(self.times[np.isfinite(self.measured).any(axis=0)])
        most = int(RATES * min(0.5 * self.span / self.step, MOST_CYCLES))
        counts = np.histogram(times, BINS * most, (0, RATES * self.span))[0]
        bunching = abs(np.fft.rfft(counts)[RATES:most]) / len(times)
        is_bunched = len(bunching) and bunching.max() > max(0.4, np.sqrt(PEAK / 2 / len(times)))
        return float(1 + bunching.argmax() / RATES) / self.span if is_bunched else 0.0

    def _aliases(self, frequency: float, lowest: float) -> list[float]:
        """The frequencies that have the same phases as this one from bunch to bunch."""
        aliases: list[float] = []
        for steps in (-1, 1, -2, 2, -3, 3) if self._rate else ():
            alias = abs(frequency + steps * self._rate)
            is_new = all(abs(alias - known) > 0.5 / self.span for known in (frequency, *aliases))
            if is_new and lowest <= alias <= 1 / (2.5 * self.step):
                aliases.append(alias)
        return aliases

    def rhythmicity(self, period: float) -> Rhythmicity:
        count = len(self.values)
        result = Rhythmicity(np.zeros(count), np.zeros(count), np.zeros(count, bool))
        for rows, times, values in self._blocks():
            design, trend = self._design(times, period), self.degree(period)
            squares = _nested_squares(design, values, trend)
            noise = squares[-1] / max(len(times) - design.shape[1], 1)
            result.explained[rows] = np.maximum(1 - noise * (len(times) - trend - 1) / squares[0], 0)
            coefficients = np.linalg.lstsq(design, values)[0]
            residuals = values - design @ coefficients
            memory = (residuals[1:] * residuals[:-1]).sum(axis=0) / squares[-1]
            drift = (design[:, :trend] @ coefficients[:trend]).var(axis=0)
            drifts = drift > np.maximum(0.02, (14 + 2 * trend) * noise / len(times))
            wanders = (noise > 0.005) & (memory > max(0.35, 3 / np.sqrt(len(times))))
            result.is_irregular[rows] = drifts | wanders

            # Signals whose noise has about the same memory are whitened together.
            memory = np.round(np.clip(memory, 0, 1) * 20) / 20
            for rho in np.unique(memory):
                whitened = [a[1:] - min(rho, 0.98) * a[:-1] for a in (design, values[:, memory == rho])]
                squares = _nested_squares(whitened[0], whitened[1], trend)
                result.p_value[rows[memory == rho]] = _p_values(squares, len(times) - 2 - trend)
        return result

    def peaks(self, period: float) -> np.ndarray:
        """How many harmonics of each signal itself, not of its logarithm, stand above the noise."""
        counts = np.zeros(len(self.values), int)
        for rows, present in self._patterns:
            design = self._design(self.times[present], period)
            counts[rows] = [self._peaks(row, design, self.degree(period)) for row in rows]
        return counts

    def _peaks(self, row: int, design: np.ndarray, trend: int) -> int:
        """Count with noise that is constant or proportional to the level, whichever is likelier."""
        present = np.isfinite(self.measured[row])
        measured, spreads = self.measured[row, present], [np.ones(len(design))]
        if self.is_positive[row]:
            spreads.append(np.exp(design @ np.linalg.lstsq(design, self.values[row, present])[0]))
        fits = []
        for spread in (each[:, None] for each in spreads):
            squares = _nested_squares(design / spread, (measured[:, None] - measured.mean()) / spread, trend)[
                :, 0
            ]
            peaks = (-np.diff(squares) > PEAK * squares[-1] / max(len(design) - design.shape[1], 1)).sum()
            fits.append((len(design) * np.log(squares[-1]) + 2 * np.log(spread).sum(), peaks))
        return min(fits)[1]

    def _blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Rows, times and standardised values (as columns) of the signals that share their gaps."""
        for rows, present in self._patterns:
            values = self.values[rows][:, present].T
            yield rows, self.times[present], (values - values.mean(axis=0)) / values.std(axis=0)

    @cached_property
    def _sample(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Enough of a large table to find its period: its commonest patterns of gaps, thinned."""
        blocks = sorted(self._blocks(), key=lambda block: -len(block[0]))[:100]
        return [(times, values[:, :: 1 + len(rows) // 3000]) for rows, times, values in blocks]

    def degree(self, period: float) -> int:
        """Of the trend beside a period: with fewer bends than cycles, it leaves the rhythm alone."""
        return max(1, min(int(self.span / period) - 1, int(self.span / self.step / 12), 5))

    def _repetition(self, frequencies: np.ndarray) -> np.ndarray:
        """The share of the record that repeats. The first cycle fits any drift, and proves nothing."""
        cycles = frequencies * self.span
        if self._rate:  # a cycle that the samples cover in part is repeated as often as they come back to it
            times = np.unique(self.times)
            phases = (np.sort(times % (1 / frequency)) for frequency in frequencies)
            gaps = (
                np.diff(each, append=each[0] + 1 / f) for each, f in zip(phases, frequencies, strict=True)
            )
            covered = [np.minimum(each, self.step).sum() for each in (np.diff(times, append=np.inf), *gaps)]
            cycles = covered[0] / np.array(covered[1:])
        return 1 - 1 / np.maximum(cycles, 1.5)

    def _trend(self, times: np.ndarray, degree: int) -> np.ndarray:
        return np.polynomial.legendre.legvander(2 * times / self.span - 1, degree)

    def _design(self, times: np.ndarray, period: float, like: float | None = None) -> np.ndarray:
        """A trend, a constant, then the harmonics: as many of each as suit the period `like`."""
        waves = fourier_basis(2 * np.pi * times / period, self.resolved(like or period, times))
        return np.hstack([self._trend(times, self.degree(like or period))[:, 1:], waves])

    def _gains(self, period: float, like: float) -> np.ndarray:
        """The fall in BIC that each signal's best number of harmonics brings."""
        gains = []
        for times, values in self._sample:
            squares = _nested_squares(self._design(times, period, like), values, self.degree(like))
            added, count = 2 * np.arange(len(squares))[:, None], len(times)
            # The second part corrects BIC for short records.
            penalty = added * np.log(count) + 2 * added * (added + 1) / np.maximum(count - added - 3, 1)
            gains.append((count * np.log(squares[0] / squares) - penalty).max(axis=0))
        return np.concatenate(gains)

    def _periodogram(self, frequencies: np.ndarray) -> np.ndarray:
        power, degrees = np.zeros(len(frequencies)), np.array([self.degree(1 / f) for f in frequencies])
        for times, values in self._sample:
            for degree in np.unique(degrees):
                trend, chosen = np.linalg.qr(self._trend(times, degree))[0], np.flatnonzero(degrees == degree)
                rest = values - trend @ (trend.T @ values)
                rest /= np.linalg.norm(rest, axis=0) + 1e-9
                for part in np.array_split(chosen, 1 + len(chosen) * max(rest.shape) // 10**6):
                    waves = fourier_basis(2 * np.pi * frequencies[part, None] * times, 1)[..., 1:]
                    waves = np.linalg.qr(waves - trend @ (trend.T @ waves))[0]
                    share = np.minimum(((waves.mT @ rest) ** 2).sum(axis=1), 1 - 1e-9)
                    power[part] += np.maximum(-len(times) * np.log1p(-share) - np.log(len(times)), 0).sum(
                        axis=1
                    )
        return power


def logarithms(values: np.ndarray) -> np.ndarray:
    """Of the rows that are positive. The added share keeps noise around zero from dominating them."""
    lifted = values + 0.02 * np.nanmean(values, axis=1, keepdims=True)
    return np.log(lifted, out=values.copy(), where=np.nanmin(values, axis=1, keepdims=True) > 0)


def gap_patterns(values: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows that share their gaps, each with which of their values are present."""
    present = np.isfinite(values)
    patterns: dict[bytes, list[int]] = {}
    for row, pattern in enumerate(present):
        patterns.setdefault(pattern.tobytes(), []).append(row)
    return [(np.array(rows), present[rows[0]]) for rows in patterns.values()]


def _nested_squares(design: np.ndarray, values: np.ndarray, trend: int) -> np.ndarray:
    """Residual sums of squares with 0, 1, 2, ... harmonics, for each column of `values`."""
    q, r = np.linalg.qr(design)
    independent = np.abs(np.diag(r)) > 1e-7 * np.abs(r).max()
    total, drops = (values**2).sum(axis=0), np.zeros((design.shape[1], values.shape[1]))
    drops[: len(r)] = (q.T @ values) ** 2 * independent[:, None]
    return np.maximum(total - np.cumsum(drops, axis=0)[trend::2], 1e-7 * total + 1e-300)


def _p_values(squares: np.ndarray, spare: int) -> np.ndarray:
    """The least of the F tests of 1, 2, 4 and all harmonics, times their number."""
    orders = sorted({min(order, len(squares) - 1) for order in (1, 2, 4, MOST_HARMONICS)})
    tests = [betainc(max(spare - 2 * n, 0) / 2 + 1e-9, n, squares[n] / squares[0]) for n in orders]
    return np.minimum(len(orders) * np.min(tests, axis=0), 1)
