"""The stages of a race before its finals: a survey, a walk, a check by libRoadRunner, and fresh draws."""

from __future__ import annotations

import io
import itertools
import logging
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from viaspace.driver import Driver, Execution
from viaspace.exploration.agreement import REFERENCE, SHARE_OF_ERROR, more_careful
from viaspace.workflows.racing import walking
from viaspace.workflows.racing.costs import (
    BLOCK,
    MOST_COMPILED,
    block_of,
    block_task,
    family_costs,
    point_task,
)
from viaspace.workflows.racing.drawing import Guesses, Tally, measured
from viaspace.workflows.racing.walking import LINEAGES, Neighbours, Walkers

if TYPE_CHECKING:
    from viaspace.analyses import Family
    from viaspace.analyses.parts import CompareSettings
    from viaspace.runs import RunFolder
    from viaspace.studies import Study

log = logging.getLogger("viaspace")

Arrays = dict[str, np.ndarray]
STAGES = "stages"  # the folder of what an interrupted race goes on from
SURVEY, FEWEST_DRAWS, MOST_DRAWS = 400_000, 200, 2000  # in all, and for each structure
CLEAR = 5  # hits in the survey, from which a structure needs no walker to be found
WALKERS_EACH, FEWEST_WALKERS, MOST_WALKERS = 4, 2048, 16_384
FOLLOWED = 4  # structures that the walkers are shared out among, for each of the best
KEPT = 0.25  # of the walkers, from one level to the next
LEVEL_SWEEPS, COUNTING_SWEEPS, FEWEST_COUNTS, MOST_COUNTS = 20, 25, 2, 16
MOST_LEVELS, PATIENCE, RECENT = 300, 100, 5  # levels: in all, still to go at the recent pace, and recent
CHECKED = 256  # viable points that libRoadRunner judges, and as many just outside
MOST_BLOCKS = 20_000  # that are asked for at once


class Heats(NamedTuple):
    """What the stages have found. An array has one entry for each structure, unless it says otherwise."""

    survey: np.ndarray
    """A `Tally`."""
    fresh: np.ndarray
    """The `Tally` of the draws that came after it."""
    effort: np.ndarray
    """All evaluations, and the failed ones."""
    lowest: np.ndarray
    """The lowest cost that was seen."""
    walked: np.ndarray
    """The walkers' estimate, and its relative error."""
    starts: np.ndarray
    """Viable points: a structure, and then a point of the cube."""
    agreement: np.ndarray
    """How many verdicts libRoadRunner checked, how many differed, and the share that they would add."""


class Disagreement(Exception):
    """The simulator's verdicts are too far from libRoadRunner's."""


def kept(folder: RunFolder | None, name: str, compute: Callable[[], dict[str, Any]]) -> Arrays:
    """Arrays from the folder if it has them, and else computed and stored there."""
    if folder is not None:
        with suppress(OSError, ValueError, zipfile.BadZipFile), np.load(folder.path / f"{name}.npz") as file:
            return dict(file)
    arrays: dict[str, Any] = {key: np.asarray(each) for key, each in compute().items()}
    if folder is not None:
        np.savez(image := io.BytesIO(), **arrays)
        folder.write(f"{name}.npz", image.getbuffer())
    return arrays


class Stages:
    """Each stage has a generator and a journal of its own, and its outcome takes the journal's place."""

    def __init__(
        self,
        study: Study,
        family: Family,
        settings: CompareSettings,
        best_error: float,
        seed: int,
        execution: Execution,
        folder: RunFolder | None,
    ) -> None:
        self.study, self.family, self.settings, self.best_error = study, family, settings, best_error
        self.seed, self.execution, self.folder = seed, execution, folder
        self.size, self.threshold = len(family.names), study.threshold
        self.costs, self.box = family_costs(study, family), study.box.under_priors()
        self.effort, self.lowest = np.zeros((2, self.size), int), np.full(self.size, np.inf)
        # Where each structure must be compiled, that takes as long as the most draws do.
        share = SURVEY // self.size if family.switches else MOST_DRAWS
        self.blocks = -(-(settings.draws or int(np.clip(share, FEWEST_DRAWS, MOST_DRAWS))) // BLOCK)
        self.walkers = int(np.clip(WALKERS_EACH * self.size, FEWEST_WALKERS, MOST_WALKERS))
        self.shared_among = FOLLOWED * settings.best, settings.floor

    def run(self) -> Heats:
        with self._block_driver("Surveying", self.size * self.blocks) as driver:
            first = self._stage("survey", driver, self._survey)
        survey = Tally(*first.pop("tally"))
        log.info("The survey of %s structures found %s viable.", f"{self.size:,}", _count(survey.hits))
        with Driver(point_task(self.costs, self.box), self.execution) as driver:
            own = self._stage("own", driver, self._own_values)["starts"]
            walk = self._walk(driver, first, MOST_LEVELS if len(own) else PATIENCE)
        fractions, errors = walk["walked"]
        log.info("The walkers found %s viable.", _count(fractions))
        agreement = self._agreement(walk["inside"], walk["outside"])
        neighbours = Neighbours.of(self.family.choices, np.arange(self.size))
        guesses = Guesses(fractions, np.hypot(errors, walk["common_error"]), neighbours)
        with self._block_driver("Measuring", None) as driver:
            fresh = self._stage("fresh", driver, partial(self._fresh, guesses, survey))["tally"]
        starts = np.vstack([walk["starts"], own])
        return Heats(np.array(survey), fresh, self.effort, self.lowest, walk["walked"], starts, agreement)

    def _stage(self, name: str, driver: Driver, compute: Callable[..., dict[str, Any]]) -> Arrays:
        def computed() -> dict[str, Any]:
            if self.folder is not None:
                (self.folder.path / STAGES).mkdir(exist_ok=True)
                driver.switch_journal(self.folder.journal(f"{STAGES}/{name}"))
            arrays = compute(driver, np.random.default_rng([self.seed, 2, *name.encode()]))
            driver.switch_journal(None)
            return arrays | {"effort": self.effort, "lowest": self.lowest}

        arrays = kept(self.folder, f"{STAGES}/{name}", computed)
        for journal in self.folder.path.glob(f"{STAGES}/{name}.sqlite*") if self.folder else ():
            with suppress(PermissionError):  # it goes with the folder, at the end
                journal.unlink()
        self.effort, self.lowest = arrays.pop("effort"), arrays.pop("lowest")
        return arrays

    def _block_driver(self, label: str, total: int | None) -> Driver:
        task = block_task(self.costs, self.box, self.seed)
        return Driver(task, self.execution, label=f"{label}, in hundreds of draws", total=total)

    def _evaluate(self, driver: Driver, structures: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """Rows × costs, which are infinite where the solver fails."""
        costs = driver.map(np.column_stack([structures, rest])).values
        np.add.at(self.effort[0], structures, costs.shape[1])
        np.add.at(self.effort[1], structures, np.isnan(costs).sum(axis=1))
        costs[np.isnan(costs)] = np.inf
        np.minimum.at(self.lowest, structures, costs.min(axis=1))
        return costs

    def _drawn(
        self, driver: Driver, had: np.ndarray, more: np.ndarray, keep: list[np.ndarray] | None = None
    ) -> Tally:
        """`more` blocks for each structure, after those that it has `had`."""
        structures = np.arange(self.size).repeat(more)
        numbers = np.arange(len(structures)) + (had + more - more.cumsum()).repeat(more)
        hits, failed_before = np.zeros(self.size, int), self.effort[1].copy()
        for first in range(0, len(structures), MOST_BLOCKS):
            part = slice(first, first + MOST_BLOCKS)
            costs = self._evaluate(driver, structures[part], numbers[part])
            np.add.at(hits, structures[part], (costs < self.threshold).sum(axis=1))
            if keep is not None:
                keep.append(costs)
        return Tally(more * BLOCK, hits, self.effort[1] - failed_before)

    def _fresh(
        self, guesses: Guesses, survey: Tally, driver: Driver, _: np.random.Generator
    ) -> dict[str, Any]:
        def draw(had: np.ndarray, more: np.ndarray) -> Tally:
            label = f"Measuring {_count(more)} structures, in hundreds of draws"
            driver.progress.describe(label, int(had.sum() + more.sum()))
            return self._drawn(driver, had + self.blocks, more)

        own, is_entered = self.settings, survey.hits > (guesses.fractions > 0)
        return {
            "tally": measured(guesses, is_entered, draw, own.floor, own.rel_error, own.best, self.best_error)
        }

    def _own_values(self, driver: Driver, _: np.random.Generator) -> dict[str, Any]:
        """The structures that work at the model's own values, however small their regions are."""
        box, point = self.box, self.study.own_point()
        if point is None or self.family.switches is None or self.family.nodes:
            return {"starts": np.empty((0, 1 + box.dimension))}
        rows = np.column_stack([np.arange(self.size), np.tile(box.to_cube(point), (self.size, 1))])
        return {
            "starts": rows[self._evaluate(driver, np.arange(self.size), rows[:, 1:])[:, 0] < self.threshold]
        }

    def _survey(self, driver: Driver, rng: np.random.Generator) -> dict[str, Any]:
        """Uniform draws for every structure. The best of them become the walkers, below a first level."""
        parts: list[np.ndarray] = []
        tally = self._drawn(driver, np.zeros(self.size, int), np.full(self.size, self.blocks), parts)
        costs, allowed = np.vstack(parts).reshape(self.size, -1), np.flatnonzero(tally.failures < tally.draws)
        if self.family.switches is None:
            allowed = np.sort(np.lexsort((self.lowest, -tally.hits))[:MOST_COMPILED])
            costs[np.setdiff1d(np.arange(self.size), allowed)] = np.inf
        unclear = costs[tally.hits < CLEAR].ravel()
        level = np.partition(unclear, self.walkers)[self.walkers] if len(unclear) > self.walkers else -np.inf
        level = max(level, self.threshold, np.nextafter(costs.min(), np.inf))
        structures, draws = np.nonzero(costs < level)
        if not len(structures):
            return {"tally": tally}
        chosen, bias, mass = walking.resampled(
            structures, np.ones(self.size), 1 / costs.shape[1], self.walkers, *self.shared_among, rng
        )
        structures, draws, dimension = structures[chosen], draws[chosen], self.box.dimension
        cube = [
            block_of(self.seed, structure, draw // BLOCK, dimension)[draw % BLOCK].copy()
            for structure, draw in zip(structures.tolist(), draws.tolist(), strict=True)
        ]
        lineages = rng.integers(LINEAGES, size=chosen.max() + 1)[chosen]
        steps = np.array([1 / dimension, 0.5, 1.0])
        walkers = Walkers(structures, np.array(cube), costs[structures, draws], lineages, bias, mass, steps)
        return walkers._asdict() | {"tally": tally, "level": level, "allowed": allowed}

    def _walk(self, driver: Driver, first: Arrays, patience: int) -> Arrays:
        none = np.empty((0, 1 + self.box.dimension))
        outcome = {"walked": np.zeros((2, self.size)), "common_error": np.zeros(())}
        outcome |= dict.fromkeys(("starts", "inside", "outside"), none)
        if not first:
            return outcome
        levels, neighbours = (
            [float(first.pop("level"))],
            Neighbours.of(self.family.choices, first.pop("allowed")),
        )
        walkers = Walkers(**first)
        while levels[-1] > self.threshold:
            driver.progress.describe(f"Walking: the cost is below {levels[-1]:.4g}, of {self.threshold:.4g}")
            stage = self._stage(
                f"level-{len(levels)}", driver, partial(self._lowered, walkers, neighbours, levels)
            )
            levels.append(float(stage.pop("level")))
            walkers = Walkers(**stage)
            has_stalled = (
                _levels_left(levels, self.threshold) > patience and walkers.costs.min() >= self.threshold
            )
            if has_stalled or not walkers.costs.max() < levels[-1]:
                return outcome | {"outside": _rows(walkers.structures, walkers.cube)[walkers.costs.argsort()]}
        visits, seen = np.zeros((LINEAGES, self.size), int), none
        for number in range(1, MOST_COUNTS + 1):
            driver.progress.describe(f"Walking among {_count(visits.sum(axis=0))} viable structures")
            stage = self._stage(f"count-{number}", driver, partial(self._counted, walkers, neighbours))
            visits, outside = visits + stage.pop("visits"), stage.pop("outside")
            seen, walkers = np.vstack([stage.pop("seen"), seen]), Walkers(**stage)
            fractions, errors, common_error = walking.estimates(visits, walkers)
            best = np.argsort(-fractions)[: self.settings.best]
            is_sure = (errors[best] <= self.best_error) | (fractions[best] >= self.settings.floor)
            if number >= FEWEST_COUNTS and (is_sure | (fractions[best] == 0)).all():
                break
        inside = _rows(walkers.structures, walkers.cube)
        return {
            "walked": np.array([fractions, errors]),
            "common_error": np.array(common_error),
            "starts": np.vstack([inside, seen[np.unique(seen[:, 0], return_index=True)[1]]]),
            "inside": inside,
            "outside": outside,
        }

    def _lowered(
        self,
        walkers: Walkers,
        neighbours: Neighbours,
        levels: list[float],
        driver: Driver,
        rng: np.random.Generator,
    ) -> dict[str, Any]:
        """Mix the walkers, and take them to the next level if any is below it."""
        for _ in itertools.islice(self._sweeps(walkers, levels[-1], neighbours, driver, rng), LEVEL_SWEEPS):
            pass
        level = max(np.quantile(walkers.costs, KEPT, method="lower"), self.threshold)
        level = self.threshold if len(levels) >= MOST_LEVELS else level
        if walkers.costs.min() < level:
            walkers = walking.below(walkers, level, *self.shared_among, rng)
        return walkers._asdict() | {"level": level}

    def _counted(
        self, walkers: Walkers, neighbours: Neighbours, driver: Driver, rng: np.random.Generator
    ) -> dict[str, Any]:
        """Where the walkers spend their time, with one point of each structure that they come to."""
        visits, seen = np.zeros((LINEAGES, self.size), np.int32), np.zeros((self.size, walkers.cube.shape[1]))
        moves = self._sweeps(walkers, self.threshold, neighbours, driver, rng)
        for _ in range(COUNTING_SWEEPS):
            missed = next(moves)
            np.add.at(visits, (walkers.lineages, walkers.structures), 1)
            seen[walkers.structures] = walkers.cube
        found = np.flatnonzero(visits.any(axis=0))
        return walkers._asdict() | {
            "visits": visits,
            "seen": _rows(found, seen[found]),
            "outside": _rows(*missed),
        }

    def _sweeps(
        self, walkers: Walkers, level: float, neighbours: Neighbours, driver: Driver, rng: np.random.Generator
    ) -> Any:
        def evaluate(structures: np.ndarray, cube: np.ndarray) -> np.ndarray:
            order, costs = structures.argsort(kind="stable"), np.empty(len(cube))  # few models in a chunk
            costs[order] = self._evaluate(driver, structures[order], cube[order])[:, 0]
            return costs

        return walking.sweeps(walkers, level, neighbours, evaluate, rng)

    def _agreement(self, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """Have libRoadRunner judge viable points, and points just outside. Tighter tolerances break a tie."""
        if self.study.simulator_name == REFERENCE:
            return np.zeros(3)
        rng = np.random.default_rng([self.seed, 3])
        inside, outside = (each[rng.permutation(len(each))[:CHECKED]] for each in (inside, outside))
        rows = np.vstack([inside, outside])
        verdicts, differs = np.arange(len(rows)) < len(inside), np.ones(len(rows), bool)
        tighter = {key.partition(".")[2]: each for key, each in more_careful(self.study, False).items()}
        for options in ({"use": REFERENCE}, tighter | {"use": REFERENCE}):
            if differs.any():
                assert self.study.setup.solver is not None
                setup = replace(self.study.setup, solver=self.study.setup.solver.model_copy(update=options))
                study = replace(self.study, setup=setup, final_cost=self.study.calibrated_cost)
                task = point_task(family_costs(study, self.family), self.box)
                with Driver(task, self.execution, label="Checking against libRoadRunner") as driver:
                    differs[differs] = (driver.map(rows[differs]).values[:, 0] < self.threshold) != verdicts[
                        differs
                    ]
        # A move out of the region is about as likely as one that stays, and as the move back.
        gained, lost = np.count_nonzero(differs & ~verdicts), np.count_nonzero(differs & verdicts)
        shift = (gained - lost) / len(inside) if len(inside) else np.inf if gained else 0.0
        if abs(shift) > SHARE_OF_ERROR * self.settings.rel_error and differs.sum() > bool(len(inside)):
            raise Disagreement
        return np.array([len(rows), differs.sum(), shift])


def _levels_left(levels: list[float], threshold: float) -> float:
    """At the recent pace. Each level is below the last."""
    if len(levels) <= RECENT:
        return 0.0
    return RECENT * (levels[-1] - threshold) / (levels[-1 - RECENT] - levels[-1])


def _rows(structures: np.ndarray, cube: np.ndarray) -> np.ndarray:
    return np.column_stack([structures, cube])


def _count(values: np.ndarray) -> str:
    return f"{np.count_nonzero(values):,}"
