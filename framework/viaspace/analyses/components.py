"""Whether the viable region is one body, and which classes touch (Zamora-Sillero et al. 2011)."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viaspace.analyses.classification import classes_for
from viaspace.analyses.finding import Finding, beside
from viaspace.analyses.opening import Run, opened
from viaspace.analyses.ranks import MOST_GROUPS
from viaspace.analyses.region import Probes, effort
from viaspace.analyses.settings import ConnectivitySettings
from viaspace.studies.box import Box

if TYPE_CHECKING:
    from viaspace.analyses.lines import LineGraph
    from viaspace.reports import Picture

BUDGET_PER_POINT, LEAST_BUDGET = 70, 70_000
FINER, MOST_CONFIRMED = 8, 20
MOST_NAMED, MOST_SHOWN = 3, 10


@dataclass(frozen=True, repr=False, eq=False)
class Connectivity(Finding):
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
    """For each two classes: whether they touch, and the lines tried, viable and confirmed."""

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
        alone = int((self.sizes == 1).sum())
        sentences = [
            f"The {len(self.points):,} viable points form one connected component."
            if self.components == 1
            else f"The {len(self.points):,} viable points form {self.components:,} components"
            + f", of which {alone:,} {'is a single point' if alone == 1 else 'are single points'}"
            * bool(alone)
            + f"; the largest holds {self.largest_share:.1%} of the points."
        ]
        for each in self.contacts[:MOST_NAMED]:
            pair = f"'{each['first']}' and '{each['second']}'"
            if not each["touch"]:
                sentences += [f"None of the {each['tried']:,} lines tried between {pair} is viable."]
            elif each["confirmed"]:
                sentences += [f"The classes {pair} touch directly."]
            else:
                finer = _finer(self.settings["checks"])
                sentences += [f"A line joins {pair}, but it breaks when it is checked at {finer} points."]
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
                self.contacts, columns=["first", "second", "touch", "tried", "viable", "confirmed"]
            )
        edges = pd.DataFrame(self.edges + 1, columns=["first_point", "second_point"])
        return {
            "components": table,
            **contacts,
            "points": beside(self.box, self.points, columns),
            "edges": edges,
        }

    def content(self) -> list[str | pd.DataFrame | Picture]:
        from viaspace.figures import line_graph
        from viaspace.reports import Picture

        tables = self.tables()
        caption = "The points, and the viable lines that were found, in the plane that separates them best."
        content: list[str | pd.DataFrame | Picture] = [
            Picture("connectivity", line_graph(self), caption),
            tables["components"].head(MOST_SHOWN),
        ]
        if self.contacts:
            content += [
                "Lines between classes were tried, nearest first, until one was viable. Up to "
                f"{MOST_CONFIRMED} viable ones were checked again at {_finer(self.settings['checks'])} "
                "points, and confirmed if all were viable.",
                tables["contacts"],
            ]
        return content

    def summary(self) -> dict[str, Any]:
        names = "components sizes largest_share untried component_evaluations all_pairs_evaluations contacts"
        return self._summary(*names.split())


def connectivity(
    run: Run, *, seed: int | None = None, workers: int | None = None, **options: Any
) -> Connectivity:
    """Join uniform viable points by viable straight lines, and find the components.

    `options` are the keys of [analyses.connectivity], and `executor`, `out`, `settings` and `cost`.
    """
    from viaspace.analyses.lines import LineGraph

    with opened(run, seed, workers, options) as region:
        chosen: ConnectivitySettings = region.settings("connectivity", options)
        count = region.count(chosen.points)
        found, spent = classes_for(region, count) if chosen.by_class else (None, 0)
        points, drawing = (found.points[:count], 0) if found else region.sample(count)
        labels = found.labels[:count] if found else np.zeros(len(points), int)
        classes = found.classes if found else []
        graph = LineGraph(region.result.box.to_cube(points), chosen.checks)
        pairs = list(itertools.combinations(np.unique(labels)[:MOST_GROUPS], 2))
        budget, contacts = chosen.budget or max(LEAST_BUDGET, BUDGET_PER_POINT * count), []
        with region.driver("connecting") as driver:
            region.answer(driver, graph.join(budget))
            component_evaluations = graph.evaluations
            for first, second in pairs:
                contact = _contact(graph, labels == first, labels == second, chosen.class_lines)
                names = {"first": classes[first], "second": classes[second]}
                contacts.append(names | region.answer(driver, contact))
        evaluations, failures = (effort(driver) + spent + drawing).tolist()
        components = graph.components()
        result = Connectivity(
            settings=chosen.model_dump() | {"seed": region.seed},
            evaluations=evaluations,
            failures=failures,
            box=region.result.box,
            points=points,
            labels=components,
            edges=graph.edges,
            untried=graph.untried(components),
            component_evaluations=component_evaluations,
            classes=classes,
            class_labels=labels,
            contacts=contacts,
        )
        return region.keep("connectivity", result)


def _contact(graph: LineGraph, first: np.ndarray, second: np.ndarray, most: int) -> Probes[dict[str, Any]]:
    """A few points on a line can step over a gap, so the lines that join two classes get a closer look."""
    yield from graph.touch(first, second, most)
    lines, tried = graph.between(first, second)
    unbroken = yield from graph.holding(lines[:MOST_CONFIRMED], _finer(graph.checks))
    return {"touch": len(lines) > 0, "tried": tried, "viable": len(lines), "confirmed": len(unbroken)}


def _finer(checks: int) -> int:
    return FINER * (checks + 1) - 1
