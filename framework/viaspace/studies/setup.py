"""What a study gives its cost to work with, and the conditions that a cost can put on it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from pydantic import Field, FiniteFloat

from viaspace.errors import UserError
from viaspace.plugins import Options, build
from viaspace.simulation.compiled import CompiledModel, LinkedModel

if TYPE_CHECKING:
    from viaspace.model import Model, Simulator, SolverOptions
    from viaspace.studies.box import Box

T = TypeVar("T")


class Multiple(Options):
    """A quantity's value relative to what it would be, as in an overexpression."""

    times: FiniteFloat = Field(description="The factor.")


Condition = Mapping[str, FiniteFloat | str | Multiple]
"""Quantities with their values: a number, another parameter's name, or `{ times = FACTOR }`."""


class Link(NamedTuple):
    """`factor` times the varied parameter `source`, or without one the number `factor`."""

    source: str | None
    factor: float


@dataclass(frozen=True)
class Setup:
    model: Model | None
    box: Box
    fixed: Mapping[str, float] = field(default_factory=dict)
    solver: SolverOptions | None = None
    base: Path = Path()
    """The folder that the study's file names are relative to."""
    links: Mapping[str, Link] = field(default_factory=dict)
    """What `under` has set, by full name."""

    def under(self, condition: Condition | None) -> Setup:
        """The same study in a condition, which overrides fixed and varied values alike."""
        links = {self._full(name): self._link(name, value) for name, value in (condition or {}).items()}
        return replace(self, links={**self.links, **links}) if links else self

    def simulator(self, condition: Condition | None = None) -> Simulator:
        """A simulator that takes the values of the box's parameters."""
        return self.simulators([condition or {}])[0]

    def simulators(self, conditions: Sequence[Condition]) -> list[Simulator]:
        """One for each condition. They share compiled models, so use one at a time."""
        from viaspace.model import Simulator
        from viaspace.model.linked import LinkedSimulator

        return self._shared(
            conditions,
            lambda names: Simulator(self.require_model(), names, self._fixed_beside(names), self.solver),
            lambda compiled, sources, factors: LinkedSimulator(compiled, self.box.names, sources, factors),
        )

    def compiled(self, condition: Condition | None = None) -> CompiledModel:
        """The model on the study's simulator, for rows of values of the box's parameters."""
        return self.compiled_under([condition or {}])[0]

    def compiled_under(self, conditions: Sequence[Condition]) -> list[CompiledModel]:
        """One for each condition. They share compiled code, so use one at a time."""
        return self._shared(conditions, self.compiled_for, partial(LinkedModel, self.require_model()))

    def compiled_for(self, names: Sequence[str]) -> CompiledModel:
        """The model on the study's simulator, for rows of values of these quantities, in no condition."""
        from viaspace.model import SolverOptions

        model, solver = self.require_model(), self.solver or SolverOptions()
        simulator = build("simulator", solver.use, "simulation")
        if reason := simulator.declines(model):
            raise UserError(
                f"The simulator '{simulator.name}' cannot run {model.name}, which uses {reason}. "
                'Set simulation.use = "auto".'
            )
        return simulator.compile(model, names, self._fixed_beside(names), solver)

    @cached_property
    def varied(self) -> dict[str, Link]:
        """What the box and the condition set, by full name."""
        own = {self._full(name): Link(name, 1.0) for name in self.box.names}
        return own | dict(sorted(self.links.items()))

    def link(self, name: str) -> Link | None:
        """How a quantity's initial value follows from the box; None if the model has to work it out."""
        quantity = self.require_model().settable(name)
        if quantity.name in self.varied:
            return self.varied[quantity.name]
        is_plain = quantity.set_by == "value" and quantity.kind != "species"
        is_fixed = quantity.name in map(self._full, self.fixed)
        return Link(None, self.own_value(name)) if is_plain or is_fixed else None

    def as_arrays(self, links: Iterable[Link]) -> tuple[np.ndarray, np.ndarray]:
        """The links' places in a row of the box's values that ends with an added 1, and their factors."""
        links, places = list(links), {name: place for place, name in enumerate(self.box.names)}
        sources = [places[source] if source else -1 for source, _ in links]
        return np.array(sources, int), np.array([factor for _, factor in links])

    def _fixed_beside(self, names: Sequence[str]) -> dict[str, float]:
        taken = set(map(self._full, names))
        return {name: value for name, value in self.fixed.items() if self._full(name) not in taken}

    def _shared(
        self,
        conditions: Sequence[Condition],
        compile: Callable[[Sequence[str]], T],
        link: Callable[[T, np.ndarray, np.ndarray], T],
    ) -> list[T]:
        """Conditions that set the same quantities share one compiled model."""
        compiled: dict[tuple[str, ...], T] = {}
        results = []
        for own in map(self.under, conditions):
            if not own.links:
                results.append(compile(self.box.names))
                continue
            if (names := tuple(own.varied)) not in compiled:
                compiled[names] = compile(names)
            results.append(link(compiled[names], *self.as_arrays(own.varied.values())))
        return results

    def reference(self, condition: Condition | None = None) -> Simulator:
        """A simulator of the model at its own values; it takes none."""
        from viaspace.model import Simulator

        fixed = {self._full(name): value for name, value in self.fixed.items()}
        for name, (source, factor) in self.under(condition).links.items():
            fixed[name] = factor * (self.own_value(source) if source else 1.0)
        return Simulator(self.require_model(), (), fixed, self.solver)

    def own_value(self, name: str) -> float:
        """A quantity's fixed value, or else its initial value in the model; NaN if it has none."""
        quantity = self.require_model().settable(name)
        for given, value in self.fixed.items():
            if self._full(given) == quantity.name:
                return value
        if quantity.set_by == "nothing":
            return float("nan")
        if quantity.set_by == "value" and quantity.kind != "species" and quantity.declared is not None:
            return quantity.declared
        return float(replace(self, links={}).reference().own_values([name])[0])

    def require_model(self) -> Model:
        if self.model is None:
            raise UserError('This cost needs a model. Name one at the top of the study: model = "FILE".')
        return self.model

    def _full(self, name: str) -> str:
        return self.require_model().settable(name).name

    def _link(self, name: str, value: float | str | Multiple) -> Link:
        if not isinstance(value, str | Multiple):
            return Link(None, float(value))
        source, factor = (value, 1.0) if isinstance(value, str) else (name, value.times)
        source = self._full(source)
        if known := self.varied.get(source):
            return Link(known.source, known.factor * factor)
        is_fixed = source in map(self._full, self.fixed)
        if self.require_model().quantities[source].set_by != "value" and not is_fixed:
            raise UserError(
                f"A condition sets '{name}' from '{source}', which has no plain value of its own. "
                "Give a number, or name a parameter that has one."
            )
        return Link(None, self.own_value(source) * factor)
