"""Figures of volumes and their errors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viaspace.figures import style
from viaspace.figures.style import CHARACTER, COLOURS, FONT, GREY, INK, WIDTH

if TYPE_CHECKING:
    from viaspace.analyses import Comparison

MOST_STRUCTURES = 30
MOST_RANKS = 8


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


def ranking(found: Comparison) -> Figure:
    """The best structures' viable fractions, and the probability of each rank."""
    facts = pd.DataFrame(found.structures[:MOST_STRUCTURES])
    names, rows = [style.short(name, 44) for name in facts["name"]], np.arange(len(facts))
    chances = found.probabilities[:MOST_STRUCTURES, :MOST_RANKS]
    margin, across = 0.3 + CHARACTER * max(map(len, names)), 0.42 * chances.shape[1]
    spacing: dict[str, Any] = {"width_ratios": [WIDTH - margin - across - 0.5, across], "wspace": 0.08}
    figure, (left, right) = style.panels(1, 2, WIDTH, 0.9 + 0.34 * max(len(rows), 3), left=margin, **spacing)
    fraction, factor = facts["fraction"].where(facts["fraction"] > 0), np.exp(2 * facts["rel_error"])
    left.hlines(rows, fraction / factor, fraction * factor, color=COLOURS[0], linewidth=2)
    left.plot(fraction, rows, "o", color=COLOURS[0])
    left.plot(fraction * (1 + facts["rule_shift"]), rows + 0.22, "D", color=COLOURS[1], markersize=4)
    left.plot(facts["fraction_bound"], rows, "<", color=GREY)
    if (fraction > 0).any() or (facts["fraction_bound"] > 0).any():
        left.set_xscale("log")
        style.plain_log_ticks(left.xaxis)
    left.set(ylim=(len(rows) - 0.5, -0.5), yticks=rows, yticklabels=names)
    left.grid(axis="y", color=style.PALE)
    left.set_axisbelow(True)
    left.set_xlabel("viable fraction of the box", size=FONT)
    right.imshow(chances, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    for row, rank in np.argwhere(chances >= 0.005):
        ink = "white" if chances[row, rank] > 0.55 else INK
        right.text(rank, row, f"{chances[row, rank]:.0%}", ha="center", va="center", size=FONT - 1, color=ink)
    right.set(yticks=[], xticks=np.arange(chances.shape[1]), xticklabels=np.arange(chances.shape[1]) + 1)
    right.spines["left"].set_visible(False)
    right.set_xlabel("rank", size=FONT)
    return figure
