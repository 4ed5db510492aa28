"""A simulator compiles a model, and then runs it at many values.

This one brings its own solver, and borrows the model's equations from libRoadRunner, one run at a time.
One that moves many runs at once subclasses `viaspace.Runs` itself.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

import viaspace
from viaspace.simulation import CompiledModel, SerialModel, SingleRun, Steps

if TYPE_CHECKING:
    from viaspace.model import SolverOptions

NOT_SMOOTH = (
    r"<(event|constraint|algebraicRule|piecewise|floor|ceiling|rem|quotient|lt|gt|leq|geq)\b|/(time)\b"
)


class Example(viaspace.BatchSimulator):
    """SciPy's solvers, for smooth models that do not read the time."""

    name = "example"
    method: Literal["LSODA", "Radau", "BDF"] = Field("LSODA", description="The solver.")

    def declines(self, model: viaspace.Model) -> str | None:
        found = re.search(NOT_SMOOTH, model.sbml)
        return f"'{found[1] or found[2]}'" if found else None

    def compile(
        self, model: viaspace.Model, varied: Sequence[str], fixed: Mapping[str, float], solver: SolverOptions
    ) -> CompiledModel:
        from viaspace.model import Simulator

        return Compiled(model, SerialModel(Simulator(model, varied, fixed, solver)), self.method, solver)


@dataclass
class Compiled(CompiledModel):
    model: viaspace.Model
    equations: SerialModel
    method: str
    solver: SolverOptions

    def evaluate(
        self, values: np.ndarray, observe: Any, shape: tuple[int, ...] = (), **how: Any
    ) -> np.ndarray:
        def observed(single: Any) -> np.ndarray:
            return np.array([Run(single, self).observed(observe)])

        return self.equations.evaluate(values, observed, shape, **how)


class Run(SingleRun):
    """It inherits how values are read and set, and replaces the three ways to move through time."""

    def __init__(self, single: SingleRun, compiled: Compiled) -> None:
        super().__init__(single.simulation, single.rows[0])
        self._compiled, self._now = compiled, 0.0

    @property
    def time(self) -> np.ndarray:
        return np.array([self._now])

    def restart(self) -> None:
        super().restart()
        self._now = 0.0

    def start_from(self, names: Sequence[str], values: np.ndarray) -> None:
        super().start_from(names, values)
        self._now = 0.0

    def advance(self, until: ArrayLike) -> None:
        for _ in self._stepped(np.ravel(until)[0]):
            pass

    def sample(self, times: ArrayLike, variables: Sequence[str], *, finite: bool = True) -> np.ndarray:
        times, rows, read = np.ravel(times), list[np.ndarray](), super().sample
        for course in self._stepped(times[-1]):
            for time in times[len(rows) : np.searchsorted(times, self._now, "right")]:
                self.place(course(time)[None])
                rows.append(read([0.0], variables, finite=finite)[0, 0])  # libRoadRunner's clock stays at 0
        return np.full((1, len(times), len(variables)), np.nan) if self.failed[0] else np.array([rows])

    def steps(self, until: ArrayLike, variables: Sequence[str], most: int) -> Steps:
        rows = [
            (self._now, self.get(variables)[0]) for _ in islice(self._stepped(np.ravel(until)[0]), most + 1)
        ]
        times, values = map(np.array, zip(*rows, strict=True))
        return Steps(times, np.where(self.failed[0], np.nan, values), np.array([0, len(rows)]))

    def _stepped(self, until: float) -> Iterator[Callable[[float], np.ndarray]]:
        """Stand at the start, and then after each step. Gives the amounts as a function of time within it."""
        import scipy.integrate

        start, options = self.amounts()[0], self._compiled.solver
        yield lambda time: start
        if until <= self._now or self.failed[0]:
            return
        tolerances = {
            "rtol": options.relative_tolerance,
            "atol": options.absolute_tolerance * self.scales()[0],
        }
        solver = getattr(scipy.integrate, self._compiled.method)(
            self._slope, self._now, start, until, **tolerances
        )
        for _ in range(options.max_steps):
            solver.step()
            if solver.status == "failed" or not (solver.t > self._now and np.isfinite(solver.y).all()):
                break
            self.place(solver.y[None])
            self._now = solver.t
            yield lambda time: solver.dense_output()(time)
            if solver.status == "finished":
                return
        self.fail(np.array([True]), f"The solver gave up at time {self._now:g}.")

    def _slope(self, time: float, amounts: np.ndarray) -> np.ndarray:
        self.place(amounts[None])
        return self.rates()[0]
