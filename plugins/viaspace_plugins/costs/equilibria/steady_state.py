"""A stable steady state with its variables in ranges."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

import viaspace
from viaspace import model
from viaspace.studies import Setup
from viaspace_plugins.costs.equilibria.flow import Flow
from viaspace_plugins.costs.equilibria.settling import settle
from viaspace_plugins.costs.ranges import Range, Requirement, distance, in_words, together

if TYPE_CHECKING:
    from viaspace.model import Formula


class AtRest(Requirement):
    """A cost that looks for steady states."""

    horizon: PositiveFloat = Field(1e9, description="How long to simulate at most before solving for rest.")

    def resolved(self, setup: Setup) -> Self:
        if not setup.require_model().states:
            raise viaspace.UserError(f"The cost '{self.name}' needs a model with a reaction or a rate rule.")
        return self


class SteadyState(AtRest):
    """The model has a stable steady state, with variables in ranges.

    It is the one that the model settles on or circles from its initial values. The cost adds up how far
    the variables are from their ranges and how fast the worst disturbance grows.
    """

    name = "steady-state"
    variable: str | None = Field(None, description="A variable or formula that must lie in `range`.")
    range: Range | None = Field(None, description="Its lowest and highest viable value.")
    ranges: dict[str, Range] = Field({}, description="The same for several variables or formulas.")
    stable: bool = Field(True, description="Whether the steady state must be stable.")

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if (self.variable is None) != (self.range is None):
            raise ValueError("`variable` and `range` go together. Give both, or neither.")
        return self

    def bind(self, setup: Setup) -> Callable[[np.ndarray], float]:
        wanted = [
            (model.Formula(text, setup.require_model()), bounds) for text, bounds in self._all().items()
        ]
        return partial(setup.simulator().evaluate, observe=partial(self._cost, wanted))

    def rule(self) -> str:
        ranges = " and ".join(f"{text} {in_words(bounds)}" for text, bounds in self._all().items())
        return f"the model has a {'stable ' * self.stable}steady state{' with ' * bool(ranges)}{ranges}"

    def _all(self) -> dict[str, Range]:
        return self.ranges | ({self.variable: self.range} if self.variable and self.range else {})

    def _cost(self, wanted: list[tuple[Formula, Range]], simulation: viaspace.Simulation) -> float:
        names = [name for formula, _ in wanted for name in formula.names]
        if (found := settle(Flow(simulation), self.horizon, names)) is None:
            return math.inf
        values = {"time": simulation.time} | {name: simulation[name] for name in names}
        costs = [distance(float(formula.finite(values)), bounds) for formula, bounds in wanted]
        if self.stable and not found.holds:
            costs.append(1 + math.sqrt(max(found.growth, 0.0)))
        return together(costs or [0.0])
