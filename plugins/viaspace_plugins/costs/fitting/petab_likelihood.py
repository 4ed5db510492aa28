"""From the tables of a PEtab problem to its likelihood. Workers need neither petab nor sympy for it."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import petab.v1 as petab
import sympy
from petab.v1.math import sympify_petab

from viaspace import Model, UserError
from viaspace.studies import Condition, Setup
from viaspace_plugins.costs.experiments import experiments
from viaspace_plugins.costs.fitting.likelihood import LOG_BASES, Applied, Likelihood, Measurements, Series

BEFORE, DURING = "preequilibrationConditionId", "simulationConditionId"
_OPTIONAL = {BEFORE: "", "observableParameters": "", "noiseParameters": ""}
_DEFAULTS = {"observableTransformation": "lin", "noiseDistribution": "normal"}


def petab_likelihood(problem: petab.Problem, setup: Setup) -> Likelihood:
    rows = _filled(problem.measurement_df.reset_index(drop=True), _OPTIONAL)
    observables = _filled(problem.observable_df, _DEFAULTS)
    kinds = observables.loc[rows["observableId"]]
    times = rows["time"].to_numpy(float)
    if not (times >= 0).all():
        raise UserError("A time in the measurement table is missing or negative. Correct it.")
    labels = [
        f"{during} after {before}" if before else during
        for before, during in zip(rows[BEFORE], rows[DURING], strict=True)
    ]
    data = Measurements(
        rows["observableId"].to_numpy(object),
        np.array(labels if rows[BEFORE].nunique() > 1 else rows[DURING], object),
        times,
        rows["measurement"].to_numpy(float),
        np.array([LOG_BASES.get(each, 0.0) for each in kinds["observableTransformation"]]),
        (kinds["noiseDistribution"] == "laplace").to_numpy(),
    )
    groups = dict(iter(rows.groupby([BEFORE, DURING], sort=False)))
    conditions = [_condition(problem, during) for _, during in groups]
    befores = [_condition(problem, before) if before else None for before, _ in groups]
    runs = experiments(setup, conditions, befores, conditions)
    series = [_series(own, observables, setup.require_model()) for own in groups.values()]
    return Likelihood(data, list(zip(runs, series, strict=True)))


def _filled(table: pd.DataFrame, defaults: dict[str, str]) -> pd.DataFrame:
    absent = {column: None for column in defaults if column not in table}
    return table.assign(**absent).astype(dict.fromkeys(defaults, object)).fillna(defaults)


def _condition(problem: petab.Problem, identifier: str) -> Condition:
    """An empty cell leaves the model's own value, or that from the pre-equilibration."""
    row = problem.condition_df.loc[identifier].drop("conditionName", errors="ignore")
    cells = {name: petab.to_float_if_float(cell) for name, cell in row.items()}
    return {name: cell for name, cell in cells.items() if not pd.isna(cell)}


def _series(rows: pd.DataFrame, observables: pd.DataFrame, model: Model) -> list[Series]:
    """Rows share a series if they differ only in their times and in the numbers for their noise."""
    groups: dict[tuple[Any, ...], list[tuple[int, list[Any]]]] = {}
    for row in rows.itertuples():
        own, noise = map(
            petab.split_parameter_replacement_list, (row.observableParameters, row.noiseParameters)
        )
        key = (row.observableId, tuple(own), tuple(each if isinstance(each, str) else None for each in noise))
        groups.setdefault(key, []).append((row.Index, noise))
    series = []
    for (name, own, named), members in groups.items():
        numbers = zip(*(noise for _, noise in members), strict=True)
        given = {f"observableParameter{n}_{name}": each for n, each in enumerate(own, 1)}
        for n, (parameter, column) in enumerate(zip(named, numbers, strict=True), 1):
            given[f"noiseParameter{n}_{name}"] = parameter or np.array(column, float)
        formula, noise = (str(observables.at[name, key]) for key in ("observableFormula", "noiseFormula"))
        functions = [_applied(formula, given), _applied(noise, given, name, formula)]
        read = (each for f in functions for each in f.arguments if isinstance(each, str))
        names = [each for each in dict.fromkeys(read) if each != "time" or each in model.quantities]
        for each in names:
            model.selection(each)
        series.append(Series(np.array([index for index, _ in members]), names, *functions))
    return series


def _applied(formula: str, given: dict[str, Any], observable: str = "", meaning: str = "") -> Applied:
    function, names = _compiled(formula, observable, meaning)
    return Applied(function, [given.get(name, name) for name in names])


@cache
def _compiled(formula: str, observable: str, meaning: str) -> tuple[Any, list[str]]:
    """A noise formula may use its observable's id."""
    expression = sympify_petab(formula)
    if own := [symbol for symbol in expression.free_symbols if symbol.name == observable]:
        expression = expression.subs(own[0], sympify_petab(meaning))
    symbols = sorted(expression.free_symbols, key=str)
    plain = sympy.symbols(f"x:{len(symbols)}", real=True)  # no name of the user's reaches the code
    function = sympy.lambdify(plain, expression.xreplace(dict(zip(symbols, plain, strict=True))), "numpy")
    return function, [symbol.name for symbol in symbols]
