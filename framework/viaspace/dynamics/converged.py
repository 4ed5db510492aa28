"""One converged period of each run's limit cycle, starting at the minimum of a reference variable.

The cycle detector gives a rough period. The state is then followed from one rise of the reference
through its middle to the next, until it returns to where it was. Anderson acceleration of this return
map skips most of the transient.
"""

from collections.abc import Sequence
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from viaspace.dynamics.anderson import Anderson
from viaspace.dynamics.courses import continued, cut, each_row, in_groups, largest_of_kind
from viaspace.dynamics.cycles import Cycle, CycleDetector, no_cycles
from viaspace.dynamics.interpolation import crossings, lowest_times
from viaspace.dynamics.oscillation import LONGEST_PIECE, CycleRule
from viaspace.model import Model
from viaspace.simulation import Runs, Steps

NO_CYCLE = np.inf
ROUGHLY, CLOSELY = 0.2, 1e-3  # the mismatch of two cycles from which returns are followed
MOST_RETURNS = 25
FIRST_PIECE = 600  # solver steps, which is a few cycles
LAP_PIECES = (1500, 100_000)  # solver steps: more than most laps have, and the most
STRIDE = 4  # between the steps that show the amplitudes
MOST_COURSES = 4096  # runs times variables, of the laps that are read at once


class CycleSampler:
    """Called with runs, it gives each one's period and then each variable at equal steps through it.

    `tolerance` is how closely each variable must return, as a share of its amplitude. Nothing is read
    before `warm_up`: far from the cycle extrapolation fails, and plain simulation costs a third as much.
    """

    def __init__(
        self,
        model: Model,
        variables: Sequence[str],
        reference: str,
        points: int,
        horizon: float,
        tolerance: float = 2e-5,
        warm_up: float = 0.0,
    ) -> None:
        self.width = 1 + len(variables) * points
        self._variables, self._points, self._tolerance = variables, points, tolerance
        self._horizon, self._warm_up = horizon, min(warm_up, horizon / 2)
        self._followed = list(dict.fromkeys([reference, *variables, *model.states]))
        self._is_recorded = np.isin(self._followed, [reference, *variables])
        # Compartments come first, as their size turns a concentration into an amount.
        self._states = sorted(model.states, key=lambda name: model.quantities[name].kind != "compartment")
        self._state_columns = [self._followed.index(name) for name in self._states]
        # Under forcing or events, the integrated states are not all that the future depends on.
        document = model.document()
        self._is_smooth = not model.is_forced and not document.getModel().getNumEvents()

    def __call__(self, runs: Runs) -> np.ndarray:
        return in_groups(runs, max(MOST_COURSES // len(self._followed), 16), self._cycles)

    @np.errstate(all="ignore")
    def _cycles(self, runs: Runs) -> np.ndarray:
        results, live = np.full((len(runs), self.width), NO_CYCLE), np.arange(len(runs))
        accelerated = [(ROUGHLY, True), (CLOSELY, True)] if self._is_smooth else []
        for mismatch, accelerate in chain(accelerated, repeat((CLOSELY, False))):
            cycles = self._detect(runs, mismatch)
            if not (seen := cycles[0] > 0).any():
                break
            runs, live = runs.keep(seen), live[seen]
            results[live] = self._converge(runs, Cycle(*cycles[:, seen]), accelerate)
            if not (missed := ~(results[live, 0] < NO_CYCLE)).any():
                break
            runs, live = runs.keep(missed), live[missed]
            if accelerate:  # an extrapolated state may be one that the model cannot take
                runs.restart()
        return results

    def _detect(self, runs: Runs, mismatch: float) -> np.ndarray:
        """The table of the first cycle that repeats to `mismatch` in each run, which stops there."""
        runs.advance(self._warm_up)
        found, live, detector = no_cycles(len(runs)), np.arange(len(runs)), CycleDetector(len(runs))
        rule, piece = CycleRule(self._horizon, settling_tolerance=mismatch), FIRST_PIECE
        going = ~runs.has_reached(self._horizon) & ~runs.failed
        while going.any():
            runs, live = runs.keep(going), live[going]
            detector.keep(going)
            detector.feed(runs.steps(self._horizon, self._followed[:1], piece))
            cycle = Cycle(*(table := detector.cycles(mismatch)))
            accepted = rule.accepts(cycle) & cycle.goes_on(runs.time) & ~runs.failed
            found[:, live[accepted]] = table[:, accepted]
            going = ~accepted & ~runs.has_reached(self._horizon) & ~runs.failed
            piece = FIRST_PIECE // 2 if piece == FIRST_PIECE else min(piece + piece // 4 + 1, LONGEST_PIECE)
        return found

    def _converge(self, runs: Runs, cycle: Cycle[np.ndarray], accelerate: bool) -> np.ndarray:
        results, live = np.full((len(runs), self.width), NO_CYCLE), np.arange(len(runs))
        anderson, tolerance = Anderson(len(runs), len(self._followed)), self._tolerance
        level, period, start = (cycle.low + cycle.high) / 2, cycle.period, None
        time = cycle.time + period * np.floor((runs.time - cycle.time) / period + 0.02)
        for _ in range(1 + MOST_RETURNS):
            lap = _next_lap(runs, self._followed, level, time, period)
            going, state, weights = lap.time > 0, lap.state, self._weights(runs.model, lap)
            if start is not None:
                miss = np.abs((state - start) * weights).max(axis=1)
                # Under forcing the same state may come back at another phase of it.
                in_step = accelerate or np.abs((lap.time - time) / period - 1) < tolerance
                period = lap.time - time
                if (close := going & in_step & (miss < tolerance)).any():
                    multiplier = np.full(len(runs), np.nan)
                    multiplier[close] = anderson.multipliers(close, weights[close])
                    going &= ~close | (
                        (multiplier < 1) & lap.swings(CycleRule(self._horizon).amplitude_floor)
                    )
                    # A cycle that attracts weakly is still miss / (1 - multiplier) away.
                    if (done := going & (miss < tolerance * np.maximum(10 * (1 - multiplier), 0.1))).any():
                        period = np.where(
                            done, lap.shortest(period, start, weights / (100 * tolerance)), period
                        )
                        results[live[done]] = self._sampled(
                            runs.keep(done), lap.reference(done), period[done]
                        )
                        going &= ~done
                if accelerate:
                    anderson.add(start, state)
            if not going.any():
                break
            runs, live, level, period = runs.keep(going), live[going], level[going], period[going]
            anderson.keep(going)
            time, start = (
                lap.time[going],
                anderson.extrapolate(weights[going]) if accelerate and start is not None else state[going],
            )
            if accelerate:  # the clock just goes on
                runs.set(self._states, start[:, self._state_columns])
                time = runs.time
        return results

    def _weights(self, model: Model, lap: "_Lap") -> np.ndarray:
        """1 / amplitude. A state that only piles up, such as waste, gets 0 unless it is recorded."""
        (_, values, starts), swing = lap.steps, lap.high - lap.low
        # The solver's error is a share of the size, so a small ripple cannot repeat to a share of itself.
        scale = np.maximum(swing, 0.3 * np.maximum(-lap.low, lap.high))
        scale += 1e-6 * largest_of_kind(model, self._followed, swing)
        piles_up = np.abs(values[starts[1:] - 1] - values[starts[:-1]]) > 0.999 * swing
        return np.where((self._is_recorded | ~piles_up) & (scale > 0), 1 / scale, 0.0)

    def _sampled(self, runs: Runs, reference: Steps, periods: np.ndarray) -> np.ndarray:
        """The next period of each run, turned so that it starts at the reference's minimum."""
        count, now = self._points, runs.time
        ahead = (lowest_times(reference, periods, not self._is_smooth) - now) / periods * count
        whole, part = np.divmod(ahead[:, None], 1)
        values = runs.sample(
            now[:, None] + periods[:, None] * (part + np.arange(count)) / count, self._variables
        )
        turned = values[np.arange(len(runs))[:, None], (whole.astype(int) + np.arange(count)) % count]
        return np.column_stack([np.where(runs.failed, NO_CYCLE, periods), turned.mT.reshape(len(runs), -1)])


class _Lap(NamedTuple):
    """Each run's course to a rise of its first variable through a level. NaN for a run that has none."""

    steps: Steps
    low: np.ndarray
    high: np.ndarray
    time: np.ndarray
    state: np.ndarray
    rises: tuple[np.ndarray, np.ndarray, np.ndarray]
    """The run, time and state of every such rise in `steps`."""

    def swings(self, floor: float) -> np.ndarray:
        return self.high[:, 0] - self.low[:, 0] > floor * np.maximum(self.high[:, 0], -self.low[:, 0])

    def reference(self, which: np.ndarray) -> Steps:
        times, values, starts = self.steps
        return cut(Steps(times, values[:, 0], starts), starts[:-1][which], starts[1:][which])

    def shortest(self, periods: np.ndarray, starts: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A lap that passed its start on the way, to within 1 / `weights`, held several periods."""
        (runs, times, states), shortest = self.rises, periods.copy()
        since = self.time[runs] - times
        passed = (since > 0.01 * periods[runs]) & (since < 0.6 * periods[runs])
        passed &= np.abs((states - starts[runs]) * weights[runs]).max(axis=1) < 1
        np.minimum.at(shortest, runs[passed], since[passed])
        return shortest


def _next_lap(
    runs: Runs, names: list[str], levels: np.ndarray, since: np.ndarray, periods: np.ndarray
) -> _Lap:
    """On to the rise that is nearest to a period after `since`."""
    expected, steps, missing = since + periods, None, np.ones(len(runs), bool)
    time, state = np.full(len(runs), np.nan), np.full((len(runs), len(names)), np.nan)
    for overshoot, allowed in ((0.03, 0.05), (0.3, 0.3), (1.0, 0.9)):
        until = np.where(missing, expected + overshoot * periods, runs.time)
        for piece in LAP_PIECES:
            more = runs.steps(until, names, piece)
            steps = more if steps is None else continued(steps, more)
            if (runs.has_reached(until) | runs.failed).all():
                break
        assert steps is not None
        above = steps.values[:, 0] >= each_row(steps, levels)
        rises = above[1:] > above[:-1]
        rises[steps.starts[1:-1] - 1] = False
        rows = rises.nonzero()[0]
        owners = steps.starts[1:].searchsorted(rows, "right")
        times, states = crossings(steps, owners, rows, levels[owners])
        misses = np.abs(times - expected[owners]) / periods[owners]
        near = (missing[owners] & (misses < allowed) & ~runs.failed[owners]).nonzero()[0]
        near = near[np.argsort(-misses[near])]  # of several, the last one assigned stays
        time[owners[near]], state[owners[near]] = times[near], states[near]
        if not (missing := np.isnan(time) & ~runs.failed).any():
            break
    assert steps is not None
    some = cut(steps, steps.starts[:-1], steps.starts[1:], STRIDE)
    low, high = (each.reduceat(some.values, some.starts[:-1]) for each in (np.minimum, np.maximum))
    return _Lap(steps, low, high, time, state, (owners, times, states))
