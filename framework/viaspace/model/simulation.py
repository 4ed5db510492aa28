"""One run of a model through time, as a cost function sees it."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np
import roadrunner
from numpy.typing import ArrayLike

from viaspace.errors import SimulationFailed
from viaspace.model.model import Model
from viaspace.model.scales import FAR_BELOW, Gauge
from viaspace.model.solver import Solver, failure
from viaspace.model.starting import Starter

NEGLIGIBLE = 1e-4  # of a state


class Simulation:
    """A model at one set of values. Each call goes on from the current `time`, which starts at 0.

    A solver failure, a broken constraint, or a NaN or infinity in what is read, raises `SimulationFailed`.
    """

    def __init__(self, model: Model, solver: Solver, starter: Starter, gauge: Gauge, max_steps: int) -> None:
        self.model, self.vector = model, solver.vector
        self.time = 0.0
        self._seen_names: set[str] = set()
        self._solver, self._starter, self._gauge = solver, starter, gauge
        self._selection, self._inputs = cache(model.selection), cache(model.inputs)
        self._max_steps = self._steps_left = max_steps
        self._values, self._until = np.empty(0), 0.0
        self._is_lent, self._pilot = False, gauge.pilot
        self._selections: dict[tuple[str, ...], tuple[list[str], np.ndarray]] = {}

    @property
    def runner(self) -> roadrunner.RoadRunner:
        """The libRoadRunner instance, for what this class does not offer, such as a Jacobian."""
        if not self._is_lent:
            self._is_lent = True
            self._starter.expect_any_change(self._values)
            self._solver.scale(self.sizes)
            self._solver.release()
        return self._solver.runner

    @property
    def sizes(self) -> np.ndarray:
        """The amount on which each state's absolute tolerance is built. It follows the model's units."""
        return self._gauge.sizes(self._starter.amounts, self._until or 1e100)

    def start(self, values: np.ndarray) -> None:
        """Start at time 0 with these values of the simulator's varied and fixed quantities."""
        self._values, self._until = values, 0.0
        self._seen_names.clear()
        self.restart()

    def reclaim(self) -> None:
        """Take the runner back, whatever was done to its settings."""
        if self._is_lent:
            self._is_lent = False
            self._solver.forget_settings()

    def restart(self, changed: dict[str, float] | None = None) -> None:
        """Go back to time 0 and the initial state. What follows is the same after any history.

        The `changed` values take the place of the initial ones, and events at time 0 act on them.
        """
        unit = self._solver.fixed_unit
        self._starter.others = dict.fromkeys(self._solver.unit_ids, unit) if unit else {}
        try:
            self._starter.start(self._values, partial(self._replace, changed) if changed else None)
        except RuntimeError as error:
            raise failure(error) from None
        if unit:
            self._solver.count_own_time(0.0)
        self.time, self._steps_left = 0.0, self._max_steps
        self._solver.forget_breaks()

    def sample(
        self, times: ArrayLike, variables: Sequence[str] | None = None, *, finite: bool = True
    ) -> np.ndarray:
        """The variables (by default all) at ascending times, as an array of times × variables.

        Unless they must be `finite`, NaN and infinity are given as they are.
        """
        times = np.array(times, float, ndmin=1)
        variables = self.model.variables if variables is None else variables
        if times[0] < self.time:
            raise ValueError(f"Time {times[0]} is past already: the simulation is at {self.time}.")
        if times[-1] == self.time:
            self._prepare(self._until)
            now = [self[name] if finite else self._value(name) for name in variables]
            return np.array([now] * len(times), float)
        # libRoadRunner puts the current state at the first time given, whatever that time is.
        if times[0] == self.time and (times[1:] > times[:-1]).all():
            return self._solve(variables, times, finite=finite)[:, 1:]
        distinct = np.array(sorted({self.time, *times.tolist()}))
        skipped = int(times[0] > self.time)
        rows = self._solve(variables, distinct, finite=finite, skipped=skipped)
        return rows.take(distinct.searchsorted(times), axis=0)[:, 1:]

    def steps(self, until: float, variables: Sequence[str], most: int = 100_000) -> np.ndarray:
        """The solver's own steps, as rows of the time and the variables. Ends early after `most` rows."""
        rows = self._solve(variables, [until], most)
        self._steps_left -= len(rows)
        if self._steps_left < 0:
            raise SimulationFailed(
                f"The solver needs over {self._max_steps:,} steps; see simulation.max_steps."
            )
        return rows

    def advance(self, until: float, pieces: int = 8) -> None:
        """Go on without output, at half the cost of `steps`. The limit on steps holds for each piece."""
        if until > self.time:
            times = self.time + (until - self.time) / pieces * np.arange(pieces + 1)
            times[-1] = until
            self._solve((), times if times[1] > times[0] else times[[0, -1]])

    def has_reached(self, time: float) -> bool:
        """Whether `time` has come; the solver may end a rounding error short of it."""
        return self.time >= time * (1 - 1e-12)

    def __getitem__(self, name: str) -> float:
        """The current value of a species, parameter, compartment or reaction rate."""
        if not -np.inf < (value := self._value(name)) < np.inf:
            raise SimulationFailed(f"'{name}' is {value} at time {self.time:g}.")
        return value

    def __setitem__(self, name: str, value: float) -> None:
        """Change a value from now on. Initial assignments are not run again."""
        selection = self._selection(name)
        self._starter.will_change(name)
        self._solver.model.setValue(selection, value)

    def amounts(self) -> np.ndarray:
        """The states, in the order of `vector.names`."""
        self._seen_names.update(self.vector.names)
        return self.vector.amounts()

    def depends_on(self, states: np.ndarray) -> bool:
        """Whether errors of these states, within their tolerances, could show in what was read so far."""
        names = {self.vector.names[index] for index in states.nonzero()[0]}
        if self._is_lent or any(
            not names.isdisjoint(self._inputs(name)) for name in (None, *self._seen_names)
        ):
            return True
        sizes, amounts, rates = self.sizes, self.vector.amounts(), self.vector.rates()
        self.vector.place(amounts + (10 * self._solver.absolute) * sizes * states)
        drift = np.abs(self.vector.rates() - rates) * self._gauge.last
        self.vector.place(amounts)
        return bool(np.count_nonzero((drift > NEGLIGIBLE * (self._gauge.seen + FAR_BELOW * sizes)) & ~states))

    def _value(self, name: str) -> float:
        self._seen_names.add(name)
        return self._solver.model.getValue(self._selection(name))

    def _replace(self, changed: dict[str, float]) -> None:
        """Concentrations come last, as the volumes turn them into amounts.

        A rule may compute a volume from a concentration, which takes one more round for each such rule.
        """
        quantities = self.model.quantities
        volumes = [
            q for q in quantities.values() if q.kind == "compartment" and (q.changes or q.name in changed)
        ]
        levels = {name: value for name, value in changed.items() if quantities[name].is_concentration}
        if volumes:
            kept = [
                q.name for q in quantities.values() if q.is_concentration and q.set_by != "assignment rule"
            ]
            levels = {name: self._value(name) for name in kept} | levels
        others = [each for each in changed.items() if each[0] not in levels]
        rounds = 1 + sum(each.set_by == "assignment rule" for each in volumes)
        for name, value in others + [*levels.items()] * rounds:
            self[name] = value

    def _prepare(self, until: float) -> None:
        self._until = until
        if self._is_lent:  # tolerances that its user has set stay
            self._solver.forget_calls()
        else:
            self._solver.scale(self.sizes)
        self._solver.check_constraints(self.time)

    def _solve(
        self,
        variables: Sequence[str],
        times: Sequence[float] | np.ndarray,
        most: int | None = None,
        finite: bool = True,
        skipped: int = 0,
    ) -> np.ndarray:
        """Rows at `times`, or at `most` steps up to the last of them. The `skipped` rows are not wanted."""
        self._prepare(float(times[-1]))
        solver, gauge = self._solver, self._gauge
        variables = tuple(variables)
        self._seen_names.update(variables)
        if self._pilot is not gauge.pilot:
            self._pilot, self._selections = gauge.pilot, {}
        if variables not in self._selections:
            watched = gauge.watched
            names = [*map(self._selection, variables), *(self.vector.names[each] for each in watched)]
            self._selections[variables] = names, watched
        selections, watched = self._selections[variables]
        try:
            if most is None:
                rows = solver.sample(np.asarray(times), selections)
            else:
                rows = solver.steps(self.time, self._until, selections, most)
        except SimulationFailed:
            solver.check_constraints(self._until, by_now=False)
            raise
        self.time, width = rows.item(-1, 0), 1 + len(variables)
        if gauge.is_in_doubt:
            highest = np.abs(self.vector.amounts())
            if len(watched):
                highest[watched] = np.maximum.reduce(np.abs(rows[:, width:].T, order="C"), axis=1)
            gauge.note(highest, rows.item(min(1, len(rows) - 1), 0), self.time)
        solver.check_constraints(self.time)
        is_finite = np.isfinite((rows := rows[:, :width])[skipped:])
        if np.count_nonzero(is_finite) < is_finite.size and (
            finite or not np.isfinite(self.vector.amounts()).all()
        ):
            row, column = np.argwhere(~is_finite)[0] + (skipped, 0)
            name = ("time", *variables)[column]
            raise SimulationFailed(f"'{name}' is {rows[row, column]} at time {rows[row, 0]:g}.")
        return rows
