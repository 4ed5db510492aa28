"""The rises of one variable from a trough to the next peak, in courses that come piece by piece."""

from typing import NamedTuple

import numpy as np

from viaspace.dynamics.courses import cut, each_row, joined, kept
from viaspace.dynamics.interpolation import Vertices, passing_times
from viaspace.simulation import Steps

HYSTERESIS = 1e-4  # a turn counts once the value has moved back by this share; less is solver noise
NOISE_FLOOR = 1e-7  # the same, as a share of the largest value so far
LONGEST_TAIL = 5000  # rows of an unfinished rise; a longer one is thinned
_TROUGH_AND_PEAK = np.array([-1.0, 1.0])


def may_rise_thrice(values: np.ndarray) -> bool:
    """False only if no part of `values` holds three whole rises. It is much quicker than finding them."""
    going_up = values[1:] > values[:-1]
    turns = values[1:-1][going_up[1:] != going_up[:-1]]
    # Each of their five moves covers the hysteresis, in one part or in several.
    return len(turns) > 5 and np.fmin(np.abs(turns[1:] / turns[:-1] - 1) * (2 / HYSTERESIS), 1.0).sum() >= 5


class Turns(NamedTuple):
    """Each run's troughs and peaks in turn, starting with a trough. Its last turn may yet move."""

    rows: np.ndarray
    runs: np.ndarray
    is_trough: np.ndarray


class RiseFinder:
    """Keeps of each run's course only what its next rise needs."""

    def __init__(self, count: int) -> None:
        self._largest = np.zeros(count)
        self._last: tuple[Steps, Turns] | None = None
        self._sources = np.arange(count)  # where each run was in the last piece
        self._goes_on = np.ones(count, bool)

    def keep(self, which: np.ndarray) -> None:
        self._largest, self._sources = self._largest[which], self._sources[which]
        self._goes_on = self._goes_on[which]

    def forget(self, which: np.ndarray) -> None:
        """The next piece of these runs does not start where the last one ended."""
        self._goes_on[which] = False

    def feed(self, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """The runs of the rises that this piece completes, and the rises' times, troughs and peaks.

        A rise's time is when it passes halfway, which flat peaks do not blur.
        """
        if self._last is not None and self._goes_on.any():
            steps = joined(self._tails(*self._last), steps)
        rows, runs, is_trough = turns = self._turns(steps)
        self._last, self._sources = (steps, turns), np.arange(len(self._largest))
        self._goes_on.fill(True)
        is_whole = (runs[2:] == runs[:-2]) & (is_trough & (rows > steps.starts[runs]))[:-2]
        if not len(whole := is_whole.nonzero()[0]):
            return whole, np.empty((3, 0))
        ends, runs = rows[np.concatenate((whole, whole + 1))], runs[whole]
        signs, troughs = _TROUGH_AND_PEAK.repeat(len(whole)), ends[: len(whole)]
        low, high = Vertices(steps, np.concatenate((runs, runs)), ends, signs).values.reshape(2, -1)
        half = (low + high) / 2
        edges = np.concatenate((troughs, steps.starts[-1:]))
        above = steps.values[edges[0] :] >= half.repeat(edges[1:] - troughs)
        passes = np.concatenate(((above[1:] > above[:-1]).nonzero()[0] + edges[0], edges[-1:]))
        before = np.minimum(passes[passes.searchsorted(troughs)], ends[len(whole) :] - 1)
        return runs, np.array([passing_times(steps, runs, before, half), low, high])

    def _turns(self, steps: Steps) -> Turns:
        """The turns of a follower that moves only when the value drags it, from half the hysteresis away."""
        values, starts = steps.values, steps.starts
        going_up, is_turn = values[1:] > values[:-1], np.empty(len(values), bool)
        np.not_equal(going_up[1:], going_up[:-1], out=is_turn[1:-1])
        is_turn[starts[:-1]] = is_turn[starts[1:] - 1] = True
        rows = is_turn.nonzero()[0]
        levels, firsts = values[rows], rows.searchsorted(starts[:-1])
        levels[np.isnan(levels)] = 0.0  # a failed run must not disturb the next
        runs, sizes = starts[1:].searchsorted(rows, "right"), np.abs(levels)
        self._largest = np.maximum(self._largest, np.maximum.reduceat(sizes, firsts))
        slack = HYSTERESIS / 2 * sizes + NOISE_FLOOR / 2 * self._largest[runs]
        low, high = levels - slack, levels + slack
        low[firsts] = high[firsts]
        # Each value clips the follower to a band. Two clips are one clip, so doubling composes them all.
        bands, reach = np.array([low, high]), 1
        while np.count_nonzero(bands[0] < bands[1]):
            bands[:, reach:] = np.minimum(np.maximum(bands[:, :-reach], bands[0, reach:]), bands[1, reach:])
            reach *= 2
        falls = bands[0] == high
        moves = (falls | (bands[0] == low)).nonzero()[0]
        stretch = (2 * runs + falls)[moves]
        last = moves[np.concatenate((stretch[1:] != stretch[:-1], [True]))]
        return Turns(rows[last], runs[last], falls[last])

    def _tails(self, steps: Steps, turns: Turns) -> Steps:
        """From just before each run's last trough, without the last row, which the next piece repeats."""
        last = turns.runs.searchsorted(self._sources, "right") - 1
        first = np.maximum(turns.rows[last - ~turns.is_trough[last]] - 2, steps.starts[self._sources])
        counts = (steps.starts[self._sources + 1] - 1 - first) * self._goes_on
        tails = cut(steps, first, first + counts)
        if counts.max() <= LONGEST_TAIL:
            return tails
        place = np.arange(len(tails.times)) - each_row(tails, tails.starts[:-1])
        at_turn = (place < 5) | (np.abs(place - each_row(tails, turns.rows[last] - first)) < 3)
        return kept(tails, at_turn | (place % 2 == 0) | each_row(tails, counts <= LONGEST_TAIL))
