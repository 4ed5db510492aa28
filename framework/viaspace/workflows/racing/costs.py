"""What the workers of a race evaluate: the cost of any structure of a family, at any point of one cube."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from viaspace.driver import Task
from viaspace.studies import Box, Cost, Parameter, Setup

if TYPE_CHECKING:
    from viaspace.analyses import Family
    from viaspace.studies import Study

BLOCK = 100  # uniform draws that are asked for, and journalled, as one row
WHOLE = -1
MOST_COMPILED = 64  # separate models that a worker holds

Costs = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From structures and rows of the values of the whole study's box to costs; NaN where the solver fails."""


def family_costs(study: Study, family: Family) -> Costs:
    """On the study's simulator, and held to the full model's rule."""
    from viaspace.analyses.structures import setup_of

    cost, setup, box = study.calibrated_cost.pinned(), study.setup, study.box
    if family.switches is None:
        setups = [setup_of(family.structure(index), setup) for index in range(len(family.names))]
        return _Separate(cost, setups, family.varied)
    setup = replace(setup, model=family.switches.model)
    varied = [setup.require_model().settable(name).name for name in box.names]
    further = [name for name in family.switches.names if name not in varied]
    wider = Box(box.parameters | dict.fromkeys(further, Parameter(range=(0, 1), scale="linear")))
    return _Switched(
        cost.bind_batch(replace(setup, box=wider)),
        np.array([setup.own_value(name) for name in further]),
        [[*varied, *further].index(name) for name in family.switches.names],
        family.switches.are_on,
    )


@dataclass(frozen=True)
class _Switched:
    costs: Callable[[np.ndarray], np.ndarray]
    further: np.ndarray
    columns: Sequence[int]
    are_on: np.ndarray

    def __call__(self, structures: np.ndarray, values: np.ndarray) -> np.ndarray:
        values = np.hstack([values, np.broadcast_to(self.further, (len(values), len(self.further)))])
        values[:, self.columns] *= self.are_on[structures]
        return self.costs(values)


@dataclass(frozen=True)
class _Separate:
    cost: Cost
    setups: Sequence[Setup]
    varied: np.ndarray
    bound: dict[int, Callable[[np.ndarray], np.ndarray]] = field(default_factory=dict)

    def __call__(self, structures: np.ndarray, values: np.ndarray) -> np.ndarray:
        costs = np.empty(len(values))
        for index in np.unique(structures).tolist():
            is_held = index in self.bound  # the latest used comes last
            self.bound[index] = self.bound.pop(index) if is_held else self.cost.bind_batch(self.setups[index])
            if len(self.bound) > MOST_COMPILED:
                del self.bound[next(iter(self.bound))]
            rows = structures == index
            costs[rows] = self.bound[index](values[rows][:, self.varied[index]])
        return costs


def point_task(costs: Costs, box: Box) -> Task:
    """A row is a structure, and then a point of the cube."""
    return Task(partial(_of_points, costs, box), vectorized=True)


def block_task(costs: Costs, box: Box, seed: int) -> Task:
    """A row is a structure, one of its blocks of draws, and `WHOLE`. Millions then take little room.

    With the place of one draw instead of `WHOLE`, every column has that draw's cost.
    """
    return Task(partial(_of_blocks, costs, box, seed), BLOCK, vectorized=True)


def block_of(seed: int, structure: int, number: int, dimension: int) -> np.ndarray:
    return np.random.default_rng([seed, 1, structure, number]).random((BLOCK, dimension))


def _of_points(costs: Costs, box: Box, rows: np.ndarray) -> np.ndarray:
    return costs(rows[:, 0].astype(int), box.values_of(box.from_cube(rows[:, 1:])))


def _of_blocks(costs: Costs, box: Box, seed: int, rows: np.ndarray) -> np.ndarray:
    parts = [
        block_of(seed, structure, number, box.dimension)[slice(None) if place == WHOLE else [place]]
        for structure, number, place in rows.astype(int).tolist()
    ]
    counts = np.array([len(each) for each in parts])
    found = costs(rows[:, 0].astype(int).repeat(counts), box.values_of(box.from_cube(np.vstack(parts))))
    return found.repeat((BLOCK // counts).repeat(counts))
