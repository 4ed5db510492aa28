"""A measured viable region, ready to be analysed, whether it is in memory or in a run folder."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from viaspace.analyses.finding import Finding
from viaspace.analyses.settings import section
from viaspace.driver import Driver, Execution, Task
from viaspace.driver.mapping import answered
from viaspace.errors import UserError
from viaspace.exploration.result import Exploration
from viaspace.exploration.session import costs_of
from viaspace.exploration.study_runs import FUNCTION, require_same_function, stored_study
from viaspace.exploration.uniform import walked_points
from viaspace.runs import RunFolder
from viaspace.settings import overridden

if TYPE_CHECKING:
    from viaspace.studies import Study

T = TypeVar("T")
F = TypeVar("F", bound=Finding)
Probes = Generator[np.ndarray, np.ndarray, T]
"""Yields points in the unit cube, and is sent which of them are viable."""

FOLDER = "analyses"
FEWEST_POINTS, MOST_POINTS = 200, 1000


@dataclass(frozen=True)
class Region:
    result: Exploration
    folder: RunFolder | None
    execution: Execution
    seed: int
    overrides: Mapping[str, Any]
    cost: Callable[..., Any] | None = None
    """The user's function, for a folder that could not store it."""
    vectorized: bool = False

    @cached_property
    def study(self) -> Study | None:
        if self.result.study or self.folder is None or "inputs" not in self.folder.manifest:
            return self.result.study
        if self.cost is None:
            return stored_study(self.folder)
        study = stored_study(self.folder, {FUNCTION: self.cost})
        require_same_function(study.task, self.folder)
        return study

    @cached_property
    def task(self) -> Task:
        """The cost of a point on the parameters' scales."""
        if self.result.task is not None:
            return self.result.task
        if self.study is not None:
            return self.study.task
        if self.cost is None or self.folder is None:
            raise UserError(
                f"'{self.result.folder}' explored a Python function, which is not stored. Analyse it from "
                "Python, and give that function as cost=."
            )
        task = Task(self.cost, vectorized=self.vectorized)
        require_same_function(task, self.folder)
        return task

    def table(self, name: str) -> Any:
        """The study's [parts] or [analyses], with the call's settings laid over it."""
        return overridden({name: self.study.table.get(name, {}) if self.study else {}}, self.overrides)[name]

    def settings(self, name: str, options: Mapping[str, Any] | None = None) -> Any:
        return section(self.table("analyses"), name, options)

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose.encode()])

    def driver(self, name: str, task: Task | None = None, key: object = None) -> Driver:
        """A driver with its own journal. A journal knows only rows, so `key` must tell tasks apart."""
        if key is not None:
            name += "-" + hashlib.blake2b(repr(key).encode(), digest_size=6).hexdigest()
        journal = None
        if self.folder is not None:
            (self.folder.path / FOLDER).mkdir(exist_ok=True)
            journal = self.folder.journal(f"{FOLDER}/{name}")
        label = name.partition("-")[0].capitalize()
        return Driver(task or self.task, self.execution, journal=journal, label=label)

    def answer(self, driver: Driver, probes: Probes[T]) -> T:
        box, threshold = self.result.box, self.result.threshold
        return answered(probes, lambda cube: costs_of(driver.map(box.from_cube(cube))) < threshold)

    def count(self, wanted: int | None) -> int:
        return wanted or min(max(len(self.result.points), FEWEST_POINTS), MOST_POINTS)

    def sample(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Uniform viable points, and the evaluations and failures it took if the run had too few."""
        result = self.result
        if len(result.points) >= count:
            return result.points.to_numpy()[:count], np.zeros(2, int)
        with self.driver("sampling") as driver:
            return walked_points(result, count, driver, self.rng("sample")), effort(driver)

    def stored(self, name: str, kind: type[F]) -> F | None:
        return None if self.folder is None else stored_finding(self.folder, name, kind)

    def keep(self, name: str, finding: F) -> F:
        """Put a finding and its tables into the run folder, if there is one."""
        if self.folder is not None:
            self.folder.write_dataset(f"{FOLDER}/{name}.nc", finding.dataset())
            for table, content in finding.tables().items():
                self.folder.write_table(f"{FOLDER}/{name}-{table}.csv", content)
        return finding


def effort(driver: Driver) -> np.ndarray:
    return np.array([driver.evaluations, driver.failures])


def findings(run: str | os.PathLike[str]) -> dict[str, Finding]:
    """The analyses that are stored in a run folder, by name."""
    from viaspace.analyses import Bands, Classification, Connectivity, Robustness, RuleShift

    folder = RunFolder.open(run, "explore")
    kinds: dict[str, type[Finding]] = {"rule": RuleShift, "courses": Bands, "classify": Classification}
    kinds |= {"robustness": Robustness, "connectivity": Connectivity}
    kinds |= {path.stem: Bands for path in sorted((folder.path / FOLDER).glob("bands*.nc"))}
    return {name: found for name, kind in kinds.items() if (found := stored_finding(folder, name, kind))}


def stored_finding(folder: RunFolder, name: str, kind: type[F]) -> F | None:
    file = f"{FOLDER}/{name}.nc"
    return kind.from_dataset(folder.read_dataset(file)) if folder.has(file) else None
