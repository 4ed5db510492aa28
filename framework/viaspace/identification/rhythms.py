"""Which signals of a table oscillate, with what period, and what stands in the way of using them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from viaspace.errors import UserError, listing
from viaspace.identification.detrending import detrended
from viaspace.identification.grouping import LEAST_CYCLES, RHYTHMIC, group_by_period
from viaspace.identification.options import DataOptions
from viaspace.identification.own_rhythms import FAINT, SIGNIFICANT, with_own_rhythms
from viaspace.identification.periods import Records
from viaspace.runs import Result, csv_text
from viaspace.runs.files import write_new
from viaspace.settings import overridden
from viaspace.tables import Layout, Signals, read_signals

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_SHOWN = 40
LEFT_OUT = ("empty", "constant", "too short", "arrhythmic", FAINT)


@dataclass(frozen=True, repr=False)
class Rhythms(Result):
    """A table as it was read, and the rhythm of each signal."""

    signals: Signals
    """After any inverse transform and detrending."""
    table: pd.DataFrame
    """For each signal: its status, its own rhythm with a q-value, and how it fits the period it shares."""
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

    def tables(self) -> dict[str, pd.DataFrame]:
        """Each signal's rhythm, and its values with replicates averaged."""
        averaged = self.signals.averaged()
        values = pd.DataFrame(averaged.values.T, pd.Index(averaged.times, name="time"), averaged.names)
        return {"signals": self.table, "values": values.reset_index(allow_duplicates=True)}

    def figure(self, ax: Axes | None = None) -> Figure:
        """The signals over time, those with most harmonics first."""
        from viaspace.identification.figures import MOST_PANELS, over_data

        rows = self.table.sort_values("harmonics", ascending=False, kind="stable").head(MOST_PANELS)
        panels = {
            f"{each.signal}, {f'period {each.period:.4g}' if each.status == RHYTHMIC else each.status}": [
                (self.signals.times, self.signals.values[each.Index])
            ]
            for each in rows.itertuples()
        }
        return over_data(panels, "time", ax)

    def describe(self) -> str:
        table = self.table.drop(columns=["p_value", "explained"])
        shown = (
            table
            if len(table) <= MOST_SHOWN
            else table.loc[self.table["p_value"].nsmallest(MOST_SHOWN).index]
        )
        lines = [
            f"Read as: {'; '.join(self.signals.notes)}.",
            f"{(table['q_value'] <= SIGNIFICANT).sum():,} of {len(table):,} signals have a rhythm at a "
            f"false-discovery rate of {SIGNIFICANT:.0%}.",
            "",
        ]
        if len(shown) < len(table):
            lines.append(f"The {len(shown)} clearest follow; --out writes them all.")
        if len(shown):
            lines.append(shown.to_string(index=False, na_rep="", float_format="{:.4g}".format))
        return "\n".join(lines + [f"Warning: {warning}" for warning in self.warnings])


def inspect_data(
    table: Any,
    *,
    period: float | None = None,
    unlog: int | str | None = None,
    detrend: bool = False,
    rhythm_level: float = 0.01,
    signals_in: Literal["rows", "columns"] | None = None,
    time_column: str | None = None,
    time_step: float | None = None,
    dot: Literal["replicate", "decimal"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    sheet: str | None = None,
    pool_repeats: bool = False,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Rhythms:
    """Read a table of time series, and find each signal's period, phase, amplitude and q-value.

    Parameters
    ----------
    table : str, path or DataFrame
        Time series, with the signals in rows or in columns.
    period : float, optional
        One period for all signals, in the table's unit of time; by default periods are fitted.
    unlog : {2, 10, "e"}, optional
        Undo a logarithm to this base.
    detrend : bool
        Remove drift and damping.
    rhythm_level : float
        Leave out a signal whose rhythm has a larger p-value; 1 keeps all.
    signals_in, time_column, time_step, dot, decimal, sheet, pool_repeats : optional
        Answers for a table that can be read in more than one way; see `viaspace.tables.read_signals`.
    out : str or path, optional
        A new CSV file for the table of rhythms.
    settings : dict, optional
        The same options by name, as for `--set`.

    Returns
    -------
    Rhythms
        The `signals` as they were read, and a `table` of their rhythms.

    Examples
    --------
    >>> import viaspace
    >>> from viaspace_models.eight_signals import eight_signals
    >>> table = eight_signals(noise=0.01)[["time", "x2", "x3"]]
    >>> viaspace.inspect_data(table).table["period"].round().tolist()
    [36.0, 36.0]
    """
    given = {key: each for key, each in locals().items() if key in DataOptions.model_fields}
    options = DataOptions.parse(overridden(given, settings or {}))
    rhythms = find_rhythms(read(table, options), options)
    if out is not None:
        write_new({Path(out): csv_text(rhythms.table)})
    return rhythms


def read(table: Any, layout: Layout) -> Signals:
    return (
        table
        if isinstance(table, Signals)
        else read_signals(table, **layout.model_dump(include=set(Layout.model_fields)))
    )


def by_harmonics(table: pd.DataFrame) -> pd.DataFrame:
    """The rhythmic signals, those with most harmonics first."""
    rhythmic = table[table["status"] == RHYTHMIC]
    return rhythmic.sort_values(["harmonics", "explained"], ascending=False, kind="stable")


def find_rhythms(signals: Signals, options: DataOptions) -> Rhythms:
    if options.unlog:
        signals = _unlogged(signals, options.unlog)
    measured, (table, doubts) = signals, group_by_period(signals, options)
    if options.detrend:
        values = signals.values.copy()
        periods = table["period"].fillna(options.period or table["period"].median())
        for i in np.flatnonzero(table["p_value"].notna() & periods.notna()):
            times = signals.times[np.isfinite(values[i])]
            harmonics = Records(signals.times, values[[i]]).resolved(periods[i], times)
            values[i] = detrended(signals.times, values[i], periods[i], min(harmonics, 6))
        signals = replace(signals, values=values, notes=[*signals.notes, "drift and damping removed"])
        table, doubts = group_by_period(signals, options)
    table, drifts = with_own_rhythms(table, measured, signals, options)
    warnings = doubts + drifts + _warnings(signals, table, options)
    return Rhythms(signals, table.drop(columns="irregular"), warnings)


def _unlogged(signals: Signals, base: str) -> Signals:
    exponents = signals.values * (1 if base == "e" else np.log(float(base)))
    if np.nanmax(np.abs(exponents)) > 70:
        raise UserError(
            f"Values up to {np.nanmax(np.abs(signals.values)):g} are no logarithms. Leave out --unlog."
        )
    return replace(signals, values=np.exp(exponents), notes=[*signals.notes, f"each value v as {base}^v"])


def _warnings(signals: Signals, table: pd.DataFrame, options: DataOptions) -> list[str]:
    rhythmic, names, warnings = (table["status"] == RHYTHMIC).to_numpy(), table["signal"], []

    def warn(which: Any, text: str) -> None:
        if np.any(which):
            warnings.append(text.format(listing(names[which], 6)))

    for status in LEFT_OUT:
        warn(table["status"] == status, f"Left out as {status}: {{}}.")
    if table["status"].isin(LEFT_OUT[:-1]).all() and not options.period:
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
    periods, times = table["shared_period"].dropna().unique(), np.unique(signals.times)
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
