"""The figure of prediction bands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from viaspace.errors import UserError, suggestion
from viaspace.figures import style
from viaspace.figures.style import COLOURS, FONT, GREY, WIDTH

if TYPE_CHECKING:
    from viaspace.analyses import Bands

SINGLE_COURSES = 3
LOG_ABOVE = 30  # the ratio of the points' peaks that a linear axis cannot show


def time_courses(found: Bands, variables: Sequence[str] | None = None) -> Figure:
    """A panel for each variable: its 50% and 90% bands, with its median or a few single points."""
    variables = variables or found.variables
    columns = 2 if len(variables) == 4 else min(len(variables), 3)
    rows, top = -(-len(variables) // columns), 0.35 + 0.3 * (len(found.conditions) > 1)
    height = 0.6 + top + rows * (2.1 if columns == 3 else 2.7)
    figure, panels = style.panels(rows, columns, WIDTH, height, top=top, hspace=0.4, wspace=0.3)
    for axes in panels[len(variables) :]:
        axes.remove()
    for number, (axes, name) in enumerate(zip(panels, variables, strict=False)):
        if name not in found.variables:
            raise UserError(f"'{name}' was not followed. {suggestion(name, found.variables)}")
        courses, levels = (
            each[..., found.variables.index(name)] for each in (found.courses, found.quantiles)
        )
        shades = (GREY,) if found.is_sample else COLOURS
        for each, (low, lower, median, upper, high), colour in zip(courses, levels, shades, strict=False):
            axes.fill_between(found.times, low, high, color=colour, alpha=0.13, linewidth=0)
            axes.fill_between(found.times, lower, upper, color=colour, alpha=0.22, linewidth=0)
            if found.is_sample:
                for single, own in zip(each[:SINGLE_COURSES], COLOURS, strict=False):
                    axes.plot(found.times, single, color=own, linewidth=1)
            else:
                axes.plot(found.times, each[:2].T, color=colour, linewidth=0.5, alpha=0.8)
                axes.plot(found.times, median, color=colour, linewidth=1.8)
        peaks = courses.max(axis=2).ravel()
        if len(peaks := peaks[peaks > 0]) and np.nanmin(courses) > -1e-6 * peaks.max():
            least, most = np.quantile(peaks, [0.05, 0.95])
            if most > LOG_ABOVE * least:
                axes.set(yscale="log", ylim=(max(least / 30, most / 1e5), most * 2))
                style.plain_log_ticks(axes.yaxis)
        axes.set_xlim(0, found.times[-1])
        axes.locator_params("x", nbins=5)
        axes.set_title(style.short(name), size=FONT + 1, loc="left", y=1)
        if number + columns >= len(variables):
            axes.set_xlabel("time", size=FONT)
    if len(found.conditions) > 1:
        style.legend(figure, found.conditions)
    return figure
