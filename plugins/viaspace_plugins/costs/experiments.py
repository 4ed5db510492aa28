"""A simulation as it is run at the bench: in a condition, perhaps after coming to rest in another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from viaspace import SimulationFailed
from viaspace.studies import Condition, Setup

if TYPE_CHECKING:
    from viaspace.model import Simulation, Simulator

T = TypeVar("T")
Rests = dict[int, list[float]]

FIRST_LOOK, LOOKS = 1e6, 7
AT_REST = 1e-4  # the change while time grows tenfold, as a share of the value
MOST_STEPS = 20_000


@dataclass(frozen=True)
class Experiment:
    simulator: Simulator
    before: Simulator | None = None
    """What comes to rest first."""
    reset: frozenset[str] = frozenset()
    """The variables that start anew all the same."""

    def run(self, values: np.ndarray, observe: Callable[[Simulation], T], rests: Rests | None = None) -> T:
        """`rests` keeps what experiments at the same values can share."""
        if self.before is None:
            return self.simulator.evaluate(values, observe)
        rests = {} if rests is None else rests
        names = _carried(self.simulator)
        if id(self.before) not in rests:
            rests[id(self.before)] = self.before.evaluate(values, partial(_resting_values, names))

        def from_rest(simulation: Simulation) -> T:
            for name, value in zip(names, rests[id(self.before)], strict=True):
                if name not in self.reset:
                    simulation[name] = value
            self._fire_again(simulation, [name for name in names if name in self.reset])
            return observe(simulation)

        return self.simulator.evaluate(values, from_rest)

    @staticmethod
    def _fire_again(simulation: Simulation, anew: list[str]) -> None:
        """Events at time 0, such as a dose, have acted on the declared values instead of those at rest."""
        from roadrunner import SelectionRecord

        runner: Any = simulation.runner
        if not runner.model.getNumEvents():
            return
        for name in anew:
            simulation[name] = runner.model.getValue(f"init({simulation.model.selection(name)})")
        runner.reset(SelectionRecord.TIME)


def experiments(
    setup: Setup,
    conditions: Sequence[Condition],
    befores: Sequence[Condition | None],
    resets: Sequence[Condition],
) -> list[Experiment]:
    distinct: list[Condition] = []
    for condition in (*conditions, *befores):
        if condition is not None and condition not in distinct:
            distinct.append(condition)
    simulators, model = setup.simulators(distinct), setup.require_model()
    return [
        Experiment(
            simulators[distinct.index(condition)],
            None if before is None else simulators[distinct.index(before)],
            frozenset(model.settable(name).name for name in reset),
        )
        for condition, before, reset in zip(conditions, befores, resets, strict=True)
    ]


def stimulated(
    setup: Setup, conditions: Sequence[Condition], unstimulated: Condition | None
) -> list[Experiment]:
    """Each condition comes to rest with the `unstimulated` values on top, which are lifted at time 0."""
    befores = [None if unstimulated is None else {**each, **unstimulated} for each in conditions]
    return experiments(setup, conditions, befores, [unstimulated or {}] * len(conditions))


def come_to_rest(simulation: Simulation) -> None:
    """Go on until no state changes any more."""
    states, first = simulation.model.states, max(FIRST_LOOK, 10 * simulation.time)
    largest, last = np.zeros(len(states)), None
    for until in (first * 10.0**decade for decade in range(LOOKS)):
        rows = simulation.steps(until, states, MOST_STEPS)[:, 1:]
        if not simulation.has_reached(until):
            break
        largest = np.maximum(largest, np.abs(rows).max(axis=0))
        noise = 1e-8 * largest + 1e-14 * largest.max(initial=0.0)
        if last is not None and (np.abs(rows[-1] - last) <= AT_REST * np.abs(last) + noise).all():
            return
        last = rows[-1]
    raise SimulationFailed(f"The model has not come to rest by time {simulation.time:g}.")


def _carried(simulator: Simulator) -> list[str]:
    """Compartments first, as their size turns a concentration into an amount."""
    changing = [q for q in simulator.model.quantities.values() if q.changes and q.set_by != "assignment rule"]
    return [each.name for each in sorted(changing, key=lambda each: each.kind != "compartment")]


def _resting_values(names: list[str], simulation: Simulation) -> list[float]:
    come_to_rest(simulation)
    return [simulation[name] for name in names]
