"""Signals, and the curves that are fitted to them."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viaspace.reports import titled_panels

MOST_PANELS = 36
DATA, FIT, RIVAL = "0.55", "#1f5fa8", "#d9822b"
LABELS = ("measured", "best equation", "runner-up")

Curve = tuple[np.ndarray, np.ndarray]
"""Times and values."""


def over_data(curves: Mapping[str, Sequence[Curve]], xlabel: str, ax: Axes | None = None) -> Figure:
    """A panel for each title: its measurements as points, then any fit, then any rival to that."""
    has_legend = ax is None and any(len(each) > 1 for each in curves.values())
    figure, panels = titled_panels(list(curves), 3, xlabel, top=0.3 + 0.3 * has_legend, ax=ax)
    for axes, ((times, measured), *fits) in zip(panels, curves.values(), strict=True):
        axes.plot(times, measured, ".", color=DATA, ms=4, rasterized=len(measured) > 500)
        axes.set_ylim(axes.get_ylim())
        for fit, colour, style, layer in zip(fits, (FIT, RIVAL), ("-", "--"), (3, 2), strict=False):
            axes.plot(*fit, color=colour, ls=style, lw=1.2, zorder=layer)
    if has_legend:
        lines = max((axes.lines for axes in panels), key=len)
        figure.legend(lines, LABELS[: len(lines)], loc="upper center", ncols=3, frameon=False, fontsize=8)
    return figure
