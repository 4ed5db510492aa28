"""Local robustness across the whole region: the glocal view (Hafner et al. 2009)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field, FiniteFloat

import viaspace
from viaspace_plugins.analyses.classify import classes_for
from viaspace_plugins.analyses.robustness.exits import exit_steps, margins

if TYPE_CHECKING:
    from viaspace_plugins.analyses.robustness.finding import Robustness

MOST_WALKS = 1_000_000
FIRST_MARGIN = 4  # in units of sigma


class RandomWalks(viaspace.Analysis):
    """Count the random steps that it takes to leave the viable region.

    The walks start at uniform viable points. The finding has `mean_steps` with its error, the same
    `by_class`, the parameters that set the `limits`, and the `most_robust` points.
    """

    name = "robustness"
    finding = "viaspace_plugins.analyses.robustness.finding:Robustness"
    example = """
        >>> import viaspace
        >>> run = viaspace.explore(lambda p: abs(p[0]), {"x": (-1, 1), "y": (0, 1)}, 0.1, rel_error=0.2)
        >>> viaspace.robustness(run, points=10, sigma=0.05).limits["parameter"].tolist()
        ['x', 'y']
    """
    points: int = Field(100, ge=1, le=100_000, description="Points to start from, shared among classes.")
    walks: int = Field(10, ge=1, le=10_000, description="Walks from each point.")
    sigma: FiniteFloat = Field(0.01, gt=0, description="The standard deviation of a step in each parameter.")
    relative: bool = Field(
        False, description="Whether sigma is a share of each range, not a length on the parameter's scale."
    )
    max_steps: int = Field(2000, ge=1, description="A walk that lasts this long is stopped, as censored.")
    walls: Literal["reflect", "exit"] = Field("reflect", description="What a walk does at a face of the box.")
    margins: bool = Field(True, description="Whether to measure how far each parameter can move alone.")
    by_class: bool = Field(True, description="Whether to compare the classes, where there are parts.")

    def analyse(self, region: viaspace.Region) -> Robustness:
        from viaspace_plugins.analyses.robustness.finding import Robustness

        if self.points * self.walks > MOST_WALKS:
            raise viaspace.UserError(f"That is over {MOST_WALKS:,} walks. Ask for fewer points or walks.")
        found = classes_for(region, self.points) if self.by_class else None
        points = found.points if found else region.sample(self.points)
        labels = found.labels if found else np.zeros(len(points), int)
        picked, weights = _shared_evenly(labels, self.points)
        starts, widths = region.box.to_cube(points[picked]), region.box.high - region.box.low
        sigma = self.sigma / (np.ones_like(widths) if self.relative else widths)
        walks = exit_steps(
            starts.repeat(self.walks, axis=0),
            sigma,
            self.max_steps,
            self.walls == "reflect",
            region.rng("walks"),
        )
        steps, failed = region.answer(walks, "walking")
        room, unknown = region.answer(
            margins(starts[: len(starts) * self.margins], FIRST_MARGIN * sigma), "walking"
        )
        return Robustness(
            box=region.box,
            points=points[picked],
            weights=weights,
            labels=labels[picked],
            classes=found.classes if found else [],
            steps=steps.reshape(len(picked), self.walks),
            margins=room * widths[:, None],
            failed_walks=failed.reshape(len(picked), self.walks),
            failed_margins=unknown,
        )


def _shared_evenly(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices that take from each class in turn, and weights that restore the classes' shares."""
    sizes, turn = np.bincount(labels), np.empty(len(labels), int)
    turn[np.argsort(labels, kind="stable")] = np.concatenate([np.arange(size) for size in sizes])
    picked = np.sort(np.lexsort((labels, turn))[:count])
    weights = sizes[labels[picked]] / np.bincount(labels[picked])[labels[picked]]
    return picked, weights / weights.sum()
