"""A PEtab problem of format 1, as the petab library reads and checks it."""

import math
import re
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import petab.v1 as petab
from petab.v1.math import sympify_petab
from petab.v1.models.sbml_model import SbmlModel

from viaspace import UserError
from viaspace.studies import Condition, Experiment, Setup
from viaspace_plugins.costs.fitting.likelihood import Likelihood
from viaspace_plugins.costs.fitting.measurements import LOG_BASES, Measurements
from viaspace_plugins.costs.fitting.observation import Applied
from viaspace_plugins.costs.fitting.petab_formulas import applied, replaced
from viaspace_plugins.costs.fitting.petab_model import Contents, with_parameters
from viaspace_plugins.costs.fitting.petab_priors import entry

TABLES = {
    "parameter": petab.get_parameter_df,
    "condition": petab.get_condition_df,
    "observable": petab.get_observable_df,
    "measurement": petab.get_measurement_df,
}
BEFORE, DURING = "preequilibrationConditionId", "simulationConditionId"
_OPTIONAL = {BEFORE: "", "observableParameters": "", "noiseParameters": ""}
_DEFAULTS = {"observableTransformation": "lin", "noiseDistribution": "normal"}


def contents(sbml: str, frames: Mapping[str, list[pd.DataFrame]]) -> Contents:
    joined = {f"{kind}_df": petab.concat_tables(list(map(TABLES[kind], own))) for kind, own in frames.items()}
    tables = petab.Problem(model=SbmlModel.from_string(sbml), **joined)
    petab.check_measurement_df(tables.measurement_df, tables.observable_df)
    petab.check_observable_df(tables.observable_df)
    petab.check_condition_df(tables.condition_df, tables.model, tables.observable_df)
    petab.assert_measurement_conditions_present_in_condition_table(tables.measurement_df, tables.condition_df)
    petab.check_parameter_df(
        tables.parameter_df,
        tables.model,
        _without_own_ids(tables.observable_df),
        tables.measurement_df,
        tables.condition_df,
    )
    rows = dict(tables.parameter_df.iterrows())
    nominal = {name: float(row.get("nominalValue", math.nan)) for name, row in rows.items()}
    targets = [name for name in tables.condition_df if name != "conditionName"]
    ranges = {name: _entry(name, row) for name, row in rows.items() if row["estimate"] == 1}
    return Contents(with_parameters(sbml, nominal, targets), ranges, partial(_likelihood, tables))


def _entry(name: str, row: pd.Series) -> dict[str, Any]:
    kind, given = (row.get(f"objectivePrior{each}") for each in ("Type", "Parameters"))
    numbers = [] if pd.isna(given) or given == "" else list(map(float, str(given).split(";")))
    kind = "parameterScaleUniform" if pd.isna(kind) or not kind else kind
    return entry(name, float(row.lowerBound), float(row.upperBound), row.parameterScale, kind, numbers)


def _without_own_ids(observables: pd.DataFrame) -> pd.DataFrame:
    """A noise formula may name its observable, which the library's check takes for a missing parameter."""
    formulas = observables["noiseFormula"].items()
    return observables.assign(
        noiseFormula=[re.sub(rf"\b{name}\b", "1", str(text)) for name, text in formulas]
    )


def _likelihood(problem: petab.Problem, setup: Setup) -> Likelihood:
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
    return [applied(each, given) for each in _expressions(name, formula, noise)]


@cache
def _expressions(name: str, formula: str, noise: str) -> tuple[Any, Any]:
    """A noise formula may use its observable's id."""
    observed = sympify_petab(formula)
    return observed, replaced(sympify_petab(noise), {name: observed})
