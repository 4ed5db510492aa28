"""A PEtab problem of format 2, as the petab library reads and checks it."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import libsbml
import numpy as np
import pandas as pd
import petab.v2 as petab
import sympy
from petab.v2.lint import ValidationIssueSeverity
from petab.v2.models.sbml_model import SbmlModel

from viaspace import UserError
from viaspace.studies import Experiment, Setup
from viaspace_plugins.costs.fitting.likelihood import Likelihood
from viaspace_plugins.costs.fitting.measurements import Measurements
from viaspace_plugins.costs.fitting.petab_formulas import applied, replaced
from viaspace_plugins.costs.fitting.petab_model import Contents, with_parameters
from viaspace_plugins.costs.fitting.petab_periods import Editor, Protocol
from viaspace_plugins.costs.fitting.petab_priors import entry

TABLES = {
    "parameter": petab.ParameterTable,
    "condition": petab.ConditionTable,
    "experiment": petab.ExperimentTable,
    "observable": petab.ObservableTable,
    "measurement": petab.MeasurementTable,
    "mapping": petab.MappingTable,
}
WIDE = 100  # the ratio of its bounds from which a parameter is on a log scale, as the format names none


def contents(sbml: str, frames: Mapping[str, list[pd.DataFrame]], model_id: str) -> Contents:
    tables = {f"{kind}_tables": list(map(TABLES[kind].from_df, own)) for kind, own in frames.items()}
    problem = petab.Problem(models=[SbmlModel.from_string(sbml, model_id=model_id)], **tables)
    for issue in problem.validate():
        if issue.level >= ValidationIssueSeverity.ERROR:
            raise ValueError(issue.message)
    aliases = {each.petab_id: each.model_id for each in problem.mappings if each.model_id}
    names = {alias: sympy.Symbol(name, real=True) for alias, name in aliases.items()}
    nominal = {
        aliases.get(each.id, each.id): math.nan if each.nominal_value is None else each.nominal_value
        for each in problem.parameters
    }
    measured = {each.experiment_id for each in problem.measurements}
    periods = {name: _periods(problem, name, names) for name in sorted(measured, key=str)}
    targets = [target for own in periods.values() for _, changes in own for target in changes]
    document = libsbml.readSBMLFromString(with_parameters(sbml, nominal, targets))
    starts = [next((time for time, _ in own if time > -math.inf), 0) for own in periods.values()]
    editor = Editor(document.getModel(), set(nominal), any(starts))
    protocols = {name: editor.protocol(own) for name, own in periods.items()}
    estimated = [each for each in problem.parameters if each.estimate]
    has_priors = any(each.prior_distribution for each in estimated)
    ranges = {aliases.get(each.id, each.id): _entry(each, has_priors) for each in estimated}
    return Contents(
        libsbml.writeSBMLToString(document), ranges, partial(_likelihood, problem, protocols, names)
    )


def _periods(problem: Any, name: str | None, names: Mapping[str, sympy.Symbol]) -> list[tuple[float, Any]]:
    periods: dict[float, dict[str, sympy.Basic]] = {}
    for period in problem[name].sorted_periods if name else []:
        changes = periods.setdefault(period.time, {})
        for change in problem.get_changes_for_period(period):
            changes[str(names.get(change.target_id, change.target_id))] = replaced(change.target_value, names)
    return list(periods.items())


def _entry(parameter: Any, has_priors: bool) -> dict[str, Any]:
    """Where some parameters have priors, the format gives the others a uniform one."""
    low, high = (math.nan if each is None else each for each in (parameter.lb, parameter.ub))
    kind = parameter.prior_distribution and petab.PriorDistribution(parameter.prior_distribution).value
    scale = "log10" if 0 < WIDE * low <= high else "lin"
    return entry(
        parameter.id,
        low,
        high,
        scale,
        kind or ("uniform" if has_priors else None),
        parameter.prior_parameters,
    )


def _likelihood(
    problem: Any, protocols: Mapping[Any, Protocol], names: Mapping[str, sympy.Symbol], setup: Setup
) -> Likelihood:
    rows, observables = problem.measurements, {each.id: each for each in problem.observables}
    places = {name: place for place, name in enumerate(dict.fromkeys(row.experiment_id for row in rows))}
    starts = np.array([protocols[row.experiment_id].start for row in rows])
    times = np.array([row.time for row in rows])
    for row in np.flatnonzero(times < starts)[:1]:
        raise UserError(
            f"'{rows[row].observable_id}' is measured at {times[row]:g}, before its experiment starts at "
            f"{starts[row]:g}. Correct one of the two times."
        )
    kinds = [petab.NoiseDistribution(observables[row.observable_id].noise_distribution).value for row in rows]
    data = Measurements(
        np.array([row.observable_id for row in rows], object),
        np.array([places[row.experiment_id] for row in rows]),
        times - starts,
        np.array([row.measurement for row in rows]),
        np.array([kind.startswith("log-") for kind in kinds], float),
        np.array([kind.endswith("laplace") for kind in kinds]),
        starts,
    )
    experiments = [
        Experiment(
            setup.under(own.during),
            None if own.before is None else setup.under(own.before),
            own.anew,
            name or "",
        )
        for name, own in zip(places, map(protocols.__getitem__, places), strict=True)
    ]
    observed, noise = [], []
    for row, start in zip(rows, starts.tolist(), strict=True):
        own, clock = observables[row.observable_id], {"time": sympy.Symbol("time", real=True) + start}
        placeholders = [each.name for each in (*own.observable_placeholders, *own.noise_placeholders)]
        cells = [replaced(each, names) for each in (*row.observable_parameters, *row.noise_parameters)]
        given = {**names, **(clock if start else {}), **dict(zip(placeholders, cells, strict=True))}
        observed.append(applied(own.formula, given))
        noise.append(applied(replaced(own.noise_formula, {own.id: own.formula}), given))
    return Likelihood(data, experiments, observed, noise)
