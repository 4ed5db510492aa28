"""The study that a model gets when the user gives none: keep what it does, and vary what matters most."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from viaspace.driver import Driver, Execution, Task
from viaspace.dynamics import survey
from viaspace.errors import UserError, listing
from viaspace.model import Model
from viaspace.model.formulas import exponents, used_names
from viaspace.plugins import build
from viaspace.studies.box import Box, Parameter
from viaspace.studies.cost import Cost
from viaspace.studies.setup import Setup

log = logging.getLogger("viaspace")

MOST_PARAMETERS = 12
DEFAULT_BUDGET = 200_000
PERIOD_WITHIN = 0.1
PROBE = 1.5  # the factor by which each constant is raised and lowered to measure its influence
NO_INFLUENCE = 1e-4  # of the threshold; solver noise stays below it


def chosen_cost(given: Mapping[str, Any], setup: Setup) -> dict[str, Any]:
    """A cost table. Unless `given` names a cost, it keeps the model's own behaviour, with `given` on top."""
    if "use" in given:
        return dict(given)
    simulator = setup.reference()
    behaviour = survey(simulator)
    log.info("At its own values %s %s.", simulator.model.name, behaviour.describe())
    if behaviour.kind != "oscillates":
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


def chosen_parameters(cost: Cost, setup: Setup) -> dict[str, Parameter]:
    """The positive constants that move the cost most, each over a decade either side of its value."""
    model = setup.require_model()
    fixed = {model.settable(name).name for name in setup.fixed}
    own = {name: value for name, value in _constants(model).items() if name not in fixed}
    decades = {name: Parameter(range=(_tidy(value / 10), _tidy(value * 10))) for name, value in own.items()}
    influence = _influence(cost, replace(setup, box=Box(decades)), np.array([*own.values()])) if own else {}
    ranked = sorted(influence, key=lambda name: -influence[name])[:MOST_PARAMETERS]
    chosen = {name: decades[name] for name in own if name in ranked and influence[name] > NO_INFLUENCE}
    if not chosen:
        raise UserError(
            f"No positive constant of {model.name} changes what it does, so there is nothing to choose. "
            "Write a study that names the parameters to vary under [parameters]."
        )
    log.info(
        "Varying the %d most influential of its %d constants over a decade either side: %s.",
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
    cost = cost.resolved(setup)
    factors = PROBE ** np.concatenate([np.zeros((1, len(own))), np.eye(len(own)), -np.eye(len(own))])
    task = Task(cost.bind_batch(setup), vectorized=True)
    with Driver(task, Execution(1, inline=True), label="Ranking constants", total=len(factors)) as driver:
        costs = np.nan_to_num(driver.map(own * factors).values[:, 0], nan=1e100, posinf=1e100)
    changes = np.abs(costs[1:] - costs[0]).reshape(2, -1) / (abs(cost.threshold) or 1.0)
    return dict(zip(setup.box.names, changes.sum(axis=0).tolist(), strict=True))


def _tidy(value: float) -> float:
    return float(f"{value:.12g}")
