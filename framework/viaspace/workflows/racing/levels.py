"""The walk of a race: from the best of the survey, level by level, to where the walkers spend their time."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from viaspace.driver import Driver
from viaspace.workflows.racing import walking
from viaspace.workflows.racing.costs import BLOCK, MOST_COMPILED, block_of
from viaspace.workflows.racing.drawing import Tally
from viaspace.workflows.racing.stages import Arrays, Outcome, Stages
from viaspace.workflows.racing.walking import LINEAGES, Neighbours, Walkers

CLEAR = 5  # hits of uniform draws, from which a structure needs no walkers
WALKERS_EACH, FEWEST_WALKERS, MOST_WALKERS = 4, 2048, 16_384
FOLLOWED = 4  # structures that the walkers are shared out among, for each of the best
KEPT = 0.25  # of the walkers, from one level to the next
LEVEL_SWEEPS, COUNTING_SWEEPS, FEWEST_COUNTS, MOST_COUNTS = 20, 25, 2, 16
MOST_LEVELS, PATIENCE, RECENT = 300, 100, 5  # levels: in all, still to go at the recent pace, and recent


class Walked(NamedTuple):
    """What the walk has found. A row of points is a structure, and then a point of the cube."""

    fractions: np.ndarray
    rel_errors: np.ndarray
    inside: np.ndarray
    """The walkers' last points, if they are viable."""
    outside: np.ndarray
    """Points that have just missed."""
    seen: np.ndarray
    """A viable point of each structure that they came to."""


def first_level(stages: Stages, tally: Tally, costs: np.ndarray, rng: np.random.Generator) -> Outcome:
    """Walkers from the survey's lowest `costs`, their `level`, and the structures that they are `allowed`."""
    count = int(np.clip(WALKERS_EACH * stages.size, FEWEST_WALKERS, MOST_WALKERS))
    allowed = np.flatnonzero(tally.failures < tally.draws)
    if stages.family.switches is None:
        allowed = np.sort(np.lexsort((stages.lowest, -tally.hits))[:MOST_COMPILED])
        costs[np.setdiff1d(np.arange(stages.size), allowed)] = np.inf
    level = max(stages.threshold, np.nextafter(costs.min(), np.inf))
    if len(unclear := costs[tally.hits < CLEAR].ravel()) > count:
        unclear.partition(count)
        level = max(level, unclear[count])
    structures, draws = np.nonzero(costs < level)
    if not len(structures):
        return {}
    chosen, bias, mass = walking.resampled(
        structures, np.ones(stages.size), 1 / costs.shape[1], count, *_sharing(stages), rng
    )
    structures, draws, dimension = structures[chosen], draws[chosen], stages.box.dimension
    cube = [
        block_of(stages.seed, structure, draw // BLOCK, dimension)[draw % BLOCK].copy()
        for structure, draw in zip(structures.tolist(), draws.tolist(), strict=True)
    ]
    lineages, steps = (
        rng.integers(LINEAGES, size=chosen.max() + 1)[chosen],
        np.array([1 / dimension, 0.5, 1.0]),
    )
    walkers = Walkers(structures, np.array(cube), costs[structures, draws], lineages, bias, mass, steps)
    return walkers._asdict() | {"level": level, "allowed": allowed}


def walk(stages: Stages, driver: Driver, first: Arrays, has_viable_point: bool) -> Walked:
    none, zeros = np.empty((0, 1 + stages.box.dimension)), np.zeros(stages.size)
    if not first:
        return Walked(zeros, zeros, none, none, none)
    level, neighbours = float(first.pop("level")), Neighbours.of(stages.family.choices, first.pop("allowed"))
    own = _Walk(stages, driver, neighbours)
    walkers = own.descended(Walkers(**first), level, MOST_LEVELS if has_viable_point else PATIENCE)
    if not walkers.costs.max() < stages.threshold:
        return Walked(zeros, zeros, none, _rows(walkers.structures, walkers.cube), none)
    return own.counted(walkers)


class _Walk:
    def __init__(self, stages: Stages, driver: Driver, neighbours: Neighbours) -> None:
        self._stages, self._driver, self._neighbours = stages, driver, neighbours

    def descended(self, walkers: Walkers, level: float, patience: int) -> Walkers:
        """The walkers at the threshold, or where they have stalled."""
        levels, threshold = [level], self._stages.threshold
        while levels[-1] > threshold and walkers.costs.max() < levels[-1]:
            if len(levels) > RECENT and walkers.costs.min() >= threshold:
                pace = (levels[-1 - RECENT] - levels[-1]) / RECENT
                if levels[-1] - threshold > patience * pace:
                    break
            self._driver.progress.describe(f"Walking: the cost is below {levels[-1]:.4g}, of {threshold:.4g}")
            lowered = partial(self._lowered, walkers, levels[-1], len(levels) >= MOST_LEVELS)
            stage = self._stages.run(f"level-{len(levels)}", self._driver, lowered)
            levels.append(float(stage.pop("level")))
            walkers = Walkers(**stage)
        return walkers

    def counted(self, walkers: Walkers) -> Walked:
        """Walk on until the best are told apart, unless uniform draws will do that."""
        stages, seen = self._stages, np.empty((0, 1 + walkers.cube.shape[1]))
        visits = np.zeros((LINEAGES, stages.size), int)
        for number in range(1, MOST_COUNTS + 1):
            self._driver.progress.describe(f"Walking among the viable structures, round {number}")
            stage = stages.run(f"count-{number}", self._driver, partial(self._visits, walkers))
            visits, outside = visits + stage.pop("visits"), stage.pop("outside")
            seen, walkers = np.vstack([stage.pop("seen"), seen]), Walkers(**stage)
            fractions, errors, common_error = walking.estimates(visits, walkers)
            is_sure = (errors <= stages.best_error) | (fractions >= stages.settings.floor) | (fractions == 0)
            if number >= FEWEST_COUNTS and is_sure[np.argsort(-fractions)[: stages.settings.best]].all():
                break
        inside, seen = (
            _rows(walkers.structures, walkers.cube),
            seen[np.unique(seen[:, 0], return_index=True)[1]],
        )
        return Walked(fractions, np.hypot(errors, common_error), inside, outside, seen)

    def _lowered(self, walkers: Walkers, level: float, is_last: bool, rng: np.random.Generator) -> Outcome:
        """Mix the walkers, and take them to the next level if any is below it."""
        for _ in itertools.islice(self._sweeps(walkers, level, rng), LEVEL_SWEEPS):
            pass
        threshold = self._stages.threshold
        level = threshold if is_last else max(np.quantile(walkers.costs, KEPT, method="lower"), threshold)
        if walkers.costs.min() < level:
            walkers = walking.below(walkers, level, *_sharing(self._stages), rng)
        return walkers._asdict() | {"level": level}

    def _visits(self, walkers: Walkers, rng: np.random.Generator) -> Outcome:
        size, moves = self._stages.size, self._sweeps(walkers, self._stages.threshold, rng)
        visits, seen = np.zeros((LINEAGES, size), np.int32), np.zeros((size, walkers.cube.shape[1]))
        for _ in range(COUNTING_SWEEPS):
            missed = next(moves)
            np.add.at(visits, (walkers.lineages, walkers.structures), 1)
            seen[walkers.structures] = walkers.cube
        found = np.flatnonzero(visits.any(axis=0))
        points = {"seen": _rows(found, seen[found]), "outside": _rows(*missed)}
        return walkers._asdict() | points | {"visits": visits}

    def _sweeps(
        self, walkers: Walkers, level: float, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        def evaluate(structures: np.ndarray, cube: np.ndarray) -> np.ndarray:
            order, costs = structures.argsort(kind="stable"), np.empty(len(cube))  # few models in a chunk
            costs[order] = self._stages.evaluate(self._driver, structures[order], cube[order])
            return costs

        return walking.sweeps(walkers, level, self._neighbours, evaluate, rng)


def _sharing(stages: Stages) -> tuple[int, float]:
    return FOLLOWED * stages.settings.best, stages.settings.floor


def _rows(structures: np.ndarray, cube: np.ndarray) -> np.ndarray:
    return np.column_stack([structures, cube])
