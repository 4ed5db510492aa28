"""The drawings in the report of a sweep."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from viaspace.metamodelling.curves import Curves
from viaspace.reports import plain
from viaspace.reports.panels import grid, titled_panels

MOST_PANELS = 20
MOST_NAMES = 40


def colour(index: int) -> tuple[float, float, float, float]:
    return colormaps["tab20"](2 * (index % 10) + index // 10 % 2)


def trajectories(curves: Curves, clusters: np.ndarray | None, ax: Axes | None = None) -> Figure:
    """Some runs of each cluster, for each variable."""
    labels = np.zeros(len(curves), int) if clusters is None else clusters
    count, rng = labels.max() + 1, np.random.default_rng(0)
    each = max(3, 60 // count)
    runs = rng.permutation(
        np.concatenate([rng.permutation(np.flatnonzero(labels == k))[:each] for k in range(count)])
    )
    clock = "time" if curves.periods is None else "phase"
    across = 8 if len(curves.names) > 1 else 5  # a single panel is narrower
    top = 0.3 + 0.25 * math.ceil(count / across) * (count > 1)
    figure, panels = _panels(curves.names, clock, "", ax, top)
    colours = [colour(label) for label in labels[runs]]
    for index, axes in enumerate(panels):
        lines = np.stack(np.broadcast_arrays(curves.times, curves.values[runs, index]), axis=-1)
        if len(curves.times) > 1:
            axes.add_collection(
                LineCollection(list(lines), colors=colours, lw=0.6, alpha=0.7, rasterized=True)
            )
            axes.autoscale()
        else:
            axes.scatter(lines[:, 0, 0], lines[:, 0, 1], c=colours, s=6)
    if count > 1:
        handles = [Line2D([], [], color=colour(k), label=f"cluster {k + 1}") for k in range(count)]
        figure.legend(
            handles=handles, loc="upper center", ncols=min(count, across), frameon=False, fontsize=8
        )
    return figure


def predicted_against_true(
    true: np.ndarray, predicted: np.ndarray, r2: Mapping[str, float], ax: Axes | None
) -> Figure:
    titles = [name if np.isnan(value) else f"{name}, R² {value:.3f}" for name, value in r2.items()]
    figure, panels = _panels(titles, "true", "predicted", ax)
    for index, axes in enumerate(panels):
        axes.plot(true[:, index], predicted[:, index], ".", ms=2, alpha=0.4, color=colour(0), rasterized=True)
        ends = [true[:, index].min(), true[:, index].max()]
        axes.plot(ends, ends, color="0.2", lw=0.7)
    return figure


def survey(curves: Mapping[str, tuple[np.ndarray, np.ndarray, Sequence[str]]], unit: str) -> Figure:
    """For each title: numbers of clusters, their R² for each name, and the names."""
    room = 0.5 + max(_room(["mean", *names]) for _, _, names in curves.values())
    figure, panels = grid(len(curves), len(curves), 2.9, (0.7, room, 0.55, 0.35), (room + 0.6, 0))
    for axes, (title, (counts, r2, names)) in zip(panels, curves.items(), strict=True):
        for index, name in enumerate(names[:MOST_PANELS]):
            axes.plot(counts, r2[:, index], color=colour(index), lw=0.9, label=f" {plain(name)}")
        mean = np.ma.masked_invalid(r2).mean(axis=1)
        axes.plot(counts, mean, "o-", color="black", label=" mean")
        axes.set(title=title, xlabel=unit, ylabel="validated R²")
        axes.set_ylim(max(axes.get_ylim()[0], -0.05), float(np.clip(axes.get_ylim()[1], 0.05, 1.02)))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(fontsize=6, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def maps(
    values: np.ndarray,
    titles: Sequence[str],
    rows: Sequence[str],
    columns: Sequence[str],
    signed: bool = True,
) -> Figure:
    """One coloured table for each title, on a common scale; unsigned ones run from 0 to 1."""
    rows, columns, titles = rows[:MOST_NAMES], columns[:MOST_NAMES], titles[: MOST_PANELS + 1]
    values = values[: len(titles), : len(rows), : len(columns)]
    across = min(len(titles), 2 if len(columns) > 10 else 3)
    left, below = _room(rows), _room(columns)
    figure, panels = grid(
        len(titles), across, 0.17 * len(rows) + 0.2, (left, 0.9, below, 0.3), (left, below + 0.2)
    )
    largest = (
        float(np.quantile(np.abs(np.nan_to_num(values)), 0.98)) or 1.0
    )  # so that outliers do not bleach it
    low, high, palette = (-largest, largest, "RdBu_r") if signed else (0.0, 1.0, "viridis")
    for table, title, axes in zip(values, titles, panels, strict=True):
        image = axes.imshow(table, cmap=palette, vmin=low, vmax=high, aspect="auto", interpolation="none")
        axes.set_xticks(range(len(columns)), map(plain, columns), rotation=90, fontsize=7)
        axes.set_yticks(range(len(rows)), map(plain, rows), fontsize=7)
        axes.set_title(plain(title), fontsize=9, y=1)
    figure.colorbar(image, cax=panels[across - 1].inset_axes((1.03, 0, 0.03, 1))).ax.tick_params(labelsize=7)
    return figure


def loadings(
    points: Mapping[str, tuple[np.ndarray, Sequence[str]]], times: np.ndarray, in_time: np.ndarray
) -> Figure:
    """Parameters and variables in the planes of the first three factors, and those factors in time."""
    figure, (*planes, course) = grid(3, 3, 2.7, (0.7, 0.3, 0.55, 0.15), (0.8, 0))
    for second, axes in enumerate(planes, 1):
        for index, (kind, (values, names)) in enumerate(points.items()):
            places = np.pad(values, ((0, 0), (0, 3)))[:, [0, second]]
            axes.scatter(places[:, 0], places[:, 1], s=14, color=colour(3 * index), label=kind)
            for row in np.argsort(-np.hypot(*places.T))[:MOST_PANELS]:
                axes.annotate(plain(names[row]), places[row], (3, 2), textcoords="offset points", fontsize=7)
        axes.axhline(0, color="0.8", lw=0.6, zorder=0)
        axes.axvline(0, color="0.8", lw=0.6, zorder=0)
        axes.set(xlabel="factor 1", ylabel=f"factor {second + 1}")
    planes[0].legend(fontsize=7)
    for factor, values in enumerate(in_time.T[:3], 1):
        course.plot(times, values, ".-" if len(times) < 30 else "-", label=f"factor {factor}")
    course.set(xlabel="time or phase", ylabel="loading")
    course.legend(fontsize=7)
    return figure


def _panels(
    titles: Sequence[str], xlabel: str, ylabel: str, ax: Axes | None, top: float = 0.3
) -> tuple[Figure, list[Axes]]:
    titles = titles[:MOST_PANELS]
    across = 5 if len(titles) in (5, 9, 10) or len(titles) > 16 else 4
    return titled_panels(titles, across, xlabel, ylabel, top, ax)


def _room(names: Sequence[str]) -> float:
    """The inches that these labels need."""
    return 0.3 + 0.062 * max(map(len, names), default=0)
