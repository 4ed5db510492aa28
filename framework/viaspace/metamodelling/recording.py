"""What a sweep records of each run: one limit cycle, or a time course."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from viaspace.driver import Task
from viaspace.dynamics import Behaviour, largest_of_kind, survey
from viaspace.dynamics.converged import NO_CYCLE as NO_CYCLE
from viaspace.dynamics.converged import CycleSampler
from viaspace.errors import SimulationFailed, UserError, listing
from viaspace.metamodelling.curves import Curves
from viaspace.metamodelling.settings import SweepSettings
from viaspace.model import Simulation, Simulator
from viaspace.simulation import Runs
from viaspace.simulation.compiled import Observe
from viaspace.studies import Setup

HORIZON, WARM_UP = 300, 5  # in periods of the surveyed cycle
log = logging.getLogger("viaspace")


@dataclass(frozen=True)
class Recording:
    """Settings with nothing left open, and what gives each run's period and then its values."""

    settings: SweepSettings
    variables: list[str]
    times: np.ndarray
    observer: Callable[[float], Observe]
    """For a tolerance of the cycle."""

    @property
    def width(self) -> int:
        return 1 + len(self.variables) * len(self.times)

    def task(self, setup: Setup, tolerance: float | None = None) -> Task:
        observe, shape = self.observer(tolerance or self.settings.tolerance), (self.width,)
        return Task(
            partial(setup.compiled().evaluate, observe=observe, shape=shape), self.width, vectorized=True
        )

    def has_result(self, values: np.ndarray) -> np.ndarray:
        return np.isfinite(values[:, 1:]).all(axis=1) & (values[:, 0] != NO_CYCLE)

    def curves(self, values: np.ndarray) -> Curves:
        courses = values[:, 1:].reshape(len(values), len(self.variables), len(self.times))
        periods = values[:, 0] if self.settings.record == "cycle" else None
        return Curves(courses, self.variables, self.times, periods)


def plan_recording(setup: Setup, settings: SweepSettings) -> Recording:
    """Fill in the open settings from what the model does."""
    model = setup.require_model()
    for name in [*(settings.variables or ()), *filter(None, [settings.align])]:
        model.selection(name)
    changing = [name for name in model.variables if model.quantities[name].changes]
    if not (variables := settings.variables or changing):
        raise UserError(f"No species of {model.name} changes. Name what to record in sweep.variables.")
    of_course = [key for key in ("until", "times") if getattr(settings, key) is not None]
    of_cycle = [key for key in ("align", "horizon") if getattr(settings, key) is not None]
    record = settings.record or ("time-course" if of_course else "cycle" if of_cycle else None)
    if record == "cycle" and of_course:
        raise UserError(
            f"sweep.{of_course[0]} belongs to a time course, but a cycle is recorded. "
            'Remove it, or set sweep.record = "time-course".'
        )
    if record == "time-course" and of_course:
        return _time_course(settings, variables, settings.until)
    simulator, behaviour = _surveyed(setup, wants_cycle=record == "cycle")
    if record == "time-course" or (record is None and behaviour.kind != "oscillates"):
        return _time_course(settings, variables, behaviour.span)
    return _cycle(settings, variables, simulator, behaviour)


def _surveyed(setup: Setup, wants_cycle: bool) -> tuple[Simulator, Behaviour]:
    """The model at its own values or, where those will not do, in the middle of the box."""
    middle = setup.box.values_of(setup.box.from_cube(np.full(setup.box.dimension, 0.5)))
    simulator = setup.reference()
    own = setup.box.points_of(simulator.own_values(setup.box.names))
    if setup.box.contains(own):
        behaviour = _survey(simulator)
        if behaviour.kind == "oscillates" or not wants_cycle:
            return simulator, behaviour
    simulator = setup.reference(dict(zip(setup.box.names, middle.tolist(), strict=True)))
    return simulator, _survey(simulator)


def _survey(simulator: Simulator) -> Behaviour:
    try:
        return survey(simulator)
    except SimulationFailed as error:
        raise UserError(
            f"{simulator.model.name} cannot be simulated to see what it does. {error} "
            "Repair the model, or give sweep.until."
        ) from None


def _time_course(settings: SweepSettings, variables: list[str], until: Any) -> Recording:
    times = np.array(settings.times) if settings.times else np.linspace(0, until, settings.points)

    def courses(runs: Runs) -> np.ndarray:
        values = runs.sample(times, variables).mT.reshape(len(runs), -1)
        return np.column_stack([np.full(len(runs), np.nan), values])

    chosen = {"record": "time-course", "variables": variables, "until": until, "align": None, "horizon": None}
    return Recording(settings.model_copy(update=chosen), variables, times, lambda _: courses)


def _cycle(
    settings: SweepSettings, variables: list[str], surveyed: Simulator, behaviour: Behaviour
) -> Recording:
    model, align, horizon, warm_up = surveyed.model, settings.align, settings.horizon, 0.0
    if behaviour.kind == "oscillates":
        # An input may start late, so a forced model is not read before its cycle has shown.
        warm_up = behaviour.settled_by if behaviour.is_forced else WARM_UP * behaviour.period
        horizon = horizon or float(f"{max(HORIZON * behaviour.period, 2 * warm_up):.3g}")
        candidates = list(dict.fromkeys([*variables, str(behaviour.variable)]))
        curves = surveyed.evaluate((), lambda simulation: _late_period(simulation, behaviour, candidates))
        noise = 1e-6 * largest_of_kind(model, candidates, np.abs(curves).max(axis=1))
        drifts = np.abs(curves[:, -1] - curves[:, 0]) > 0.1 * np.ptp(curves, axis=1) + noise
        align = align or candidates[int(np.argmax(_sinusoidal_share(curves[:, :-1]) * ~drifts))]
        drifting = [name for name, drifted in zip(variables, drifts, strict=False) if drifted]
        if drifting and settings.variables is None:
            log.warning("Not recorded, as they do not repeat from cycle to cycle: %s.", listing(drifting))
            variables = [name for name in variables if name not in drifting]
    if align is None or horizon is None:
        raise UserError(
            f"{model.name} oscillates neither at its own values nor in the middle of the box. To look for "
            'cycles elsewhere give sweep.align and sweep.horizon; or set sweep.record = "time-course".'
        )
    sampler = partial(CycleSampler, model, variables, align, settings.points, horizon, warm_up=warm_up)
    chosen = {"record": "cycle", "variables": variables, "align": align, "horizon": horizon}
    phases = np.arange(settings.points) / settings.points
    return Recording(settings.model_copy(update=chosen), variables, phases, sampler)


def _late_period(simulation: Simulation, behaviour: Behaviour, variables: list[str]) -> np.ndarray:
    simulation.advance(behaviour.settled_by + 20 * behaviour.period, pieces=32)
    return simulation.sample(simulation.time + np.linspace(0, behaviour.period, 257), variables).T


def _sinusoidal_share(curves: np.ndarray) -> np.ndarray:
    """The first harmonic's share of each curve's swing. The higher, the clearer is its one minimum."""
    spectrum = np.abs(np.fft.rfft(curves))
    swing = spectrum[:, 1:].sum(axis=1) + 0.02 * spectrum[:, 0]  # a faint ripple counts for little
    return spectrum[:, 1] / np.maximum(swing, np.finfo(float).tiny)
