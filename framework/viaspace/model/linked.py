"""A simulator in a condition: its quantities follow other values than their own."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from viaspace.model.simulation import Simulation
from viaspace.model.simulator import Simulator

T = TypeVar("T")


class LinkedSimulator(Simulator):
    """`linked` takes rows of values of `varied` to those of the quantities that `compiled` varies."""

    def __init__(
        self, compiled: Simulator, varied: Sequence[str], linked: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        self.model, self.fixed, self.solver = compiled.model, compiled.fixed, compiled.solver
        self.varied, self._compiled, self._linked = tuple(varied), compiled, linked

    def __reduce__(self) -> tuple[Any, ...]:
        return LinkedSimulator, (self._compiled, self.varied, self._linked)

    def evaluate(self, values: ArrayLike, observe: Callable[[Simulation], T]) -> T:
        return self._compiled.evaluate(self._linked(np.reshape(values, (1, -1))), observe)

    def own_values(self, names: Sequence[str]) -> np.ndarray:
        return self._compiled.own_values(names)

    def time_scale(self) -> float:
        return self._compiled.time_scale()
