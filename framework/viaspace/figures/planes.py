"""Figures of viable points in planes of two parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from viaspace.figures import style
from viaspace.figures.style import CHARACTER, FONT, GREY, INK, PALE, WIDTH
from viaspace.studies.constraints import MOST_PAIRS_NAMED, Constraints

MOST_PARAMETERS, CHOSEN_OF_MORE = 12, 8
MOST_POINTS = 1500
BINS = 80


def pair_plot(
    run: Any, parameters: Sequence[str] | None = None, classes: Any = None, *, ax: Axes | None = None
) -> Figure:
    """Uniform viable points in every plane of `parameters`, by default all or, of many, the most telling."""
    result = style.measured(run)
    shape, box = result.shape, result.box
    if parameters is None:
        parameters = box.names if box.dimension <= MOST_PARAMETERS else _most_telling(result.constraints)
    columns = [shape.column(name) for name in parameters]
    points = (result.points.to_numpy() if classes is None else classes.points)[:MOST_POINTS]
    labels = np.zeros(len(points), int) if classes is None else classes.labels[:MOST_POINTS]
    low, high = style.view(box, np.vstack([shape.points, points]))
    shares = ((points - low) / (high - low))[:, columns]

    count, names = len(columns), [style.axis_label(box, column) for column in columns]
    longest = CHARACTER * max(map(len, names))
    cell = min((WIDTH - longest - 0.75) / count, 2.6)
    left, side, upright = longest + 0.65, cell - 0.07, longest < cell + 0.1
    figure, axes = style.sheet(
        left + count * cell + 0.1, count * cell + 0.45 + (0.1 if upright else longest), ax
    )
    row, column = np.tril_indices(count, -1)
    corners = np.column_stack([left + column * cell, 0.07 + row * cell])
    outline = side * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    axes.add_collection(PolyCollection(list(corners[:, None] + outline), facecolors=PALE, zorder=0))
    size = float(np.clip(60 * cell / np.sqrt(max(len(points), 1)), 1.3, 3.5))
    for label in np.unique(labels):
        x = corners[:, 0] + side * shares[labels == label][:, column]
        y = corners[:, 1] + side * (1 - shares[labels == label][:, row])
        marks: dict[str, Any] = {
            "color": style.colour(label),
            "markersize": size,
            "markeredgewidth": 0,
            "alpha": 0.55,
        }
        axes.plot(x.ravel(), y.ravel(), "o", rasterized=True, **marks)

    hills, across, bottom = [], np.concatenate([[0], np.linspace(0, 1, 100), [1]]), count * cell
    small: dict[str, Any] = {"size": FONT - 2, "color": GREY}
    for n, (index, name) in enumerate(zip(columns, names, strict=True)):
        x, y = left + n * cell, 0.07 + n * cell
        rise = np.pad(
            style.profile((shape.points[:, index] - low[index]) / (high - low)[index], shape.weights), 1
        )
        hills.append(np.column_stack([x + side * across, y + side * (1 - 0.9 * rise)]))
        ends = [
            f"{value:.{2 if cell < 1 and abs(value) < 100 else 3}g}" for value in (low[index], high[index])
        ]
        axes.text(x + 0.02, bottom + 0.04, ends[0], ha="left", va="top", **small)
        axes.text(x + side - 0.04, bottom + 0.04, ends[1], ha="right", va="top", **small)
        axes.text(
            x + side / 2,
            bottom + 0.24,
            name,
            ha="center",
            va="top",
            size=FONT,
            color=INK,
            rotation=90 * (not upright),
        )
        if n:
            axes.text(left - 0.04, y + side, ends[0], ha="right", va="bottom", **small)
            axes.text(left - 0.04, y, ends[1], ha="right", va="top", **small)
            axes.text(left - 0.4, y + side / 2, name, ha="right", va="center", size=FONT, color=INK)
    axes.add_collection(PolyCollection(hills, facecolors="#c9d2dd", edgecolors=GREY, linewidths=0.6))
    if classes is not None:
        style.legend(axes, classes.classes, "Essential", loc="upper right")
    return figure


def _most_telling(constraints: Constraints) -> list[str]:
    """The parameters of the closest trade-offs, and then the most constrained."""
    paired = constraints.trade_offs[["first", "second"]].head(MOST_PAIRS_NAMED).to_numpy().ravel()
    ranked = constraints.ranking["parameter"].head(max(len(constraints.constrained), 2))
    return list(dict.fromkeys([*paired, *ranked]))[:CHOSEN_OF_MORE]


def density(run: Any, x: str, y: str, *, ax: Axes | None = None) -> Figure:
    """The density of viable points in the plane of two parameters."""
    shape = style.shape_of(run)
    columns = [shape.column(x), shape.column(y)]
    low, high = (each[columns] for each in style.view(shape.box, shape.points))
    shares = (shape.points[:, columns] - low) / (high - low)
    counts = np.histogramdd(shares, BINS, [(0, 1)] * 2, weights=shape.weights)[0]
    across, up = (style.smoothing(BINS, BINS * style.bandwidth(each, shape.weights, 2)) for each in shares.T)
    smooth = (across @ counts @ up.T).T * BINS**2 / np.prod(high - low)
    figure, (axes,) = style.panels(1, 1, 6.0, 4.4, ax=ax, right=0.8)
    extent = (low[0], high[0], low[1], high[1])
    image = axes.imshow(
        smooth, "Blues", origin="lower", extent=extent, aspect="auto", vmin=0, interpolation="bilinear"
    )
    axes.spines[:].set_visible(True)
    axes.set_xlabel(style.axis_label(shape.box, columns[0]), size=FONT)
    axes.set_ylabel(style.axis_label(shape.box, columns[1]), size=FONT)
    scale = figure.colorbar(image, axes.inset_axes((1.03, 0, 0.035, 1)))
    scale.set_label("share of the volume per unit area", size=FONT)
    scale.ax.tick_params(labelsize=FONT)
    return figure
