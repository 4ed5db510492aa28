"""Figures of volumes and their errors."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viaspace.figures import style
from viaspace.figures.style import COLOURS, FONT, GREY, WIDTH


def convergence(run: Any, *, ax: Axes | None = None) -> Figure:
    """The estimate, as a multiple of the final one, and its error against the evaluations so far."""
    result = style.measured(run)
    history = result.history[np.isfinite(result.history).all(axis=1)]
    spent, error = history["evaluations"], history["rel_error"]
    ratio = np.exp((history["log_fraction"] - result.log_fraction).clip(upper=50))
    figure, (left, right) = style.panels(1, 2, WIDTH, 3.0, ax=ax, wspace=0.25)
    line: dict[str, Any] = {"color": COLOURS[0], "marker": "o", "markersize": 3}
    left.fill_between(
        spent, ratio * (1 - error), ratio * (1 + error), color=COLOURS[0], alpha=0.2, linewidth=0
    )
    left.errorbar(result.history["evaluations"].iloc[-1], 1, result.rel_error, color=COLOURS[0], capsize=3)
    left.plot(spent, ratio, **line)
    left.axhline(1, color=GREY, linewidth=0.8)
    left.set_ylim(max(left.get_ylim()[0], 0), min(left.get_ylim()[1], 3))
    left.set_ylabel("estimate ÷ final estimate", size=FONT)
    right.plot(spent, 100 * error, **line)
    right.axhline(100 * result.settings["rel_error"], color=GREY, linewidth=0.8, linestyle="--")
    right.set_ylim(0, min(right.get_ylim()[1] * 1.05, 100))
    right.set_ylabel("standard error (%)", size=FONT)
    for axes in (left, right):
        axes.set_xlim(0, result.history["evaluations"].max() * 1.04)
        axes.set_xlabel("evaluations", size=FONT)
        axes.locator_params(nbins=5)
        axes.xaxis.set_major_formatter("{x:,.0f}")
    return figure
