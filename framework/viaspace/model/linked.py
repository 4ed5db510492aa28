"""A simulator in a condition: its quantities follow other values than their own."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from viaspace.model.simulation import Simulation
from viaspace.model.simulator import Simulator

T = TypeVar("T")


class LinkedSimulator(Simulator):
    """Each quantity of `compiled` gets a factor times one of `varied`; the source -1 stands for 1."""

    def __init__(
        self, compiled: Simulator, varied: Sequence[str], sources: ArrayLike, factors: ArrayLike
    ) -> None:
        self.model, self.fixed, self.solver = compiled.model, compiled.fixed, compiled.solver
        self.varied = tuple(varied)
        self._compiled, self._sources, self._factors = compiled, np.asarray(sources), np.asarray(factors)

    def __reduce__(self) -> tuple[Any, ...]:
        return LinkedSimulator, (self._compiled, self.varied, self._sources, self._factors)

    def evaluate(self, values: ArrayLike, observe: Callable[[Simulation], T]) -> T:
        return self._compiled.evaluate(np.append(values, 1.0)[self._sources] * self._factors, observe)

    def own_values(self, names: Sequence[str]) -> np.ndarray:
        return self._compiled.own_values(names)

    def time_scale(self) -> float:
        return self._compiled.time_scale()
