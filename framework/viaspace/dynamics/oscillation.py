"""Whether runs have settled on a cycle by their horizon, decided as early as is safe."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from viaspace.dynamics.courses import FIRST_PIECE, in_groups
from viaspace.dynamics.cycles import Cycle, CycleDetector, no_cycles
from viaspace.dynamics.rises import may_rise_thrice
from viaspace.simulation import Runs

LONGEST_PIECE = 5000  # solver steps
MOST_RUNS = 512  # that are read at once
WINDOW = 4.2  # periods that are sure to hold three whole rises
REGULAR = 0.3  # the mismatch below which a trend is worth extrapolating
LEAP = 2.5  # each look is this many times later than the last
FORCED_WINDOW = 0.25  # of the horizon
_NOTHING = np.vstack([no_cycles(1), [False]])


@dataclass(frozen=True)
class CycleRule:
    """What counts as oscillating.

    By `horizon`, two successive periods and amplitudes agree to `settling_tolerance`, and the amplitude
    is over `amplitude_floor` of the peak.
    """

    horizon: float
    amplitude_floor: float = 0.01
    settling_tolerance: float = 1e-3

    def accepts(self, cycle: Cycle[Any]) -> Any:
        return (cycle.mismatch < self.settling_tolerance) & (cycle.relative_amplitude > self.amplitude_floor)


def find_cycles(
    runs: Runs, variable: str, rule: CycleRule, wanted: tuple[float, float] | None = None
) -> tuple[Cycle[np.ndarray], np.ndarray]:
    """The last cycle seen in each run, and whether `rule` accepts it.

    With a `wanted` range of periods, a run leaps between short windows, and ends once the trend shows
    whether it will be accepted with a period in that range. Without, it is read to the horizon.
    """
    table = in_groups(runs, MOST_RUNS, lambda group: _followed(group, variable, rule, wanted).T).T
    return Cycle(*table[:-1]), table[-1] > 0


@np.errstate(all="ignore")
def _followed(runs: Runs, variable: str, rule: CycleRule, wanted: tuple[float, float] | None) -> np.ndarray:
    """The table of cycles, and a last row that says which are accepted."""
    count, horizon, piece = len(runs), rule.horizon, FIRST_PIECE
    results, steps = _NOTHING.repeat(count, axis=1), runs.steps(horizon, (variable,), piece)
    if np.count_nonzero(runs.has_reached(horizon)) == count and not may_rise_thrice(steps.values[:, 0]):
        return results  # the usual end of a lone run, which must not pay for a detector
    earlier, detector = no_cycles(count), CycleDetector(count)
    live, window_start, window_end = np.arange(count), np.zeros(count), np.full(count, float(horizon))
    is_new = np.full(count, not runs.model.is_forced)
    while True:
        detector.feed(steps)
        table, now = detector.cycles(rule.settling_tolerance), runs.time
        done, at_end = runs.has_reached(horizon) | runs.failed, runs.has_reached(window_end)
        window_end[at_end], results[-1, live] = horizon, False
        if np.count_nonzero(seen := table[0] > 0):
            cycle = Cycle(*table)
            ongoing = cycle.goes_on(now)
            results[:-1, live[seen]], results[-1, live] = table[:, seen], ongoing & rule.accepts(cycle)
            if wanted is not None and np.count_nonzero(due := ongoing & (window_end == horizon) & ~done):
                # A short period may be that of the spikes of a burst whose period is wanted.
                due &= (cycle.period >= wanted[0]) | (now - window_start >= 2.2 * wanted[1])
                due &= cycle.mismatch <= REGULAR
                if not runs.model.is_forced:  # no trend foretells what an input will do
                    done |= due & _are_decided(cycle, Cycle(*earlier), rule, wanted, detector)
                due &= ~done
                if np.count_nonzero(brief := due & is_new):
                    # Often only the first rise is out of step, and one more shows it.
                    is_new &= ~due
                    brief &= np.abs(cycle.amplitude_change) < rule.settling_tolerance
                    window_end[brief] = np.minimum(now + 1.1 * cycle.period, horizon)[brief]
                if np.count_nonzero(due := due & ~brief):
                    start, end = _next_windows(cycle.period, now, horizon, wanted[1], runs.model.is_forced)
                    earlier[:, due], window_end[due] = table[:, due], end[due]
                    if np.count_nonzero(leaps := due & (start > now)):
                        runs.advance(np.where(leaps, start, now))
                        window_start[leaps] = start[leaps]
                        detector.forget(leaps)
        if (ended := np.count_nonzero(done)) == len(live):
            return results
        if ended:
            going = ~done
            runs, live, earlier = runs.keep(going), live[going], earlier[:, going]
            window_start, window_end, is_new = window_start[going], window_end[going], is_new[going]
            detector.keep(going)
        piece = min(piece + piece // 2, LONGEST_PIECE)
        steps = runs.steps(window_end, (variable,), piece)


def _next_windows(
    periods: np.ndarray, now: np.ndarray, horizon: float, longest: float, is_forced: bool
) -> tuple[np.ndarray, np.ndarray]:
    """From when and until when to read next."""
    if is_forced:
        window = np.maximum(WINDOW * np.maximum(periods, longest), FORCED_WINDOW * horizon)
        end = np.full(len(now), horizon)
    else:
        is_last = LEAP * now >= 0.7 * horizon  # that window must hold any wanted period
        window = WINDOW * np.maximum(periods, np.where(is_last, longest, 0.55 * longest))
        end = np.where(is_last, horizon, LEAP * now)
    start = np.where(end - 1.5 * window > now, end - window, now)
    return start, np.minimum(np.maximum(end, now + periods), horizon)


def _are_decided(
    cycle: Cycle[np.ndarray],
    earlier: Cycle[np.ndarray],
    rule: CycleRule,
    wanted: tuple[float, float],
    detector: CycleDetector,
) -> np.ndarray:
    tolerance, mismatch, time_left = rule.settling_tolerance, cycle.mismatch, rule.horizon - cycle.time
    inside = np.log(np.minimum(cycle.period / wanted[0], wanted[1] / cycle.period))
    drift_rate = np.abs(cycle.period_change) / cycle.period
    margin, drift = np.abs(inside), drift_rate * time_left  # if the period went on changing as it does now
    settled, seen_before = (mismatch < tolerance / 10) & (margin > drift), cycle.time > earlier.time
    if np.count_nonzero(settled & ~seen_before):  # a model may start on a cycle that repels
        settled &= seen_before | detector.have_approached(cycle)
    if not np.count_nonzero(comparable := seen_before & (earlier.peaks == cycle.peaks) & ~settled):
        return settled
    # The mismatch, had it gone on shrinking as fast as since the last look. Real ones slow down.
    shrunk = np.log(np.maximum(earlier.mismatch, 1e-12) / np.maximum(mismatch, 1e-12))
    rate = np.maximum(shrunk, 0.0) / (cycle.time - earlier.time)
    drift = np.fmin(drift, 3 * drift_rate / rate)
    settling = (mismatch < tolerance) & (rate > 0) & (margin > drift)
    outside = -inside > drift + 10 * mismatch + 0.05
    # A small loss may be a move from one cycle to another, with a mismatch that rises and falls again.
    dying = np.maximum(cycle.amplitude_change, earlier.amplitude_change) < 0
    dying &= cycle.high - cycle.low < 0.85 * (earlier.high - earlier.low)
    dying &= mismatch * np.exp(-rate * time_left) > 3 * tolerance
    return settled | (comparable & (settling | outside | dying))
