"""The batch contract on libRoadRunner, which serves it one run at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from viaspace.errors import SimulationFailed
from viaspace.simulation.compiled import CompiledModel, Observe
from viaspace.simulation.runs import Runs, Steps

if TYPE_CHECKING:
    from viaspace.model import Simulation, Simulator


class SingleRun(Runs):
    """A `Simulation` as a batch of one."""

    def __init__(self, simulation: Simulation, row: int = 0) -> None:
        self.simulation, self.model, self.rows = simulation, simulation.model, np.array([row])
        self._failure: SimulationFailed | None = None

    def observed(self, observe: Observe) -> Any:
        """What `observe` makes of this run; `SimulationFailed` if the run fails on the way."""
        result = observe(self)
        if self._failure is not None:
            raise self._failure
        return result[0]

    @property
    def time(self) -> np.ndarray:
        return np.array([self.simulation.time])

    @property
    def failed(self) -> np.ndarray:
        return np.array([self._failure is not None])

    def keep(self, which: np.ndarray) -> Self:
        return self

    def fail(self, which: np.ndarray, reason: str) -> None:
        if which[0] and self._failure is None:
            self._failure = SimulationFailed(reason)

    def restart(self) -> None:
        self._failure = None
        self._tried(self.simulation.restart)

    def start_from(self, names: Sequence[str], values: np.ndarray) -> None:
        self._failure = None
        self._tried(self.simulation.restart, dict(zip(names, values[0].tolist(), strict=True)))

    def sample(self, times: ArrayLike, variables: Sequence[str], *, finite: bool = True) -> np.ndarray:
        times = np.asarray(times).ravel()
        course = self._tried(lambda: self.simulation.sample(times, variables, finite=finite))
        return np.full((1, len(times), len(variables)), np.nan) if course is None else course[None]

    def steps(self, until: ArrayLike, variables: Sequence[str], most: int) -> Steps:
        simulation, end = self.simulation, _only(until)
        rows = self._tried(simulation.steps, end, variables, most) if end > simulation.time else None
        if rows is None:
            return Steps(self.time, self.get(variables), np.array([0, 1]))
        return Steps(rows[:, 0], rows[:, 1:], np.array([0, len(rows)]))

    def advance(self, until: ArrayLike) -> None:
        self._tried(self.simulation.advance, _only(until))

    def has_reached(self, time: ArrayLike) -> np.ndarray:
        return np.array([self.simulation.has_reached(_only(time))])

    def get(self, names: Sequence[str]) -> np.ndarray:
        values = self._tried(lambda: [self.simulation[name] for name in names])
        return np.full((1, len(names)), np.nan) if values is None else np.array([values])

    def set(self, names: Sequence[str], values: np.ndarray) -> None:
        for name, value in zip(names, values[0].tolist(), strict=True):
            self.simulation[name] = value

    @property
    def states(self) -> list[str]:
        return self.simulation.vector.names

    def amounts(self) -> np.ndarray:
        return self.simulation.amounts()[None]

    def scales(self) -> np.ndarray:
        return self.simulation.sizes[None]

    def place(self, amounts: np.ndarray) -> None:
        self.simulation.vector.place(amounts[0])

    def rates(self) -> np.ndarray:
        return self.simulation.vector.rates()[None]

    def jacobian(self, differences: np.ndarray) -> np.ndarray:
        return self.simulation.vector.jacobian(differences[0])[None]

    def stoichiometry(self) -> np.ndarray | None:
        return self.simulation.vector.stoichiometry

    def _tried(self, call: Callable[..., Any], *arguments: Any) -> Any:
        """None if the run has failed, by now or before."""
        if self._failure is None:
            try:
                return call(*arguments)
            except SimulationFailed as failure:
                self._failure = failure
        return None


class SerialModel(CompiledModel):
    """A `Simulator` as a compiled model."""

    def __init__(self, simulator: Simulator) -> None:
        self.simulator, self.model = simulator, simulator.model

    def evaluate(
        self,
        values: np.ndarray,
        observe: Observe,
        shape: tuple[int, ...] = (),
        *,
        group: int = 1,
        strict: bool = False,
    ) -> np.ndarray:
        results = np.empty((len(values), *shape))
        for row in range(len(values)):
            try:
                results[row] = self.simulator.evaluate(values[row], partial(_observed, observe, row))
            except SimulationFailed:
                if strict:
                    raise
                results[row] = np.nan
        return results


def _observed(observe: Observe, row: int, simulation: Simulation) -> Any:
    return SingleRun(simulation, row).observed(observe)


def _only(value: ArrayLike) -> float:
    return np.asarray(value, float).item()
