"""What the stages of a race share: evaluating, counting the effort, and keeping each outcome."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from viaspace.driver import Driver, Execution, Status
from viaspace.workflows.racing.costs import BLOCK, WHOLE, block_task, family_costs
from viaspace.workflows.racing.drawing import Tally

if TYPE_CHECKING:
    from viaspace.analyses import Family
    from viaspace.analyses.parts import CompareSettings
    from viaspace.exploration import ExploreSettings
    from viaspace.runs import RunFolder
    from viaspace.studies import Study

STAGES = "stages"  # the folder of what an interrupted race goes on from
MOST_BLOCKS = 20_000  # that are asked for at once
TRIAL = 3  # draws of a lost block; if these hang or crash too, the others are taken to

Arrays = dict[str, np.ndarray]
Outcome = dict[str, Any]
"""Whatever numpy can make arrays of, by name."""


def kept(folder: RunFolder | None, name: str, compute: Callable[[], Outcome]) -> Arrays:
    """Arrays from the folder if it has them whole, and else computed and stored there."""
    if folder is not None:
        with (
            suppress(OSError, ValueError, EOFError, zipfile.BadZipFile),
            np.load(folder.path / f"{name}.npz") as file,
        ):
            return dict(file)
    arrays: Outcome = {key: np.asarray(each) for key, each in compute().items()}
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
        explore: ExploreSettings,
        execution: Execution,
        folder: RunFolder | None,
    ) -> None:
        self.study, self.family, self.settings, self.execution = study, family, settings, execution
        self.seed, self.best_error, self._folder = explore.seed, explore.rel_error, folder
        self.size, self.threshold = len(family.names), study.threshold
        self.costs, self.box = family_costs(study, family), study.box.under_priors()
        self.effort, self.lowest = np.zeros((2, self.size), int), np.full(self.size, np.inf)

    def run(self, name: str, driver: Driver, compute: Callable[[np.random.Generator], Outcome]) -> Arrays:
        folder = self._folder

        def computed() -> Outcome:
            if folder is not None:
                (folder.path / STAGES).mkdir(exist_ok=True)
                driver.switch_journal(folder.journal(f"{STAGES}/{name}"))
            arrays = compute(np.random.default_rng([self.seed, 2, *name.encode()]))
            driver.switch_journal(None)
            return arrays | {"effort": self.effort, "lowest": self.lowest}

        arrays = kept(folder, f"{STAGES}/{name}", computed)
        for journal in folder.path.glob(f"{STAGES}/{name}.sqlite*") if folder else ():
            journal.unlink()
        self.effort, self.lowest = arrays.pop("effort"), arrays.pop("lowest")
        return arrays

    def block_driver(self, label: str, total: int | None = None) -> Driver:
        return Driver(block_task(self.costs, self.box, self.seed), self.execution, label=label, total=total)

    def evaluate(self, driver: Driver, structures: np.ndarray, cube: np.ndarray) -> np.ndarray:
        """The costs of points, which are infinite where the solver fails."""
        return self._counted(structures, driver.map(np.column_stack([structures, cube])).values)[:, 0]

    def keep_samples(self, driver: Driver, structures: np.ndarray, draws: np.ndarray) -> None:
        """Journal these draws for good, so that a function that is given again can be checked on them."""
        if self._folder is not None:
            driver.switch_journal(self._folder.journal())
            driver.map(np.column_stack([structures, *np.divmod(draws, BLOCK)]))

    def _counted(self, structures: np.ndarray, costs: np.ndarray) -> np.ndarray:
        np.add.at(self.effort[0], structures, costs.shape[1])
        np.add.at(self.effort[1], structures, np.isnan(costs).sum(axis=1))
        costs[np.isnan(costs)] = np.inf
        np.minimum.at(self.lowest, structures, costs.min(axis=1))
        return costs

    def drawn(
        self, driver: Driver, had: np.ndarray, more: np.ndarray, into: np.ndarray | None = None
    ) -> Tally:
        """`more` blocks for each structure, after those that it has `had`. Their costs may go `into` rows."""
        structures = np.arange(self.size).repeat(more)
        numbers = np.arange(len(structures)) + (had + more - more.cumsum()).repeat(more)
        hits, failed_before = np.zeros(self.size, int), self.effort[1].copy()
        for first in range(0, len(structures), MOST_BLOCKS):
            part = slice(first, first + MOST_BLOCKS)
            costs = self._counted(structures[part], costs_of_blocks(driver, structures[part], numbers[part]))
            np.add.at(hits, structures[part], (costs < self.threshold).sum(axis=1))
            if into is not None:
                into[part] = costs
        return Tally(more * BLOCK, hits, self.effort[1] - failed_before)


def costs_of_blocks(driver: Driver, structures: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """A hang or a crash loses a whole block, so its draws are then made one by one."""
    found = driver.map(np.column_stack([structures, numbers, np.full(len(numbers), WHOLE)]))
    lost = np.flatnonzero(found.status >= Status.TIME_OUT)
    for places in np.split(np.arange(BLOCK), [TRIAL]):
        if len(lost):
            rows, columns = lost.repeat(len(places)), np.tile(places, len(lost))
            singly = driver.map(np.column_stack([structures[rows], numbers[rows], columns]))
            found.values[rows, columns] = singly.values[:, 0]
            lost = np.unique(rows[singly.status < Status.TIME_OUT])
    return found.values
