"""Drawings of networks, and the figures of a race."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from viaspace.analyses import Nodes
from viaspace.figures import style

COLUMNS = 5
CELL, RING, NODE = style.WIDTH / COLUMNS, 0.5, 0.14  # inches: a network's width, its radius and a node's
HEAD, GAP, BEND, LINE = 0.09, 0.03, 0.14, 0.15  # inches, but the bend is a share of a link's length
MOST_ELEMENTS = 30


def networks(choices: np.ndarray, nodes: Nodes, captions: Sequence[str], ax: Axes | None = None) -> Figure:
    """Side by side. An arrow activates and a bar inhibits; output nodes are dark."""
    count, rows = len(nodes.names), -(-len(choices) // COLUMNS)
    height = CELL + LINE * max(each.count("\n") + 1 for each in captions)
    figure, axes = style.sheet(style.WIDTH, rows * height, ax)
    outwards = np.exp(-1j * (np.pi / 2 + 2 * np.pi * np.arange(count) / count))  # y runs downwards
    lines, colours, heads = [], [], []
    for place, (signs, caption) in enumerate(zip(choices.reshape(-1, count, count), captions, strict=True)):
        corner = complex(place % COLUMNS * CELL, place // COLUMNS * height)
        centres = corner + CELL * (0.5 + 0.54j) + RING * outwards
        paths = [(_path(centres, outwards, *pair), signs[*pair]) for pair in np.argwhere(signs)]
        if nodes.input:
            own = nodes.names.index(nodes.input)
            way = centres[own] - 1j * outwards[own] * np.linspace(3 * NODE, NODE + GAP, 20)
            paths.append((way, 0))
            label = 1.4 * way[0] - 0.4 * way[-1]
            axes.text(
                label.real, label.imag, "I", ha="center", va="center", size=style.FONT, color=style.GREY
            )
        for path, sign in paths:
            colour = {1: style.COLOURS[0], -1: style.COLOURS[1], 0: style.GREY}[sign]
            shaft = path[: np.flatnonzero(np.abs(path - path[-1]) > HEAD * 0.7)[-1] + 1]
            along = HEAD * (path[-1] - shaft[-1]) / abs(path[-1] - shaft[-1])
            if sign < 0:
                lines += [path, path[-1] + along * np.array([0.6j, -0.6j])]
                colours += [colour] * 2
            else:
                lines, colours = [*lines, shaft], [*colours, colour]
                heads.append((path[-1] + along * np.array([0, -1 + 0.45j, -1 - 0.45j]), colour))
        for name, centre in zip(nodes.names, centres, strict=True):
            fill, ink = (style.INK, "white") if name in nodes.outputs else (style.PALE, style.INK)
            axes.add_patch(Circle((centre.real, centre.imag), NODE, facecolor=fill, edgecolor=style.INK))
            size = style.FONT * min(1, 3 / len(name) + 0.1)
            axes.text(centre.real, centre.imag, name, ha="center", va="center_baseline", size=size, color=ink)
        at = corner + CELL * (0.5 + (0.9j if count == 3 else 1j))
        axes.text(at.real, at.imag, caption, ha="center", va="top", size=style.FONT - 1, color=style.INK)
    axes.add_collection(LineCollection([_xy(each) for each in lines], colors=colours, linewidths=1.5))
    axes.add_collection(PolyCollection([_xy(each) for each, _ in heads], facecolors=[c for _, c in heads]))
    return figure


def _path(centres: np.ndarray, outwards: np.ndarray, source: int, target: int) -> np.ndarray:
    """Points as complex numbers. Links bend to their own side, so that two opposite ones stay apart."""
    along, start, end = np.linspace(0, 1, 60), centres[source], centres[target]
    if source == target:
        path = start + outwards[source] * NODE * (1.35 - 0.9 * np.exp(2j * np.pi * along))
    else:
        path = start + (end - start) * (along + 2j * BEND * along * (1 - along))
    return path[(np.abs(path - start) > NODE) & ((np.abs(path - end) > NODE + GAP) | (along < 0.5))]


def _xy(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])


def leaders(
    fractions: np.ndarray,
    rel_errors: np.ndarray,
    names: Sequence[str],
    choices: np.ndarray,
    elements: Sequence[str],
    ax: Axes | None = None,
) -> Figure:
    """The fractions of the best structures, beside what each lacks, or else its name."""
    rows, has_grid = np.arange(len(fractions)), 0 < len(elements) <= MOST_ELEMENTS
    labels = style.distinct(elements) if has_grid else style.distinct(names, 44)
    room = 0.3 + style.CHARACTER * max(map(len, labels))
    top, left, grid = (room, 0.6, 0.22 * len(labels)) if has_grid else (0.25, room, 0.01)
    spacing = {"width_ratios": [grid, style.WIDTH - left - grid - 0.5], "wspace": 0.04 * has_grid}
    height = top + 0.7 + 0.22 * max(len(rows), 3)
    figure, (first, second) = style.panels(1, 2, style.WIDTH, height, left, top, ax, **spacing)
    limits = (len(rows) - 0.5, -0.5)
    first.set(ylim=limits, yticks=rows, yticklabels=rows + 1 if has_grid else labels, xticks=[])
    first.spines[:].set_visible(False)
    first.tick_params(length=0)
    if has_grid:
        for is_removed, marker, colour in ((0, "o", style.GREY), (1, "x", style.COLOURS[1])):
            first.plot(*np.nonzero(choices == is_removed)[::-1], marker, color=colour, markersize=5)
        first.set(xlim=(-0.5, len(labels) - 0.5), ylabel="rank")
        first.set_xticks(range(len(labels)), labels, rotation=90)
        first.xaxis.tick_top()
    factors = np.exp(2 * rel_errors)
    second.hlines(rows, fractions / factors, fractions * factors, color=style.COLOURS[0], linewidth=2)
    second.plot(fractions, rows, "o", color=style.COLOURS[0])
    second.set(xscale="log", ylim=limits, yticks=[])
    second.set_xlabel("viable fraction of the box", size=style.FONT)
    style.plain_log_ticks(second.xaxis)
    return figure


def field(fractions: np.ndarray, is_measured: np.ndarray, floor: float) -> Figure:
    """The fraction of every structure that has one, against its rank."""
    figure, (axes,) = style.panels(1, 1, style.WIDTH, 3.2, left=1.0)
    ranks = np.arange(1, len(fractions) + 1)
    for shown, colour, label in (
        (~is_measured, style.GREY, "dropped"),
        (is_measured, style.COLOURS[0], "measured"),
    ):
        if shown.any():
            axes.plot(ranks[shown], fractions[shown], ".", color=colour, label=label, rasterized=True)
    if fractions.min() < floor < 10 * fractions.max():
        axes.axhline(floor, color=style.COLOURS[1], linewidth=1, label="the floor")
    axes.set(xscale="log", yscale="log")
    axes.set_xlabel("rank", size=style.FONT)
    axes.set_ylabel("viable fraction of the box", size=style.FONT)
    for axis in (axes.xaxis, axes.yaxis):
        style.plain_log_ticks(axis)
    if len(ranks) < 5:
        axes.set_xticks(ranks)
    axes.legend(frameon=False, fontsize=style.FONT, loc="lower left")
    return figure
