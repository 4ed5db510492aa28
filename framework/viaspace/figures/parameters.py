"""Figures with a row or a column for each parameter."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from viaspace.figures import style
from viaspace.figures.style import CHARACTER, COLOURS, FONT, INK, WIDTH

MOST_DIRECTIONS = 24
MOST_LOADINGS = 50


def marginals(run: Any, *, ax: Axes | None = None) -> Figure:
    """The distribution of each parameter over its range, for an exploration or its run folder."""
    shape = style.shape_of(run)
    height = 0.5 if shape.box.dimension <= 24 else 0.32
    figure, axes, corners, width = style.strips(shape.box, height, ax=ax)
    across = np.concatenate([[0, 0], (np.arange(100) + 0.5) / 100, [1, 1]])
    low, _, median, _, high = shape.box.to_cube(shape.quantiles) * width
    hills = []
    for column, (left, base) in enumerate(corners):
        rise = np.pad(np.pad(style.profile(shape.cube[:, column], shape.weights), 1, "edge"), 1)
        hills.append(np.column_stack([left + across * width, base - 0.92 * height * rise]))
    axes.add_collection(PolyCollection(hills, facecolors="#a8cbe6", edgecolors=COLOURS[0], linewidths=0.8))
    style.bars(axes, corners[:, 0] + low, corners[:, 0] + high, corners[:, 1], INK, 2)
    axes.plot(corners[:, 0] + median, corners[:, 1], "o", color=INK, markersize=4)
    for side, marker in enumerate("<>"):
        pressed = corners[shape.pressed[side]]
        x = pressed[:, 0] + (width + 0.06 if side else -0.06)
        axes.plot(x, pressed[:, 1] - height / 2, marker, color=COLOURS[1], markersize=5)
    return figure


def directions(run: Any, *, ax: Axes | None = None) -> Figure:
    """The spread along each principal axis, beside its loadings. Of many, the stiffest and the sloppiest."""
    shape = style.shape_of(run)
    (spreads, vectors), box = shape.axes, shape.box
    rows = np.arange(box.dimension)
    rows = np.delete(rows, rows[MOST_DIRECTIONS // 2 : -MOST_DIRECTIONS // 2])
    columns = np.sort(np.argsort(-np.abs(vectors[rows]).max(axis=0))[:MOST_LOADINGS])
    names = [style.short(box.names[column], 18) for column in columns]
    below = 0.55 + CHARACTER * max(map(len, names))
    height, width = 0.25 + 0.22 * max(len(rows), 4) + below, min(WIDTH, 4.5 + 0.4 * len(columns))
    spacing: dict[str, Any] = {
        "width_ratios": [2, width - 3.8],
        "wspace": 0.04,
        "bottom": below / height,
        "right": 1 - 0.85 / width,
    }
    figure, (left, right) = style.panels(1, 2, width, height, ax=ax, **spacing)
    left.barh(np.arange(len(rows)), spreads[rows], color=COLOURS[0], height=0.7)
    left.set(ylim=(len(rows) - 0.5, -0.5), yticks=np.arange(len(rows)), yticklabels=rows + 1)
    left.locator_params("x", nbins=3)
    left.set_xlabel(f"spread ({'decades' if box.is_log.all() else 'share of a range'})", size=FONT)
    left.set_ylabel("sloppy  ←  direction  →  stiff" if len(rows) > 8 else "direction", size=FONT)
    image = right.imshow(
        vectors[np.ix_(rows, columns)], cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="none"
    )
    right.set_axis_off()
    for position, name in enumerate(names):
        right.text(
            position, len(rows) - 0.3, name, rotation=90, ha="center", va="top", size=FONT - (len(names) > 30)
        )
    scale = figure.colorbar(image, right.inset_axes((1.02, 0, 0.12 / (width - 3.8), 1)), ticks=[-1, 0, 1])
    scale.set_label("loading", size=FONT)
    scale.ax.tick_params(labelsize=FONT)
    return figure
