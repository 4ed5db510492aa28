"""From the tables of a PEtab problem to its likelihood. Workers need neither petab nor sympy for it."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import petab.v1 as petab
import sympy
from petab.v1.math import sympify_petab

from viaspace import UserError
from viaspace.studies import Condition, Experiment, Setup
from viaspace_plugins.costs.fitting.likelihood import Likelihood
from viaspace_plugins.costs.fitting.measurements import LOG_BASES, Measurements
from viaspace_plugins.costs.fitting.observation import Applied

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
    places, pairs = pd.MultiIndex.from_frame(rows[[BEFORE, DURING]]).factorize()
    data = Measurements(
        rows["observableId"].to_numpy(object),
        places,
        times,
        rows["measurement"].to_numpy(float),
        np.array([LOG_BASES.get(each, 0.0) for each in kinds["observableTransformation"]]),
        (kinds["noiseDistribution"] == "laplace").to_numpy(),
    )
    conditions = {name: _condition(problem, name) for name in {*rows[BEFORE], *rows[DURING]} if name}
    setups = {name: setup.under(condition) for name, condition in conditions.items()}
    befores_differ = rows[BEFORE].nunique() > 1
    experiments = [
        Experiment(
            setups[during],
            setups.get(before),
            frozenset(conditions[during]),
            f"{during} after {before}" if before and befores_differ else during,
        )
        for before, during in pairs
    ]
    formulas = observables[["observableFormula", "noiseFormula"]].astype(str).T.to_dict("list")
    observed, noise = zip(
        *(_applied(row, *formulas[row.observableId]) for row in rows.itertuples()), strict=True
    )
    return Likelihood(data, experiments, observed, noise)


def _filled(table: pd.DataFrame, defaults: dict[str, str]) -> pd.DataFrame:
    absent = {column: None for column in defaults if column not in table}
    return table.assign(**absent).astype(dict.fromkeys(defaults, object)).fillna(defaults)


def _condition(problem: petab.Problem, identifier: str) -> Condition:
    """An empty cell leaves the model's own value, or that from the pre-equilibration."""
    row = problem.condition_df.loc[identifier].drop("conditionName", errors="ignore")
    cells = {name: petab.to_float_if_float(cell) for name, cell in row.items()}
    return {name: cell for name, cell in cells.items() if not pd.isna(cell)}


def _applied(row: Any, formula: str, noise: str) -> list[Applied]:
    """A measurement's observable and its σ, with the row's own parameters in place of the placeholders."""
    name = row.observableId
    given = {
        f"{kind}Parameter{number}_{name}": each
        for kind, cell in (("observable", row.observableParameters), ("noise", row.noiseParameters))
        for number, each in enumerate(petab.split_parameter_replacement_list(cell), 1)
    }
    return [
        Applied(function, tuple(given.get(each, each) for each in names))
        for function, names in (_compiled(formula, "", ""), _compiled(noise, name, formula))
    ]


@cache
def _compiled(formula: str, observable: str, meaning: str) -> tuple[Any, list[Any]]:
    """A noise formula may use its observable's id."""
    expression = sympify_petab(formula)
    if own := [symbol for symbol in expression.free_symbols if symbol.name == observable]:
        expression = expression.subs(own[0], sympify_petab(meaning))
    if expression.is_Number:
        return _function(sympy.Symbol("x0", real=True), 1), [float(expression)]
    symbols = list(dict.fromkeys(each for each in sympy.preorder_traversal(expression) if each.is_Symbol))
    plain = sympy.symbols(f"x:{len(symbols)}", real=True)  # no name of the user's reaches the code
    renamed = expression.xreplace(dict(zip(symbols, plain, strict=True)))
    return _function(renamed, len(plain)), [symbol.name for symbol in symbols]


@cache
def _function(expression: sympy.Expr, arguments: int) -> Any:
    """Formulas of one form share a function, and so are worked out together."""
    function = sympy.lambdify(sympy.symbols(f"x:{arguments}", real=True), expression, "numpy")
    function.__module__ = __name__  # or cloudpickle asks every loaded module for it
    return function
