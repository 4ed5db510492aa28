"""From the options and tables of a data cost to its likelihood."""

import logging
from fnmatch import fnmatchcase
from functools import cache

import numpy as np
import pandas as pd

from viaspace import Model, UserError
from viaspace.errors import listing, meant, suggestion
from viaspace.model import Formula
from viaspace.studies import Experiment, Setup
from viaspace.tables import Signals
from viaspace_plugins.costs.fitting.data import Data, Noise, Observable
from viaspace_plugins.costs.fitting.data_table import Recorded, recorded
from viaspace_plugins.costs.fitting.likelihood import Likelihood
from viaspace_plugins.costs.fitting.measurements import LOG_BASES, Measurements
from viaspace_plugins.costs.fitting.observation import Applied
from viaspace_plugins.costs.fitting.scaling import Scaling

log = logging.getLogger("viaspace")

NO_COLUMN = ("replicates", "fitted")


def data_likelihood(cost: Data, setup: Setup) -> Likelihood:
    model = setup.require_model()
    records = recorded(cost, model, setup.base)
    observables = _observables(cost, model, records)
    rows = _long_table(cost, observables, records)
    bases = np.array([LOG_BASES[observables[name].transformation] for name in rows["observable"]])
    for row in rows[(bases > 0) & (rows["value"] <= 0)][:1].itertuples():
        raise UserError(
            f"'{row.observable}' is {row.value:g} at time {row.time:g}, which has no logarithm. "
            'Use transformation = "linear", or leave that cell empty.'
        )
    used, places = np.unique(rows["record"], return_inverse=True)
    times, values = (rows[name].to_numpy() for name in ("time", "value"))
    data = Measurements(
        rows["observable"].to_numpy(object), places, times, values, bases, np.zeros(len(rows), bool)
    )
    experiments = [
        Experiment.stimulated(setup.under(each.condition), cost.preequilibrate, label=each.label)
        for each in map(records.__getitem__, used)
    ]
    formulas = {name: Applied.of(Formula(each.formula or name, model)) for name, each in observables.items()}
    sigma = np.empty(len(rows))
    for name, own in rows.assign(target=data.target).groupby("observable"):
        sigma[own.index] = _checked_sigma(name, observables[name], own)
    scaled = {name for name, each in observables.items() if each.scale}
    shifted = {name for name, each in observables.items() if each.offset}
    observed = [formulas[name] for name in data.observable]
    return Likelihood(data, experiments, observed, Scaling(data, sigma, scaled, shifted))


def _observables(cost: Data, model: Model, records: list[Recorded]) -> dict[str, Observable]:
    if cost.observables:
        return {name: cost.observable(name) for name in cost.observables}
    measured = list(dict.fromkeys(name for each in records for name in each.signals.names))
    variables = [name for name, each in model.quantities.items() if each.changes] + model.reactions
    found = {}
    for name in measured:
        if variable := meant(name, variables):
            found[name] = cost.observable(name).model_copy(update={"formula": variable})
    if not found:
        raise UserError(
            f"None of the signals in {cost.subject()} ({listing(measured)}) is a variable of {model.name}. "
            "Say "
            f'what each measures under [cost.observables], as "{measured[0]}" = "FORMULA".'
        )
    if left := [name for name in measured if name not in found and name != cost.noise]:
        _warn_once(
            f"Not fitted, as {model.name} has no such variable: {listing(left)}. See cost.observables."
        )
    return found


@cache
def _warn_once(message: str) -> None:
    log.warning(message)


def _long_table(cost: Data, observables: dict[str, Observable], records: list[Recorded]) -> pd.DataFrame:
    """One row for each measurement: its record, observable, time and value, and any σ from a column."""
    parts, everywhere = [], [name for each in records for name in each.signals.names]
    for number, record in enumerate(records):
        signals, used = record.signals, set()
        for name, observable in observables.items():
            from_column = isinstance(observable.noise, str) and observable.noise not in NO_COLUMN
            for index in _signals_of(name, observable, signals):
                noise = signals.index(str(observable.noise)) if from_column else index
                used |= {signals.names[index], signals.names[noise]}
                part = {"time": signals.times, "value": signals.values[index], "sigma": signals.values[noise]}
                parts.append(
                    pd.DataFrame({"record": number, "observable": name} | part).dropna(subset="value")
                )
        for column, cells in record.repeating.items():
            if column not in used and not any(name.startswith(cell) for cell in cells for name in used):
                raise UserError(
                    f"Rows of {cost.subject()} with the same time differ in '{column}' "
                    f"({listing(cells, 4)}): they may be conditions or replicates. Put that column in "
                    "cost.condition_columns or in cost.ignore."
                )
    present = {name for part in parts for name in part["observable"][:1]}
    for name in [name for name in observables if name not in present][:1]:
        wanted = (observables[name].columns or [name])[0]
        raise UserError(
            f"{cost.subject()} has no measurements of '{wanted}'. {suggestion(wanted, everywhere)}"
        )
    return pd.concat(parts, ignore_index=True)


def _signals_of(name: str, observable: Observable, signals: Signals) -> list[int]:
    if observable.columns is None and name in signals.names:
        return [signals.names.index(name)]
    patterns = [each.casefold() for each in observable.columns or [name]]
    return [
        index
        for index, signal in enumerate(signals.names)
        if signal != observable.noise
        if any(signal.casefold() == each or fnmatchcase(signal.casefold(), each) for each in patterns)
    ]


def _checked_sigma(name: str, observable: Observable, rows: pd.DataFrame) -> np.ndarray | float:
    """NaN if it is fitted."""
    if observable.transformation != "linear" and observable.offset:
        raise UserError(
            f"'{name}' cannot have both an offset and a log transformation. Subtract the background."
        )
    if len(rows) <= observable.scale + observable.offset + (observable.noise == "fitted"):
        raise UserError(f"'{name}' has too few measurements to fit its scale, offset or noise. Give it more.")
    sigma = _sigma(name, observable, rows)
    for row in [] if sigma is None else rows[~(sigma > 0)][:1].itertuples():
        raise UserError(
            f"The noise of '{name}' at time {row.time:g} is 0 or missing. Give every measurement a positive "
            "σ; with relative noise, add an absolute part."
        )
    return np.nan if sigma is None else sigma


def _sigma(name: str, observable: Observable, rows: pd.DataFrame) -> np.ndarray | None:
    noise = observable.noise
    if isinstance(noise, Noise):
        if observable.transformation != "linear":
            raise UserError(
                f"On a log scale the noise of '{name}' is relative already. Give it as one number."
            )
        return np.hypot(noise.absolute, noise.relative * rows["value"].to_numpy())
    if not isinstance(noise, str):
        return np.full(len(rows), noise)
    if noise != "replicates":
        return None if noise == "fitted" else rows["sigma"].to_numpy()
    groups = rows.groupby(["record", "time"])["target"]
    scatter = float(((rows["target"] - groups.transform("mean")) ** 2).sum())
    if not scatter > 1e-24 * (rows["target"] ** 2).sum():
        raise UserError(
            f"'{name}' has no replicates that differ, so its noise is unknown. Give cost.noise: σ as a "
            "number, "
            '{ relative = 0.1, absolute = 0.01 }, the name of a column of σ, or "fitted".'
        )
    return np.full(len(rows), np.sqrt(scatter / (len(rows) - groups.ngroups)))
