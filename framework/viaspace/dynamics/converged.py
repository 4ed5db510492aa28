"""One converged period of a limit cycle, starting at the minimum of a reference variable.

The cycle detector gives a rough period. The state is then followed from one rise of the reference
through its middle to the next, until it returns to where it was. Anderson acceleration of this return
map skips most of the transient.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from viaspace.dynamics.cycles import Cycle, Swings
from viaspace.dynamics.oscillation import CycleRule
from viaspace.errors import SimulationFailed
from viaspace.model import Model, Simulation

ROUGHLY, CLOSELY = 0.2, 1e-3  # the mismatch of two cycles from which returns are followed
MEMORY = 3  # returns that an extrapolation draws on
MOST_RETURNS = 25
FIRST_PIECE = 950  # solver steps, which is a few cycles
KEPT_PIECES = 8
LONGEST_JUMP = 0.5  # in amplitudes
STENCIL = 6  # solver steps to interpolate through, which matches the solver's order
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
        while simulation.time < self.horizon * (1 - 1e-12):
            rows = simulation.steps(self.horizon, self._followed, size)
            swings.feed(rows[:, 0], rows[:, 1])
            pieces = [*pieces[-KEPT_PIECES:], rows]
            cycle = swings.cycle(mismatch)
            if cycle and rule.accepts(cycle) and simulation.time - cycle.time < 2.5 * cycle.period:
                rows = np.concatenate([*(piece[:-1] for piece in pieces), rows[-1:]])
                return _Laps(simulation, self._followed, rows, cycle)
            size = FIRST_PIECE // 3 if size == FIRST_PIECE else min(size + size // 4 + 1, 10_000)
        return None

    def _converge(self, simulation: Simulation, laps: "_Laps", accelerate: bool) -> LimitCycle | None:
        recorded = np.arange(len(self._followed)) < len({self.reference, *self.variables})
        anderson = _Anderson()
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
        period, rows = laps.period, _evened(laps.lap) if self._is_smooth else laps.lap
        times = _trough(rows, period, self._is_smooth) + period * np.arange(self.points) / self.points
        if not self._is_smooth:
            ahead = period * np.ceil((simulation.time - times[0]) / period)
            return LimitCycle(period, simulation.sample(times + ahead, self.variables).T)
        columns = [1 + self._followed.index(name) for name in self.variables]
        wrapped = laps.time - (laps.time - times) % period
        return LimitCycle(period, _interpolated(rows, wrapped).T[columns])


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
                row, self.lap = _crossing(self._rows, index, self._level), self._rows[: index + STENCIL]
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
            row = _crossing(self.lap, index, self._level)
            since = self.time - row[0]
            if 0.01 < since / self.period < 0.6 and np.abs((row[1:] - start) * weights).max() < tolerance:
                self.period = since
                return

    def _crossings(self, rows: np.ndarray) -> np.ndarray:
        above = rows[:, 1] >= self._level
        return np.flatnonzero(above[1:] & ~above[:-1])


class _Anderson:
    """Extrapolates a map to its fixed point from its last few arguments and values (Anderson 1965)."""

    def __init__(self) -> None:
        self._starts: list[np.ndarray] = []
        self._ends: list[np.ndarray] = []

    def __len__(self) -> int:
        return len(self._starts)

    def add(self, start: np.ndarray, end: np.ndarray) -> None:
        self._starts.append(start)
        self._ends.append(end)

    def extrapolate(self, weights: np.ndarray) -> np.ndarray:
        ends, end = np.array(self._ends[-MEMORY:]), self._ends[-1]
        residuals = (ends - self._starts[-MEMORY:]) * weights
        mixture = np.linalg.lstsq((residuals[1:] - residuals[:-1]).T, residuals[-1], rcond=1e-8)[0]
        jump = mixture @ (ends[:-1] - ends[1:])
        # A concentration keeps its sign. Shortening the whole jump keeps conserved totals too.
        towards_zero = (jump * end < 0) & (ends * end > 0).all(axis=0) & (np.abs(end) * weights > 1e-4)
        excess = np.append(np.abs(jump[towards_zero] / end[towards_zero]) / 0.9, 1.0).max()
        return end + jump / max(excess, np.abs(jump * weights).max() / LONGEST_JUMP)

    def multiplier(self, weights: np.ndarray) -> float:
        """The largest factor by which the map stretches a direction in which the last starts differ.

        Extrapolation finds a cycle that repels as readily as one that attracts.
        """
        if len(self._starts) < 2:
            return 0.0
        starts, ends = (np.array(each[-MEMORY - 1 :]) * weights for each in (self._starts, self._ends))
        left, lengths, directions = np.linalg.svd(starts[:-1] - starts[-1], full_matrices=False)
        clear = lengths > 3e-5  # the rest is the solver's noise
        images = (left[:, clear] / lengths[clear]).T @ (ends[:-1] - ends[-1])
        return float(np.abs(np.linalg.eigvals(images @ directions[clear].T)).max(initial=0.0))


def _crossing(rows: np.ndarray, index: int, level: float) -> np.ndarray:
    """The row at which the first variable passes `level`, after row `index`."""
    near = _around(rows, index)
    values = near[:, 1].tolist()
    if not (_is_regular(values) and _is_regular(near[:, 0].tolist())):
        near = rows[index : index + 2]
        values = near[:, 1].tolist()
    # While the variable rises, every column is a function of it. Plain floats are quicker at this size.
    weights = [math.prod((level - b) / (a - b) for b in values if b != a) for a in values]
    return weights @ near


def _trough(rows: np.ndarray, period: float, is_smooth: bool) -> float:
    """When the first variable is lowest, which is between the solver's steps."""
    index = int(rows[:, 1].argmin())
    near = _around(rows, index)[:, :2]
    if not is_smooth and not _is_regular(near[:, 0].tolist()):
        return rows[index, 0] + 1e-4 * period  # safely after the event that made this corner
    middle, lowest = rows[index, :2]
    # Where the steps are short, the solver's noise would show in the slope: fit the whole bottom.
    above = np.flatnonzero(rows[:, 1] - lowest > 1e-3 * min(abs(lowest), np.ptp(rows[:, 1])))
    first, last = above[above < index].max(initial=0), above[above > index].min(initial=len(rows) - 1)
    near = rows[first : last + 1, :2] if last - first > STENCIL else near
    unit = np.abs(near[:, 0] - middle).max()
    polynomial = np.linalg.lstsq(np.vander((near[:, 0] - middle) / unit, STENCIL), near[:, 1])[0]
    turns = np.roots(np.polyder(polynomial))
    place = np.real(turns[np.abs(turns).argmin()]) if len(turns) else 0.0
    return middle + unit * (place if abs(place) <= 1 else 0.0)


def _interpolated(rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The rows at `times`, by Lagrange's formula through the nearest steps."""
    first = np.clip(np.searchsorted(rows[:, 0], times) - STENCIL // 2, 0, len(rows) - STENCIL)
    near = first + np.arange(STENCIL)[:, None]
    nodes, diagonal = rows[near, 0], np.arange(STENCIL)
    gaps = nodes[:, None] - nodes
    gaps[diagonal, diagonal] = 1
    ratios = (times - nodes) / gaps
    ratios[diagonal, diagonal] = 1
    return (ratios.prod(axis=1).T[:, None, :] @ rows.take(near.T, axis=0))[:, 0]


def _evened(rows: np.ndarray) -> np.ndarray:
    """Without the minute steps that the solver takes at each restart, which would magnify its noise."""
    gaps = np.diff(rows[:, 0])
    around = np.convolve(gaps, np.ones(9) / 9)[4:-4]
    return rows[np.append(True, gaps * 50 > around)]


def _around(rows: np.ndarray, index: int) -> np.ndarray:
    first = max(min(index - STENCIL // 2 + 1, len(rows) - STENCIL), 0)
    return rows[first : first + STENCIL]


def _is_regular(nodes: list[float]) -> bool:
    """Whether the nodes ascend evenly enough for a polynomial. An event's two rows do not."""
    gaps = [after - before for before, after in pairwise(nodes)]
    return min(gaps) * 100 > max(gaps) > 0
