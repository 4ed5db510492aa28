"""Which of a model's reactions its viable points can do without."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

import viaspace
from viaspace.driver import OutOfTime, Task

if TYPE_CHECKING:
    from viaspace_plugins.analyses.dispensable.finding import Dispensable

log = logging.getLogger("viaspace")

FEWEST, MOST = 10, 100  # points for each reaction, unless their number is given


class FindDispensable(viaspace.Analysis):
    """Find the reactions that the model can do without.

    Each reaction is turned off on its own at uniform viable points, with no parameter adjusted. The finding
    has `reactions`: the share of the points that still work without each. Every run of a model holds it.
    """

    name = "dispensable"
    finding = "viaspace_plugins.analyses.dispensable.finding:Dispensable"
    example = """
        >>> import viaspace
        >>> study = {"model": "fast: A -> ; k * A; slow: A -> ; A / 1000; A = 1; k = 1",
        ...          "parameters": {"k": [0.5, 2]}, "cost": {"use": "time-course", "until": 1},
        ...          "explore": {"rel_error": 0.2}}
        >>> found = viaspace.dispensable(viaspace.run(study, workers=1), points=20, workers=1)
        >>> found.reactions.set_index("reaction")["works_without"].round().to_dict()
        {'slow': 1.0, 'fast': 0.0}
    """
    points: int | None = Field(
        None, ge=1, le=100_000, description="Viable points to try; by default 10 to 100, by `share`."
    )
    share: float = Field(
        0.03, ge=0, le=1, description="Its evaluations as a share of the run's; with 0, a run skips it."
    )

    def analyse(self, region: viaspace.Region) -> Dispensable:
        from viaspace_plugins.analyses.dispensable.finding import Dispensable
        from viaspace_plugins.analyses.interventions import intervention

        study = region.require_study()
        if not (reactions := _reactions(study)):
            raise viaspace.UserError(f"{study.name} has no reaction with a rate law to turn off.")
        change = intervention(study.setup, reactions)
        points = change.rows(region.sample(self._count(region, len(reactions))))
        task = Task(study.calibrated_cost.bind_batch(change.setup), vectorized=True)
        rows = np.repeat(points[None], len(reactions), axis=0)
        rows[np.arange(len(reactions)), :, [change.columns[name] for name in reactions]] = 0
        driver = region.driver("knocking-out", task)
        driver.progress.describe("Turning off each reaction", len(reactions) * len(points))
        costs = driver.map(np.concatenate(rows)).values[:, 0].reshape(len(reactions), -1)
        return Dispensable(
            names=reactions,
            viable=(costs < region.threshold).sum(axis=1),
            failed=np.isnan(costs).sum(axis=1),
            settings={"points": len(points)},
        )

    def after_run(self, region: viaspace.Region) -> viaspace.Exploration:
        """Every run of a model gets the step, at the uniform points that it has, if its budget has room."""
        result = region.result
        region.discard(self.stored_as())  # a continued run has other points
        if not (region.study and (self.share or self.points) and (reactions := _reactions(region.study))):
            return result
        room = (result.settings["budget"] - result.evaluations) // len(reactions)
        if (count := min(self._count(region, len(reactions)), len(result.points), room)) < 1:
            return result
        try:
            found = region.run(self.model_copy(update={"points": count}))
        except OutOfTime:
            return result
        except viaspace.UserError as error:
            log.info("The report will not say which reactions are dispensable. %s", error)
            return result
        facts = {"sentence": found.answer(), "evaluations": found.evaluations, "failures": found.failures}
        return replace(
            region.counted(), dispensable=facts | {"reactions": found.reactions.to_dict("records")}
        )

    def _count(self, region: viaspace.Region, reactions: int) -> int:
        return self.points or int(np.clip(self.share * region.result.evaluations / reactions, FEWEST, MOST))


def _reactions(study: viaspace.Study) -> list[str]:
    if study.model is None:
        return []
    document = study.model.document()
    laws = {each.getId(): each.getKineticLaw() for each in document.getModel().getListOfReactions()}
    return [name for name, law in laws.items() if law is not None and law.isSetMath()]
