"""Every run on another simulator has a sample of its verdicts checked by libRoadRunner."""

from __future__ import annotations

import math
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from viaspace.driver import Driver, Execution
from viaspace.exploration.session import costs_of
from viaspace.studies.point_cost import PointCost

if TYPE_CHECKING:
    from viaspace.exploration.result import Exploration
    from viaspace.studies import Study

REFERENCE = "roadrunner"
SHARE_OF_ERROR = 1 / 3  # that the choice of simulator may move the volume by
FEWEST, MOST = 32, 2048  # viable points that are checked, and as many moves away from them
TIGHTER = 100.0
TIGHTEST = 1e-10  # no relative tolerance is set below it


class Agreement(NamedTuple):
    checked: int
    differing: int
    shift: float
    """The share by which libRoadRunner's volume would be larger."""
    is_acceptable: bool


def agreement(result: Exploration, study: Study, known: np.ndarray, execution: Execution) -> Agreement:
    """Compare the verdicts on viable points and on their neighbours just outside.

    Where the two simulators differ, libRoadRunner decides at tighter tolerances. If they differ enough to
    matter, the sample grows until that is certain or no longer so.
    """
    with ExitStack() as stack:
        judge = _Judge(study, execution, stack)
        if not len(result.weights) or not result.rel_error < math.inf:
            points = np.vstack([known, result.best_point])
            points = points[np.isfinite(points).all(axis=1)]
            differing = int(judge.differs(points, judge.own(points)).sum())
            return Agreement(len(points), differing, math.inf if differing else 0.0, not differing)
        allowed = SHARE_OF_ERROR * max(result.rel_error, result.settings["rel_error"])
        rng = np.random.default_rng([result.settings["seed"], 2])
        count, checked, changes = int(np.clip(2 / allowed, FEWEST, MOST)), 0, np.empty((2, 0))
        while True:
            more, new = _changes(result, judge, count - changes.shape[1], rng)
            checked, changes = checked + new, np.hstack([changes, more])
            shift, error = changes.sum() / count, math.sqrt((changes**2).sum()) / count
            if abs(shift) <= allowed or abs(shift) - 2 * error > allowed or count >= MOST:
                return Agreement(
                    checked, int(np.count_nonzero(changes)), float(shift), bool(abs(shift) <= allowed)
                )
            count = min(4 * count, MOST)


def more_careful(study: Study, has_tightened: bool) -> dict[str, Any]:
    """The settings of the next attempt: tighter tolerances first, and then libRoadRunner itself."""
    solver = study.setup.solver
    if has_tightened or solver is None or solver.relative_tolerance <= TIGHTEST:
        return {"simulation.use": REFERENCE}
    return {f"simulation.{key}": value for key, value in _tightened(solver).items()}


def _changes(
    result: Exploration, judge: _Judge, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """What each of some uniform viable points takes from the volume, and what a move away from it adds.

    Moves are as likely there as back. So a point that should count is hit as often as a viable one, times the
    chance that a move from it ends in the region: about half that of a move from the inside.
    """
    box, chances = result.box, result.weights / result.weights.sum()
    inside, first, second = result.weighted_points[rng.choice(len(chances), (3, count), p=chances)]
    for length in 4.0 ** -np.arange(8):
        moved = inside + length * (first - second)
        stays = box.contains(moved)
        is_viable = stays.copy()
        is_viable[stays] = judge.own(moved[stays])
        if is_viable.mean() > 0.25:
            break
    near = stays & ~is_viable
    differs = judge.differs(np.vstack([inside, moved[near]]), np.arange(count + near.sum()) < count)
    changes = np.zeros((2, count))
    changes[0], changes[1, near] = -1.0 * differs[:count], differs[count:] * 2 / max(is_viable.mean(), 0.25)
    return changes, len(differs)


class _Judge:
    def __init__(self, study: Study, execution: Execution, stack: ExitStack) -> None:
        self._study, self._execution, self._stack = study, execution, stack
        self._drivers: dict[tuple[tuple[str, Any], ...], Driver] = {}

    def own(self, points: np.ndarray) -> np.ndarray:
        return self._are_viable(points)

    def differs(self, points: np.ndarray, verdicts: np.ndarray) -> np.ndarray:
        differs = self._are_viable(points, use=REFERENCE) != verdicts
        tight = self._are_viable(points[differs], use=REFERENCE, **_tightened(self._study.setup.solver))
        differs[differs] = tight != verdicts[differs]
        return differs

    def _are_viable(self, points: np.ndarray, **options: Any) -> np.ndarray:
        study, key = self._study, tuple(options.items())
        if not len(points):
            return np.empty(0, bool)
        if key not in self._drivers:
            assert study.setup.solver is not None
            setup = replace(study.setup, solver=study.setup.solver.model_copy(update=options))
            task = PointCost(study.box, study.calibrated_cost.bind_batch(setup)).task
            driver = Driver(task, self._execution, label="Checking against libRoadRunner")
            self._drivers[key] = self._stack.enter_context(driver)
        return costs_of(self._drivers[key].map(points)) < study.threshold


def _tightened(solver: Any) -> dict[str, float]:
    factor = min(TIGHTER, max(solver.relative_tolerance / TIGHTEST, 1.0))
    return {key: getattr(solver, key) / factor for key in ("relative_tolerance", "absolute_tolerance")}
