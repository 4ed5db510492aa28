"""Which signals of a table oscillate, with what period, and what stands in the way of using them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from viaspace.errors import UserError, listing
from viaspace.identification.options import DataOptions
from viaspace.identification.periods import Records
from viaspace.runs import Result
from viaspace.settings import overridden
from viaspace.tables import Layout, Signals, read_signals

FEWEST_TIMES = 6
LEAST_CYCLES = 1.5
"""A longer period is hard to tell from a drift."""
MOST_PERIODS = 4
RHYTHMIC = "rhythmic"


@dataclass(frozen=True, repr=False)
class Rhythms(Result):
    """A table as it was read, and the rhythm of each signal."""

    signals: Signals
    """After any inverse transform and detrending."""
    table: pd.DataFrame
    """For each signal: status, period, harmonics above the noise, explained variance and p-value."""
    warnings: list[str]

    def summary(self) -> dict[str, Any]:
        averaged = self.signals.averaged()
        return {
            "signals": averaged.names,
            "times": averaged.times.tolist(),
            "values": np.where(np.isnan(averaged.values), None, averaged.values).tolist(),  # type: ignore[call-overload]
            "reading": averaged.notes,
            "rhythms": self.table.to_dict("records"),
            "warnings": self.warnings,
        }

    def describe(self) -> str:
        shown = self.table if len(self.table) <= 40 else richest(self.table).head(40)
        lines = [f"Read as: {'; '.join(self.signals.notes)}.", ""]
        if len(shown) < len(self.table):
            lines.append(
                f"The {len(shown)} richest of {(self.table['status'] == RHYTHMIC).sum()} rhythmic signals:"
            )
        if len(shown):
            lines.append(shown.to_string(index=False, na_rep="", float_format="{:.4g}".format))
        return "\n".join(lines + [f"Warning: {warning}" for warning in self.warnings])


def inspect_data(table: Any, *, settings: Mapping[str, Any] | None = None, **options: Any) -> Rhythms:
    """Read a file or DataFrame of time series, and find each signal's period and harmonics.

    The options are the fields of `DataOptions`.
    """
    parsed = DataOptions.parse(overridden(options, settings or {}))
    return find_rhythms(read(table, parsed), parsed)


def read(table: Any, layout: Layout) -> Signals:
    return (
        table
        if isinstance(table, Signals)
        else read_signals(table, **layout.model_dump(include=set(Layout.model_fields)))
    )


def richest(table: pd.DataFrame) -> pd.DataFrame:
    """The rhythmic signals, those with most harmonics first."""
    rhythmic = table[table["status"] == RHYTHMIC]
    return rhythmic.sort_values(["harmonics", "explained"], ascending=False, kind="stable")


def false_discovery_rates(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values."""
    order = np.argsort(-p_values)
    rates = np.empty(len(order))
    rates[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return rates


def find_rhythms(signals: Signals, options: DataOptions) -> Rhythms:
    if options.unlog:
        signals = _unlogged(signals, options.unlog)
    table = _survey(signals, options)
    if options.detrend:
        from viaspace.identification.detrending import detrended

        values = signals.values.copy()
        periods = table["period"].fillna(options.period or table["period"].median())
        for i in np.flatnonzero(table["p_value"].notna() & periods.notna()):
            times = signals.times[np.isfinite(values[i])]
            harmonics = Records(signals.times, values[[i]]).resolved(periods[i], times)
            values[i] = detrended(signals.times, values[i], periods[i], min(harmonics, 6))
        signals = replace(signals, values=values, notes=[*signals.notes, "drift and damping removed"])
        table = _survey(signals, options)
    return Rhythms(signals, table.drop(columns="irregular"), _warnings(signals, table, options))


def _unlogged(signals: Signals, base: str) -> Signals:
    exponents = signals.values * (1 if base == "e" else np.log(float(base)))
    if np.nanmax(np.abs(exponents)) > 70:
        raise UserError(
            f"Values up to {np.nanmax(np.abs(signals.values)):g} are no logarithms. Leave out --unlog."
        )
    return replace(signals, values=np.exp(exponents), notes=[*signals.notes, f"each value v as {base}^v"])


def _survey(signals: Signals, options: DataOptions) -> pd.DataFrame:
    """Give each signal one of a few shared periods, the strongest first."""
    times, values = signals.times, signals.values
    counts = np.isfinite(signals.averaged().values).sum(axis=1)
    highest, lowest = np.fmax.reduce(values, axis=1), np.fmin.reduce(values, axis=1)
    status = np.select(
        [counts == 0, highest - lowest <= 1e-12 * np.abs(highest), counts < FEWEST_TIMES],
        ["empty", "constant", "too short"],
        "arrhythmic",
    )
    table = pd.DataFrame({"signal": signals.names, "status": status, "period": np.nan, "harmonics": 0})
    table = table.assign(explained=np.nan, p_value=np.nan, irregular=False)
    pool, found = np.flatnonzero(status == "arrhythmic"), list[float]()
    while len(pool) and len(found) < (1 if options.period else MOST_PERIODS):
        records = Records(times, values[pool])
        period = _checked(options.period, records) if options.period else _search(records, first=not found)
        if any(abs(1 / period - 1 / known) < 0.25 / records.span for known in found):
            break
        fit = records.rhythmicity(period)
        joins = (fit.p_value <= options.rhythm_level) & (
            false_discovery_rates(fit.p_value) <= 5 * options.rhythm_level
        )
        if found:
            joins &= (table["status"].to_numpy()[pool] != RHYTHMIC) | (
                fit.explained > table["explained"].to_numpy()[pool] + 0.25
            )
        forced = options.period or (options.rhythm_level == 1 and not found)
        if not forced and _chance_of_period(fit.p_value, records) > (1e-4 if found else 0.05):
            joins[:] = False
        if not options.period and 0 < joins.sum() < len(pool):
            period = _search(Records(times, values[pool[joins]]), first=not found)
            fit = records.rhythmicity(period)
        shown = joins | (not found)
        for name, column in (
            ("explained", fit.explained),
            ("p_value", fit.p_value),
            ("irregular", fit.is_irregular),
        ):
            table.loc[pool[shown], name] = column[shown]
        table.loc[pool[joins], ["status", "period"]] = RHYTHMIC, period
        if not joins.any():
            break
        table.loc[pool[joins], "harmonics"] = Records(times, values[pool[joins]]).peaks(period)
        found.append(period)
        pool = pool[~joins | (fit.explained < 0.7)]
    return table


def _checked(period: float, records: Records) -> float:
    if not 2.2 * records.step <= period <= 1.05 * records.span:
        raise UserError(
            f"A period of {period:g} cannot be seen in samples {records.step:g} apart over {records.span:g}. "
            "Give --period in the table's unit of time, or leave it out."
        )
    return period


def _search(records: Records, first: bool) -> float:
    """Only the table's main rhythm may fill most of the record, and only if nothing shorter fits."""
    longest = records.span / (LEAST_CYCLES if first else 2.5)
    period = records.best_period(longest)
    return records.best_period(records.span) if first and period > 0.98 * longest else period


def _chance_of_period(p_values: np.ndarray, records: Records) -> float:
    """How often noise would give any period such support, from one signal or from all together."""
    together = chdtrc(2 * len(p_values), -2 * np.log(p_values + 1e-300).sum())
    return min(p_values.min() * len(p_values), together) * records.span / records.step


def _warnings(signals: Signals, table: pd.DataFrame, options: DataOptions) -> list[str]:
    rhythmic, names, warnings = (table["status"] == RHYTHMIC).to_numpy(), table["signal"], []

    def warn(which: Any, text: str) -> None:
        if np.any(which):
            warnings.append(text.format(listing(names[which], 6)))

    for status in ("empty", "constant", "too short", "arrhythmic"):
        warn(table["status"] == status, f"Left out as {status}: {{}}.")
    if not rhythmic.any() and not options.period:
        warnings.append("No period stands out from the noise. If you know it, give --period.")
    warn(
        (signals.values < 0).any(axis=1),
        "Negative values in {}. The equations need amounts on a linear scale, neither centred nor "
        "logarithmic. If these are logarithms, give --unlog 2, 10 or e.",
    )
    warn(
        rhythmic & table["irregular"],
        "The harmonics fit {} badly: drift, damping or a wandering phase. "
        + ("A shorter stretch may do better." if options.detrend else "Try --detrend, or a shorter stretch."),
    )
    warn(
        rhythmic & (table["harmonics"] <= 1),
        "Only a sinusoid stands above the noise in {}. "
        "Many equations fit one, and the data cannot tell them apart.",
    )
    periods, times = table["period"].dropna().unique(), np.unique(signals.times)
    if len(periods) > 1:
        warnings.append(
            f"The signals have the periods {listing(f'{p:.4g}' for p in periods)}. "
            "Only those of one period are paired."
        )
    for period in periods:
        step = np.median(np.diff(times))
        if period / step < 6.5:
            warnings.append(
                f"With {period / step:.2g} samples in a cycle of {period:.4g}, no harmonic above the "
                f"{'second' if period / step > 4.5 else 'first'} is resolved. Structures with more "
                "parameters than that determines are marked untestable."
            )
        if not options.period and np.ptp(times) + step < LEAST_CYCLES * period:
            warnings.append(
                f"The record holds little more than one cycle of {period:.4g}. "
                "If you know the period, give --period."
            )
    return warnings
