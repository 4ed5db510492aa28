"""The figure of local robustness."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from viaspace.figures import style
from viaspace.figures.style import FONT, WIDTH

if TYPE_CHECKING:
    from viaspace.analyses import Robustness


def exit_times(found: Robustness) -> Figure:
    """The survival of the walks, and the points' mean steps against the parameter that they follow best."""
    top = style.legend_height(found.classes) + 0.1
    figure, (left, right) = style.panels(1, 2, WIDTH, 3.4 + top, top=top, wspace=0.25)
    longest = min(found.steps.max(), found.settings["max_steps"])
    steps = np.unique(np.geomspace(1, max(longest, 2), 300).round())
    column = int(found.limits["rank_correlation"].abs().fillna(0).idxmax())
    for label in np.unique(found.labels):
        chosen, colour = found.labels == label, style.colour(label)
        lengths = np.sort(found.steps[chosen], axis=None)
        left.step(
            steps, 1 - np.searchsorted(lengths, steps, "right") / len(lengths), where="post", color=colour
        )
        right.plot(
            found.points[chosen, column],
            found.point_steps[chosen],
            "o",
            color=colour,
            markersize=4,
            alpha=0.8,
        )
    left.set(xscale="log", ylim=(0, 1.02))
    right.set_yscale("log")
    style.plain_log_ticks(left.xaxis)
    style.plain_log_ticks(right.yaxis)
    left.set_xlabel("steps", size=FONT)
    left.set_ylabel("share of walks still viable", size=FONT)
    right.set_xlabel(style.axis_label(found.box, column), size=FONT)
    right.set_ylabel("mean steps to leave", size=FONT)
    if found.classes:
        style.legend(figure, found.classes)
    return figure
