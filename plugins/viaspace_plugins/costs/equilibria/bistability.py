"""Two stable steady states at the same parameters and conserved totals."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

import viaspace
from viaspace import model
from viaspace.errors import suggestion
from viaspace.studies import Setup
from viaspace_plugins.costs.equilibria.flow import Flow
from viaspace_plugins.costs.equilibria.settling import Equilibrium, settle
from viaspace_plugins.costs.equilibria.starts import far_starts, is_beyond_a_pole
from viaspace_plugins.costs.equilibria.steady_state import AtRest
from viaspace_plugins.costs.ranges import Range

if TYPE_CHECKING:
    from viaspace.model import Formula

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

    def bind(self, setup: Setup) -> Callable[[np.ndarray], float]:
        states = setup.require_model().states
        for name, bounds in self.limits.items():
            if name not in states:
                raise viaspace.UserError(
                    f"'{name}' in cost.limits is not a state. {suggestion(name, states)}"
                )
            if not np.isfinite(bounds).all():
                raise viaspace.UserError(f"cost.limits.{name} is open at one end. Give two numbers.")
        formula = model.Formula(self.variable, setup.require_model()) if self.variable else None
        return partial(setup.simulator().evaluate, observe=partial(self._cost, formula))

    def rule(self) -> str:
        return (
            f"the model has two stable steady states in which {self.variable or 'some variable'} differs by "
            f"a factor of over {self.separation:g}"
        )

    def _cost(self, formula: Formula | None, simulation: viaspace.Simulation) -> float:
        flow, cost = Flow(simulation), math.inf
        known: list[tuple[np.ndarray, np.ndarray]] = []  # distinct states, and what must differ in them
        for found in self._states(flow, formula.names if formula else []):
            if not found.is_stable:
                cost = min(cost, MONOSTABLE + 1 + math.sqrt(max(found.growth, 0.0)))
                continue
            if not known:
                kept, floor = flow.kept, NOTHING * flow.sizes[flow.kept]
            state = level = found.state[kept]
            if formula is not None:
                values = {"time": simulation.time} | {name: simulation[name] for name in formula.names}
                level = np.atleast_1d(formula.finite(values))
            cost = min(cost, MONOSTABLE + _slowest(flow, found))
            if any(_fold(state, other, floor) < SAME for other, _ in known):
                continue
            for _, other in known:
                least = NOTHING * np.maximum(np.abs(level), np.abs(other)) + 1e-300 if formula else floor
                reached = _fold(level, other, least) / math.log(self.separation)
                cost = min(cost, 1 / reached if reached > 1 else MONOSTABLE - reached)
            if cost < 1:
                break
            known.append((state, level))
        return cost

    def _states(self, flow: Flow, observed: list[str]) -> Iterator[Equilibrium]:
        """The model's own steady state, then stable ones from far starts. The simulation stands at each."""
        simulation, initial, units = flow.simulation, flow.state(), flow.units()
        own = settle(flow, self.horizon, observed)
        if own is not None:
            yield own
        anchor, kept, floor = initial if own is None else own.state, flow.kept, NOTHING * flow.sizes
        limits = {flow.names.index(name): bounds for name, bounds in self.limits.items()}
        for start in far_starts(flow, initial, units, limits, self.starts):
            simulation.restart()
            flow.place(start)
            try:
                found = settle(flow, self.horizon, observed)
            except viaspace.SimulationFailed:  # a far start may lie where the model means nothing
                continue
            if found is None or not found.is_stable:
                continue
            is_new = _fold(found.state[kept], anchor[kept], floor[kept]) >= SAME
            if not (is_new and is_beyond_a_pole(flow, anchor, found.state)):
                flow.place(found.state)
                yield found


def _fold(one: np.ndarray, other: np.ndarray, floor: np.ndarray) -> float:
    """The logarithm of the largest ratio between two states. What is below `floor` counts as nothing."""
    smaller = np.where(one * other > 0, np.minimum(np.abs(one), np.abs(other)), 0.0)
    return float(np.log1p(np.abs(one - other) / (smaller + floor)).max(initial=0.0))


def _slowest(flow: Flow, found: Equilibrium) -> float:
    """The least speed on the way, over that of the linearised model: 0 at a second steady state."""
    course, target, spans = found.course[:, flow.free], found.state[flow.free], np.diff(found.times)
    moving = spans > 0
    middle, speed = (
        ((course[1:] + course[:-1]) / 2)[moving],
        np.diff(course, axis=0)[moving] / spans[moving, None],
    )
    scale = np.abs(middle) + np.abs(target) + 1e-9 * flow.sizes[flow.free]
    away = np.linalg.norm((middle - target) / scale, axis=1)
    if not (far := away > 0.1).any():
        return 1.0
    pull = np.linalg.norm(np.linalg.solve(found.jacobian, speed[far].T).T / scale[far], axis=1)
    slowest = float((pull / away[far]).min())
    return slowest / (1 + slowest)
