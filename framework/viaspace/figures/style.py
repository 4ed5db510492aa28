"""The look that the figures share.

Making an axes costs matplotlib some 30 ms, so the cells of many parameters are all drawn into one.
"""

import os
import textwrap
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from viaspace.errors import UserError
from viaspace.reports import canvas, plain
from viaspace.runs import RunFolder, load
from viaspace.studies.box import Box
from viaspace.studies.shape import Shape

WIDTH = 9.6  # inches; the report's column
FONT = 9
CHARACTER = 0.075  # inches, at that size
INK, GREY, PALE, LIGHT = "#1c2430", "#7b8594", "#f1f4f8", "#a8cbe6"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's, for any eye
LONGEST_LABEL = 26
KEY_LINE, LONGEST_KEY = 30, 100  # characters of an entry in a legend


def panels(
    rows: int,
    columns: int,
    width: float,
    height: float,
    left: float = 0.8,
    top: float = 0.25,
    ax: Axes | None = None,
    **spacing: Any,
) -> tuple[Figure, list[Axes]]:
    """Plain axes within margins given in inches, which spares a layout engine's second drawing."""
    margins = {
        "left": left / width,
        "right": 1 - 0.25 / width,
        "bottom": 0.6 / height,
        "top": 1 - top / height,
    }
    blank = Figure()
    cells = blank.add_gridspec(rows, columns, **margins | spacing)
    places = [cells[index].get_position(blank).bounds for index in range(rows * columns)]
    figure, axes = canvas((width, height), places, ax)
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.tick_params(labelsize=FONT)
    return figure, axes


def sheet(width: float, height: float, ax: Axes | None = None) -> tuple[Figure, Axes]:
    """One bare axes whose coordinates are inches from the top left."""
    figure, (axes,) = canvas((width, height), [(0, 0, 1, 1)], ax)
    axes.set(xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[])
    axes.set_axis_off()
    return figure, axes


def colour(index: int) -> str:
    return COLOURS[index] if index < len(COLOURS) else GREY


def legend(figure: Figure | Axes, names: Sequence[str], title: str | None = None, **place: Any) -> None:
    """A key to the classes' colours; by default in a row along the top."""
    shown = _keys(names)
    marks = [Line2D([], [], marker="o", linestyle="", color=colour(n)) for n in range(len(shown))]
    place = place or {"loc": "upper center", "ncols": min(len(shown), 3)}
    figure.legend(marks, shown, title=title, frameon=False, fontsize=FONT, title_fontsize=FONT, **place)


def legend_height(names: Sequence[str]) -> float:
    """Of a legend along the top, in inches."""
    columns = np.array_split([0.22 + 0.15 * each.count("\n") for each in _keys(names)], 3)
    return 0.2 + float(max(column.sum() for column in columns))


def _keys(names: Sequence[str]) -> list[str]:
    named = distinct(names[: len(COLOURS)], LONGEST_KEY)
    return [textwrap.fill(name, KEY_LINE) for name in named] + ["others"] * (len(names) > len(COLOURS))


def short(name: str, most: int = LONGEST_LABEL) -> str:
    return plain(name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}")


def distinct(names: Iterable[str], most: int = LONGEST_LABEL) -> list[str]:
    """Short labels that differ wherever the names do. Names that would look alike show where they differ."""
    names = list(names)
    alike: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        alike.setdefault(short(name, most), []).append(name)
    labels = {group[0]: label for label, group in alike.items() if len(group) == 1}
    for group in (each for each in alike.values() if len(each) > 1):
        start = max(_shared_length(group) - most // 4, 0)
        end = max(_shared_length([name[start:][::-1] for name in group]) - most // 4, 0)
        parts = ["…" * bool(start) + name[start : len(name) - end] + "…" * bool(end) for name in group]
        is_clear = len({short(part, most) for part in parts}) == len(group)
        labels |= zip(group, (short(each, most) if is_clear else plain(each) for each in parts), strict=True)
    return [labels[name] for name in names]


def _shared_length(names: list[str]) -> int:
    return len([*takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))])


_parameter_labels = lru_cache(4)(distinct)


def axis_label(box: Box, column: int) -> str:
    return "log₁₀ " * bool(box.is_log[column]) + _parameter_labels(tuple(box.names))[column]


def measured(run: Any) -> Any:
    """An exploration, given as itself or as its run folder, or a shape; it must have viable points."""
    if isinstance(run, str | os.PathLike):
        run = load(RunFolder.open(run, "explore"))
    if not hasattr(run, "weights"):
        raise UserError(f"This figure needs an exploration or its run folder, not a {type(run).__name__}.")
    if not len(run.weights):
        raise UserError(f"There is no measured region to draw. {run.answer()}")
    return run


def shape_of(run: Any) -> Shape:
    run = measured(run)
    return getattr(run, "shape", run)


def view(box: Box, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each parameter's whole range or, where the points fill under half of it, the part around them."""
    least, most = points.min(axis=0), points.max(axis=0)
    pad = np.maximum(0.08 * (most - least), 1e-9 * (box.high - box.low))
    zoomed = most - least < (box.high - box.low) / 2
    return (
        np.where(zoomed, np.maximum(least - pad, box.low), box.low),
        np.where(zoomed, np.minimum(most + pad, box.high), box.high),
    )


def most_telling(cube: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The columns, by the share of their variance that lies between the groups, and then by width."""
    groups = [cube[labels == label] for label in np.unique(labels)[: len(COLOURS)]]
    between = sum(len(group) * (group.mean(axis=0) - cube.mean(axis=0)) ** 2 for group in groups)
    return np.argsort(-(between / (cube.var(axis=0) + 1e-300) + 1e-6 * cube.var(axis=0)), kind="stable")


def smoothing(bins: int, width: float) -> np.ndarray:
    """A matrix that blurs a histogram by `width` bins, reflecting at its ends."""
    at = np.arange(bins) + 0.5
    kernel = sum(
        np.exp(-0.5 * ((at[:, None] - image) / max(width, 0.3)) ** 2) for image in (at, -at, 2 * bins - at)
    )
    return kernel / np.sum(kernel, axis=0)


def profile(shares: np.ndarray, weights: np.ndarray, bins: int = 100) -> np.ndarray:
    """The smoothed density of values in [0, 1], with a peak of 1."""
    density = density_with_error(shares, weights, bins)[0]
    return density / density.max()


def density_with_error(
    shares: np.ndarray, weights: np.ndarray, bins: int = 100
) -> tuple[np.ndarray, np.ndarray]:
    """The smoothed share of the weight in each bin of [0, 1], and its standard error."""
    weights = weights / weights.sum()
    counts, squares = (np.histogram(shares, bins, (0, 1), weights=each)[0] for each in (weights, weights**2))
    kernel = smoothing(bins, bins * bandwidth(shares, weights, 1))
    density = kernel @ counts
    return density, np.sqrt((kernel - density[:, None]) ** 2 @ squares)


def bandwidth(values: np.ndarray, weights: np.ndarray, dimension: int) -> float:
    """Half of Scott's rule, which would blur a region's sharp edges."""
    weights = weights / weights.sum()
    return 0.5 * float(
        np.sqrt(weights @ (values - weights @ values) ** 2) * (weights @ weights) ** (1 / (dimension + 4))
    )


def plain_log_ticks(axis: Axis) -> None:
    """Plain numbers on a logarithmic axis. The usual powers go through the slow mathematics parser."""
    low, high = np.log10(axis.get_view_interval())
    if abs(high - low) < 0.6:
        axis.set_major_locator(MaxNLocator(4))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if abs(high - low) < 2.2 else (1,), numticks=7))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


def strips(
    box: Box, height: float, top: float = 0.05, ax: Axes | None = None
) -> tuple[Figure, Axes, np.ndarray, float]:
    """A labelled strip for each parameter's range. Gives their lower left corners, and their width."""
    names = [axis_label(box, column) for column in range(box.dimension)]
    margin = 0.3 + CHARACTER * max(map(len, names))
    columns = min(1 + (box.dimension > 1) + (box.dimension > 8 and margin < 1.5), 3)
    rows, pitch = -(-box.dimension // columns), height + 0.28
    figure, axes = sheet(WIDTH, top + rows * pitch + 0.05, ax)
    width = WIDTH / columns - margin - 0.2
    column, row = np.divmod(np.arange(box.dimension), rows)
    corners = np.column_stack([column * WIDTH / columns + margin, top + 0.05 + row * pitch + height])
    outline = np.array([[0, 0], [width, 0], [width, -height], [0, -height]])
    axes.add_collection(PolyCollection(list(corners[:, None] + outline), facecolors=PALE))
    for name, (left, base), low, high in zip(names, corners, box.low, box.high, strict=True):
        axes.text(left - 0.15, base - height / 2, name, ha="right", va="center", size=FONT, color=INK)
        axes.text(left, base + 0.05, f"{low:.3g}", ha="left", va="top", size=FONT - 1, color=GREY)
        axes.text(left + width, base + 0.05, f"{high:.3g}", ha="right", va="top", size=FONT - 1, color=GREY)
    return figure, axes, corners, width


def share_bars(
    names: Sequence[str], shares: np.ndarray, spans: tuple[np.ndarray, np.ndarray], ax: Axes | None = None
) -> Figure:
    """A labelled bar from 0 to 100% for each name, and a line over its span. Many go in two columns."""
    labels, columns, pitch = distinct(names), 1 + (len(names) > 5), 0.24
    margin, rows = 0.3 + CHARACTER * max(map(len, labels)), -(-len(names) // columns)
    figure, axes = sheet(WIDTH, rows * pitch + 0.1, ax)
    column, row = np.divmod(np.arange(len(names)), rows)
    left, y, width = column * WIDTH / 2 + margin, 0.05 + (row + 0.5) * pitch, WIDTH / 2 - margin - 0.6
    bars(axes, left, left + width, y, PALE, 12)
    bars(axes, left, left + width * shares, y, LIGHT, 12)
    bars(axes, left + width * spans[0], left + width * spans[1], y, INK, 1)
    for label, share, x, height in zip(labels, shares, left, y, strict=True):
        axes.text(x - 0.1, height, label, ha="right", va="center", size=FONT, color=INK)
        percent = f"{share:.0%}" if share >= 0.01 else f"{100 * share:.1g}%"
        axes.text(x + width + 0.08, height, percent, ha="left", va="center", size=FONT, color=GREY)
    return figure


def bars(
    axes: Axes, start: np.ndarray, end: np.ndarray, y: np.ndarray, colour: str, thickness: float
) -> None:
    segments = np.stack([np.column_stack([start, y]), np.column_stack([end, y])], axis=1)
    axes.add_collection(LineCollection(list(segments), colors=colour, linewidths=thickness))
