"""A measured viable region, ready to be analysed, whether it is in memory or in a run folder."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from viaspace.analyses.finding import Finding
from viaspace.analyses.settings import section
from viaspace.driver import Driver, Execution, Task
from viaspace.errors import UserError
from viaspace.exploration.result import Exploration
from viaspace.exploration.search import Search
from viaspace.exploration.session import Session, costs_of
from viaspace.exploration.study_runs import FUNCTION, require_same_function, stored_study
from viaspace.exploration.uniform import draw_uniform
from viaspace.runs import RunFolder
from viaspace.settings import overridden

if TYPE_CHECKING:
    from viaspace.studies import Study

T = TypeVar("T")
F = TypeVar("F", bound=Finding)
Run = Exploration | str | os.PathLike[str]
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
        require_same_function(Task(study.point_cost), self.folder)
        return study

    @cached_property
    def task(self) -> Task:
        """The cost of a point on the parameters' scales."""
        if self.result.task is not None:
            return self.result.task
        if self.study is not None:
            return Task(self.study.point_cost)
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
        search = Search(result.box.dimension, result.threshold, self.rng("sample"))
        walks = draw_uniform(search, result.box.to_cube(result.weighted_points), result.weights, count)
        with self.driver("sampling") as driver:
            cube = Session(driver, result.box, search, math.inf).complete(walks, "The walk")
        return result.box.from_cube(cube), effort(driver)

    def stored(self, name: str, kind: type[F]) -> F | None:
        return None if self.folder is None else stored_finding(self.folder, name, kind)

    def keep(self, name: str, finding: F) -> F:
        """Put a finding and its tables into the run folder, if there is one."""
        if self.folder is not None:
            self.folder.write_dataset(f"{FOLDER}/{name}.nc", finding.dataset())
            for table, content in finding.tables().items():
                self.folder.write_table(f"{FOLDER}/{name}-{table}.csv", content)
        return finding


def answered(requests: Generator[np.ndarray, np.ndarray, T], reply: Callable[[np.ndarray], np.ndarray]) -> T:
    """Send a generator the `reply` to each of its requests, and return its result."""
    try:
        rows = next(requests)
        while True:
            rows = requests.send(reply(rows))
    except StopIteration as stop:
        return stop.value


def effort(driver: Driver) -> np.ndarray:
    return np.array([driver.evaluations, driver.failures])


@contextmanager
def opened(
    run: Run,
    seed: int | None,
    workers: int | None,
    options: dict[str, Any],
) -> Iterator[Region]:
    """Hold a run for an analysis, and draw its report afterwards.

    The options that every analysis takes are removed from `options`.
    """
    from viaspace.exploration.stored import draw

    executor = options.pop("executor", None)
    overrides: Mapping[str, Any] = options.pop("settings", None) or {}
    function = options.pop("cost", None), options.pop("vectorized", False)
    if refused := [key for key in overrides if key.partition(".")[0] not in ("analyses", "parts")]:
        raise UserError(
            f"'{refused[0]}' cannot change once the volume is measured; only keys under `analyses.` and "
            "`parts.` can. Start a new run with `viaspace explore`."
        )
    if seed is not None and seed < 0:
        raise UserError(f"The seed is {seed}; give 0 or more.")
    result = exploration(run)
    if (out := options.pop("out", None)) is not None:
        result = _copied(result, out)
    folder = None if result.folder is None else RunFolder.open(result.folder, "explore")
    is_function = result.study is None and (folder is None or "inputs" not in folder.manifest)
    workers = workers or (1 if is_function and executor is None else None)
    execution = Execution(workers, executor, result.settings["timeout"], inline=is_function)
    with folder.writing() if folder else nullcontext():
        yield Region(
            result, folder, execution, result.settings["seed"] if seed is None else seed, overrides, *function
        )
        if folder is not None:
            draw(folder)


def exploration(run: Run) -> Exploration:
    """The result of a run that measured a volume."""
    from viaspace.exploration.stored import load

    if not isinstance(run, Exploration | str | os.PathLike):
        raise UserError(f"An analysis needs an exploration or its run folder, not a {type(run).__name__}.")
    result = run if isinstance(run, Exploration) else load(RunFolder.open(run, "explore"))
    if not len(result.weights):
        raise UserError(f"There is no measured region to analyse. {result.answer()}")
    return result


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


def _copied(result: Exploration, out: str | os.PathLike[str]) -> Exploration:
    """The run in a copy of its folder. A copy that an earlier analysis made is used again."""
    if result.folder is None:
        raise UserError("This result has no run folder to copy to out=. Explore with out= to get one.")
    source, target = RunFolder.open(result.folder, "explore"), RunFolder(Path(out))
    if not (target.has("result.nc") and _content(target, "result.nc") == _content(source, "result.nc")):
        paths = [path.relative_to(source.path) for path in source.path.rglob("*") if path.is_file()]
        files = {path.as_posix(): _content(source, str(path)) for path in paths if path.name[0] != "."}
        manifest = source.manifest
        RunFolder.create(out, manifest.pop("kind"), files, **manifest)
    return replace(result, folder=target.path)


def _content(folder: RunFolder, name: str) -> bytes:
    return (folder.path / name).read_bytes()
