"""Signals, and the curves that are fitted to them."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viaspace.reports import titled_panels

MOST_PANELS = 36
DATA, FIT, RIVAL = "0.55", "#1f5fa8", "#d9822b"

Curve = tuple[np.ndarray, np.ndarray]
"""Times and values."""


def over_data(curves: Mapping[str, Sequence[Curve]], xlabel: str, ax: Axes | None = None) -> Figure:
    """A panel for each title: its measurements as points, then any fit, then any rival to that."""
    figure, panels = titled_panels(list(curves), 3, xlabel, ax=ax)
    for axes, ((times, measured), *fits) in zip(panels, curves.values(), strict=True):
        axes.plot(times, measured, ".", color=DATA, ms=4, rasterized=len(measured) > 500)
        axes.set_ylim(axes.get_ylim())
        for fit, colour, style, layer in zip(fits, (FIT, RIVAL), ("-", "--"), (3, 2), strict=False):
            axes.plot(*fit, color=colour, ls=style, lw=1.2, zorder=layer)
    return figure
