"""A first look at a model: what it holds, and what it does at its own values."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from viaspace.dynamics import Behaviour, survey
from viaspace.errors import SimulationFailed, UserError
from viaspace.model import Model, load_model
from viaspace.model.sources import Source
from viaspace.runs import Result
from viaspace.settings import overridden
from viaspace.studies.keys import ValueKeys
from viaspace.studies.setup import Setup

MOST_POINTS = 10_000_000


@dataclass(frozen=True, repr=False)
class Inspection(Result):
    model: Model
    quantities: pd.DataFrame
    """The name, kind and initial value of everything in the model, and what sets it."""
    behaviour: Behaviour | None
    obstacle: str | None = None
    """Why the model could not be simulated, if so."""

    def summary(self) -> dict[str, Any]:
        by_kind = self.quantities.groupby(self.quantities["kind"].str.removeprefix("local "))
        tables = {kind: rows.to_dict("records") for kind, rows in by_kind}
        return {
            "model": self.model.name,
            "origin": dict(self.model.origin),
            "species": tables.get("species", []),
            "parameters": tables.get("parameter", []),
            "compartments": tables.get("compartment", []),
            "variables": self.model.variables,
            "reactions": self.model.reactions,
            "behaviour": asdict(self.behaviour) if self.behaviour else None,
            "obstacle": self.obstacle,
        }

    def describe(self) -> str:
        model = self.model
        does = f"At its own values it {self.behaviour.describe()}." if self.behaviour else self.obstacle
        table = self.quantities.to_string(index=False, na_rep="", float_format="{:.6g}".format)
        size = f"{len(model.variables)} variables, {len(model.reactions)} reactions"
        return f"{model.name}: {size}.\n{does}\n\n{table}"


def inspect(model: Source | Model, *, settings: Mapping[str, Any] | None = None) -> Inspection:
    """List a model's species and parameters, and find whether it settles, oscillates or blows up."""
    model = load_model(model)
    setup = _setup(model, settings)
    quantities = model.quantities.values()
    values = {each.name: each.declared for each in quantities if each.set_by == "value"}
    behaviour, obstacle = None, None
    try:
        simulator = setup.reference()
        settable = [each.name for each in quantities if each.set_by != "assignment rule"]
        values = dict(zip(settable, simulator.own_values(settable).tolist(), strict=True))
        behaviour = survey(simulator)
    except (UserError, SimulationFailed) as error:
        obstacle = f"It cannot be simulated. {error}"
    rows = [(each.name, each.kind, values.get(each.name), each.set_by) for each in quantities]
    table = pd.DataFrame(rows, columns=["name", "kind", "value", "set_by"]).astype(
        {"value": float, "kind": str}
    )
    return Inspection(model, table, behaviour, obstacle)


def simulate(
    model: Source | Model,
    until: float | None = None,
    points: int = 201,
    parameters: Mapping[str, float] | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """A time course: `time`, then each variable. Without `until`, over a span that shows what it does."""
    if until is not None and not 0 < until < np.inf:
        raise UserError(f"The end time is {until}; give a positive number.")
    if not 2 <= points <= MOST_POINTS:
        raise UserError(f"The number of points is {points}; give between 2 and {MOST_POINTS:,}.")
    model = load_model(model)
    simulator = _setup(model, settings, parameters).reference()
    times = np.linspace(0, survey(simulator).span if until is None else until, points)
    course = simulator.evaluate((), lambda simulation: simulation.sample(times))
    return pd.DataFrame(np.column_stack([times, course]), columns=["time", *model.variables])


def _setup(
    model: Model, settings: Mapping[str, Any] | None, parameters: Mapping[str, float] | None = None
) -> Setup:
    return ValueKeys.parse(overridden({"fixed": dict(parameters or {})}, settings or {})).setup(model)
