"""The part of an exploration's report that shows the best fit over the data."""

import math

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viaspace.exploration.result import Exploration
from viaspace.reports import Picture, Section, plain

MOST_PANELS = 24
MOST_IN_LEGEND = 10


def fit_sections(result: Exploration) -> list[Section]:
    """One section for each fit among the result's tables; none if its cost fits no data."""
    tables = getattr(result, "tables", {})
    prefixes = [name.removesuffix("fit") for name in tables if name.endswith("fit")]
    return [
        _section(prefix, *(tables[prefix + name] for name in ("fit", "fit_curves", "fit_parameters")))
        for prefix in prefixes
    ]


def _section(prefix: str, fit: pd.DataFrame, curves: pd.DataFrame, parameters: pd.DataFrame) -> Section:
    observables = list(fit["observable"].unique())
    shown = observables[:MOST_PANELS]
    columns = min(len(shown), 3)
    rows = math.ceil(len(shown) / columns)
    figure = Figure(figsize=(max(3.4 * columns, 5), 2.9 * rows), layout="constrained")
    for number, name in enumerate(shown, 1):
        axes = figure.add_subplot(rows, columns, number, title=plain(name))
        _panel(axes, fit[fit["observable"] == name], curves[curves["observable"] == name])
    caption = "Dots are measurements, with one σ of their noise; lines and crosses are the best fit."
    if len(shown) < len(observables):
        caption += f" The other {len(observables) - len(shown)} observables are in {prefix}fit.csv."
    squares = (fit["residual"] ** 2).sum()
    misfit = f"Its {len(fit):,} residuals, in units of σ, have a sum of squares of {squares:.4g}."
    title = "The best fit" + (f" ({prefix.rstrip('_').replace('_', ' ')})" if prefix else "")
    return Section(title, [Picture(f"{prefix}fit", figure, caption), misfit, parameters])


def _panel(axes: Axes, fit: pd.DataFrame, curves: pd.DataFrame) -> None:
    """Time courses; or, where the conditions share one time or some are at rest, one place for each."""
    over_time = fit["time"].nunique() > 1 and fit["time"].max() < math.inf
    conditions = list(fit["condition"].unique())
    for number, condition in enumerate(conditions):
        data, curve = fit[fit["condition"] == condition], curves[curves["condition"] == condition]
        places, colour = data["time"] if over_time else [number] * len(data), f"C{number % 10}"
        bars = [data["measured"] - data["low"], data["high"] - data["measured"]]
        label = plain(condition)
        axes.errorbar(places, data["measured"], bars, fmt="o", ms=3, lw=0.6, color=colour, label=label)
        if over_time and len(curve):
            for _, line in curve.groupby("series"):
                axes.plot(line["time"], line["fitted"], color=colour)
        else:
            axes.plot(places, data["fitted"], "x", color=colour)
    if not over_time:
        axes.set_xticks(range(len(conditions)), [plain(each) for each in conditions], rotation=45, ha="right")
        return
    axes.set_xlabel("time")
    if 1 < len(conditions) <= MOST_IN_LEGEND:
        axes.legend(fontsize="x-small", frameon=False)
