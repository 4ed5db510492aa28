"""Figures of many small panels."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viaspace.reports.drawing import canvas
from viaspace.reports.page import plain

WIDTH = 10  # inches
LONGEST_TITLE = 43


def titled_panels(
    titles: Sequence[str],
    across: int,
    xlabel: str,
    ylabel: str = "",
    top: float = 0.3,
    ax: Axes | None = None,
) -> tuple[Figure, list[Axes]]:
    figure, panels = grid(
        len(titles), min(len(titles), across), 1.25, (0.75, 0.15, 0.55, top), (0.55, 0.55), ax
    )
    for title, axes in zip(titles, panels, strict=True):
        shown = title if len(title) <= LONGEST_TITLE else title[: LONGEST_TITLE - 1] + "…"
        axes.set_title(plain(shown), fontsize=8, y=1)
        axes.locator_params(nbins=3)
    if ax is None:
        figure.supxlabel(xlabel, fontsize=9)
        figure.supylabel(ylabel, fontsize=9, x=0.005)
    else:
        panels[-1].set_xlabel(xlabel, fontsize=9)
        panels[0].set_ylabel(ylabel, fontsize=9)
    return figure, panels


def grid(
    count: int,
    across: int,
    height: float,
    margins: tuple[float, ...],
    gaps: tuple[float, float],
    ax: Axes | None = None,
) -> tuple[Figure, list[Axes]]:
    """Panels with left, right, lower and upper margins in inches. Automatic layout takes thrice as long."""
    (left, right, bottom, top), down = margins, math.ceil(count / across)
    width = min((WIDTH - left - right - gaps[0] * (across - 1)) / across, WIDTH / 2)
    total = (
        left + right + across * (width + gaps[0]) - gaps[0],
        bottom + top + down * (height + gaps[1]) - gaps[1],
    )
    places = []
    for index in range(count):
        row, column = divmod(index, across)
        corner = left + column * (width + gaps[0]), bottom + (down - 1 - row) * (height + gaps[1])
        places.append(tuple(np.array([*corner, width, height]) / (total * 2)))
    figure, panels = canvas(total, places, ax)
    for axes in panels:
        axes.tick_params(labelsize=7)
    return figure, panels
