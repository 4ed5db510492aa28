"""A first look at a model: what it holds, and what it does at its own values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viaspace.dynamics import Behaviour, survey
from viaspace.errors import SimulationFailed, UserError
from viaspace.model import ConstraintBroken, Model, Simulator, load_model
from viaspace.model.loading import ModelSource
from viaspace.runs import Result
from viaspace.settings import overridden
from viaspace.simulation import SerialModel
from viaspace.studies import Study, plain_values
from viaspace.studies.keys import ValueKeys
from viaspace.studies.setup import Setup

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_POINTS = 10_000_000
MOST_PANELS = 12


@dataclass(frozen=True, repr=False)
class Inspection(Result):
    """What a model holds, and what it does at its own values."""

    model: Model
    quantities: pd.DataFrame
    """The name, kind and initial value of everything in the model, and what sets it."""
    behaviour: Behaviour | None
    obstacle: str | None = None
    """Why the model could not be simulated, if so."""
    simulator: Simulator | None = field(default=None, compare=False)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The `quantities` and, if it can be simulated, the `course` that shows its behaviour."""
        if self.behaviour is None or self.simulator is None:
            return {"quantities": self.quantities}
        times = np.linspace(0, self.behaviour.span, 1001)
        course = np.column_stack([times, self.simulator.evaluate((), lambda run: run.sample(times))])
        return {
            "quantities": self.quantities,
            "course": pd.DataFrame(course, columns=["time", *self.model.variables]),
        }

    def figure(self, ax: Axes | None = None) -> Figure:
        """The courses of the twelve variables that change most, for their size."""
        from viaspace.figures import style

        if (course := self.tables().get("course")) is None or not self.model.variables:
            return super().figure(ax)
        times, values = course.iloc[:, 0], course.iloc[:, 1:]
        change = ((values.max() - values.min()) / values.abs().max()).fillna(0.0)
        names = [name for name in values if name in change.nlargest(MOST_PANELS)]
        columns = min(len(names), 3)
        rows = -(-len(names) // columns)
        size = (style.WIDTH, 0.9 + 1.9 * rows)
        figure, panels = style.panels(rows, columns, *size, top=0.35, ax=ax, hspace=0.5, wspace=0.3)
        for axes in panels[len(names) :]:
            axes.remove()
        for number, (axes, name) in enumerate(zip(panels, names, strict=False)):
            axes.plot(times, values[name], color=style.colour(0))
            axes.set_title(style.short(name), size=style.FONT + 1, loc="left", y=1)
            axes.set_xlabel("time" if number + columns >= len(names) else "", size=style.FONT)
        return figure

    def summary(self) -> dict[str, Any]:
        by_kind = self.quantities.groupby(self.quantities["kind"].str.removeprefix("local "))
        tables = {kind: rows.to_dict("records") for kind, rows in by_kind}
        return {
            "model": self.model.name,
            "origin": dict(self.model.origin),
            "species": tables.get("species", []),
            "parameters": tables.get("parameter", []),
            "compartments": tables.get("compartment", []),
            "stoichiometries": tables.get("stoichiometry", []),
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


def inspect(model: ModelSource | Study, *, settings: Mapping[str, Any] | None = None) -> Inspection:
    """List a model's species and parameters, and find whether it settles, oscillates or blows up.

    Parameters
    ----------
    model : str, path, Study or model
        Anything that `load_model` takes, or a study, which brings its fixed values and its solver's settings.
    settings : dict, optional
        The study keys `fixed`, `missing_values` and `simulation`, as in ``{"fixed.k": 2}``.

    Returns
    -------
    Inspection
        Its quantities and its behaviour. If it cannot be simulated, `obstacle` says why.

    Examples
    --------
    >>> import viaspace
    >>> viaspace.inspect("A -> B; k * A; A = 1; B = 0; k = 2").behaviour.kind
    'settles'
    """
    setup = _setup(model, settings)
    quantities = setup.require_model().quantities.values()
    values = {each.name: each.declared for each in quantities if each.set_by == "value"}
    simulator, behaviour, obstacle = None, None, None
    try:
        simulator = setup.reference()
        settable = [each.name for each in quantities if each.set_by != "assignment rule"]
        values = dict(zip(settable, simulator.own_values(settable).tolist(), strict=True))
        behaviour = survey(simulator)
    except ConstraintBroken as error:
        obstacle = f"It does not hold at its own values. {error}"
    except (UserError, SimulationFailed) as error:
        obstacle = f"It cannot be simulated. {error}"
    rows = [(each.name, each.kind, values.get(each.name), each.set_by) for each in quantities]
    table = pd.DataFrame(rows, columns=["name", "kind", "value", "set_by"]).astype(
        {"value": float, "kind": str}
    )
    return Inspection(setup.require_model(), table, behaviour, obstacle, simulator)


def simulate(
    model: ModelSource | Study,
    until: float | None = None,
    points: int = 201,
    parameters: Mapping[str, float] | pd.Series | None = None,
    *,
    variables: Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Simulate a model from time 0, and give its time course.

    Parameters
    ----------
    model : str, path, Study or model
        Anything that `load_model` takes, or a study, which brings its fixed values and its solver's settings.
    until : float, optional
        The end time. By default it is one that shows what the model does.
    points : int
        How many evenly spaced times, from 0 to the end.
    parameters : dict or Series, optional
        Values of parameters, initial values and compartment sizes, by name. A row of a result's `points`
        or `values` will do.
    variables : list of str, optional
        Ids of species, parameters, compartments, stoichiometries or reactions. A species is given as the
        model's formulas mean it. By default they are the species and whatever is under a rate rule.
    settings : dict, optional
        The study keys `fixed`, `missing_values` and `simulation`, as in ``{"simulation.use": "roadrunner"}``.

    Returns
    -------
    DataFrame
        The column `time`, and then one for each variable.

    Examples
    --------
    >>> import viaspace
    >>> viaspace.simulate("J: -> P; k; P = 0; k = 1", 2, 3, {"k": 5}, variables=["P", "J"]).round(3)
       time     P    J
    0   0.0   0.0  5.0
    1   1.0   5.0  5.0
    2   2.0  10.0  5.0
    """
    if until is not None and not 0 < until < np.inf:
        raise UserError(f"The end time is {until}; give a positive number.")
    if not 2 <= points <= MOST_POINTS:
        raise UserError(f"The number of points is {points}; give between 2 and {MOST_POINTS:,}.")
    setup = _setup(model, settings, plain_values(parameters))
    model = setup.require_model()
    names = model.variables if variables is None else [variables] if isinstance(variables, str) else variables
    names = [name for name in dict.fromkeys(names) if name != "time" or name in model.quantities]
    local = {name: setup.own_value(name) for name in names if _is_local(name, model)}
    read = [name for name in names if name not in local]
    for name in read:
        model.selection(name)
    reference = cache(setup.reference)
    times = np.linspace(0, survey(reference()).span if until is None else until, points)
    is_chosen = setup.solver is not None and setup.solver.use != "auto"
    compiled = (
        setup.compiled() if is_chosen else SerialModel(reference())
    )  # one run repays no other compiling
    shape = (points, len(read))
    course = compiled.evaluate(np.empty((1, 0)), lambda runs: runs.sample(times, read), shape, strict=True)[0]
    table = pd.DataFrame(course, columns=read).assign(**local)[names]
    table.insert(0, "time", times, allow_duplicates=True)
    return table


def _is_local(name: str, model: Model) -> bool:
    if name in model.quantities:
        return model.quantities[name].kind == "local parameter"
    return name not in model.reactions and model.has(name)


def _setup(
    source: ModelSource | Study, settings: Mapping[str, Any] | None, values: Mapping[str, float] | None = None
) -> Setup:
    if not isinstance(source, Study):
        return ValueKeys.parse(overridden({"fixed": dict(values or {})}, settings or {})).setup(
            load_model(source)
        )
    model, own = source.setup.require_model(), source.setup
    table = {"fixed": dict(values or {}), "simulation": own.solver.model_dump() if own.solver else {}}
    setup = ValueKeys.parse(overridden(table, settings or {})).setup(model)
    fixed = {model.settable(name).name: value for name, value in (*own.fixed.items(), *setup.fixed.items())}
    return replace(setup, fixed=fixed)
