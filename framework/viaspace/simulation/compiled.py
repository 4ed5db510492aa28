"""The contract of a simulator plugin, and of the compiled model that it gives."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from viaspace.plugins import Component
from viaspace.simulation.runs import Runs

if TYPE_CHECKING:
    from viaspace.model import Model, SolverOptions

Observe = Callable[[Runs], np.ndarray]


class CompiledModel(ABC):
    """A model that is ready to run at any values of its varied quantities. Workers get it by cloudpickle."""

    model: Model

    @abstractmethod
    def evaluate(
        self,
        values: np.ndarray,
        observe: Observe,
        shape: tuple[int, ...] = (),
        *,
        group: int = 1,
        strict: bool = False,
    ) -> np.ndarray:
        """Start a run for each row of `values`, and give what `observe` makes of them: `shape` for each.

        `observe` is given the runs in batches of the simulator's choice, and a failed run perhaps again.
        One that stays failed gives NaN or, if `strict`, raises `SimulationFailed` with the reason.
        Each `group` consecutive rows differ only slightly, as for a difference quotient, so a simulator may
        give them all the steps of the first. Otherwise no row's result depends on another row.
        """


class BatchSimulator(Component):
    """Compiles models. A study names it as `simulation.use`."""

    kind: ClassVar[str] = "simulator"

    def declines(self, model: Model) -> str | None:
        """What it cannot simulate in this model, in words; None if it runs it."""
        return None

    def chosen(self, model: Model) -> BatchSimulator:
        """The simulator that does the work for this model, if this one only chooses."""
        return self

    @abstractmethod
    def compile(
        self, model: Model, varied: Sequence[str], fixed: Mapping[str, float], solver: SolverOptions
    ) -> CompiledModel:
        """`model` with the `varied` quantities set anew for each run, and the `fixed` ones set for good."""


@dataclass(frozen=True)
class LinkedModel(CompiledModel):
    """A model in a condition: `linked` takes rows of values to those of the quantities of `compiled`."""

    model: Model
    compiled: CompiledModel
    linked: Callable[[np.ndarray], np.ndarray]

    def evaluate(
        self,
        values: np.ndarray,
        observe: Observe,
        shape: tuple[int, ...] = (),
        *,
        group: int = 1,
        strict: bool = False,
    ) -> np.ndarray:
        return self.compiled.evaluate(self.linked(values), observe, shape, group=group, strict=strict)
