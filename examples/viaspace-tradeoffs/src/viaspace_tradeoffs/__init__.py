"""Which parameters make up for each other."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, PositiveInt

import viaspace

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_SHOWN = 10


@dataclass(frozen=True, repr=False, eq=False)
class Rescues(viaspace.Finding):
    title = "Trade-offs between parameters"
    pairs: pd.DataFrame
    """Of the points that are `lost` when a parameter is `raised`, the share that its `partner` rescues."""

    def answer(self) -> str:
        if self.pairs.empty or not self.pairs["rescued"].any():
            return "No parameter was seen to make up for another."
        best = self.pairs.iloc[0]
        return (
            f"Of the {best['lost']} points that are lost when {best['raised']} is raised, "
            f"{best['rescued']:.0%} are viable again when {best['partner']} goes {best['direction']}."
        )

    def method(self) -> str:
        return f"Parameters were moved alone and in pairs by {self.settings['step']:g} of their ranges."

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"pairs": self.pairs}

    def content(self) -> list[Any]:
        from viaspace.reports import Picture

        return [Picture("tradeoffs", self.figure(), "The best rescues."), self.pairs.head(MOST_SHOWN)]

    def figure(self, ax: Axes | None = None) -> Figure:
        from viaspace.reports import canvas, plain

        shown = self.pairs.head(MOST_SHOWN)[::-1]
        figure, (axes,) = canvas((7, 3), [(0.35, 0.2, 0.6, 0.75)], ax)
        labels = [plain(f"{row.raised} up, {row.partner} {row.direction}") for row in shown.itertuples()]
        axes.barh(labels, shown["rescued"].to_numpy(float))
        axes.set(xlim=(0, 1), xlabel="share of the lost points that is rescued")
        return figure


class Tradeoffs(viaspace.Analysis):
    """Find the pairs of parameters that make up for each other."""

    name = "tradeoffs"
    finding = Rescues
    step: float = Field(0.1, gt=0, lt=1, description="How far a parameter moves, as a share of its range.")
    points: PositiveInt = Field(50, description="How many viable points to start from.")

    def analyse(self, region: viaspace.Region) -> Rescues:
        import pandas as pd

        box, starts, rows = region.box, region.sample(self.points), []
        for first, move in enumerate(moves := np.diag(self.step * (box.high - box.low))):
            raised = (starts + move)[box.contains(starts + move)]
            lost = raised[region.costs(raised) >= region.threshold]  # a failure, NaN, is no loss
            for second, sign in itertools.product(range(box.dimension), (1, -1)):
                followed = lost + sign * moves[second]
                if second != first and len(followed := followed[box.contains(followed)]):
                    viable, failed = region.verdicts(followed)
                    names = box.names[first], box.names[second], "up" if sign > 0 else "down"
                    rows.append((*names, len(followed), viable.mean(), failed.mean()))
        pairs = pd.DataFrame(rows, columns=["raised", "partner", "direction", "lost", "rescued", "failed"])
        return Rescues(pairs.sort_values(["rescued", "lost"], ascending=False, ignore_index=True))


@viaspace.hookimpl
def viaspace_analyses() -> list[type[viaspace.Analysis]]:
    return [Tradeoffs]
