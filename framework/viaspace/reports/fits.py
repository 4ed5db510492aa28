"""The part of a report that shows the best fit over the data."""

import math
from dataclasses import replace

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viaspace.reports.page import Picture, Section, plain

MOST_PANELS = 24
MOST_IN_LEGEND = 10


def numbered(section: Section, number: int) -> Section:
    """A section of one of several costs, with a title and picture names that no other has."""
    content = [
        replace(each, name=f"cost_{number}_{each.name}") if isinstance(each, Picture) else each
        for each in section.content
    ]
    return Section(f"{section.title} (cost {number})", content)


def fit_section(fit: pd.DataFrame, curves: pd.DataFrame, parameters: pd.DataFrame) -> Section:
    """The tables `fit`, `fit_curves` and `fit_parameters` of a fit, drawn."""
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
        caption += (
            f" The other {len(observables) - len(shown)} observables are in the run's table of the fit."
        )
    squares = (fit["residual"] ** 2).sum()
    misfit = f"Its {len(fit):,} residuals, in units of σ, have a sum of squares of {squares:.4g}."
    return Section("The best fit", [Picture("fit", figure, caption), misfit, parameters])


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
