"""One converged period of a limit cycle, starting at the minimum of a reference variable.

The cycle detector gives a rough period. The state is then followed from one rise of the reference
through its middle to the next, until it returns to where it was. Anderson acceleration of this return
map skips most of the transient.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from viaspace.dynamics._old import STENCIL, crossing, evened, interpolated, trough_time
from viaspace.dynamics.anderson import Anderson
from viaspace.dynamics.cycles import Cycle, Swings
from viaspace.dynamics.oscillation import CycleRule
from viaspace.errors import SimulationFailed
from viaspace.model import Model, Simulation

ROUGHLY, CLOSELY = 0.2, 1e-3  # the mismatch of two cycles from which returns are followed
MOST_RETURNS = 25
FIRST_PIECE = 950  # solver steps, which is a few cycles
KEPT_PIECES = 8
TIME_SYMBOL = "http://www.sbml.org/sbml/symbols/time"


class LimitCycle(NamedTuple):
    period: float
    values: np.ndarray
    """Variables × equal steps through one period, without its end point."""


@dataclass(frozen=True)
class CycleSampler:
    """Called with a simulation, it gives the limit cycle that this reaches, or None.

    `tolerance` is how closely each variable must return, as a share of its amplitude. Nothing is read
    before `warm_up`: far from the cycle extrapolation fails, and plain simulation costs a third as much.
    """

    model: Model
    variables: Sequence[str]
    reference: str
    points: int
    horizon: float
    tolerance: float = 2e-5
    warm_up: float = 0.0

    def __call__(self, simulation: Simulation) -> LimitCycle | None:
        for mismatch in (ROUGHLY, CLOSELY) if self._is_smooth else ():
            if (laps := self._detect(simulation, mismatch)) is None:
                return None
            try:
                if found := self._converge(simulation, laps, accelerate=True):
                    return found
            except SimulationFailed:
                pass  # an extrapolated state may be one that the model cannot take
            simulation.restart()
        while laps := self._detect(simulation, CLOSELY):
            if found := self._converge(simulation, laps, accelerate=False):
                return found
        return None

    @cached_property
    def _is_smooth(self) -> bool:
        """Under forcing or events, the integrated states are not all that the future depends on."""
        document = self.model.document()
        return TIME_SYMBOL not in self.model.sbml and not document.getModel().getNumEvents()

    @cached_property
    def _followed(self) -> list[str]:
        return list(dict.fromkeys([self.reference, *self.variables, *self.model.states]))

    def _detect(self, simulation: Simulation, mismatch: float) -> "_Laps | None":
        simulation.advance(min(self.warm_up, self.horizon / 2))
        swings, size = Swings(), FIRST_PIECE
        pieces: list[np.ndarray] = []
        rule = CycleRule(self.horizon, settling_tolerance=mismatch)
        while not simulation.has_reached(self.horizon):
            rows = simulation.steps(self.horizon, self._followed, size)
            swings.feed(rows[:, 0], rows[:, 1])
            pieces = [*pieces[-KEPT_PIECES:], rows]
            cycle = swings.cycle(mismatch)
            if cycle and rule.accepts(cycle) and cycle.goes_on(simulation.time):
                rows = np.concatenate([*(piece[:-1] for piece in pieces), rows[-1:]])
                return _Laps(simulation, self._followed, rows, cycle)
            size = FIRST_PIECE // 3 if size == FIRST_PIECE else min(size + size // 4 + 1, 10_000)
        return None

    def _converge(self, simulation: Simulation, laps: "_Laps", accelerate: bool) -> LimitCycle | None:
        recorded = np.arange(len(self._followed)) < len({self.reference, *self.variables})
        anderson = Anderson()
        if not laps.next():
            return None
        for _ in range(MOST_RETURNS):
            start, period = laps.state, laps.period
            if not laps.next():
                return None
            weights = laps.weights(recorded)
            # Under forcing the same state may come back at another phase of it.
            in_step = accelerate or abs(laps.period / period - 1) < self.tolerance
            miss = np.abs((laps.state - start) * weights).max()
            if in_step and miss < self.tolerance:
                multiplier = anderson.multiplier(weights)
                if multiplier >= 1 or not laps.swings(CycleRule(self.horizon).amplitude_floor):
                    return None
                # A cycle that attracts weakly is still miss / (1 - multiplier) away.
                if miss < self.tolerance * max(10 * (1 - multiplier), 0.1):
                    laps.shorten(start, weights, 100 * self.tolerance)
                    return self._sampled(simulation, laps)
            if accelerate:
                anderson.add(start, laps.state)
                if laps.is_current and len(anderson) > 1:
                    laps.restart_from(anderson.extrapolate(weights), self.model.states)
        return None

    def _sampled(self, simulation: Simulation, laps: "_Laps") -> LimitCycle:
        period, rows = laps.period, evened(laps.lap) if self._is_smooth else laps.lap
        times = trough_time(rows, period, self._is_smooth) + period * np.arange(self.points) / self.points
        if not self._is_smooth:
            ahead = period * np.ceil((simulation.time - times[0]) / period)
            return LimitCycle(period, simulation.sample(times + ahead, self.variables).T)
        columns = [1 + self._followed.index(name) for name in self.variables]
        wrapped = laps.time - (laps.time - times) % period
        return LimitCycle(period, interpolated(rows, wrapped).T[columns])


class _Laps:
    """Follows a simulation from one upward crossing of the first variable's middle to the next.

    It starts two periods back, in `rows` that are there already: time, then the variables `names`.
    """

    def __init__(self, simulation: Simulation, names: list[str], rows: np.ndarray, cycle: Cycle) -> None:
        self._simulation, self._names, self._rows = simulation, names, rows
        self._level = (cycle.low + cycle.high) / 2
        earlier = np.clip((cycle.time - rows[0, 0]) // cycle.period - 0.5, -1, 2)
        self.period, self.time = cycle.period, cycle.time - (np.ceil(earlier) + 1) * cycle.period
        self.state, self.lap = np.empty(0), rows

    @property
    def is_current(self) -> bool:
        """Whether the next crossing is yet to be simulated."""
        return self._simulation.time < self.time + self.period

    def next(self) -> bool:
        """Go on to the crossing that is nearest to a period from the last. False if there is none."""
        expected = self.time + self.period
        self._rows = self._rows[max(np.searchsorted(self._rows[:, 0], self.time) - STENCIL, 0) :]
        for overshoot in (0.02, 0.3, 1.0):
            if (until := expected + overshoot * self.period) > self._simulation.time:
                self._rows = np.concatenate([self._rows[:-1], self._simulation.steps(until, self._names)])
            crossings = self._crossings(self._rows)
            misses = np.abs(self._rows[crossings, 0] - expected) / self.period
            if len(crossings) and misses.min() < min(max(overshoot, 0.05), 0.9):
                index = crossings[misses.argmin()]
                row, self.lap = crossing(self._rows, index, self._level), self._rows[: index + STENCIL]
                self.period = row[0] - self.time if len(self.state) else self.period
                self.time, self.state = row[0], row[1:]
                return True
        return False

    def restart_from(self, state: np.ndarray, settable: Sequence[str]) -> None:
        """Put the simulation at this point of the section. Its clock just goes on."""
        for name, value in zip(self._names, state.tolist(), strict=True):
            if name in settable:
                self._simulation[name] = value
        self.time, self.state, self._rows = self._simulation.time, state, self._rows[:0]

    def weights(self, recorded: np.ndarray) -> np.ndarray:
        """1 / amplitude. A state that only piles up, such as waste, gets 0 unless it is recorded."""
        values = np.ascontiguousarray(self.lap[:, 1:].T)
        low, high = values.min(axis=1), values.max(axis=1)
        # The solver's error is a share of the size, so a small ripple cannot repeat to a share of itself.
        scale = np.maximum(high - low, 0.3 * np.maximum(-low, high)) + 1e-6 * (high[0] - low[0])
        piles_up = np.abs(values[:, -1] - values[:, 0]) > 0.999 * (high - low)
        return (recorded | ~piles_up) / scale

    def swings(self, amplitude_floor: float) -> bool:
        return bool(np.ptp(self.lap[:, 1]) > amplitude_floor * np.abs(self.lap[:, 1]).max())

    def shorten(self, start: np.ndarray, weights: np.ndarray, tolerance: float) -> None:
        """If the lap passed `start` on its way, it held several periods: keep the last."""
        for index in self._crossings(self.lap)[-2::-1]:
            row = crossing(self.lap, index, self._level)
            since = self.time - row[0]
            if 0.01 < since / self.period < 0.6 and np.abs((row[1:] - start) * weights).max() < tolerance:
                self.period = since
                return

    def _crossings(self, rows: np.ndarray) -> np.ndarray:
        above = rows[:, 1] >= self._level
        return np.flatnonzero(above[1:] & ~above[:-1])
