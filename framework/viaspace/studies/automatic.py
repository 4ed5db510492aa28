"""The study that a model gets when the user gives none: keep what it does, and vary what matters most."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from viaspace.driver import Driver, Execution, Task
from viaspace.dynamics import Behaviour, survey
from viaspace.errors import UserError, listing, suggestion
from viaspace.model import Model, Simulation, SolverOptions
from viaspace.model.formulas import exponents, used_names
from viaspace.plugins import build, installed
from viaspace.studies.box import Box, Parameter
from viaspace.studies.cost import Cost
from viaspace.studies.setup import Setup

log = logging.getLogger("viaspace")

EFFORT = 10  # minutes of one core
PERIOD_WITHIN = 0.1
CATCH_UP = 5  # periods
PROBE = 1.5  # the factor by which each constant is raised and lowered to measure its influence
WORTH_COMPILING = 2000  # constants × states, from which libRoadRunner takes longer over those probes


def chosen_cost(given: Mapping[str, Any], setup: Setup) -> dict[str, Any]:
    """A cost table. Unless `given` names a cost, it keeps the model's own behaviour, with `given` on top."""
    if "use" in given:
        return dict(given)
    keys = [key for name in ("time-course", "period") for key in installed().find("cost", name).model_fields]
    if unknown := [key for key in given if key not in keys]:
        raise UserError(f"Unknown key 'cost.{unknown[0]}'. {suggestion(unknown[0], keys)}")
    simulator = setup.reference()
    behaviour = survey(simulator)
    log.info("At its own values %s %s.", simulator.model.name, behaviour.describe())
    if behaviour.kind != "oscillates" or (
        behaviour.is_forced and simulator.evaluate((), partial(_follows_its_input, behaviour))
    ):
        log.info("Viable will mean that its time courses stay within 10% of their range.")
        return {"use": "time-course", "until": behaviour.span, **given}
    log.info("Viable will mean that this period stays within 10%.")
    period = float(f"{behaviour.period:.5g}")
    table = {
        "use": "period",
        "variable": behaviour.variable,
        "range": [float(f"{period * (1 + sign * PERIOD_WITHIN):.6g}") for sign in (-1, 1)],
        "horizon": float(f"{max(100 * period, 2 * behaviour.settled_by):.5g}"),
    }
    cost = build("cost", table)
    if not simulator.evaluate((), cost.evaluate) < cost.threshold:  # an irregular transient misleads them
        table["early_exits"] = False
    return table | dict(given)


def _follows_its_input(behaviour: Behaviour, simulation: Simulation) -> bool:
    """Whether a cycle that is put out of phase soon catches up. Its period is then that of the input."""
    states, period = simulation.model.states, behaviour.period
    simulation.advance(behaviour.settled_by)
    cycle = simulation.sample(simulation.time + np.linspace(0, period, 61), states)
    swings = np.ptp(cycle, axis=0)
    repeats = np.abs(cycle[-1] - cycle[0]) < 0.01 * swings
    for name, value, is_moved in zip(states, cycle[23].tolist(), repeats, strict=True):
        if is_moved:
            simulation[name] = value
    later = simulation.sample(simulation.time + period * (CATCH_UP + np.linspace(0, 1, 61)), states)
    return bool((np.abs(later - cycle) <= 0.05 * swings)[:, repeats].mean(axis=0).min(initial=1.0) > 0.9)


def chosen_parameters(cost: Cost, setup: Setup, most: float) -> dict[str, Parameter]:
    """The positive constants, each over a decade either side; of too many, those that move the cost most."""
    model = setup.require_model()
    fixed = {model.settable(name).name for name in setup.fixed}
    own = {name: value for name, value in _constants(model).items() if name not in fixed}
    if not own:
        raise UserError(
            f"{model.name} has no positive constant, so there is nothing to choose. "
            "Write a study that names the parameters to vary under [parameters]."
        )
    decades = {name: Parameter(range=(_tidy(value / 10), _tidy(value * 10))) for name, value in own.items()}
    if len(own) <= most:
        log.info("Varying all %d of its constants over a decade either side.", len(own))
        return decades
    influence = _influence(cost, replace(setup, box=Box(decades)), np.array([*own.values()]))
    ranked = sorted(influence, key=lambda name: -influence[name])[: int(most)]
    chosen = {name: decades[name] for name in own if name in ranked}
    log.info(
        "Varying the %d most influential of its %d constants over a decade either side: %s. "
        "--vary all takes the rest too.",
        len(chosen),
        len(own),
        listing(chosen),
    )
    return chosen


def _constants(model: Model) -> dict[str, float]:
    document = model.document()
    eligible = used_names(document.getModel()) - exponents(document.getModel())
    values = {name: model.quantities[name].declared or 0.0 for name in model.constants if name in eligible}
    return {name: value for name, value in values.items() if 1e-300 < value < 1e300}


def _influence(cost: Cost, setup: Setup, own: np.ndarray) -> dict[str, float]:
    """The model alone chooses the simulator, so that the study is the same whichever then runs it."""
    use = "auto" if len(own) * len(setup.require_model().states) > WORTH_COMPILING else "roadrunner"
    setup = replace(setup, solver=(setup.solver or SolverOptions()).model_copy(update={"use": use}))
    cost = cost.resolved(setup)
    factors = PROBE ** np.concatenate([np.zeros((1, len(own))), np.eye(len(own)), -np.eye(len(own))])
    task = Task(cost.bind_batch(setup), vectorized=True)
    with Driver(task, Execution(1, inline=True), label="Ranking constants", total=len(factors)) as driver:
        costs = np.nan_to_num(driver.map(own * factors).values[:, 0], nan=1e100, posinf=1e100)
    changes = np.abs(costs[1:] - costs[0]).reshape(2, -1) / (abs(cost.threshold) or 1.0)
    return dict(zip(setup.box.names, changes.sum(axis=0).tolist(), strict=True))


def _tidy(value: float) -> float:
    return float(f"{value:.12g}")
