"""What a study gives its cost to work with, and the conditions that a cost can put on it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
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
class Linked:
    """Each factor times one of a row's values; the source -1 stands for the number 1."""

    sources: np.ndarray
    factors: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        extended = np.empty((len(values), values.shape[1] + 1))
        extended[:, :-1], extended[:, -1] = values, 1
        return extended.take(self.sources, axis=1) * self.factors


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
    computed: frozenset[str] = frozenset()
    """What `under` has given an initial assignment instead, as it follows a value that the model computes."""

    def under(self, condition: Condition | None) -> Setup:
        """The same study in a condition, which overrides fixed and varied values alike."""
        if not condition:
            return self
        from viaspace.model.assigning import with_assignment

        model, links, computed = self.require_model(), dict(self.links), set(self.computed)
        for given, value in condition.items():
            name = self._full(given)
            if not isinstance(value, str | Multiple):
                links[name] = Link(None, float(value))
                continue
            source, factor = (value, 1.0) if isinstance(value, str) else (name, value.times)
            if link := self._source(name, source):
                links[name] = Link(link.source, link.factor * factor)
            else:
                model = with_assignment(model, name, source, factor)
                links.pop(name, None)
                computed.add(name)
        return replace(self, model=model, links=links, computed=frozenset(computed))

    def simulator(self, condition: Condition | None = None) -> Simulator:
        """A simulator that takes the values of the box's parameters."""
        return self.simulators([condition or {}])[0]

    def simulators(self, conditions: Sequence[Condition]) -> list[Simulator]:
        """One for each condition. They share compiled models, so use one at a time."""
        from viaspace.model import Simulator
        from viaspace.model.linked import LinkedSimulator

        return self._shared(
            conditions,
            lambda own, names: Simulator(own.require_model(), names, own._fixed_beside(names), own.solver),
            lambda compiled, linked: LinkedSimulator(compiled, self.box.names, linked),
        )

    def compiled(self, condition: Condition | None = None) -> CompiledModel:
        """The model on the study's simulator, for rows of values of the box's parameters."""
        return self.compiled_under([condition or {}])[0]

    def compiled_under(self, conditions: Sequence[Condition]) -> list[CompiledModel]:
        """One for each condition. They share compiled code, so use one at a time."""
        return self._shared(
            conditions,
            Setup.compiled_for,
            lambda compiled, linked: LinkedModel(compiled.model, compiled, linked),
        )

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
        return {name: link for name, link in own.items() if name not in self.computed} | dict(
            sorted(self.links.items())
        )

    def link(self, name: str) -> Link | None:
        """How a quantity's initial value follows from the box; None if the model has to work it out."""
        quantity = self.require_model().settable(name)
        if quantity.name in self.varied:
            return self.varied[quantity.name]
        is_plain = quantity.set_by == "value" and quantity.kind != "species"
        return Link(None, self.own_value(name)) if is_plain or quantity.name in self._fixed else None

    def linked(self, links: Iterable[Link]) -> Linked:
        """A function from rows of the box's values to rows of the values of these links."""
        links, places = list(links), {name: place for place, name in enumerate(self.box.names)}
        sources = [places[source] if source else -1 for source, _ in links]
        return Linked(np.array(sources, int), np.array([factor for _, factor in links]))

    @cached_property
    def _fixed(self) -> dict[str, float]:
        return {self._full(name): value for name, value in self._fixed_beside(()).items()}

    def _fixed_beside(self, names: Sequence[str]) -> dict[str, float]:
        taken = self.computed.union(map(self._full, names))
        return {name: value for name, value in self.fixed.items() if self._full(name) not in taken}

    def _shared(
        self,
        conditions: Sequence[Condition],
        compile: Callable[[Setup, Sequence[str]], T],
        link: Callable[[T, Linked], T],
    ) -> list[T]:
        """Conditions that set the same quantities share one compiled model."""
        compiled: dict[tuple[Model | None, tuple[str, ...]], T] = {}
        results = []
        for own in map(self.under, conditions):
            if not (own.links or own.computed):
                results.append(compile(own, self.box.names))
                continue
            if (key := (own.model, tuple(own.varied))) not in compiled:
                compiled[key] = compile(own, key[1])
            results.append(link(compiled[key], self.linked(own.varied.values())))
        return results

    def reference(self, condition: Condition | None = None) -> Simulator:
        """A simulator of the model at its own values; it takes none."""
        from viaspace.model import Simulator

        own = self.under(condition)
        fixed = dict(own._fixed)
        for name, (source, factor) in own.links.items():
            fixed[name] = factor * (self.own_value(source) if source else 1.0)
        return Simulator(own.require_model(), (), fixed, self.solver)

    def own_value(self, name: str) -> float:
        """A quantity's fixed value, or else its initial value in the model; NaN if it has none."""
        quantity = self.require_model().settable(name)
        if quantity.name in self._fixed:
            return self._fixed[quantity.name]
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

    def _source(self, name: str, source: str) -> Link | None:
        """What `name` follows when a condition sets it from `source`; None if the model computes that."""
        model = self.require_model()
        if source in model.quantities and model.quantities[source].set_by == "assignment rule":
            return None
        link, quantity = self.link(source), model.settable(source)
        if link is None and quantity.set_by == "nothing":
            raise UserError(
                f"A condition sets '{name}' from '{source}', which has no value. "
                "Give a number, or name a parameter that has one."
            )
        return Link(None, self.own_value(source)) if link is None and quantity.set_by == "value" else link
