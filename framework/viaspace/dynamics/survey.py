"""What a model does when left to itself, and over what time span that shows."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from viaspace.dynamics.courses import largest_of_kind
from viaspace.dynamics.cycles import Cycle, CycleDetector
from viaspace.dynamics.equilibria.courses import volumes
from viaspace.dynamics.oscillation import CycleRule
from viaspace.errors import SimulationFailed
from viaspace.model import ConstraintBroken, Simulation, Simulator
from viaspace.model.solver import STRIDE
from viaspace.simulation import SingleRun, Steps

LONGEST = 1e10  # time scales
MOST_STEPS = 150_000
CYCLES_SHOWN = 10
CYCLES_KEPT = 25
SETTLED_WITHIN = 0.02  # of a variable's range
UNBOUNDED = 1e30  # times the initial sizes; a seed may grow into a mole of molecules
PUSH = 0.97
ALIKE = 2e-3  # peaks that differ by less make no longer cycle: under forcing, solver noise repeats too
STRICT = CycleRule(math.inf, settling_tolerance=2e-4)
LENIENT = CycleRule(math.inf)  # for a forced model, whose cycle has to last through the whole watch


@dataclass(frozen=True)
class Behaviour:
    kind: Literal["oscillates", "settles", "keeps changing", "blows up"]
    span: float
    """A time span that shows it."""
    period: float = math.nan
    variable: str | None = None
    """The variable that shows the oscillation most clearly."""
    settled_by: float = math.nan
    is_forced: bool = False
    """Whether its rates or events depend on the time."""
    broken: str | None = None
    """The message of a constraint of the model that ended the survey."""

    def describe(self) -> str:
        does = {
            "oscillates": f"oscillates with period {self.period:.5g} (in {self.variable})",
            "settles": f"settles to a steady state; its time courses show by time {self.span:g}",
            "blows up": f"blows up after time {self.span:g}",
            "keeps changing": "keeps changing, without a steady state or a regular cycle; "
            f"time {self.span:g} shows how",
        }[self.kind]
        does += f"; then the simulation ends. {self.broken.rstrip('.')}" if self.broken else ""
        return f"is forced by an input that depends on time, and {does}" if self.is_forced else does


def survey(simulator: Simulator) -> Behaviour:
    """Follow a simulator with nothing varied until it cycles, rests or breaks down."""
    return replace(_surveyed(simulator, simulator.time_scale()), is_forced=simulator.model.is_forced)


def _surveyed(simulator: Simulator, time_scale: float) -> Behaviour:
    end = LONGEST * time_scale
    behaviour = _Watch(end).behaviour(simulator)
    if behaviour is None:  # it starts at rest, so its time scale shows only in the return from a push
        with suppress(SimulationFailed):
            if (pushed := _Watch(end, PUSH).behaviour(simulator)) and pushed.kind == "settles":
                return pushed
        return Behaviour("settles", _rounded(time_scale))
    if behaviour.kind == "blows up":  # solver noise can too, as in a compartment that keeps shrinking
        solver = simulator.solver
        tighter = {
            "relative_tolerance": solver.relative_tolerance / 100,
            "absolute_tolerance": solver.absolute_tolerance / 1e4,
        }
        careful = Simulator(simulator.model, (), simulator.fixed, solver.model_copy(update=tighter))
        with suppress(SimulationFailed):
            return _Watch(end).behaviour(careful) or behaviour
    return behaviour


class _Watch:
    """One run of a model, up to the time `end` at the most."""

    def __init__(self, end: float, push: float = 1.0) -> None:
        self._end, self._push = end, push
        self._pieces: list[np.ndarray] = []
        self._sizes = self._floors = np.empty(0)

    def behaviour(self, simulator: Simulator) -> Behaviour | None:
        """None if nothing moves."""
        try:
            return simulator.evaluate((), self._oscillation) or self._transient(broke_down=False)
        except SimulationFailed as failure:
            if len(self._pieces) < 2:
                raise
            if isinstance(failure, ConstraintBroken):
                before = self._transient(broke_down=False)
                return before and replace(before, broken=str(failure))
            return self._transient(broke_down=True)

    def _oscillation(self, simulation: Simulation) -> Behaviour | None:
        """Collect the time course, and give the oscillation if there is one."""
        model, run = simulation.model, SingleRun(simulation)
        variables = model.states or model.variables
        for number, name in enumerate(model.states if self._push != 1 else ()):
            simulation[name] *= self._push ** (1 + number % 3)
        start = simulation.sample([0.0], variables)[0]
        scales = dict(zip(run.states, (run.scales() / volumes(run))[0].tolist(), strict=True))
        sizes = largest_of_kind(model, variables, np.abs(start))
        self._sizes = np.where(sizes > 0, sizes, [scales.get(name, 0.0) for name in variables])
        self._pieces, self._floors = [np.append(0.0, start)[None]], 1e-12 * sizes
        if not variables:
            return None
        detector, size = CycleDetector(len(variables)), 30
        candidate, misses, looks = None, 0, []
        while not simulation.has_reached(self._end) and sum(map(len, self._pieces)) < MOST_STEPS:
            # The solver takes its first step from the end time, so a far one would hide a quick start.
            until = min(max(STRIDE * simulation.time, self._end / LONGEST), self._end)
            self._pieces.append(rows := simulation.steps(until, variables, size))
            if self._is_unbounded(rows[:, 1:]):
                return None
            starts = len(rows) * np.arange(len(variables) + 1)  # each variable is read as a run of its own
            detector.feed(Steps(np.tile(rows[:, 0], len(variables)), rows[:, 1:].T.ravel(), starts))
            cycles = Cycle(*detector.cycles(ALIKE))
            looks.append((simulation.time, cycles.period / cycles.peaks))
            latest = _agreed(cycles, variables, simulation.time, LENIENT if model.is_forced else STRICT)
            misses, size = 0 if latest else misses + 1, size + size // 4
            if latest is None:  # over the long watch of a forced model, one look may meet solver noise
                candidate = candidate if model.is_forced and misses < 2 else None
            elif candidate is None or abs(latest.period / candidate.period - 1) > 1e-3:
                candidate = _from_onset(latest, looks, variables) if model.is_forced else latest
            elif model.is_forced:  # its input may change at any time
                candidate = replace(candidate, period=latest.period)
            # A model may start on a cycle that repels, so a cycle has to last.
            elif simulation.time > candidate.settled_by + CYCLES_KEPT * latest.period:
                break
        return None if misses and simulation.has_reached(self._end) else candidate

    def _is_unbounded(self, values: np.ndarray) -> bool:
        return bool(((np.abs(values) > UNBOUNDED * self._sizes) & (self._sizes > 0)).any())

    def _transient(self, broke_down: bool) -> Behaviour | None:
        course = np.concatenate(self._pieces)
        times, values = course[:, 0], course[:, 1:]
        end, ranges, is_unbounded = times[-1], np.ptp(values, axis=0), self._is_unbounded(values[-1])
        moving = ranges > 1e-5 * np.abs(values).max(axis=0) + self._floors
        if not moving.any():
            return None
        values, ranges, sizes = values[:, moving], ranges[moving], self._sizes[moving]
        away = np.abs(values - values[-1]) > SETTLED_WITHIN * ranges
        settling = times[np.minimum(len(times) - away[::-1].argmax(axis=0), len(times) - 1)]
        resting = settling < end / 10
        growths = np.abs(values) / np.where(sizes > 0, sizes, np.abs(values).max(axis=0))
        growth = np.maximum.accumulate(np.maximum(growths.max(axis=1), 1.0))
        grown, is_steady = growth > 100, growth < 100 * np.interp(times / 2, times, growth)
        if (is_unbounded and not is_steady[-1]) or (
            broke_down and grown[-1] and not resting[growths[-1].argmax()]
        ):
            # From here on it grows a hundredfold while the time doubles.
            onset = grown.argmax() - 1 if is_steady[-1] else np.flatnonzero(is_steady)[-1]
            return Behaviour("blows up", _rounded(times[max(onset, 1)], math.floor))
        if resting.any():
            # One very slow variable must not squeeze all the others into the first instant.
            span = min(settling[resting].max(), 30 * np.median(settling[resting]))
            return Behaviour("settles" if resting.all() else "keeps changing", _rounded(span))
        turns = np.count_nonzero(np.diff(np.sign(np.diff(values, axis=0)), axis=0), axis=0).max()
        if turns > 4 * CYCLES_SHOWN:
            return Behaviour("keeps changing", _rounded(end * 2 * CYCLES_SHOWN / turns))
        span = np.interp(100, growth, times) if grown.any() else 0.9 * end
        if not values[0].any():  # what grows from nothing has no size to pass, and is alike at any span
            span = min(span, 100 * max(times[values.any(axis=1).argmax()], self._end / LONGEST))
        return Behaviour("keeps changing", _rounded(span, math.floor))


def _agreed(cycles: Cycle[np.ndarray], variables: list[str], now: float, rule: CycleRule) -> Behaviour | None:
    """A cycle that most of the swinging variables agree on."""
    swinging = cycles.goes_on(now) & (cycles.relative_amplitude > rule.amplitude_floor)
    settled = swinging & rule.accepts(cycles)
    if 2 * settled.sum() <= swinging.sum():
        return None
    full = settled & (cycles.period > 0.99 * cycles.period[settled].max())  # symmetry can halve a period
    clearest = min(
        np.flatnonzero(full),
        key=lambda each: (cycles.peaks[each], -round(cycles.relative_amplitude[each], 1)),
    )
    period = float(cycles.period[clearest])
    return Behaviour("oscillates", _rounded(CYCLES_SHOWN * period), period, variables[clearest], now)


def _from_onset(cycle: Behaviour, looks: list[tuple[float, np.ndarray]], variables: list[str]) -> Behaviour:
    """An input may start late, so the span takes in the time before the peaks came at their present pace."""
    column, onset = variables.index(str(cycle.variable)), cycle.settled_by
    for time, paces in reversed(looks):
        if not abs(paces[column] / looks[-1][1][column] - 1) < 0.1:
            break
        onset = time
    return replace(cycle, span=_rounded(onset + cycle.span)) if onset > cycle.span else cycle


def _rounded(time: float, direction: Callable[[float], int] = math.ceil) -> float:
    """To two significant digits."""
    unit = 10.0 ** (math.floor(math.log10(max(time, 1e-300))) - 1)
    return float(f"{direction(time / unit) * unit:.2g}")
