"""The vector simulator as a plugin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import viaspace

if TYPE_CHECKING:
    from viaspace.model import Model, SolverOptions
    from viaspace.simulation import CompiledModel


class Vector(viaspace.BatchSimulator):
    """A solver compiled for the model, with one point in each lane of the processor's vectors."""

    name = "vector"

    def declines(self, model: Model) -> str | None:
        from viaspace.equations import Untranslatable
        from viaspace_plugins.simulators.vector.model import equations_of
        from viaspace_plugins.simulators.vector.system import declined

        try:
            return declined(equations_of(model))
        except Untranslatable as error:
            return str(error)

    def compile(
        self, model: Model, varied: Sequence[str], fixed: Mapping[str, float], solver: SolverOptions
    ) -> CompiledModel:
        from viaspace_plugins.simulators.vector.model import VectorModel

        return VectorModel(model, varied, fixed, solver)
