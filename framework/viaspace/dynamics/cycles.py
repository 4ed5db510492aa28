"""The one limit-cycle detector. It reads a variable at the solver's own steps."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from viaspace.dynamics.interpolation import vertex

HYSTERESIS = 1e-4  # a turn counts once the value has moved back by this share; less is solver noise
NOISE_FLOOR = 1e-9  # the same, as a share of the largest value so far
MOST_PEAKS = 40  # in one cycle
CLEARER_BY = 20  # a longer cycle must repeat this much better, or noise and transients would double it


class Rise(NamedTuple):
    """From a trough to the next peak. `time` is when it passes halfway, which flat peaks do not blur."""

    time: float
    trough: float
    peak: float


@dataclass(frozen=True)
class Cycle:
    """The latest repeat of an oscillation, compared with the one before."""

    period: float
    peaks: int
    """How many peaks one period holds."""
    low: float
    high: float
    time: float
    period_change: float
    """The logarithm of this period over the one before."""
    amplitude_change: float
    """The same for the amplitude; of several peaks, for the one that changed most."""

    @property
    def mismatch(self) -> float:
        return max(abs(self.period_change), abs(self.amplitude_change))

    @property
    def relative_amplitude(self) -> float:
        return (self.high - self.low) / max(abs(self.high), abs(self.low))

    def goes_on(self, now: float) -> bool:
        """Whether its last rise is recent enough for the oscillation to be alive at time `now`."""
        return now - self.time < 2.5 * self.period


class Swings:
    """Collects the rises of one variable from consecutive pieces of its time course."""

    def __init__(self) -> None:
        self.rises: list[Rise] = []
        self._largest = 0.0
        self._times = self._values = np.empty(0)
        self._at_trough = False

    def feed(self, times: np.ndarray, values: np.ndarray) -> None:
        """Add a piece that starts where the last one ended."""
        times = np.concatenate((self._times[:-1], times))
        values = np.concatenate((self._values[:-1], values))
        self._largest = max(self._largest, values.max(), -values.min())
        going_up = values[1:] > values[:-1]
        turns = [*((going_up[1:] != going_up[:-1]).nonzero()[0] + 1).tolist(), len(values) - 1]
        floor = NOISE_FLOOR * self._largest
        # The kept tail starts one step before a trough, so that the trough can be refined again.
        rising = self._at_trough
        trough = extreme = int(rising)
        level = values[extreme]
        for index, value in zip(turns, values[turns].tolist(), strict=True):
            if index <= extreme:
                continue
            if (value > level) == rising:
                extreme, level = index, value
            elif abs(value - level) > HYSTERESIS * abs(level) + floor:
                if not rising:
                    trough = extreme
                elif trough > 0:
                    self.rises.append(_rise(times, values, trough, extreme))
                rising, extreme, level = not rising, index, value
        first = max((trough if rising else extreme) - 1, 0)
        self._at_trough = rising and trough > 0
        self._times, self._values = times[first:], values[first:]

    def cycle(self, tolerance: float) -> Cycle | None:
        """The shortest pattern that repeats to `tolerance`, or else the one that repeats best.

        None before the third rise.
        """
        best = None
        for peaks in range(1, min((len(self.rises) - 1) // 2, MOST_PEAKS) + 1):
            cycle = self._repeat(peaks, math.inf if best is None else best.mismatch / CLEARER_BY)
            best = cycle or best
            if best is not None and best.mismatch < tolerance:
                break
        return best

    def has_approached(self, cycle: Cycle) -> bool:
        """Whether the first rises were clearly further from `cycle` than its last two repeats are apart."""
        first = self.rises[: cycle.peaks]
        swing = max(rise.peak for rise in first) - min(rise.trough for rise in first)
        return abs(math.log(swing / (cycle.high - cycle.low))) > max(30 * cycle.mismatch, 3e-3)

    def _repeat(self, peaks: int, limit: float) -> Cycle | None:
        rises = self.rises
        now, before, earlier = rises[-1].time, rises[-1 - peaks].time, rises[-1 - 2 * peaks].time
        if not now > before > earlier:
            return None
        period_change = math.log((now - before) / (before - earlier))
        if abs(period_change) >= limit:
            return None
        latest, previous = rises[-peaks:], rises[-2 * peaks : -peaks]
        low, high = min(rise.trough for rise in latest), max(rise.peak for rise in latest)
        # A small peak's change counts by its share of the whole swing.
        changes = [
            math.log((new.peak - new.trough) / (old.peak - old.trough))
            * max(new.peak - new.trough, old.peak - old.trough if peaks > 1 else 0)
            / (high - low)
            for new, old in zip(latest, previous, strict=True)
        ]
        cycle = Cycle(now - before, peaks, low, high, now, period_change, max(changes, key=abs))
        return cycle if cycle.mismatch < limit else None


def _rise(times: np.ndarray, values: np.ndarray, trough: int, peak: int) -> Rise:
    low, high = vertex(times, values, trough)[1], vertex(times, values, peak)[1]
    half = (low + high) / 2
    after = trough + max(int((values[trough : peak + 1] >= half).argmax()), 1)
    (t0, t1), (y0, y1) = times[after - 1 : after + 1].tolist(), values[after - 1 : after + 1].tolist()
    share = min(max((half - y0) / (y1 - y0), 0.0), 1.0) if y1 != y0 else 0.0
    return Rise(t0 + share * (t1 - t0), low, high)
