"""A model compiled once, and evaluated at any values of its varied quantities."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from viaspace.errors import SimulationFailed, UserError
from viaspace.model.model import Model
from viaspace.model.piloting import pilot_run
from viaspace.model.rewriting import rewritten
from viaspace.model.scales import Gauge, Pilot
from viaspace.model.simulation import Simulation
from viaspace.model.solver import ConstraintBroken, Solver, SolverOptions
from viaspace.model.starting import Starter
from viaspace.model.time_unit import power_of_two

T = TypeVar("T")
RESIZINGS = 3


class _Try(NamedTuple):
    """Factors on the tolerances."""

    relative: float
    absolute: float


# The last is only for switches: where a rate jumps, no step may be short enough for an empty state.
TRIES = (_Try(1.0, 1.0), _Try(1e-2, 1e-6), _Try(1.0, 1e3))


class Simulator:
    """Simulates `model` with `varied` quantities set anew each time, and `fixed` ones set for good.

    Any parameter, local parameter, initial value or compartment size can be either. A pickled
    simulator compiles again where it is unpickled.
    """

    def __init__(
        self,
        model: Model,
        varied: Sequence[str] = (),
        fixed: Mapping[str, float] | None = None,
        solver: SolverOptions | None = None,
    ) -> None:
        self.model, self.varied, self.fixed = model, tuple(varied), dict(fixed or {})
        self.solver = solver or SolverOptions()
        quantities = [model.settable(name) for name in (*self.varied, *self.fixed)]
        self._names = [quantity.name for quantity in quantities]
        if twice := [name for name in self._names if self._names.count(name) > 1]:
            raise UserError(f"'{twice[0]}' is given twice. Vary it or fix it, under one name.")
        edited = rewritten(model, quantities)
        handles = [edited.handles[name] for name in self._names]
        self._solver = Solver(edited, model.name, self.solver)
        runner, state, self._has_delays = self._solver.runner, self._solver.vector, edited.has_delayed_events
        is_constant = edited.only_reacts and edited.start_inputs.isdisjoint(handles[: len(self.varied)])
        starter = Starter(runner, state, handles, is_constant, self._has_delays)
        self._gauge, self._fixed_values = Gauge(state.names), np.array([*self.fixed.values()], float)
        self._simulation = Simulation(model, self._solver, starter, self._gauge, self.solver.max_steps)

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulator, (self.model, self.varied, self.fixed, self.solver)

    def evaluate(self, values: ArrayLike, observe: Callable[[Simulation], T]) -> T:
        """Start a simulation at these values of the varied quantities, and give what `observe` makes of it.

        After a failure it is tried once more, at tighter tolerances and with the other linear solver. It is
        also made again if a state that matters stays so small that its tolerance was too wide.
        """
        numbers = np.concatenate((np.asarray(values, float).ravel(), self._fixed_values))
        if any(map(math.isnan, numbers.tolist())):  # libRoadRunner would take it without a word
            raise SimulationFailed(f"'{self._names[int(np.isnan(numbers).argmax())]}' is not a number.")
        self.pilot  # noqa: B018 - it uses the solver, so it must be there before the run starts
        tries = TRIES[: 2 + self._solver.has_switches]
        for each in tries[:-1]:
            try:
                return self._resized(numbers, observe, each)
            except ConstraintBroken:
                raise
            except SimulationFailed:
                continue
        return self._resized(numbers, observe, tries[-1])

    def own_values(self, names: Sequence[str]) -> np.ndarray:
        """The initial values of any quantities when nothing is varied; NaN where the model gives none."""
        quantities = [self.model.settable(name) for name in names]
        fixed = {self.model.settable(name).name: value for name, value in self.fixed.items()}
        values = [fixed.get(each.name, each.declared) for each in quantities]
        computed = [
            index
            for index, each in enumerate(quantities)
            if each.name not in fixed and (each.set_by == "initial assignment" or each.kind == "species")
        ]
        if computed:
            unset = {name: np.nan for name in self.varied if self.model.settable(name).set_by == "nothing"}
            plain = Simulator(self.model, (), self.fixed | unset) if self.varied else self
            plain._simulation.start(np.array([*plain.fixed.values()], float))
            for index in computed:
                if quantities[index].set_by != "nothing":
                    selection = self.model.selection(quantities[index].name)
                    values[index] = plain._solver.model.getValue(f"init({selection})")
        return np.array(values, float)

    def time_scale(self) -> float:
        """A time in which the model, at its own values, changes appreciably. It follows the unit of time."""
        if self.pilot.time_scale:
            return self.pilot.time_scale
        simulation = self._started(self._own_numbers, TRIES[0])  # it is at rest, or only grows
        vector, sizes = simulation.vector, simulation.sizes
        for speeds in (np.abs(np.diag(vector.jacobian(1e-6 * sizes))), np.abs(vector.rates()) / sizes):
            if len(speeds := speeds[(speeds > 0) & (speeds < np.inf)]):
                return float(1 / np.median(speeds))
        return 1.0

    @cached_property
    def _own_numbers(self) -> np.ndarray:
        return np.append(np.nan_to_num(self.own_values(self.varied), nan=1.0), self._fixed_values)

    @cached_property
    def pilot(self) -> Pilot:
        """A rough course of the states at the model's own values."""
        self._solver.fixed_unit = 2.0**-100 if self._has_delays else None
        with suppress(SimulationFailed):  # other values may do better
            self._gauge.follow(pilot_run(self._solver, partial(self._simulation.start, self._own_numbers)))
        if self._has_delays:
            times = self._gauge.pilot.half_times
            is_plain = not len(times) or 1e-2 < times.min() < 1e5
            self._solver.fixed_unit = 1.0 if is_plain else power_of_two(times.min())
        return self._gauge.pilot

    def _resized(self, numbers: np.ndarray, observe: Callable[[Simulation], T], attempt: _Try) -> T:
        gauge, ceiling = self._gauge, np.inf
        result = observe(self._started(numbers, attempt))
        for _ in range(RESIZINGS):
            if (small := gauge.overrated()) is None or not self._simulation.depends_on(small):
                break
            ceiling = np.minimum(ceiling, gauge.ceiling(small))
            try:
                result = observe(self._started(numbers, attempt, ceiling))
            except ConstraintBroken:
                raise
            except SimulationFailed:  # the state holds only rounding errors, which no solver can follow
                return observe(self._started(numbers, attempt))
        return result

    def _started(self, numbers: np.ndarray, attempt: _Try, ceiling: np.ndarray | None = None) -> Simulation:
        options, simulation = self.solver, self._simulation
        simulation.reclaim()
        absolute = options.absolute_tolerance * attempt.absolute
        self._solver.configure(options.relative_tolerance * attempt.relative, absolute, attempt is TRIES[1])
        simulation.start(numbers)
        # An inflow may be a mere rounding error, which would fail another try as it did the first.
        self._gauge.begin(ceiling, simulation.vector.rates() if attempt is TRIES[0] else None)
        return simulation
