"""libRoadRunner, the reference for every simulation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import viaspace

if TYPE_CHECKING:
    from viaspace.model import Model, SolverOptions
    from viaspace.simulation import CompiledModel


class RoadRunner(viaspace.BatchSimulator):
    """libRoadRunner with CVODE, one point at a time."""

    name = "roadrunner"

    def compile(
        self, model: Model, varied: Sequence[str], fixed: Mapping[str, float], solver: SolverOptions
    ) -> CompiledModel:
        from viaspace.model import Simulator
        from viaspace.simulation import SerialModel

        return SerialModel(Simulator(model, varied, fixed, solver))
