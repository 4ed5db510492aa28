"""The one limit-cycle detector. It reads a variable of many runs at the solver's own steps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from viaspace.dynamics.courses import only_course
from viaspace.dynamics.rises import RiseFinder
from viaspace.simulation import Steps

MOST_PEAKS = 40  # in one cycle
KEPT_RISES = 2 * MOST_PEAKS + 1
CLEARER_BY = 20  # a longer cycle must repeat this much better, or noise and transients would double it

Number = TypeVar("Number", float, np.ndarray)


@dataclass(frozen=True)
class Cycle(Generic[Number]):
    """The latest repeat of an oscillation, compared with the one before.

    For many runs each field is an array, with NaN for a run that has shown no cycle.
    """

    period: Number
    peaks: Number
    """How many peaks one period holds."""
    low: Number
    high: Number
    time: Number
    period_change: Number
    """The logarithm of this period over the one before."""
    amplitude_change: Number
    """The same for the amplitude; of several peaks, for the one that changed most."""

    @cached_property
    def mismatch(self) -> Number:
        return np.maximum(abs(self.period_change), abs(self.amplitude_change))

    @property
    def relative_amplitude(self) -> Number:
        return (self.high - self.low) / np.maximum(self.high, -self.low)

    def goes_on(self, now: Any) -> Any:
        """Whether its last rise is recent enough for the oscillation to be alive at time `now`."""
        return now - self.time < 2.5 * self.period


def no_cycles(count: int) -> np.ndarray:
    """A table of cycles: the fields of `Cycle` × runs."""
    return np.full((7, count), np.nan)


def only_cycle(table: np.ndarray) -> Cycle[float] | None:
    period, peaks, *others = table[:, 0].tolist()
    return Cycle(period, int(peaks), *others) if period > 0 else None


class CycleDetector:
    """Finds the cycles of `count` runs, from consecutive pieces of one variable's course."""

    def __init__(self, count: int) -> None:
        self._finder = RiseFinder(count)
        self._rises = np.full((3, count, KEPT_RISES), np.nan)  # a ring for each run
        self._counts = np.zeros(count, int)

    def keep(self, which: np.ndarray) -> None:
        """Follow only these runs from now on."""
        self._finder.keep(which)
        self._rises, self._counts = self._rises[:, which], self._counts[which]

    def forget(self, which: np.ndarray) -> None:
        """Start anew with these runs, as they have gone on unread."""
        self._finder.forget(which)
        self._rises[:, which], self._counts[which] = np.nan, 0

    def feed(self, steps: Steps) -> np.ndarray:
        """Add a piece that starts where the last one ended. Gives the new rises' times, troughs and peaks."""
        runs, rises = self._finder.feed(Steps(steps.times, steps.values.ravel(), steps.starts))
        if len(runs):
            places = self._counts[runs] + np.arange(len(runs)) - runs.searchsorted(runs)
            self._rises[:, runs, places % KEPT_RISES] = rises
            self._counts += np.bincount(runs, minlength=len(self._counts))
        return rises

    def cycles(self, tolerance: float) -> np.ndarray:
        """For each run, the shortest pattern that repeats to `tolerance`, or else the one that repeats best.

        The table has the fields of `Cycle` as its rows, and NaN before a run's third rise.
        """
        most = min((int(self._counts.max()) - 1) // 2, MOST_PEAKS)
        if most < 1:
            return no_cycles(len(self._counts))
        return _best_patterns(self._read(self._counts - 1, -np.arange(2 * most + 1)), tolerance)

    def have_approached(self, cycles: Cycle[Any]) -> np.ndarray:
        """Whether the first rises were clearly further from the cycles than the last repeats are apart."""
        order = np.arange(np.fmax.reduce(cycles.peaks, axis=None, initial=1), dtype=int)
        rises = self._read(np.maximum(self._counts - KEPT_RISES, 0), order)
        _, lows, highs = np.where(order[:, None] < cycles.peaks, rises, rises[:, :1])
        change = np.log((highs.max(axis=0) - lows.min(axis=0)) / (cycles.high - cycles.low))
        return np.abs(change) > np.maximum(30 * cycles.mismatch, 3e-3)

    def _read(self, first: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Time, trough and peak × offsets × runs."""
        places = (first + offsets[:, None]) % KEPT_RISES + KEPT_RISES * np.arange(len(first))
        return self._rises.reshape(3, -1).take(places, axis=1)


@np.errstate(all="ignore")
def _best_patterns(rises: np.ndarray, tolerance: float) -> np.ndarray:
    """`rises` go back from the latest. Row p - 1 of each array here is about the pattern of p peaks."""
    (times, troughs, peaks), most, count = rises, rises.shape[1] // 2, rises.shape[2]
    swings, before = peaks - troughs, times[1 : most + 1]
    lows, highs = np.minimum.accumulate(troughs[:most]), np.maximum.accumulate(peaks[:most])
    periods, spans = times[0] - before, highs - lows
    period_changes = np.log(periods / (before - times[2::2]))
    last_changes = _amplitude_change(swings[0], swings[1 : most + 1], spans)
    least_mismatches = np.maximum(np.abs(period_changes), np.abs(last_changes))
    best = np.array(
        [periods[0], np.ones(count), lows[0], highs[0], times[0], period_changes[0], last_changes[0]]
    )
    best[:, ~np.isfinite(least_mismatches[0])] = np.nan
    if most == 1:
        return best
    loosest = np.fmax(least_mismatches[0] / CLEARER_BY, tolerance)
    least_mismatches[0] = np.inf
    runs = (least_mismatches < loosest).any(axis=0).nonzero()[0]
    order, gaps = np.arange(most)[:, None], times[:most] - before
    while len(runs):
        cycle = Cycle(*best[:, runs])
        # The last few of a group of equal pulses repeat too, but that pattern does not hold further back.
        latest = order % np.fmax(cycle.peaks, 1).astype(int), runs
        misfits = np.maximum.accumulate(
            np.maximum(
                np.abs(gaps[:, runs] - gaps[latest]) / cycle.period,
                np.abs(swings[:most, runs] - swings[latest]) / (cycle.high - cycle.low),
            )
        )
        mismatch = cycle.mismatch
        limits = np.maximum(
            (mismatch >= tolerance) * mismatch / CLEARER_BY,
            (misfits >= tolerance) * np.minimum(misfits / CLEARER_BY, tolerance),
        )
        hopeful = least_mismatches[:, runs] < limits
        if not len(some := hopeful.any(axis=0).nonzero()[0]):
            break
        row, runs = hopeful.argmax(axis=0)[some], runs[some]
        changes = _amplitude_change(swings[:most, runs], swings[order + row + 1, runs], spans[row, runs])
        changes = np.where(order <= row, changes, 0.0)
        change = changes[np.abs(changes).argmax(axis=0), np.arange(len(runs))]
        at = row, runs
        found = np.array(
            [periods[at], row + 1, lows[at], highs[at], times[0, runs], period_changes[at], change]
        )
        better = np.abs(change) < limits[row, some]
        best[:, runs[better]] = found[:, better]
        least_mismatches[:, runs] = np.where(order <= row, np.inf, least_mismatches[:, runs])
    return best


def _amplitude_change(new: np.ndarray, old: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """A small peak's change counts by its share of the whole swing."""
    return np.log(new / old) * np.minimum(np.maximum(new, old) / whole, 1.0)


class Rise(NamedTuple):
    """From a trough to the next peak. `time` is when it passes halfway."""

    time: float
    trough: float
    peak: float


class Swings:
    """The cycle detector for one time course, which may come in consecutive pieces."""

    def __init__(self) -> None:
        self.rises: list[Rise] = []
        self._detector = CycleDetector(1)

    def feed(self, times: np.ndarray, values: np.ndarray) -> None:
        """Add a piece that starts where the last one ended."""
        self.rises += map(Rise, *self._detector.feed(only_course(times, values)).tolist())

    def cycle(self, tolerance: float) -> Cycle[float] | None:
        """The shortest pattern that repeats to `tolerance`, or else the one that repeats best.

        None before the third rise.
        """
        return only_cycle(self._detector.cycles(tolerance))
