"""Figures with a row or a column for each parameter."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from viaspace.figures import style
from viaspace.figures.style import CHARACTER, COLOURS, FONT, INK, WIDTH
from viaspace.studies.box import Box
from viaspace.studies.constraints import Constraints
from viaspace.studies.shape import Shape

FEWEST_RANKED, MOST_RANKED = 12, 30
MOST_DIRECTIONS = 24
MOST_LOADINGS = 50


def constraints(run: Any, *, ax: Axes | None = None) -> Figure:
    """The share of its range that each of the most constrained parameters can take, alone and in all."""
    found = Constraints(style.shape_of(run))
    table = found.ranking.head(int(np.clip(len(found.constrained), FEWEST_RANKED, MOST_RANKED)))
    alone, room = table["room_alone"].to_numpy(), table["room"].to_numpy()
    return style.share_bars(table["parameter"].tolist(), alone, (alone, room), ax)


def marginals(run: Any, *, ax: Axes | None = None) -> Figure:
    """The distribution of each parameter over its range, with a band of two standard errors.

    Of many parameters, the most constrained come first.
    """
    shape = style.shape_of(run)
    if shape.box.dimension > MOST_RANKED:
        names = Constraints(shape).ranking["parameter"]
        box = Box({name: shape.box.parameters[name] for name in names})
        shape = Shape(box, shape.points[:, [shape.column(name) for name in names]], shape.weights)
    height = 0.5 if shape.box.dimension <= 24 else 0.32
    figure, axes, corners, width = style.strips(shape.box, height, ax=ax)
    across = np.concatenate([[0], (np.arange(100) + 0.5) / 100, [1]]) * width
    low, _, median, _, high = shape.box.to_cube(shape.quantiles) * width
    hills, bands = [], []
    for column, (left, base) in enumerate(corners):
        density, error = style.density_with_error(shape.cube[:, column], shape.weights)
        curves = np.pad((density + np.c_[[-2, 0, 2]] * error).clip(0), ((0, 0), (1, 1)), "edge")
        under, hill, over = (
            np.column_stack([left + across, y]) for y in base - height * curves / curves.max()
        )
        hills.append(np.vstack([[left, base], hill, [left + width, base]]))
        bands.append(np.vstack([under, over[::-1]]))
    axes.add_collection(PolyCollection(hills, facecolors="#cfe2f1", edgecolors=COLOURS[0], linewidths=0.8))
    axes.add_collection(PolyCollection(bands, facecolors=COLOURS[0], alpha=0.3, linewidths=0))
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
    names = style.distinct((box.names[column] for column in columns), 18)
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
