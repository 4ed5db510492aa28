"""Whether the viable region is one body, and which classes touch (Zamora-Sillero et al. 2011)."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

import viaspace
from viaspace_plugins.analyses.classify import classes_for

if TYPE_CHECKING:
    from viaspace_plugins.analyses.connectivity.finding import Connectivity

BUDGET_PER_POINT, LEAST_BUDGET = 70, 70_000


class Connect(viaspace.Analysis):
    """Find the connected components of the viable region.

    Uniform viable points are joined by viable straight lines. The finding has the number of `components`,
    their `sizes`, each point's `labels`, and the `contacts` between classes.
    """

    name = "connectivity"
    finding = "viaspace_plugins.analyses.connectivity.finding:Connectivity"
    example = """
        >>> import viaspace
        >>> run = viaspace.explore(lambda p: 1 - abs(p[0]), [(-1, 1), (0, 1)], 0.3, rel_error=0.2)
        >>> viaspace.connectivity(run, points=30).components
        2
    """
    points: int | None = Field(
        None, ge=2, le=20_000, description="Nodes of the graph; by default the run's own, from 200 to 1,000."
    )
    checks: int = Field(3, ge=1, le=1000, description="Evenly spaced points that must be viable on a line.")
    budget: int | None = Field(
        None, ge=1, description="The most evaluations for the components; by default 70,000, or 70 a node."
    )
    class_lines: int = Field(2000, ge=1, description="The most lines tried between two classes.")
    by_class: bool = Field(True, description="Whether to see which classes touch, where there are parts.")

    def analyse(self, region: viaspace.Region) -> Connectivity:
        from viaspace_plugins.analyses.connectivity.finding import Connectivity
        from viaspace_plugins.analyses.connectivity.lines import LineGraph
        from viaspace_plugins.analyses.ranks import MOST_GROUPS

        count = self.points or region.usual_count
        found = classes_for(region, count) if self.by_class else None
        points = found.points[:count] if found else region.sample(count)
        labels, classes = (found.labels[:count], found.classes) if found else (np.zeros(len(points), int), [])
        graph = LineGraph(region.box.to_cube(points), self.checks)
        region.answer(graph.join(self.budget or max(LEAST_BUDGET, BUDGET_PER_POINT * count)), "connecting")
        component_evaluations = graph.evaluations
        contacts = [
            {"first": classes[first], "second": classes[second]}
            | region.answer(graph.contact(labels == first, labels == second, self.class_lines), "connecting")
            for first, second in itertools.combinations(np.unique(labels)[:MOST_GROUPS], 2)
        ]
        components = graph.components()
        return Connectivity(
            box=region.box,
            points=points,
            labels=components,
            edges=graph.edges,
            untried=graph.untried(components),
            component_evaluations=component_evaluations,
            classes=classes,
            class_labels=labels,
            contacts=contacts,
            undecided=int(np.count_nonzero(np.diff(components[graph.undecided]))),
        )
