"""A series that holds just what a metamodel was trained on, brought to its variables and times."""

from typing import Any, NamedTuple

import numpy as np

from viaspace.metamodelling.curves import Curves
from viaspace.metamodelling.trained import Trained

LONGEST_GAP = 2.5  # in steps of the sweep, that interpolation may bridge
SETTLED = 1e-4  # the mismatch of the last two cycles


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


def as_trained(series: Series, metamodel: Trained) -> Curves | None:
    """The series as the stored inverse takes it; None if that needs a phase, or values, that it lacks."""
    settings, grid = metamodel.settings, metamodel.data["sweep_time"].values
    names = settings.get("variables", metamodel.facts["variables"])
    is_exact = not (settings["noise"] or settings["absolute_noise"])
    times = wanted = np.array(settings.get("times", grid))
    period, gap = None, LONGEST_GAP * np.diff(grid).max(initial=0.0)
    if not set(names) <= set(series.values):
        return None
    if metamodel.facts["align"]:
        if "times" in settings:
            return None
        if series.is_phase:
            period = series.period(metamodel)
        elif is_exact and (cycle := _last_cycle(series, metamodel)):
            start, period = cycle
            wanted, gap = start + grid * period, gap * period
        if period is None or not period > 0:
            return None
    values = _at(series.times, np.array([series.values[name] for name in names]), wanted, gap, is_exact)
    if np.isnan(values).any():
        return None
    return Curves(values[None], names, times, None if period is None else np.array([period]))


def _at(times: np.ndarray, values: np.ndarray, wanted: np.ndarray, gap: float, bridge: bool) -> np.ndarray:
    """Each row of values at the wanted times, and NaN where the series does not give them."""
    whole = ~np.isnan(values).any(axis=0)
    times, values = times[whole], values[:, whole]
    if not len(times):
        return np.full((len(values), len(wanted)), np.nan)
    after = np.minimum(np.searchsorted(times, wanted), len(times) - 1)
    before = np.maximum(after - 1, 0)
    nearest = np.where(wanted - times[before] < times[after] - wanted, before, after)
    matched = np.abs(times[nearest] - wanted) <= 1e-4 * gap + 1e-6 * np.abs(wanted)
    result = np.where(matched, values[:, nearest], np.nan)
    inside = (wanted > times[0]) & (wanted < times[-1])
    if bridge and (bridged := ~matched & inside & (times[after] - times[before] <= gap)).any():
        from scipy.interpolate import make_interp_spline

        spline = make_interp_spline(times, values, min(5, len(times) - 1), axis=1)
        result[:, bridged] = spline(wanted[bridged])
    return result


def _last_cycle(series: Series, metamodel: Trained) -> tuple[float, float] | None:
    """When the last whole cycle of a settled series starts, and its period."""
    from scipy.interpolate import CubicSpline

    from viaspace.dynamics import Swings

    align = metamodel.facts["align"]
    present = ~np.isnan(series.values.get(align, np.full(len(series.times), np.nan)))
    if present.sum() <= 8:
        return None
    times, values = series.times[present], series.values[align][present]
    swings = Swings()
    swings.feed(times, values)
    if (cycle := swings.cycle(SETTLED)) and cycle.mismatch < SETTLED:
        spline = CubicSpline(times, values)
        turns = np.append(spline.derivative().roots(extrapolate=False), times)
        turns = turns[(turns >= times[-1] - 2 * cycle.period) & (turns <= times[-1] - cycle.period)]
        return float(turns[spline(turns).argmin()]), cycle.period
    if len(times) == metamodel.data.sizes["sweep_time"] and values.argmin() == 0:  # as a sweep records it
        return times[0], series.period(metamodel) or np.ptp(times) * len(times) / (len(times) - 1)
    return None
