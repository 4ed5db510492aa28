"""One run of a model through time, as a cost function sees it."""

import math
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import roadrunner
from numpy.typing import ArrayLike

from viaspace.errors import SimulationFailed
from viaspace.model.model import Model
from viaspace.model.starting import Starter
from viaspace.model.state_vector import StateVector

SMALLEST_STEP = 4e-16  # of the time


class Simulation:
    """A model at one set of values. Each call goes on from the current `time`, which starts at 0.

    A solver failure, or a NaN or infinity in what is read, raises `SimulationFailed`.
    """

    def __init__(self, model: Model, runner: roadrunner.RoadRunner, starter: Starter, max_steps: int) -> None:
        self.model = model
        self.time = 0.0
        self.vector = StateVector(runner)
        self._value, self._selection = runner.model.getValue, cache(model.selection)
        self._runner, self._integrator, self._starter = runner, runner.integrator, starter
        self._max_steps = self._steps_left = max_steps
        self._values = np.empty(0)
        self._selected: tuple[str, ...] | None = None

    @property
    def runner(self) -> roadrunner.RoadRunner:
        """The libRoadRunner instance, for what this class does not offer, such as a Jacobian."""
        self._starter.forget(for_good=True)
        return self._runner

    def start(self, values: np.ndarray) -> None:
        """Start at time 0 with these values of the simulator's varied and fixed quantities."""
        self._values = values
        self.restart()

    def restart(self) -> None:
        """Go back to time 0 and the initial state. What follows is the same after any history."""
        self._integrator.setValue("minimum_time_step", 0.0)
        try:
            self._starter.start(self._values)
        except RuntimeError as error:
            raise _failure(error) from None
        self.time, self._steps_left = 0.0, self._max_steps

    def sample(self, times: ArrayLike, variables: Sequence[str] | None = None) -> np.ndarray:
        """The variables (by default all) at ascending times, as an array of times × variables."""
        times = np.atleast_1d(np.asarray(times, float))
        variables = self.model.variables if variables is None else variables
        if times[0] < self.time:
            raise ValueError(f"Time {times[0]} is past already: the simulation is at {self.time}.")
        if times[-1] == self.time:
            return np.tile([self[name] for name in variables], (len(times), 1))
        # libRoadRunner puts the current state at the first time given, whatever that time is.
        distinct = sorted({self.time, *times.tolist()})
        self._integrator.setValue("variable_step_size", False)
        return self._simulate(variables, times=distinct)[np.searchsorted(distinct, times), 1:]

    def steps(self, until: float, variables: Sequence[str], most: int = 100_000) -> np.ndarray:
        """The solver's own steps, as rows of the time and the variables. Ends early after `most` rows."""
        self._integrator.setValue("variable_step_size", True)
        self._integrator.setValue("max_output_rows", most)
        with warnings.catch_warnings(action="ignore"):  # it warns of the early end that was asked for
            rows = self._simulate(variables, self.time, until)
        self._steps_left -= len(rows)
        if self._steps_left < 0:
            raise SimulationFailed(
                f"The solver needs over {self._max_steps:,} steps; see simulation.max_steps."
            )
        return rows

    def advance(self, until: float, pieces: int = 8) -> None:
        """Go on without output, at half the cost of `steps`. The limit on steps holds for each piece."""
        if until > self.time:
            self._simulate(self._selected or (), self.time, until, pieces + 1)

    def has_reached(self, time: float) -> bool:
        """Whether `time` has come; the solver may end a rounding error short of it."""
        return self.time >= time * (1 - 1e-12)

    def __getitem__(self, name: str) -> float:
        """The current value of a species, parameter, compartment or reaction rate."""
        value = self._value(self._selection(name))
        if not math.isfinite(value):
            raise SimulationFailed(f"'{name}' is {value} at time {self.time:g}.")
        return value

    def __setitem__(self, name: str, value: float) -> None:
        """Change a value from now on. Initial assignments are not run again."""
        self._starter.forget()
        self._runner.model.setValue(self.model.selection(name), value)

    def _simulate(self, variables: Sequence[str], *span: float, **keywords: Any) -> np.ndarray:
        if self._selected != tuple(variables):
            self._runner.timeCourseSelections = ["time", *map(self.model.selection, variables)]
            self._selected = tuple(variables)
        # Steps too small to move the clock give no rows, so libRoadRunner would take them for ever.
        reads_steps = len(span) == 2
        self._integrator.setValue("minimum_time_step", SMALLEST_STEP * self.time * reads_steps)
        try:
            rows = np.array(self._runner.simulate(*span, **keywords))
        except RuntimeError as error:
            raise _failure(error) from None
        if not np.isfinite(rows).all():
            row, column = np.argwhere(~np.isfinite(rows))[0]
            name = ("time", *variables)[column]
            raise SimulationFailed(f"'{name}' is {rows[row, column]} at time {rows[row, 0]:g}.")
        self.time = float(rows[-1, 0])
        return rows


def _failure(error: RuntimeError) -> SimulationFailed:
    return SimulationFailed(f"The solver failed: {str(error).partition('; In ')[0].strip()}")
