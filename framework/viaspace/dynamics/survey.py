"""What a model does when left to itself, and over what time span that shows."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

from viaspace.dynamics.cycles import Cycle, Swings
from viaspace.dynamics.oscillation import CycleRule
from viaspace.errors import SimulationFailed
from viaspace.model import Simulation, Simulator

END_OF_TIME = 1e9
MOST_STEPS = 150_000
CYCLES_SHOWN = 10
CYCLES_KEPT = 25
SETTLED_WITHIN = 0.02  # of a variable's range
UNBOUNDED = 1e12  # times the initial size of the state
PUSH = 0.97
STRICT = CycleRule(END_OF_TIME, settling_tolerance=2e-4)


@dataclass(frozen=True)
class Behaviour:
    kind: Literal["oscillates", "settles", "keeps changing", "blows up"]
    span: float
    """A time span that shows it."""
    period: float = math.nan
    variable: str | None = None
    """The variable that shows the oscillation most clearly."""
    settled_by: float = math.nan

    def describe(self) -> str:
        if self.kind == "oscillates":
            return f"oscillates with period {self.period:.5g} (in {self.variable})"
        if self.kind == "settles":
            return f"settles to a steady state; its time courses show by time {self.span:g}"
        if self.kind == "blows up":
            return f"blows up after time {self.span:g}"
        return f"keeps changing, without a steady state or a regular cycle; time {self.span:g} shows how"


def survey(simulator: Simulator) -> Behaviour:
    """Follow a simulator with nothing varied until it cycles, rests or breaks down."""
    behaviour = _observed(simulator)
    if behaviour is None:  # it starts at rest, so its time scale shows only in the return from a push
        with suppress(SimulationFailed):
            if (pushed := _observed(simulator, PUSH)) and pushed.kind == "settles":
                return pushed
        return Behaviour("settles", 1.0)
    if behaviour.kind == "blows up":  # solver noise can too, as in a compartment that keeps shrinking
        solver = simulator.solver
        tighter = {
            "relative_tolerance": solver.relative_tolerance / 100,
            "absolute_tolerance": solver.absolute_tolerance / 1e4,
        }
        careful = Simulator(simulator.model, (), simulator.fixed, solver.model_copy(update=tighter))
        with suppress(SimulationFailed):
            return _observed(careful) or behaviour
    return behaviour


def _observed(simulator: Simulator, push: float = 1.0) -> Behaviour | None:
    """None if nothing moves."""
    pieces: list[np.ndarray] = []
    try:
        oscillation = simulator.evaluate((), lambda simulation: _follow(simulation, pieces, push))
    except SimulationFailed:
        if len(pieces) < 2:
            raise
        return _transient(np.concatenate(pieces), broke_down=True)
    return oscillation or _transient(np.concatenate(pieces), broke_down=False)


def _follow(simulation: Simulation, pieces: list[np.ndarray], push: float) -> Behaviour | None:
    """Collect the time course in `pieces`, and give the oscillation if there is one."""
    variables = simulation.model.states or simulation.model.variables
    for number, name in enumerate(simulation.model.states if push != 1 else ()):
        simulation[name] *= push ** (1 + number % 3)
    start = simulation.sample([0.0], variables)[0]
    pieces[:] = [np.append(0.0, start)[None]]
    swings, size, candidate = {name: Swings() for name in variables}, 30, None
    while simulation.time < END_OF_TIME and sum(map(len, pieces)) < MOST_STEPS:
        pieces.append(rows := simulation.steps(END_OF_TIME, variables, size))
        if np.abs(rows[:, 1:]).max(initial=0.0) > UNBOUNDED * np.abs(start).max(initial=1.0):
            return None
        for column, each in enumerate(swings.values(), 1):
            each.feed(rows[:, 0], rows[:, column])
        # A model may start on a cycle that repels, so a cycle has to last.
        latest = _oscillation(swings, simulation.time)
        if latest is None or candidate is None or abs(latest.period / candidate.period - 1) > 1e-3:
            candidate = latest
        elif simulation.time > candidate.settled_by + CYCLES_KEPT * candidate.period:
            return candidate
        size += size // 4
    return candidate


def _oscillation(swings: dict[str, Swings], now: float) -> Behaviour | None:
    """A cycle that most of the swinging variables agree on."""
    swinging: dict[str, Cycle] = {}
    for name, each in swings.items():
        cycle = each.cycle(STRICT.settling_tolerance)
        if cycle and cycle.goes_on(now) and cycle.relative_amplitude > STRICT.amplitude_floor:
            swinging[name] = cycle
    settled = {name: cycle for name, cycle in swinging.items() if STRICT.accepts(cycle)}
    if 2 * len(settled) <= len(swinging):
        return None
    longest = max(cycle.period for cycle in settled.values())  # symmetry can halve one variable's
    full = {name: cycle for name, cycle in settled.items() if cycle.period > 0.99 * longest}
    name = min(full, key=lambda name: (full[name].peaks, -round(full[name].relative_amplitude, 1)))
    period = full[name].period
    return Behaviour("oscillates", _rounded(CYCLES_SHOWN * period), period, name, now)


def _transient(course: np.ndarray, broke_down: bool) -> Behaviour | None:
    times, values = course[:, 0], course[:, 1:]
    scale = np.abs(values[0]).max(initial=0.0) or 1.0
    end, ranges = times[-1], np.ptp(values, axis=0)
    moving = ranges > 1e-5 * np.abs(values).max(axis=0) + 1e-12 * scale
    if not moving.any():
        return None
    values, ranges = values[:, moving], ranges[moving]
    away = np.abs(values - values[-1]) > SETTLED_WITHIN * ranges
    settling = times[np.minimum(len(times) - away[::-1].argmax(axis=0), len(times) - 1)]
    resting = settling < end / 10
    largest = np.abs(values).max(axis=1)
    grown = largest > 100 * scale
    if (largest[-1] > UNBOUNDED * max(scale, 1.0) and end < END_OF_TIME / 1e3) or (
        broke_down and grown[-1] and not resting[np.abs(values[-1]).argmax()]
    ):
        return Behaviour("blows up", _rounded(times[max(grown.argmax() - 1, 1)], math.floor))
    if resting.any():
        # One very slow variable must not squeeze all the others into the first instant.
        span = min(settling[resting].max(), 30 * np.median(settling[resting]))
        return Behaviour("settles" if resting.all() else "keeps changing", _rounded(span))
    turns = np.count_nonzero(np.diff(np.sign(np.diff(values, axis=0)), axis=0), axis=0).max()
    if turns > 4 * CYCLES_SHOWN:
        return Behaviour("keeps changing", _rounded(end * 2 * CYCLES_SHOWN / turns))
    span = np.interp(100 * scale, np.maximum.accumulate(largest), times) if grown.any() else 0.9 * end
    return Behaviour("keeps changing", _rounded(span, math.floor))


def _rounded(time: float, direction: Callable[[float], int] = math.ceil) -> float:
    """To two significant digits."""
    unit = 10.0 ** (math.floor(math.log10(max(time, 1e-300))) - 1)
    return float(f"{direction(time / unit) * unit:.2g}")
