"""The components of a viable region, and the contacts between its classes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from viaspace import Finding, figures
from viaspace.reports import Picture, shortened_table
from viaspace.studies import Box
from viaspace_plugins.analyses.connectivity.lines import MOST_CONFIRMED, finer
from viaspace_plugins.analyses.ranks import MOST_GROUPS

style = figures.style

MOST_NAMED, MOST_SHOWN, MOST_EDGES = 3, 10, 5000


@dataclass(frozen=True, repr=False, eq=False)
class Connectivity(Finding):
    """Uniform viable points, joined where the straight line between them is viable."""

    title = "Connectivity"
    box: Box
    points: np.ndarray
    labels: np.ndarray
    """Each point's component, from 0 for the largest."""
    edges: np.ndarray
    """The viable lines that were found, as pairs of indices: enough for the components, not all there are."""
    untried: int
    """Lines between components that the budget left out. At 0 the components are those of all pairs."""
    component_evaluations: int
    classes: list[str]
    class_labels: np.ndarray
    contacts: list[dict[str, Any]]
    """For each two classes: whether they touch, and the lines tried, viable, confirmed and failed."""
    undecided: int = 0
    """Lines between components that only a failed evaluation breaks. Each might join two."""

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels)

    @property
    def components(self) -> int:
        return len(self.sizes)

    @property
    def largest_share(self) -> float:
        return float(self.sizes[0] / len(self.labels))

    @property
    def all_pairs_evaluations(self) -> int:
        return self.settings["checks"] * len(self.points) * (len(self.points) - 1) // 2

    def answer(self) -> str:
        alone, bound = int((self.sizes == 1).sum()), "at most " * bool(self.undecided)
        sentences = [
            f"The {len(self.points):,} viable points form one connected component."
            if self.components == 1
            else f"The {len(self.points):,} viable points form {bound}{self.components:,} components"
            + f", of which {alone:,} {'is a single point' if alone == 1 else 'are single points'}"
            * bool(alone)
            + f"; the largest holds {self.largest_share:.1%} of the points."
        ]
        if self.undecided:
            sentences += [f"The simulation failed on {self.undecided:,} lines that might join them."]
        for each in self.contacts[:MOST_NAMED]:
            pair = f"'{each['first']}' and '{each['second']}'"
            if each.get("failed") and not each["confirmed"]:
                sentences += [
                    f"Whether {pair} touch is not known: the simulation failed on {each['failed']:,} lines."
                ]
            elif not each["touch"]:
                sentences += [f"None of the {each['tried']:,} lines tried between {pair} is viable."]
            elif each["confirmed"]:
                sentences += [f"The classes {pair} touch directly."]
            else:
                checks = finer(self.settings["checks"])
                sentences += [f"A line joins {pair}, but it breaks when it is checked at {checks} points."]
        more = len(self.contacts) - MOST_NAMED
        return " ".join(sentences + [f"The contacts table has {more} more pairs of classes."] * (more > 0))

    @property
    def warnings(self) -> list[str]:
        return [
            f"The budget left the {self.untried:,} longest lines between components untried, and one of them "
            "could join two. Raise the budget, or use fewer points, to try them all."
        ] * bool(self.untried)

    def method(self) -> str:
        return (
            f"Two of {len(self.points):,} uniform viable points were joined if {self.settings['checks']} "
            "evenly spaced points on the straight line between them were viable. Lines were tried nearest "
            f"first and only between separate components, which took {self.component_evaluations:,} "
            f"evaluations in place of the {self.all_pairs_evaluations:,} of all pairs"
        ) + (
            f" and left {self.untried:,} such lines untried."
            if self.untried
            else " and gives the same components."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        sizes = self.sizes
        table = pd.DataFrame(
            {"component": np.arange(len(sizes)) + 1, "points": sizes, "share": sizes / sizes.sum()}
        )
        columns: dict[str, Any] = {"component": self.labels + 1}
        contacts = {}
        if self.classes:
            counts = np.zeros((len(sizes), len(self.classes)), int)
            np.add.at(counts, (self.labels, self.class_labels), 1)
            table = pd.concat(
                [table, pd.DataFrame(counts, columns=self.classes).iloc[:, :MOST_GROUPS]], axis=1
            )
            columns["essential"] = np.array(self.classes)[self.class_labels]
            contacts["contacts"] = pd.DataFrame(
                self.contacts, columns=["first", "second", "touch", "tried", "viable", "confirmed", "failed"]
            )
        edges = pd.DataFrame(self.edges + 1, columns=["first_point", "second_point"])
        return {
            "components": table,
            **contacts,
            "points": self.points_table(self.box, self.points, columns),
            "edges": edges,
        }

    def content(self) -> list[str | pd.DataFrame | Picture]:
        tables = self.tables()
        caption = "The points, and the viable lines that were found, in the plane that separates them best."
        content: list[str | pd.DataFrame | Picture] = [
            Picture("connectivity", self.figure(), caption),
            *shortened_table(tables["components"], MOST_SHOWN, "components"),
        ]
        if self.contacts:
            content += [
                "Lines between classes were tried, nearest first, until one was viable. Up to "
                f"{MOST_CONFIRMED} viable ones were checked again at {finer(self.settings['checks'])} "
                "points, and confirmed if all were viable.",
                tables["contacts"],
            ]
        return content

    def summary(self) -> dict[str, Any]:
        counts = ["untried", "undecided", "component_evaluations", "all_pairs_evaluations"]
        return self.summary_of("components", "sizes", "largest_share", *counts, "contacts")

    def figure(self, ax: Axes | None = None) -> Figure:
        """Points and viable lines, coloured by class, or by component where there are no classes."""
        labels, most = self.class_labels if self.classes else self.labels, len(style.COLOURS)
        names = self.classes or [f"component {n + 1}" for n in range(min(self.components, most + 1))]
        x, y = sorted(np.resize(style.most_telling(self.box.to_cube(self.points), labels), 2).tolist())
        plane = self.points[:, [x, y]]
        figure, (axes,) = style.panels(1, 1, style.WIDTH, 4.8, ax=ax, right=0.66)
        lines = list(plane[self.edges[:MOST_EDGES]])
        axes.add_collection(
            LineCollection(lines, colors=style.GREY, linewidths=0.4, alpha=0.5, rasterized=True)
        )
        for label in range(min(labels.max(), most) + 1):
            chosen = plane[np.minimum(labels, most) == label]
            axes.plot(*chosen.T, "o", color=style.colour(label), ms=3.5, mew=0, rasterized=True)
        if self.classes and self.components > 1:
            axes.plot(*plane[self.labels > 0].T, "o", mfc="none", mec=style.INK, ms=8, mew=0.7)
            axes.set_title("Rings mark points outside the largest component.", size=style.FONT, loc="left")
        place: dict[str, Any] = {"loc": "best"} if ax else {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        style.legend(axes, names, "Essential" if self.classes else None, **place)
        axes.set_xlabel(style.axis_label(self.box, x), size=style.FONT)
        axes.set_ylabel(style.axis_label(self.box, y), size=style.FONT)
        return figure
