"""libRoadRunner's solver on one compiled model: its options, its stops and its unit of time."""

import math
from collections.abc import Sequence

import libsbml
import numpy as np
import roadrunner
from pydantic import Field

from viaspace.errors import SimulationFailed
from viaspace.model.compiling import compiled
from viaspace.model.rewriting import Rewritten
from viaspace.model.starting import parameter_indices
from viaspace.model.state_vector import StateVector
from viaspace.model.stops import ROUNDING, add_stops
from viaspace.model.time_unit import add_time_unit, count_in, power_of_two
from viaspace.plugins import Options

MOST_DENSE_STATES = 10  # above this the sparse linear solver is faster
SMALLEST_STEP = 4e-16  # of the time
STRIDE = 100.0  # a call that multiplies the time by no more than this cannot stall
SMALLEST_FIRST_STEP = 1e-50  # of the end time
FIRST_STRIDE = 1e-4  # of a fixed unit of time
# Units, as shares of the end time. Between outputs, events within 1e-9 of it count as endless chatter.
SAMPLING_UNIT, STEPPING_UNIT = 2.0**-10, 2.0**-50
_OWN_TIME = np.array([1.0, 1.0, 0.0])


class SolverOptions(Options):
    """The [simulation] table of a study."""

    use: str = Field("auto", description="The simulator; by default the fastest that runs the model.")
    relative_tolerance: float = Field(1e-6, gt=0, lt=1, description="The solver's relative tolerance.")
    absolute_tolerance: float = Field(
        1e-9,
        gt=0,
        description="Its absolute tolerance, as a share of each variable's size: "
        "its initial value or, if that is 0, what it reaches.",
    )
    max_steps: int = Field(
        1_000_000,
        ge=1000,
        description="The most solver steps that are read in one evaluation; "
        "a tenth of it between two output times.",
    )
    retry: bool = Field(True, description="Whether libRoadRunner makes the runs that a faster one gives up.")


class ConstraintBroken(SimulationFailed):
    """A run has left the conditions under which the model says that it holds."""


class Solver:
    """Outside its own calls, the compiled model counts in the model's unit of time."""

    def __init__(self, edited: Rewritten, name: str, options: SolverOptions) -> None:
        document = libsbml.readSBMLFromString(edited.sbml)
        sbml, self._most = document.getModel(), options.max_steps // 10
        unit = add_time_unit(sbml)
        stops = add_stops(sbml, [*edited.handles.values()], unit, options.relative_tolerance, self._most)
        count_in(unit, sbml)
        self.runner = runner = compiled(libsbml.writeSBMLToString(document), name)
        self.model, self._integrator, self._call = (
            runner.model,
            runner.integrator,
            roadrunner.SimulateOptions(),
        )
        self.vector = StateVector(runner, edited.has_computed_stoichiometry)
        self.unit_ids, self._stops, self._reactions = unit[:2], stops, set(self.model.getReactionIds())
        self._unit, self._cells = parameter_indices(runner, unit), parameter_indices(runner, stops.cells)
        self._stored = parameter_indices(runner, stops.stored + stops.counters)
        self._noise = parameter_indices(runner, [*stops.noise.values()])
        self._noise_values = np.zeros(len(self._noise))
        self._noisy_states = np.array([*map(self.vector.names.index, stops.noise)], int)
        self._margins, self._limits, self._pole_settings = (
            parameter_indices(runner, each)
            for each in (stops.poles.margins, stops.poles.limits, stops.poles.settings)
        )
        self._options, self._pole_values = options, np.zeros(2)
        self._factors = np.array([stops.factors.get(name, 1.0) for name in self.vector.names])
        self.has_switches = bool(stops.cells)
        self._has_events = bool(self.model.getNumEvents())
        assigned = {
            each.getVariable()
            for event in sbml.getListOfEvents()
            for each in event.getListOfEventAssignments()
        }
        own = (*unit, *stops.stored, *stops.counters, *stops.poles.limits)
        self._assigned = sorted(assigned.difference(self.vector.names, own))
        self._failed_at = 0.0
        self.fixed_unit: float | None = None
        """Needed while events wait in libRoadRunner's queue, with their times."""
        self.forget_settings()

    def forget_settings(self) -> None:
        """Say that others may have changed the integrator or the selections."""
        self._settings: dict[str, object] = {}
        self._selections: Sequence[str] | None = None
        self._sizes: np.ndarray | None = None
        self.absolute = math.nan

    def forget_calls(self) -> None:
        """Say that others may have made calls of their own."""
        self._settings, self._selections = {}, None

    def configure(self, relative: float, absolute: float, swaps_linear_solver: bool) -> None:
        linear = "dense" if (len(self.vector.names) <= MOST_DENSE_STATES) != swaps_linear_solver else "klu"
        if self._settings.get("linear_solver") != linear and self._integrator.hasValue("linear_solver"):
            if self._integrator.getValue("linear_solver") != linear:
                self._integrator.setValue("linear_solver", linear)
                self.forget_settings()  # that makes CVODE anew, without the limits on steps
            self._settings["linear_solver"] = linear
        self._set("relative_tolerance", max(relative, 1e-14))
        self._set("maximum_num_steps", self._most)
        is_first_try = (relative, absolute) == (
            self._options.relative_tolerance,
            self._options.absolute_tolerance,
        )
        self._pole_values[:] = min(relative, self._options.relative_tolerance), is_first_try
        if absolute != self.absolute:
            self.absolute, self._sizes = absolute, None

    def scale(self, sizes: np.ndarray) -> None:
        """The tolerance is a vector, as a single number is rescaled by the state and vanishes with it."""
        if sizes is not self._sizes and len(sizes):
            tolerances = self.absolute * sizes * self._factors
            self._integrator.setValue("absolute_tolerance", tolerances.tolist())
            self._sizes, self._noise_values = sizes, tolerances[self._noisy_states]
        if len(self._noise):
            self.model.setGlobalParameterValues(self._noise, self._noise_values)

    def count_own_time(self, time: float) -> None:
        self.model.setGlobalParameterValues(self._unit, _OWN_TIME)
        self.model.setTime(time)

    def release(self) -> None:
        """Leave the integrator as others expect to find it."""
        self._set("variable_step_size", False)
        self._set("minimum_time_step", 0.0)
        for name in self.unit_ids:
            self.model.setValue(f"init({name})", 1.0)

    def sample(self, times: np.ndarray, selections: Sequence[str]) -> np.ndarray:
        """Rows of the time and the selections. The model must stand at the first of the times."""
        unit = self.fixed_unit or power_of_two(times[-1] * SAMPLING_UNIT)
        self._set("variable_step_size", False)
        self._set("minimum_time_step", 0.0)
        self._call.reset()
        self._call.times = (times / unit).tolist()
        return self._solve(times[0], unit, selections)

    def steps(self, start: float, until: float, selections: Sequence[str], most: int) -> np.ndarray:
        """Rows of the time and the selections at each step, and no more than `most`.

        Steps too small to move the clock give no rows, so libRoadRunner would take them for ever. It comes
        to those at a pole, in a blow-up, and just before a time from which a rate is not a number.
        """
        return self._in_parts(start, until, selections, most, SMALLEST_FIRST_STEP * until)

    def _in_parts(
        self, start: float, until: float, selections: Sequence[str], most: int, limit: float
    ) -> np.ndarray:
        """With steps that move the clock even at `until`. A start that needs shorter ones is split off."""
        if self.fixed_unit:  # the queue of events cannot be put back, so no call is made on trial
            if until <= max(1.01 * STRIDE * start, FIRST_STRIDE * self.fixed_unit):
                return self._stepped(start, until, selections, most, SMALLEST_STEP * max(start, until / 3))
            middle = until / (STRIDE - math.pi)  # events come at round times
        else:
            amounts, shortest = self.vector.amounts(), SMALLEST_STEP * max(start, until / 3)
            assigned = [(name, self.model.getValue(name)) for name in self._assigned]
            try:
                return self._stepped(start, until, selections, most, shortest)
            except SimulationFailed:
                failed_at = self._failed_at if self._failed_at > start else start  # it may be NaN
                middle = max(STRIDE * failed_at, until / STRIDE**4)
                if middle > until / 2 or shortest < limit:
                    raise
            for name, value in assigned:
                self.model.setValue(name, value)
            self.vector.place(amounts)
        rows = self._in_parts(start, middle, selections, most, limit)
        if len(rows) >= most:
            return rows
        return np.vstack(
            [rows[:-1], self._in_parts(rows[-1, 0], until, selections, most - len(rows) + 1, limit)]
        )

    def _stepped(
        self, start: float, until: float, selections: Sequence[str], most: int, shortest: float
    ) -> np.ndarray:
        unit = self.fixed_unit or power_of_two(until * STEPPING_UNIT)
        self._set("variable_step_size", True)
        self._set("max_output_rows", most)
        self._set("minimum_time_step", shortest / unit)
        self._call.reset()
        self._call.start, self._call.duration, self._call.steps = start / unit, (until - start) / unit, 0
        rows = self._solve(start, unit, selections)
        if self.has_switches and len(rows) > 2:  # a stop gives two rows, which would pass for an event
            repeats = (np.abs(rows[1:] - rows[:-1]) <= 1e-9 * np.abs(rows[1:])).all(axis=1)
            repeats[0] = False
            return rows[~np.append(repeats, False)]
        return rows

    def forget_breaks(self) -> None:
        for broken_at in self._stops.broken_at:
            self.model.setValue(broken_at, math.inf)

    def check_constraints(self, time: float, by_now: bool = True) -> None:
        """Raise if one was broken on the way to `time` or, if the state can be trusted, is `by_now`."""
        if not self._stops.broken_at:
            return
        constraints = zip(self._stops.constraints.items(), self._stops.broken_at, strict=True)
        for (is_broken, text), broken_at in constraints:
            if (when := self.model.getValue(broken_at)) < math.inf or (
                by_now and self.model.getValue(is_broken)
            ):
                raise ConstraintBroken(
                    f"The model's constraint {text} is broken at time {min(when, time):g}."
                )

    def _solve(self, start: float, unit: float, selections: Sequence[str]) -> np.ndarray:
        if selections is not self._selections and selections != self._selections:
            self.runner.timeCourseSelections = ["time", *selections]
            self._powers = np.array([1, *(-(each in self._reactions) for each in selections)], float)
            self._selections, self._has_rates = selections, bool((self._powers < 0).any())
        if self.has_switches:  # a trigger that is true from the start would never fire
            stored = np.zeros(len(self._stored))
            stored[: len(self._cells)] = self.model.getGlobalParameterValues(self._cells)
            self.model.setGlobalParameterValues(self._stored, stored)
        self.model.setGlobalParameterValues(self._unit, np.array((unit, unit, 1.0)))
        self.model.setTime(start / unit)
        if len(self._limits):
            self.model.setGlobalParameterValues(self._pole_settings, self._pole_values)
            self.model.setGlobalParameterValues(
                self._limits, self.model.getGlobalParameterValues(self._margins)
            )
        try:
            rows = np.array(self.runner._simulate(self._call))  # its wrapper takes longer than a short run
            if self._has_events and self.model.getTime() > rows[-1, 0] * (1 + 1e-13):
                # The rows have run out just before an event, which the next call would forget.
                after = self._integrator.integrate(
                    rows[-1, 0], self._call.start + self._call.duration - rows[-1, 0]
                )
                rows = np.vstack([rows, [after, *self.runner.getSelectedValues()[1:]]])
        except RuntimeError as error:
            self._failed_at = self.model.getTime() * unit
            self.count_own_time(start)
            if self.has_switches and self.model.getValue(self._stops.counters[0]) > self._most:
                raise SimulationFailed(
                    f"The rates switch over {self._most:,} times; see simulation.max_steps."
                ) from None
            raise failure(error) from None
        if self._has_rates:
            rows *= unit**self._powers
        else:
            rows[:, 0] *= unit
        is_behind = bool(self._stops.held) and self._is_behind()
        self.count_own_time(rows.item(-1, 0))
        if is_behind:
            raise SimulationFailed(
                "The model's inputs switch too close together for the solver to tell apart."
            )
        return rows

    def _is_behind(self) -> bool:
        """Whether libRoadRunner has skipped a stop, so that the rates read an input that is past."""
        read, held = self.model.getGlobalParameterValues, self._stops.held
        cells, stored = read(self._cells[held]), read(self._stored[held])
        return bool(np.count_nonzero(np.abs(cells - stored) > ROUNDING * np.abs(stored)))

    def _set(self, key: str, value: object) -> None:
        if self._settings.get(key) != value:
            self._integrator.setValue(key, value)
            self._settings[key] = value


def failure(error: RuntimeError) -> SimulationFailed:
    return SimulationFailed(f"The solver failed: {str(error).partition('; In ')[0].strip()}")
