"""One exploration: known points, the samplers, the estimator until it is sure enough, uniform points."""

import logging
import math
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd

from viaspace.driver import Cluster, Diverged, Driver, Execution, Journal, Mended, OutOfTime, Status
from viaspace.exploration.contracts import Estimate, Requests
from viaspace.exploration.linearising import Squares
from viaspace.exploration.problem import Problem
from viaspace.exploration.remote_descents import driver_beside
from viaspace.exploration.result import Ending, Exploration
from viaspace.exploration.search import Search
from viaspace.exploration.session import OutOfBudget, Session, costs_of
from viaspace.exploration.settings import ExploreSettings
from viaspace.exploration.uniform import by_rejection, cheap_count, draw_uniform
from viaspace.runs import RunFolder
from viaspace.studies.points import points_table

log = logging.getLogger("viaspace")

BOUND_POINTS = 3000  # uniform draws behind the upper bound when nothing is viable
MOST_DEFAULT_POINTS = 10_000


def execution_for(
    settings: ExploreSettings, workers: int | None, executor: Cluster | None, inline: bool = False
) -> Execution:
    """With the settings' limits on time, counted from now."""
    deadline = time.monotonic() + (settings.wall_time or math.inf)
    return Execution(workers, executor, settings.timeout, inline, deadline)


def explore_problem(
    problem: Problem, settings: ExploreSettings, execution: Execution, folder: RunFolder | None
) -> Exploration:
    """Explore, replaying the folder's journal as far as it goes."""
    inherited = folder.manifest.get("inherited_blocks", 0) if folder else 0
    try:
        return _Pipeline(problem, settings, execution, folder, inherited).result()
    except Mended:  # the driver has named the damage
        return explore_problem(problem, settings, execution, folder)
    except Diverged:
        assert folder is not None
        log.warning(
            "The run was begun with another version or on another machine, so it cannot be replayed exactly. "
            "It goes on from its stored evaluations."
        )
        with Journal(folder.journal()) as journal:
            folder.update_manifest(inherited_blocks=len(journal))
        return explore_problem(problem, settings, execution, folder)


class _Pipeline:
    def __init__(
        self,
        problem: Problem,
        settings: ExploreSettings,
        execution: Execution,
        folder: RunFolder | None,
        inherited: int,
    ) -> None:
        self.problem, self.settings, self.folder, self.inherited = problem, settings, folder, inherited
        self.samplers = settings.samplers()
        self.estimator, self.budget = settings.method(problem.box.dimension, problem.work, problem.weighted)
        self.search = Search(
            problem.box.dimension,
            problem.threshold,
            np.random.default_rng([settings.seed, 0]),
            settings.batch_size,
            has_residuals=problem.residuals is not None,
            samplers=[each.sample for each in self.samplers],
            is_weighted=problem.weighted,
        )
        self.walks = Search(
            problem.box.dimension, problem.threshold, np.random.default_rng([settings.seed, 1])
        )
        self.driver = Driver(
            problem.task,
            execution,
            journal=folder.journal() if folder else None,
            block=max(1024, settings.batch_size),
            strict=True,
            inherited=inherited,
        )
        self.driver.counts += problem.spent
        self.descents_driver = None
        if problem.residuals:
            squares = Squares(problem.residuals, problem.box)
            journal = folder.journal("descents") if folder else None
            self.descents_driver = driver_beside(self.driver, squares, problem.threshold, execution, journal)
        self.session = Session(self.driver, problem.box, self.search, self.budget, self.descents_driver)
        self.estimate: Estimate | None = None
        self.history: list[tuple[int, float, float]] = []
        self.failed_share = 0.0
        self.upper_bound = math.nan

    def result(self) -> Exploration:
        if self.folder and self.inherited:
            self._inherit(self.folder.journal())
        with self.driver, self.descents_driver or nullcontext():
            try:
                ending = self._measure()
            except OutOfBudget:
                ending = "budget"
            except OutOfTime:
                ending = "wall time"
            self.driver.switch_journal(self.folder.journal("points") if self.folder else None)
            try:
                points = self._uniform_points(walking=ending != "wall time")
            except OutOfBudget:
                points = self._uniform_points(walking=False)
            except OutOfTime:
                ending, points = "wall time", self._uniform_points(walking=False)
        return self._assembled(ending, points)

    def _inherit(self, path: Path) -> None:
        with Journal(path) as journal:
            for rows, evaluations in journal.blocks(self.inherited):
                if rows.shape[1] == self.search.dimension and self.problem.box.contains(rows).all():
                    self.search.record(self.problem.box.to_cube(rows), costs_of(evaluations))
                self.driver.counts += np.bincount(evaluations.status, minlength=len(Status))

    def _measure(self) -> Ending:
        session, progress = self.session, self.driver.progress
        session.answer(self.problem.box.to_cube(self.problem.known).clip(0, 1), "The start")
        for sampler in self.samplers:
            progress.describe(f"Finding the region ({sampler.name})")
            session.complete(sampler.sample(self.search), f"The sampler '{sampler.name}'")
        if not len(self.search.viable_points):
            progress.describe("Bounding the volume")
            session.complete(self._bounding(), "The upper bound")
        if not len(self.search.viable_points):
            return "nothing viable"
        progress.describe(f"Measuring it ({self.estimator.name})")
        if self.folder and self.estimator.asks_for_millions:
            self.driver.switch_journal(self.folder.journal("costs"), keeps_rows=False)
        return self._estimate()

    def _bounding(self) -> Requests:
        """No hit in n uniform draws puts the viable share below 3/n, with 95% confidence."""
        for drawn in range(100, BOUND_POINTS + 1, 100):
            costs = yield self.search.rng.random((100, self.search.dimension))
            if (costs < self.search.threshold).any():
                return
            self.upper_bound = -math.log(0.05) / drawn

    def _estimate(self) -> Ending:
        driver, wanted = self.driver, self.settings.rel_error
        before, failed_before, first = driver.evaluations, driver.failures, self.search.viable_count
        for estimate in self.session.serve(
            self.estimator.estimate(self.search), f"The estimator '{self.estimator.name}'"
        ):
            self.estimate = estimate
            self.history.append((driver.evaluations, estimate.log_fraction, estimate.rel_error))
            viable = self.search.viable_count - first
            self.failed_share = (driver.failures - failed_before) / max(viable, 1)
            if estimate.rel_error <= wanted and not estimate.doubts:
                return "converged"
            needed = (driver.evaluations - before) * max(min(estimate.rel_error / wanted, 1e3), 1.1) ** 2
            driver.progress.describe(
                f"Measuring it: ±{estimate.rel_error:.1%}", min(before + int(needed), self.budget)
            )
        return "estimator ended"

    def _uniform_points(self, walking: bool) -> np.ndarray:
        estimate, wanted = self.estimate, self.settings.points
        if estimate is None or not len(estimate.points):
            return np.empty((0, self.search.dimension))
        if wanted is None:
            wanted = min(max(cheap_count(estimate.weights), self.problem.fewest_points), MOST_DEFAULT_POINTS)
        self.driver.progress.describe("Drawing uniform points")
        search = self.walks
        if not walking or self.problem.weighted:  # a walk would keep the uniform distribution
            return by_rejection(estimate.points, estimate.weights, search.rng)[:wanted]
        session = Session(self.driver, self.problem.box, search, self.budget)
        return session.complete(draw_uniform(search, estimate.points, estimate.weights, wanted), "The walk")

    def _assembled(self, ending: Ending, points: np.ndarray) -> Exploration:
        problem, box, search, estimate = self.problem, self.problem.box, self.search, self.estimate
        found = search.viable_count > 0
        if estimate is None or not math.isfinite(estimate.log_fraction):
            is_empty = not found and self.upper_bound > 0  # a search that was cut short shows nothing
            estimate = Estimate(-math.inf if is_empty else math.nan, math.nan, points, np.empty(0))
        history = np.reshape(self.history, (-1, 3))
        return Exploration(
            name=problem.name,
            box=box,
            rule=problem.rule,
            threshold=problem.threshold,
            settings=self.settings.table() | {"budget": self.budget},
            estimator=self.estimator.name,
            ending=ending,
            log_fraction=float(estimate.log_fraction),
            rel_error=float(estimate.rel_error),
            fraction_bound=math.nan if found else self.upper_bound,
            best_cost=search.best_cost,
            best_point=box.from_cube(search.best_point),
            outcomes={status.name.lower(): int(self.driver.counts[status]) for status in Status},
            failed_share=self.failed_share,
            doubts=[*estimate.doubts, *estimate.caveats],
            log_lower_bound=estimate.log_lower_bound,
            may_be_larger=estimate.may_be_larger or bool(estimate.doubts),
            points=points_table(box, box.from_cube(points), fixed=problem.fixed),
            costs=_recorded_costs(points, estimate, [search, self.walks]),
            fixed=dict(problem.fixed),
            weighted_points=box.from_cube(estimate.points),
            weights=estimate.weights,
            history=pd.DataFrame(history, columns=["evaluations", "log_fraction", "rel_error"]),
            folder=self.folder.path if self.folder else None,
            task=problem.task,
            estimate=self.estimate,
        )


def _recorded_costs(points: np.ndarray, estimate: Estimate, searches: list[Search]) -> np.ndarray:
    """The cost that each point was given; NaN for one that an estimator offered without asking for it."""
    costs: dict[bytes, float] = {}
    records = [(search.points, search.costs) for search in searches]
    for rows, answers in records + ([] if estimate.costs is None else [(estimate.points, estimate.costs)]):
        alike = np.flatnonzero(np.isin(rows[:, 0], points[:, 0]))
        costs |= {rows[row].tobytes(): answers[row] for row in alike}
    return np.array([costs.get(point.tobytes(), np.nan) for point in points])
