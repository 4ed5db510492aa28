"""How far the volume moves under a longer horizon and a tighter solver tolerance."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field, FiniteFloat

import viaspace
from viaspace.driver import OutOfTime, Task
from viaspace_plugins.analyses.rule.misses import kept_misses, priorities, priority_sample

if TYPE_CHECKING:
    from viaspace_plugins.analyses.rule.finding import RuleShift

FEWEST = 100
VIABLE_SHARE = 0.25  # of the evaluations; few viable points are lost, and most of the error is in the gains


class CheckRule(viaspace.Analysis):
    """Measure how the volume moves with the horizon and the solver's tolerance.

    Viable and nearly viable draws of the estimator are evaluated again under the stricter rule. The finding
    has the shares of the volume that are `lost` and `gained`, and their balance, the `shift`.
    """

    name = "check-rule"
    finding = "viaspace_plugins.analyses.rule.finding:RuleShift"
    example = """
        >>> import viaspace
        >>> study = {"model": "A -> ; k * A; A = 1; k = 1", "parameters": {"k": {"range": [0.5, 2]}},
        ...          "cost": {"use": "time-course", "until": 1}, "explore": {"rel_error": 0.2}}
        >>> abs(viaspace.check_rule(viaspace.run(study, workers=1), points=20, workers=1).shift) < 0.1
        True
    """
    points: int | None = Field(
        None, ge=4, description="How many draws to evaluate again; by default `share`."
    )
    share: float = Field(
        0.03, ge=0, le=1, description="Those as a share of the run's evaluations; with 0, a run skips it."
    )
    horizon_factor: FiniteFloat = Field(3.0, gt=0, description="What the cost's horizon is multiplied by.")
    tolerance_factor: float = Field(0.1, gt=0, le=1, description="What the solver's tolerances are, too.")

    @classmethod
    def key(cls) -> str:
        return "rule"

    def analyse(self, region: viaspace.Region) -> RuleShift:
        from viaspace.studies import unseen_weight
        from viaspace_plugins.analyses.rule.finding import RuleShift

        task, change = self._stricter(region.require_study())
        result, rng, count, misses = (
            region.result,
            region.rng("rule"),
            self._count(region),
            kept_misses(region),
        )
        weights = result.weights / result.weights.sum()
        wanted = count if misses is None else max(round(VIABLE_SHARE * count), count - len(misses))
        viable, volumes = priority_sample(weights, weights, wanted, rng)
        rows = result.weighted_points[viable]
        if misses is not None:
            picked, more = priority_sample(misses[:, -1], priorities(misses), count - len(viable), rng)
            rows, volumes = np.vstack([rows, misses[picked, :-2]]), np.append(volumes, more)
        driver = region.driver("checking", task, (self.horizon_factor, self.tolerance_factor))
        driver.progress.describe("Checking the rule", len(rows))
        costs = driver.map(region.box.values_of(rows)).values[:, 0]
        before, whole = np.arange(len(rows)) < len(viable), volumes[: len(viable)].sum()
        is_lost, is_gained = before & (costs >= region.threshold), ~before & (costs < region.threshold)
        lost, gained, squares = volumes[is_lost].sum() / whole, volumes[is_gained].sum(), volumes**2
        # One more changed point keeps the error above zero while none has changed.
        variance = squares[before] @ (is_lost[before] - lost) ** 2 + squares[before].mean()
        variance += squares[is_gained].sum() + unseen_weight(volumes[is_gained]) ** 2
        return RuleShift(
            change=change,
            volume=result.volume,
            lost=float(lost),
            gained=math.nan if misses is None else float(gained),
            error=math.sqrt(variance + (gained * result.rel_error) ** 2),
            viable_tried=len(viable),
            volume_rel_error=result.rel_error,
            failed=float(volumes[before & np.isnan(costs)].sum() / whole),
        )

    def after_run(self, region: viaspace.Region) -> viaspace.Exploration:
        """Every run of a model gets the check, if its budget has room."""
        result = region.result
        if region.study is None or region.study.model is None:
            return result
        region.discard(self.stored_as())  # a continued run has another volume
        has_room = result.evaluations + self._count(region) <= result.settings["budget"]
        if not (has_room and (self.share or self.points)):
            kept_misses(region)  # for a later check
            return result
        try:
            found = region.run(self)
        except OutOfTime:
            return result
        facts = {key: getattr(found, key) for key in ("shift", "error", "lost", "evaluations")}
        return replace(region.counted(), rule_shift=facts | {"sentence": found.answer()})

    def _count(self, region: viaspace.Region) -> int:
        return self.points or max(round(self.share * region.result.evaluations), FEWEST)

    def _stricter(self, study: viaspace.Study) -> tuple[Task, str]:
        """The stricter cost of rows of plain values, and what was changed."""
        from viaspace.model import SolverOptions

        solver, factor = study.setup.solver or SolverOptions(), self.tolerance_factor
        tighter = {
            "relative_tolerance": solver.relative_tolerance * factor,
            "absolute_tolerance": solver.absolute_tolerance * factor,
            "max_steps": round(solver.max_steps * max(self.horizon_factor, 1) / factor ** (1 / 3)),
        }
        cost = study.calibrated_cost.stricter(self.horizon_factor)
        change = f"a solver tolerance of {tighter['relative_tolerance']:.3g}"
        if cost is not study.calibrated_cost:
            change = f"{self.horizon_factor:g} times the horizon and {change}"
        setup = replace(study.setup, solver=solver.model_copy(update=tighter))
        return Task(cost.bind_batch(setup), vectorized=True), change
