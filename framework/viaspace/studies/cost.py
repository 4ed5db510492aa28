"""The contract of a cost plugin."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import Field, FiniteFloat

from viaspace.errors import UserError
from viaspace.plugins import Component

if TYPE_CHECKING:
    from viaspace.model import Model, Simulation, Simulator, SolverOptions
    from viaspace.studies.box import Box


@dataclass(frozen=True)
class Setup:
    """What a study gives its cost to work with."""

    model: Model | None
    box: Box
    fixed: Mapping[str, float] = field(default_factory=dict)
    solver: SolverOptions | None = None
    base: Path = Path()
    """The folder that the study's file names are relative to."""

    def simulator(self, condition: Mapping[str, float] | None = None) -> Simulator:
        """A simulator that takes the values of the box's parameters."""
        return self._simulator(self.box.names, condition)

    def reference(self, condition: Mapping[str, float] | None = None) -> Simulator:
        """A simulator of the model at its own values; it takes none."""
        return self._simulator([], condition)

    def require_model(self) -> Model:
        if self.model is None:
            raise UserError('This cost needs a model. Name one at the top of the study: model = "FILE".')
        return self.model

    def _simulator(self, varied: list[str], condition: Mapping[str, float] | None) -> Simulator:
        from viaspace.model import Simulator

        return Simulator(self.require_model(), varied, {**self.fixed, **(condition or {})}, self.solver)


class Cost(Component):
    """Turns a simulation into a number. A point is viable when that is below the threshold.

    Most costs define only `evaluate`. One that needs several simulators, or none, defines `bind`.
    """

    kind: ClassVar[str] = "cost"
    threshold: FiniteFloat = Field(1.0, description="A point is viable when its cost is below this.")

    def evaluate(self, simulation: Simulation) -> float:
        """The cost of a simulation that stands at time 0. Infinity is allowed, but gives no slope."""
        raise NotImplementedError(f"The cost '{self.name}' defines neither evaluate nor bind.")

    def bind(self, setup: Setup) -> Callable[[np.ndarray], float]:
        """The cost as a function of the varied parameters' plain values. Workers get it by cloudpickle."""
        return partial(setup.simulator().evaluate, observe=self.evaluate)

    def resolved(self, setup: Setup) -> Self:
        """This cost with its names checked and its open options filled in, as the run stores it."""
        return self

    def supplies(self, base: Path) -> dict[str, Any]:
        """Study keys, such as `parameters`, that this cost gives to a study that lacks them."""
        return {}

    def rule(self) -> str:
        """What viable means, as a clause that is printed beside the volume."""
        return f"the cost '{self.name}' is below {self.threshold:g}"
