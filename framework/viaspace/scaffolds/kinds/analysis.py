"""An analysis asks a question of a measured viable region, and gives a finding."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

import viaspace

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class ExampleFinding(viaspace.Finding):
    """Its fields are stored in the run folder. Everything else is worked out from them."""

    title = "Raising one parameter"
    parameters: list[str]
    lost: np.ndarray
    failed: np.ndarray

    def answer(self) -> str:
        worst = self.lost.argmax()
        return (
            f"Raising {self.parameters[worst]} loses the most viable points, {self.lost[worst]:.0%}; the "
            f"simulation fails at {self.failed[worst]:.0%} more."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd  # here, because every command loads every plugin

        return {
            "shares": pd.DataFrame({"parameter": self.parameters, "lost": self.lost, "failed": self.failed})
        }


class Example(viaspace.Analysis):
    """Raise each parameter in turn, and count the viable points that are lost."""

    name = "example"
    finding = ExampleFinding
    step: PositiveFloat = Field(0.05, description="How far each is raised, as a share of its range.")
    points: PositiveInt = Field(100, description="How many viable points to try.")

    def analyse(self, region: viaspace.Region) -> ExampleFinding:
        box, points = region.box, region.sample(self.points)  # uniform, on the parameters' scales
        raised = np.minimum(points[:, None] + np.diag(self.step * (box.high - box.low)), box.high)
        costs = region.costs(raised.reshape(-1, box.dimension)).reshape(points.shape)  # NaN where one fails
        return ExampleFinding(
            box.names, (costs >= region.threshold).mean(axis=0), np.isnan(costs).mean(axis=0)
        )
