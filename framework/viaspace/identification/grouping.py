"""Which signals of a table are rhythmic, and which of them share a period."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from viaspace.errors import UserError, listing
from viaspace.identification.options import DataOptions
from viaspace.identification.periods import Records
from viaspace.identification.replicates import followed_replicates, merged
from viaspace.tables import Signals

FEWEST_TIMES = 6
LEAST_CYCLES = 1.5
"""A longer period is hard to tell from a drift."""
MOST_PERIODS = 4
RHYTHMIC = "rhythmic"
RESOLUTION = 0.12
"""Periods that drift apart by less than this share of a cycle over the whole record are one."""


def group_by_period(signals: Signals, options: DataOptions) -> tuple[pd.DataFrame, list[str]]:
    """Each signal's status, period and fit; and why any rhythmic ones are given no period."""
    followed = followed_replicates(signals)
    usable = merged(signals, followed)
    table, doubts = _grouped(usable, options), list[str]()
    if options.period:
        return table, doubts

    def withdraw(rows: np.ndarray | list[int], status: str, reason: str) -> None:
        table.loc[rows, ["status", "period", "harmonics"]] = status, np.nan, 0
        doubts.append(f"Left out as {status}: {listing(table['signal'][rows], 6)}. {reason}")

    for period in table["period"].dropna().unique():
        rows = np.flatnonzero(table["period"] == period)
        if rivals := Records(usable.times, usable.values[rows]).rival_periods(period):
            periods = listing(f"{each:.4g}" for each in (period, *rivals))
            reason = f"At these times the periods {periods} fit about equally well. Choose one with --period."
            withdraw(rows, "ambiguous", reason)
    for row, periods in _unlike(signals, followed, options).items():
        reason = f"Its replicates have the periods {periods}. Give them names of their own."
        withdraw([row], "unlike replicates", reason)
    return table, doubts


def _unlike(signals: Signals, followed: dict[int, np.ndarray], options: DataOptions) -> dict[int, str]:
    """The signals of which a third of the replicates, or more, differ in period from the commonest."""
    if not followed:
        return {}
    owners = np.repeat(list(followed), [len(each) for each in followed.values()])
    series = Signals(list(map(str, owners)), np.unique(signals.times), np.vstack(list(followed.values())))
    periods, unlike = _grouped(series, options)["period"], {}
    for row in followed:
        own = periods[owners == row].dropna()
        if len(own) and (abs(1 / own - 1 / own.mode()[0]) * np.ptp(signals.times) > 0.5).mean() >= 1 / 3:
            unlike[row] = listing(f"{each:.4g}" for each in own.unique())
    return unlike


def false_discovery_rates(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values."""
    order = np.argsort(-p_values)
    rates = np.empty(len(order))
    rates[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return rates


def _grouped(signals: Signals, options: DataOptions) -> pd.DataFrame:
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
    for period in [] if options.period else found:
        _split(table, signals, period)
    return table


def _split(table: pd.DataFrame, signals: Signals, period: float) -> None:
    """Part the signals of one period that clearly have periods of their own, which it lies between."""
    rows = np.flatnonzero(table["period"] == period)
    if len(rows) < 2:
        return
    records = Records(signals.times, signals.values[rows])
    # A signal that was kept without a rhythm has no claim to a period of its own.
    frequencies = np.where(table["p_value"][rows] <= 0.01, 1 / records.own_periods(period), np.nan)
    if (shared := np.isnan(frequencies)).all():
        return
    if shared.any():
        frequencies[shared] = 1 / Records(signals.times, signals.values[rows[shared]]).best_period_near(
            period
        )
    order = np.argsort(frequencies)
    parts = np.split(order, np.flatnonzero(np.diff(frequencies[order]) > RESOLUTION / records.span) + 1)
    for part in parts if len(parts) > 1 else ():
        records = Records(signals.times, signals.values[rows[part]])
        own = records.best_period_near(1 / frequencies[part].mean())
        fit = records.rhythmicity(own)
        columns = fit.explained, fit.p_value, fit.is_irregular, records.peaks(own), own
        for name, column in zip(
            ("explained", "p_value", "irregular", "harmonics", "period"), columns, strict=True
        ):
            table.loc[rows[part], name] = column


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
