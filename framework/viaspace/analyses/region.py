"""A measured viable region, ready to be analysed, whether it is in memory or in a run folder."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from viaspace.analyses.finding import Finding
from viaspace.driver import Driver, Execution, Status, Task
from viaspace.driver.mapping import answered
from viaspace.errors import UserError
from viaspace.exploration.problem import function_task
from viaspace.exploration.result import Exploration
from viaspace.exploration.study_runs import FUNCTION, require_same_function, stored_study, stored_table
from viaspace.exploration.uniform import walked_points
from viaspace.plugins import installed
from viaspace.runs import RunFolder
from viaspace.settings import overridden

if TYPE_CHECKING:
    from viaspace.studies import Study

T = TypeVar("T")
F = TypeVar("F", bound=Finding)

FOLDER = "analyses"
FEWEST_POINTS, MOST_POINTS = 200, 1000


class Verdicts(NamedTuple):
    """Which points are viable, and at which the evaluation failed. The rest are known not to be viable."""

    viable: np.ndarray
    failed: np.ndarray


class Region:
    """What an analysis is given. Its evaluations run on the workers, and are counted and journalled."""

    def __init__(
        self,
        result: Exploration,
        execution: Execution | None = None,
        seed: int | None = None,
        overrides: Mapping[str, Any] | None = None,
        cost: Callable[..., Any] | None = None,
        vectorized: bool = False,
    ) -> None:
        self.result = result
        """The exploration, with its weighted and its uniform viable points."""
        self.box, self.threshold = result.box, result.threshold
        self.folder = None if result.folder is None else RunFolder(result.folder)
        self.execution = execution or Execution(1, inline=True)
        self.seed: int = result.settings["seed"] if seed is None else seed
        self.overrides = overrides or {}
        """The study keys that the call has set."""
        self._cost, self._vectorized = cost, vectorized  # for a folder that could not store its function
        self._drivers: list[Driver] = []
        self._open: str | None = None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._open = None
        self._cleanup.close()

    @cached_property
    def study(self) -> Study | None:
        """The run's study; None if it explored a plain function."""
        if self.result.study or self.folder is None or "inputs" not in self.folder.manifest:
            return self.result.study
        if self._cost is None:
            return stored_study(self.folder)
        study = stored_study(self.folder, {FUNCTION: self._cost})
        require_same_function(study.task, self.folder)
        return study

    @property
    def is_posterior(self) -> bool:
        """Whether its points follow a fit's posterior. Only an analysis that `predicts` is given one."""
        return bool(self.result.settings.get("weighted"))

    def require_study(self) -> Study:
        """The run's study, for an analysis that simulates its model."""
        if self.study is None or self.study.model is None:
            raise UserError(f"{self.result.name} simulates no model, and this analysis needs one.")
        return self.study

    @cached_property
    def task(self) -> Task:
        """The cost of a point on the parameters' scales."""
        if self.result.task is not None:
            return self.result.task
        if self.study is not None:
            return self.study.task
        if self._cost is None or self.folder is None:
            raise UserError(
                f"'{self.result.folder}' explored a Python function, which is not stored. Analyse it from "
                "Python, and give that function as cost=."
            )
        task = function_task(self._cost, self.threshold, self._vectorized)
        require_same_function(task, self.folder)
        return task

    def table(self, name: str) -> Any:
        """The study's [parts] or [analyses], with the call's settings laid over it. It loads no plugin."""
        study, folder = self.result.study, self.folder
        table = study.table if study else stored_table(folder) if folder else {}
        return overridden({name: table.get(name, {})}, self.overrides)[name]

    def configured(self, analysis: Any, **options: Any) -> Any:
        """An `Analysis` of that class, with the options of its table in the study, and these on top."""
        key = analysis.key()
        table = self.table("analyses").get(key, {})
        return analysis.parse(
            {**table, **options} if isinstance(table, Mapping) else table, f"analyses.{key}"
        )

    def rng(self, purpose: str = "") -> np.random.Generator:
        """The only source of randomness, as an analysis is resumed by replaying it from its seed."""
        return np.random.default_rng([self.seed, *purpose.encode()])

    @property
    def usual_count(self) -> int:
        """How many uniform points the run has, but from 200 to 1,000."""
        return min(max(len(self.result.points), FEWEST_POINTS), MOST_POINTS)

    def sample(self, count: int) -> np.ndarray:
        """Uniform viable points, on the parameters' scales. More are drawn if the run has too few.

        Of a posterior they are its samples, as far as those go.
        """
        if len(self.result.points) >= count or self.is_posterior:
            return self.result.points.to_numpy()[:count]
        return walked_points(self.result, count, self.driver("sampling"), self.rng("sample"))

    def costs(self, points: ArrayLike, label: str = "evaluating") -> np.ndarray:
        """The cost of each row, on the parameters' scales; NaN where the evaluation fails."""
        return self.driver(label).map(points).values[:, 0]

    def verdicts(self, points: ArrayLike, label: str = "evaluating") -> Verdicts:
        costs = self.costs(points, label)
        return Verdicts(costs < self.threshold, np.isnan(costs))

    def answer(self, probes: Generator[np.ndarray, Verdicts, T], label: str = "evaluating") -> T:
        """Send a generator the verdicts on the points of the unit cube that it yields; give its result."""
        return answered(probes, lambda cube: self.verdicts(self.box.from_cube(cube), label))

    def driver(self, label: str, task: Task | None = None, key: object = None) -> Driver:
        """A driver for the cost or another task, until the next is asked for.

        Its journal knows only rows, so the `repr` of `key` must tell the tasks of one label apart.
        """
        name = label if key is None else f"{label}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}"
        if name != self._open:
            self._cleanup.close()
            journal = None
            if self.folder is not None:
                (self.folder.path / FOLDER).mkdir(exist_ok=True)
                journal = self.folder.journal(f"{FOLDER}/{name}")
            driver = Driver(task or self.task, self.execution, journal=journal, label=label.capitalize())
            self._drivers.append(self._cleanup.enter_context(driver))
            self._open = name
        return self._drivers[-1]

    @property
    def counts(self) -> np.ndarray:
        """How many evaluations have ended in each `Status` so far."""
        return sum((each.counts for each in self._drivers), np.zeros(len(Status), int))

    def counted(self) -> Exploration:
        """The result with these evaluations among its own, for a step that follows a run unasked."""
        outcomes, spent = self.result.outcomes, self.counts
        return replace(
            self.result, outcomes={way: n + int(spent[Status[way.upper()]]) for way, n in outcomes.items()}
        )

    def run(self, analysis: Any) -> Any:
        """Carry out an `Analysis`, and keep its finding in the run folder, if there is one."""
        before = self.counts
        found = analysis.analyse(self)
        spent = self.counts - before
        found = replace(
            found,
            settings=analysis.model_dump(mode="json") | {"seed": self.seed} | found.settings,
            fixed=dict(self.result.fixed),
            evaluations=int(spent.sum()),
            failures=int(spent.sum() - spent[Status.OK]) + found.failures,
        )
        if self.folder is not None and not analysis.in_every_report:
            stem = f"{FOLDER}/{analysis.stored_as()}"
            dataset = found.to_dataset().assign_attrs(analysis=analysis.name, text=_text(found, analysis))
            self.folder.write_result(f"{stem}.nc", dataset, found.tables(), prefix=f"{stem}-")
        return found

    def stored(self, name: str, finding: type[F]) -> F | None:
        """The finding that the run folder holds under that name, if any."""
        if self.folder is None or not self.folder.has(file := f"{FOLDER}/{name}.nc"):
            return None
        return finding.from_dataset(self.folder.read_dataset(file))

    def discard(self, name: str) -> None:
        """Remove a stored finding that no longer holds."""
        if self.folder is not None:
            (self.folder.path / FOLDER / f"{name}.nc").unlink(missing_ok=True)


def _text(found: Finding, analysis: Any) -> str:
    """What a report shows when the plugin is not at hand, which a built-in one always is."""
    from viaspace.reports import sections_to_json

    if any(
        each.component.name == analysis.name and each.is_built_in for each in installed().offers("analysis")
    ):
        return ""
    words = {"sentence": found.answer(), "methods": found.method(), "notes": found.warnings}
    return json.dumps(words | {"drawn": sections_to_json([found.section()])})
