"""Periods, and the evidence for a rhythm, by least squares on the actual times."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import betainc

from viaspace.identification.waveform import fourier_basis

FEWEST_TIMES = 6
MOST_CYCLES = 400
MOST_HARMONICS = 12
LEAST_CYCLES = 1.5
"""A longer period is hard to tell from a drift."""


@dataclass(frozen=True)
class Rhythmicity:
    """For each signal, how it fits one period."""

    p_value: np.ndarray
    """Of having no rhythm, against noise that may wander."""
    explained: np.ndarray
    """The share of the variance around a straight line that the harmonics explain."""
    peaks: np.ndarray
    """How many harmonics stand above the noise."""


class Records:
    """Signals (rows) over shared times, with NaN for gaps. Positive ones are taken as logarithms."""

    def __init__(self, times: np.ndarray, values: np.ndarray) -> None:
        self.times = times - times[0]
        lowest = np.nanmin(values, axis=1, keepdims=True)
        # The added share keeps noise around zero from dominating the logarithm.
        lifted = values + 0.02 * np.nanmean(values, axis=1, keepdims=True)
        self.values = np.where(lowest > 0, np.log(np.where(lowest > 0, lifted, 1)), values)
        self.step = float(np.median(np.diff(np.unique(times))))
        self.span = float(self.times[-1]) + self.step
        present = np.isfinite(values)
        patterns: dict[bytes, list[int]] = {}
        for row, pattern in enumerate(present):
            patterns.setdefault(pattern.tobytes(), []).append(row)
        self._patterns = [(np.array(rows), present[rows[0]]) for rows in patterns.values()]

    def _blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Rows, times and values (as columns) of the signals that share their gaps."""
        for rows, present in self._patterns:
            values = self.values[rows][:, present].T
            yield rows, self.times[present], (values - values.mean(axis=0)) / values.std(axis=0)

    def resolved(self, period: float, times: np.ndarray) -> int:
        """How many harmonics the sampling resolves while leaving room to judge the noise."""
        by_rate = int((period / self.step - 0.5) / 2)
        return max(1, min(by_rate, (len(np.unique(times)) - 3) // 2, (len(times) - 2) // 3, MOST_HARMONICS))

    def _design(self, times: np.ndarray, period: float, harmonics: int) -> np.ndarray:
        """A straight line, then the harmonics."""
        return np.column_stack([times / self.span, fourier_basis(2 * np.pi * times / period, harmonics)])

    def gains(self, period: float, like: float | None = None) -> np.ndarray:
        """For each signal, the fall in BIC that its best number of harmonics brings."""
        gains = np.zeros(len(self.values))
        for rows, times, values in self._blocks():
            squares = _nested_squares(
                self._design(times, period, self.resolved(like or period, times)), values
            )
            orders = np.arange(len(squares))[:, None]
            count = len(times)
            # The last part corrects BIC for short records.
            penalty = 2 * orders * np.log(count) + 4 * orders * (2 * orders + 1) / np.maximum(
                count - 2 * orders - 3, 1
            )
            gains[rows] = (count * np.log(squares[0] / squares) - penalty).max(axis=0)
        return gains

    def best_period(self, longest: float) -> float:
        """The period, up to `longest`, that gains most over all signals."""
        highest = min(1 / (2.5 * self.step), MOST_CYCLES / self.span)
        spacing = 1 / (6 * self.span)
        frequencies = np.arange(1 / longest, max(highest, 1 / longest) + spacing, spacing)
        power = self._periodogram(frequencies)
        padded = np.r_[-np.inf, power, -np.inf]
        peaks = np.flatnonzero((power >= padded[:-2]) & (power >= padded[2:]))
        strongest = frequencies[peaks[np.argsort(-power[peaks])[:3]]]
        # The strongest line may be the second or third harmonic.
        centres = [f / n for n in (1, 2, 3) for f in strongest[: 4 - n] if f / n >= 1 / longest - spacing]

        def loss(frequency: float, centre: float) -> float:
            return -self.gains(1 / frequency, like=1 / centre).sum()

        near = [(max(f + step * spacing / 2, 1 / longest), f) for f in centres for step in range(-2, 3)]
        losses = [loss(*each) for each in near]
        # Sharp signals have narrow optima, so the few best points are all polished.
        chosen = {near[i][1]: near[i][0] for i in np.argsort(losses)[::-1]}
        ranked = sorted(chosen.items(), key=lambda item: losses[near.index(item[::-1])])
        polished = [
            minimize_scalar(
                loss,
                bounds=(max(frequency - spacing, 1 / longest), frequency + spacing),
                args=(centre,),
                options={"xatol": spacing * 1e-4},
            )
            for centre, frequency in ranked[:2]
        ]
        return 1 / min(polished, key=lambda found: found.fun).x

    def _periodogram(self, frequencies: np.ndarray) -> np.ndarray:
        power = np.zeros(len(frequencies))
        for _, times, values in self._blocks():
            line = np.linalg.qr(np.column_stack([times, np.ones_like(times)]))[0]
            rest = values - line @ (line.T @ values)
            rest /= np.linalg.norm(rest, axis=0) + 1e-9
            for part in np.array_split(np.arange(len(power)), 1 + len(power) * max(rest.shape) // 10**6):
                waves = fourier_basis(2 * np.pi * frequencies[part, None] * times, 1)[..., 1:]
                waves = np.linalg.qr(waves - line @ (line.T @ waves))[0]
                share = np.minimum(((waves.mT @ rest) ** 2).sum(axis=1), 1 - 1e-9)
                power[part] += np.maximum(-len(times) * np.log1p(-share) - np.log(len(times)), 0).sum(axis=1)
        return power

    def rhythmicity(self, period: float) -> Rhythmicity:
        result = Rhythmicity(*np.zeros((3, len(self.values))))
        for rows, times, values in self._blocks():
            design = self._design(times, period, self.resolved(period, times))
            squares = _nested_squares(design, values)
            noise = squares[-1] / (len(times) - design.shape[1])
            result.peaks[rows] = (-np.diff(squares, axis=0) > 9.2 * noise).sum(axis=0)
            result.explained[rows] = 1 - noise / (squares[0] / (len(times) - 2))
            residuals = values - design @ np.linalg.lstsq(design, values)[0]
            memory = (residuals[1:] * residuals[:-1]).sum(axis=0) / squares[-1]
            memory = np.round(np.clip(memory, 0, 1) * 20) / 20
            for rho in np.unique(memory):
                whitened = (
                    each[1:] - min(rho, 0.98) * each[:-1] for each in (design, values[:, memory == rho])
                )
                result.p_value[rows[memory == rho]] = _p_values(_nested_squares(*whitened), len(times) - 1)
        return result


def _nested_squares(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Residual sums of squares with 0, 1, 2, ... harmonics, for each column of `values`."""
    q, r = np.linalg.qr(design)
    independent = np.abs(np.diag(r)) > 1e-7 * np.abs(r).max()
    total = (values**2).sum(axis=0)
    squares = total - np.cumsum((q.T @ values) ** 2 * independent[:, None], axis=0)[1::2]
    return np.maximum(squares, 1e-7 * total + 1e-300)


def _p_values(squares: np.ndarray, count: int) -> np.ndarray:
    """The least of the F tests of 1, 2, 4 and all harmonics, times their number."""
    orders = sorted({min(order, len(squares) - 1) for order in (1, 2, 4, MOST_HARMONICS)})
    tests = [
        betainc(max(count - 2 - 2 * order, 1) / 2, order, squares[order] / squares[0]) for order in orders
    ]
    return np.minimum(len(orders) * np.min(tests, axis=0), 1)
