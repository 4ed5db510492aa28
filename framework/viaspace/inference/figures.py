"""The pictures of a fit."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from viaspace.figures import style
from viaspace.studies import Box, Parameter

TALLEST = 1.4  # of the level's height


def waterfall_figure(descents: pd.DataFrame, ax: Axes | None = None) -> Figure:
    figure, (axes,) = style.panels(1, 1, style.WIDTH, 3.2, ax=ax)
    values, converged = descents["negative_log_likelihood"].to_numpy(), descents["converged"].to_numpy(bool)
    ranks, excess = np.arange(1, len(values) + 1), np.minimum(values - values[0], 1e6)
    for own, colour in ((~converged, "#c3cad4"), (converged, style.COLOURS[0])):
        axes.plot(ranks[own], excess[own], "o", color=colour, markersize=3)
    axes.set_yscale("symlog", linthresh=1)
    axes.set_ylim(-0.2, max(1.5 * excess.max(), 2))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("descent", size=style.FONT)
    axes.set_ylabel("negative log-likelihood above the best", size=style.FONT)
    return figure


def profile_figure(box: Box, profiles: pd.DataFrame, height: float, ax: Axes | None = None) -> Figure:
    """A strip for each parameter, over the values that its profile took."""
    curves, shown = [], dict[str, Parameter]()
    for name, parameter in box.parameters.items():
        values, rises = profiles.loc[profiles["parameter"] == name, ["value", "rise"]].to_numpy(float).T
        inside = np.flatnonzero(rises < TALLEST * height)
        kept = slice(max(inside[0] - 1, 0), inside[-1] + 2)
        values, rises = values[kept], rises[kept]
        limits = (values[0], values[-1]) if values[0] < values[-1] else parameter.range
        shown[name] = parameter.model_copy(update={"range": limits, "prior": None})
        curves.append((np.log10(values) if parameter.scale == "log" else values, rises))
    view, tall = Box(shown), 0.7 if box.dimension <= 24 else 0.4
    figure, axes, corners, width = style.strips(view, tall, ax=ax)
    lines, unit = [], tall / (TALLEST * height)
    for (points, rises), (left, base), low, high in zip(curves, corners, view.low, view.high, strict=True):
        across = np.union1d(np.linspace(low, high, 60), points)
        roots = np.interp(across, points, np.sqrt(rises.clip(0)))  # straight where the profile is a parabola
        above = np.where(roots**2 * unit <= tall, roots**2 * unit, np.nan)
        lines.append(np.column_stack([left + width * (across - low) / (high - low), base - above]))
    best = np.array([line[np.nanargmax(line[:, 1])] for line in lines])
    levels = corners[:, None] + [[0, -height * unit], [width, -height * unit]]
    axes.add_collection(LineCollection(list(levels), colors=style.GREY, linewidths=0.7, linestyles="--"))
    axes.add_collection(LineCollection(lines, colors=style.COLOURS[0], linewidths=1.3))
    axes.plot(*best.T, "o", color=style.INK, markersize=3.5)
    return figure
