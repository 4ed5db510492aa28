"""Two stable steady states at the same parameters and conserved totals."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field

import viaspace
from viaspace import dynamics, model
from viaspace.errors import suggestion
from viaspace.studies import Setup
from viaspace_plugins.costs.equilibria.starts import far_starts, is_beyond_a_pole
from viaspace_plugins.costs.equilibria.steady_state import DRIVEN, AtRest, Settle, levels_of
from viaspace_plugins.costs.ranges import Range

if TYPE_CHECKING:
    from viaspace.dynamics import Course, Flow, SteadyStates
    from viaspace.model import Formula
    from viaspace.simulation import Runs

MONOSTABLE = 2.0  # two states that are too alike cost between 1 and this
SAME = 5e-4  # the relative difference below which two states are one
NOTHING = 1e-7  # of a state's largest amount


class Bistability(AtRest):
    """The model has at least two stable steady states.

    They are sought from the initial values and from far starts with the same conserved totals. With only
    one, the cost falls as trajectories slow down somewhere else, which is where the second will be born.
    """

    name = "bistability"
    variable: str | None = Field(
        None, description="The variable or formula that must differ; by default any."
    )
    separation: float = Field(1.01, ge=1.001, description="The least ratio of its values in the two states.")
    starts: int = Field(8, ge=2, le=1000, description="How many far starts to try at most.")
    limits: dict[str, Range] = Field(
        {}, description="The lowest and highest start of variables; by default 0 and 1000 times the largest."
    )

    def resolved(self, setup: Setup) -> Self:
        states = setup.require_model().states
        for name, bounds in self.limits.items():
            if name not in states:
                raise viaspace.UserError(
                    f"'{name}' in cost.limits is not a state. {suggestion(name, states)}"
                )
            if not np.isfinite(bounds).all():
                raise viaspace.UserError(f"cost.limits.{name} is open at one end. Give two numbers.")
        return super().resolved(setup)

    def rule(self) -> str:
        return (
            f"the model has two stable steady states in which {self.variable or 'some variable'} differs by "
            f"a factor of over {self.separation:g}"
        )

    def _formulas(self, setup: Setup) -> list[Formula]:
        return [model.Formula(self.variable, setup.require_model())] if self.variable else []

    def _costs(self, formulas: list[Formula], settle: Settle, runs: Runs) -> np.ndarray:
        initial, volumes, until = runs.amounts(), dynamics.volumes(runs), self._until(runs)
        own, known = settle(runs, until), _Known(initial.shape, formulas, self.separation)
        is_stable, floor = own.exists & own.stability.is_stable, NOTHING * own.flow.sizes
        known.costs[:] = np.where(
            own.exists, MONOSTABLE + 1 + np.sqrt(own.stability.growth), DRIVEN + own.swing
        )
        known.add(own, is_stable, np.arange(len(runs)))
        anchor, is_sound = np.where(own.exists[:, None], own.amounts, initial), ~runs.failed
        for start in far_starts(own.flow, initial, volumes, self.limits, self.starts):
            if not (is_open := is_sound & (known.costs >= 1)).any():
                break
            if not (is_open := is_open & ~np.isnan(start[:, 0])).any():
                continue
            earlier, rows = own.keep(is_open), is_open.nonzero()[0]
            flow = earlier.flow
            flow.runs.restart()
            flow.place(start[rows])
            found = settle(flow.runs, until[rows], known=earlier)
            counts = found.exists & found.stability.is_stable
            fold = _fold(found.amounts * flow.kept, anchor[rows] * flow.kept, floor[rows])
            if (is_new := counts & (fold >= SAME)).any():
                new, amounts = found.flow.keep(is_new), found.amounts[is_new]
                counts[is_new] = ~is_beyond_a_pole(new, anchor[rows[is_new]], amounts)
                new.place(amounts)
            known.add(found, counts, rows)
        if (is_astray := is_sound & runs.failed).any():  # a far start may lie where the model means nothing
            runs.keep(is_astray).restart()
        return known.costs


class _Known:
    """The distinct stable states that each run has shown so far, and the cost that they give it."""

    def __init__(self, shape: tuple[int, ...], formulas: list[Formula], separation: float) -> None:
        self.costs = np.full(shape[0], np.inf)
        self._formulas, self._separation = formulas, separation
        self._floor = np.full(shape, np.nan)
        self._states: list[tuple[np.ndarray, np.ndarray]] = []
        """Amounts, and what must differ in them; NaN for a run that has fewer."""

    def add(self, found: SteadyStates, counts: np.ndarray, rows: np.ndarray) -> None:
        """Take those of the states that count. Their runs stand at them, and are these `rows` of all."""
        if not counts.any():
            return
        flow, rows = found.flow.keep(counts), rows[counts]
        self._floor[rows] = floor = np.fmin(self._floor[rows], NOTHING * flow.sizes)
        amounts = level = found.amounts[counts] * flow.kept
        costs = MONOSTABLE + _slowest(flow, found.course.keep(counts), amounts, found.jacobian[counts])
        is_new = np.ones(len(rows), bool)
        for other, _ in self._states:
            is_new &= ~(_fold(amounts, other[rows], floor) < SAME)
        if is_new.any():
            if self._formulas:
                level = np.full((len(rows), 1), np.nan)
                level[is_new] = levels_of(self._formulas, flow.runs.keep(is_new)).T
            for _, others in self._states:
                least = (
                    NOTHING * np.maximum(abs(level), abs(others[rows])) + 1e-300 if self._formulas else floor
                )
                reached = _fold(level, others[rows], least) / np.log(self._separation)
                pair = np.where(reached > 1, 1 / reached, MONOSTABLE - reached)
                costs = np.fmin(costs, np.where(is_new, pair, np.nan))
            state = np.full(self._floor.shape, np.nan), np.full((len(self.costs), level.shape[1]), np.nan)
            state[0][rows[is_new]], state[1][rows[is_new]] = amounts[is_new], level[is_new]
            self._states.append(state)
        self.costs[rows] = np.fmin(self.costs[rows], costs)


def _fold(one: np.ndarray, other: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The logarithm of the largest ratio between two states. What is below `floor` counts as nothing."""
    smaller = np.minimum(np.abs(one), np.abs(other)) * ((one > 0) == (other > 0))
    return np.log1p((np.abs(one - other) / (smaller + floor)).max(axis=1))


def _slowest(flow: Flow, course: Course, target: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
    """The least speed on the way, over that of the linearised model: 0 at a second steady state."""
    before = np.arange(-1, len(course.times) - 1)
    before[course.first] = course.first
    earlier, spans = course.amounts[before], course.times - course.times[before]
    middle, moved = (course.amounts + earlier) / 2, (course.amounts - earlier) * course.spread(flow.kept)
    weights = course.spread(flow.free) / (np.abs(middle) + course.spread(np.abs(target) + 1e-9 * flow.sizes))
    away = (((middle - course.spread(target)) * weights) ** 2).sum(axis=1)
    inverse = flow.inverse(jacobian)
    pull = sum(
        course.spread(inverse[:, :, state]) * moved[:, state, None] for state in range(target.shape[1])
    )
    ratios = np.sqrt(((pull * weights) ** 2).sum(axis=1) / away) / spans
    slowest = np.minimum.reduceat(np.where((away > 0.01) & (spans > 0), ratios, np.inf), course.first)
    return 1 / (1 + 1 / slowest)
