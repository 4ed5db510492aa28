"""A measured or simulated series, brought to the variables and times that a metamodel was trained on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

from viaspace.errors import UserError, listing
from viaspace.metamodelling.curves import Curves
from viaspace.metamodelling.fitted import Metamodel

LONGEST_GAP = 2.5  # in steps of the sweep, that interpolation may bridge
SETTLED = 0.01


class Series(NamedTuple):
    values: pd.DataFrame
    """A column for each variable, by ascending time or phase; NaN is a gap."""
    is_phase: bool
    period: float | None


def on_trained_times(runs: Sequence[tuple[Any, Series]], metamodel: Metamodel) -> Curves:
    names = metamodel.settings.get("variables", metamodel.facts["variables"])
    grid, measured = metamodel.data["sweep_time"].values, metamodel.settings.get("times")
    by_phase = bool(metamodel.facts["align"]) and measured is None
    times = grid if measured is None else np.array(measured)
    values, periods = np.empty((len(runs), len(names), len(times))), np.full(len(runs), np.nan)
    for index, (label, series) in enumerate(runs):
        where = f"Run {label}" if len(runs) > 1 else "The table"
        if missing := [
            name for name in names if name not in series.values or series.values[name].isna().all()
        ]:
            raise UserError(f"{where} has no values of {listing(missing)}. {_remedy(series, metamodel)}")
        wanted, step = times, np.diff(grid).max(initial=0.0)
        if by_phase and series.is_phase:
            periods[index] = series.period or np.nan
        elif by_phase:
            start, periods[index] = _cycle(series, metamodel, where)
            wanted, step = start + grid * periods[index], step * periods[index]
        elif series.is_phase:
            raise UserError(
                "This metamodel was trained on times, not phases. Remove the table's phase column."
            )
        else:
            step *= metamodel.facts["typical_period"] or 1.0
        known, columns = series.values.index.to_numpy(), series.values[names].to_numpy().T
        for row, (name, column) in enumerate(zip(names, columns, strict=True)):
            present = ~np.isnan(column)
            values[index, row] = _at(known[present], column[present], wanted, LONGEST_GAP * step)
            if (gaps := np.isnan(values[index, row])).any():
                clock = "phase" if series.is_phase else "time"
                raise UserError(
                    f"{where} has no value of '{name}' at or closely around {clock} {wanted[gaps][0]:g}, which "
                    f"this metamodel was trained on. {_remedy(series, metamodel)}"
                )
    if (
        np.isnan(periods).any()
        and by_phase
        and not np.isfinite(
            metamodel.metamodeller.view(Curves(values, names, times, periods), "inverse").values
        ).all()
    ):
        raise UserError(f"A table of phases needs a column '{metamodel.period_name}' too. Add it.")
    return Curves(values, names, times, periods if by_phase else None)


def _at(times: np.ndarray, values: np.ndarray, wanted: np.ndarray, longest_gap: float) -> np.ndarray:
    """The values at the wanted times, and NaN where the series does not give them."""
    after = np.minimum(np.searchsorted(times, wanted), len(times) - 1)
    before = np.maximum(after - 1, 0)
    nearest = np.where(wanted - times[before] < times[after] - wanted, before, after)
    matched = np.abs(times[nearest] - wanted) <= 1e-4 * longest_gap + 1e-6 * np.abs(wanted)
    result = np.where(matched, values[nearest], np.nan)
    bridged = (
        ~matched & (wanted > times[0]) & (wanted < times[-1]) & (times[after] - times[before] <= longest_gap)
    )
    if bridged.any():
        result[bridged] = CubicSpline(times, values)(wanted[bridged])
    return result


def _cycle(series: Series, metamodel: Metamodel, where: str) -> tuple[float, float]:
    """When the last whole cycle of a series starts, and its period."""
    from viaspace.dynamics import Swings

    align = metamodel.facts["align"]
    if align not in series.values:
        raise UserError(
            f"{where} has no '{align}', at whose minimum a cycle starts. {_remedy(series, metamodel)}"
        )
    reference = series.values[align].dropna()
    times, values = reference.index.to_numpy(float), reference.to_numpy()
    period, cycle = series.period, None
    if period is None and len(times) > 8:
        swings = Swings()
        swings.feed(times, values)
        cycle = swings.cycle(SETTLED / 10)
    if cycle and cycle.mismatch < SETTLED:
        period = cycle.period
    elif period is None and len(times) == metamodel.data.sizes["sweep_time"] and values.argmin() == 0:
        period = (times[-1] - times[0]) * len(times) / (len(times) - 1)  # one cycle, as a sweep records it
    if period is None or not period > 0:
        raise UserError(
            f"{where} does not show three whole cycles of '{align}' that agree, so its period is unknown. "
            f"Give a longer series. {_remedy(series, metamodel)}"
        )
    if times[-1] - times[0] < 2 * period:
        return times[0], period
    spline = CubicSpline(times, values)
    turns = np.append(spline.derivative().roots(extrapolate=False), times)
    turns = turns[(turns >= times[-1] - 2 * period) & (turns <= times[-1] - period)]
    return float(turns[spline(turns).argmin()]), period


def _remedy(series: Series, metamodel: Metamodel) -> str:
    """The command that trains a metamodel for what this series holds."""
    present = series.values.dropna(axis="columns", how="all")
    times = present.dropna().index
    options = f"--set metamodel.variables={','.join(present.columns) or '...'}"
    if not series.is_phase:
        options += f" --set metamodel.times={','.join(f'{time:.10g}' for time in times) if 0 < len(times) <= 60 else '...'}"
    origin = f" Count time from a minimum of {metamodel.facts['align']}." if metamodel.facts["align"] else ""
    return (
        f"Train for what you measured: `viaspace metamodel {metamodel.folder or 'RUN'} {options} "
        f"--set metamodel.noise=...`.{origin}"
    )
