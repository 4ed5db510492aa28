"""A measured or simulated series, brought to the variables and times that a metamodel was trained on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline, make_interp_spline

from viaspace.errors import UserError, command, listing
from viaspace.metamodelling.curves import Curves
from viaspace.metamodelling.trained import Trained

LONGEST_GAP = 2.5  # in steps of the sweep, that interpolation may bridge
SETTLED = 0.01


class Series(NamedTuple):
    label: Any
    times: np.ndarray
    """Ascending times or phases."""
    values: dict[str, np.ndarray]
    """By variable, and the period if it is given; NaN is a gap."""
    is_phase: bool

    def period(self, metamodel: Trained) -> float | None:
        given = self.values.get(metamodel.period_name, np.empty(0))
        return float(given[~np.isnan(given)].mean()) if not np.isnan(given).all() else None


def on_trained_times(runs: Sequence[Series], metamodel: Trained) -> Curves:
    names = metamodel.settings.get("variables", metamodel.facts["variables"])
    grid, measured = metamodel.data["sweep_time"].values, metamodel.settings.get("times")
    by_phase = bool(metamodel.facts["align"]) and measured is None
    times, step = grid if measured is None else np.array(measured), np.diff(grid).max(initial=0.0)
    if missing := [name for name in names if name not in runs[0].values]:
        raise UserError(
            f"The table has no column for {listing(missing)}. Add it. {_remedy(runs[0], metamodel)}"
        )
    if runs[0].is_phase and not by_phase:
        raise UserError("This metamodel was trained on times, not phases. Remove the table's phase column.")
    values, periods = np.empty((len(runs), len(names), len(times))), np.full(len(runs), np.nan)
    for index, series in enumerate(runs):
        where = f"Run {series.label}" if len(runs) > 1 else "The table"
        wanted, unit = times, 1.0 if by_phase else metamodel.facts["typical_period"] or 1.0
        if series.is_phase:
            periods[index] = series.period(metamodel) or np.nan
        elif by_phase:
            start, unit = _cycle(series, metamodel, where)
            wanted, periods[index] = start + grid * unit, unit
        columns = np.array([series.values[name] for name in names])
        values[index] = _at(series.times, columns, wanted, LONGEST_GAP * step * unit)
        for row, column in np.argwhere(np.isnan(values[index]))[:1]:
            raise UserError(
                f"{where} has no value of '{names[row]}' at or closely around "
                f"{'phase' if series.is_phase else 'time'} {wanted[column]:g}, which this metamodel was "
                f"trained on. Give it, or values at most {LONGEST_GAP * step * unit:.2g} apart. "
                f"{_remedy(series, metamodel)}"
            )
    return Curves(values, names, times, periods if by_phase else None)


def _at(times: np.ndarray, values: np.ndarray, wanted: np.ndarray, longest_gap: float) -> np.ndarray:
    """Each row of values at the wanted times, and NaN where the series does not give them."""
    if (gaps := np.isnan(values)).any():
        rows = [
            _at(times[~gap], row[None, ~gap], wanted, longest_gap)
            for row, gap in zip(values, gaps, strict=True)
        ]
        return np.concatenate(rows)
    if not len(times):
        return np.full((len(values), len(wanted)), np.nan)
    after = np.minimum(np.searchsorted(times, wanted), len(times) - 1)
    before = np.maximum(after - 1, 0)
    nearest = np.where(wanted - times[before] < times[after] - wanted, before, after)
    matched = np.abs(times[nearest] - wanted) <= 1e-4 * longest_gap + 1e-6 * np.abs(wanted)
    result = np.where(matched, values[:, nearest], np.nan)
    inside = (wanted > times[0]) & (wanted < times[-1])
    if (bridged := ~matched & inside & (times[after] - times[before] <= longest_gap)).any():
        spline = make_interp_spline(times, values, min(5, len(times) - 1), axis=1)
        result[:, bridged] = spline(wanted[bridged])
    return result


def _cycle(series: Series, metamodel: Trained, where: str) -> tuple[float, float]:
    """When the last whole cycle of a series starts, and its period."""
    from viaspace.dynamics import Swings

    align = metamodel.facts["align"]
    present = ~np.isnan(series.values.get(align, np.full(len(series.times), np.nan)))
    if not present.any():
        raise UserError(
            f"{where} has no '{align}', at whose minimum a cycle starts. Add it. {_remedy(series, metamodel)}"
        )
    times, values = series.times[present], series.values[align][present]
    period, cycle = series.period(metamodel), None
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
        if values[0] - values.min() > 0.2 * np.ptp(values):
            raise UserError(f"{where} must start at the minimum of '{align}', or hold two whole cycles.")
        return times[0], period
    spline = CubicSpline(times, values)
    turns = np.append(spline.derivative().roots(extrapolate=False), times)
    turns = turns[(turns >= times[-1] - 2 * period) & (turns <= times[-1] - period)]
    return float(turns[spline(turns).argmin()]), period


def _remedy(series: Series, metamodel: Trained) -> str:
    """The command that trains a metamodel for what this series holds."""
    known = metamodel.facts["variables"]
    present = {name: row for name, row in series.values.items() if name in known and not np.isnan(row).all()}
    times = series.times[~np.isnan([series.times, *present.values()]).any(axis=0)]
    options = ["--set", f"metamodel.variables={','.join(present) or '...'}"]
    if not series.is_phase:
        listed = ",".join(f"{time:.10g}" for time in times) if 0 < len(times) <= 60 else "..."
        options += ["--set", f"metamodel.times={listed}"]
    origin = f" Count time from a minimum of {metamodel.facts['align']}." if metamodel.facts["align"] else ""
    training = command("metamodel", metamodel.folder or "RUN", *options, "--set", "metamodel.noise=...")
    return f"Or train for what you measured: {training}.{origin}"
