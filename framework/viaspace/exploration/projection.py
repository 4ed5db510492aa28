"""A dry run: a few timed evaluations, and what they say about the whole run."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from viaspace.driver import Cluster, Driver, Execution, Status, shared_workers
from viaspace.exploration.problem import Problem
from viaspace.exploration.study_runs import explore_settings, known_of, work_for
from viaspace.runs import Result

if TYPE_CHECKING:
    from viaspace.studies.loading import StudySource

SECONDS, MOST_EVALUATIONS = 3.0, 400
NEAR = 0.02  # of a range; most of a run is spent near viable points, which often simulate more slowly
TO_FIND = np.array([150, 3000])  # evaluations for each parameter, in an easy run and a hard one


@dataclass(frozen=True, repr=False)
class Projection(Result):
    name: str
    parameters: list[str]
    rule: str
    evaluations: int
    """How many were timed."""
    failures: int
    seconds_per_evaluation: float
    workers: int
    rel_error: float
    projected_evaluations: tuple[int, int]
    """For an easy region and for a hard one, within the budget."""
    projected_seconds: tuple[float, float]
    budget: int
    budget_seconds: float
    wall_time: float | None

    def summary(self) -> dict[str, Any]:
        return asdict(self)

    def describe(self) -> str:
        (fewest, most), (shortest, longest) = self.projected_evaluations, self.projected_seconds
        lines = [
            f"Exploring {self.name} to {self.rel_error:.1%} should take {_span(shortest)} to "
            f"{_span(longest)} of evaluating on {self.workers} worker{'s' * (self.workers > 1)}: "
            f"{fewest:,} to {most:,} evaluations for {len(self.parameters)} parameters, by how hard the "
            "region is.",
            f"Viable means that {self.rule}.",
            f"One evaluation takes {1e3 * self.seconds_per_evaluation:.3g} ms; {self.evaluations:,} were "
            f"timed, and {self.failures:,} failed.",
            f"The whole budget of {self.budget:,} evaluations would take {_span(self.budget_seconds)}.",
        ]
        if self.wall_time and self.wall_time < longest:
            lines.append(
                f"The wall time of {_span(self.wall_time)} may end it sooner; it can then be resumed."
            )
        return "\n".join(lines)


@shared_workers()
def dry_run(
    study: StudySource,
    *,
    workers: int | None = None,
    executor: Cluster | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Projection:
    """Time a few evaluations of a study where its run would make them, and project that run.

    Parameters
    ----------
    study : str, path, dict, Study or model
        Whatever `load_study` takes.
    workers : int, optional
        The number of processes; by default the usable cores.
    executor : Executor, Dask client or str, optional
        A cluster to evaluate on, or its scheduler's address.
    settings : dict, optional
        Study keys to set, such as ``{"explore.rel_error": 0.1}``.

    Returns
    -------
    Projection
        The time of one evaluation, and the evaluations and seconds that the run should take.

    Examples
    --------
    >>> import viaspace
    >>> viaspace.dry_run("A -> ; k * A; A = 1; k = 1", workers=1).parameters
    ['k']
    """
    from viaspace.studies import load_study

    study = load_study(study, settings)
    chosen, box, rng = explore_settings(study), study.box, np.random.default_rng(0)
    chosen.table()  # checks the sampler and the estimator
    cube = rng.random((MOST_EVALUATIONS, box.dimension))
    known = known_of(study, chosen)
    if len(near := box.to_cube(known)):
        cube[::2] = np.clip(rng.choice(near, len(cube[::2])) + rng.normal(0, NEAR, cube[::2].shape), 0, 1)
    execution = Execution(workers, executor, chosen.timeout)
    with Driver(study.uncalibrated_point_cost.task, execution, label="Timing") as driver:
        driver.map(box.from_cube(cube[:4]))
        deadline = time.monotonic() + SECONDS  # from now, as the workers have started
        while (done := driver.evaluations) < len(
            cube
        ) and time.monotonic() + done * driver.seconds_each < deadline:
            driver.map(box.from_cube(cube[done : 2 * done]))
        count = driver.worker_count
    each = driver.seconds_each + chosen.timeout * driver.counts[Status.TIME_OUT] / driver.evaluations
    work = work_for(replace(study, final_cost=study.uncalibrated_cost), known, execution, Problem.spent)[0]
    estimator, budget = chosen.method(box.dimension, work)
    needed = estimator.expected_evaluations(box.dimension, chosen.rel_error) + box.dimension * TO_FIND
    fewest, most = (min(int(float(f"{n:.2g}")), budget) for n in needed)
    return Projection(
        study.name,
        box.names,
        study.uncalibrated_cost.rule(),
        driver.evaluations,
        driver.failures,
        float(each),
        count,
        chosen.rel_error,
        (fewest, most),
        (fewest * each / count, most * each / count),
        budget,
        budget * each / count,
        chosen.wall_time,
    )


def _span(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{math.ceil(seconds)} s"
