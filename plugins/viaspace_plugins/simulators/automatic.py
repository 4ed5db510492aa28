"""The default choice of a simulator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import viaspace
from viaspace_plugins.simulators.reference import RoadRunner
from viaspace_plugins.simulators.vector.simulator import Vector

if TYPE_CHECKING:
    from viaspace.model import Model, SolverOptions
    from viaspace.simulation import CompiledModel


class Automatic(viaspace.BatchSimulator):
    """The vector simulator, or libRoadRunner for a model that it declines."""

    name = "auto"

    def chosen(self, model: Model) -> viaspace.BatchSimulator:
        return RoadRunner() if Vector().declines(model) else Vector()

    def compile(
        self, model: Model, varied: Sequence[str], fixed: Mapping[str, float], solver: SolverOptions
    ) -> CompiledModel:
        return self.chosen(model).compile(model, varied, fixed, solver)
