"""What the model predicts over its viable points in the study's experiments, also under a change."""

from __future__ import annotations

import hashlib
import json
import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, FiniteFloat

import viaspace
from viaspace.plugins import Flag, Names

if TYPE_CHECKING:
    from viaspace_plugins.analyses.bands.finding import Bands

log = logging.getLogger("viaspace")

SAMPLE, SAMPLE_POINTS = "courses", 40  # the bands that every run gets


class PredictBands(viaspace.Analysis):
    """Predict time courses over the viable points, also under a changed condition.

    The study's own experiments are simulated: in its conditions, after any pre-equilibration, and over its
    time span. The bands of a fit come from its posterior, which is sampled first if need be.
    The finding has the `table` of quantiles, those at the `final` time, and all single `courses`.
    """

    name = "bands"
    finding = "viaspace_plugins.analyses.bands.finding:Bands"
    predicts = True
    example = """
        >>> import viaspace
        >>> study = {"model": "A -> ; k * A; A = 1; k = 1", "parameters": {"k": {"range": [0.5, 2]}},
        ...          "cost": {"use": "time-course", "until": 1}, "explore": {"rel_error": 0.2}}
        >>> found = viaspace.bands(viaspace.run(study, workers=1), "A", factors={"k": 2}, workers=1)
        >>> found.final["condition"].tolist(), found.final["median"].round(1).tolist()
        (['unchanged', 'k × 2'], [0.4, 0.1])
    """
    variables: Annotated[Names | None, Flag("--variable", "ID")] = Field(
        None, description="Observables, formulas or the model's names; by default what the cost looks at."
    )
    experiments: Annotated[Names | None, Flag("--experiment", "NAME")] = Field(
        None, description="Which of the study's experiments to simulate; by default up to twelve."
    )
    until: FiniteFloat | None = Field(
        None, gt=0, description="The end time; by default the study's, or else one that shows the behaviour."
    )
    times: int = Field(301, ge=2, le=100_000, description="How many evenly spaced times to keep.")
    points: int = Field(200, ge=1, le=100_000, description="Viable points to simulate.")
    condition: Annotated[dict[str, FiniteFloat], Flag("--param", "ID=VALUE")] = Field(
        {}, description="Values that the changed condition sets."
    )
    factors: Annotated[dict[str, FiniteFloat], Flag("--factor", "ID=FACTOR")] = Field(
        {}, description="Parameters, initial values or reaction rates that it multiplies."
    )

    def stored_as(self) -> str:
        asked = [self.variables, self.condition, self.factors, *filter(None, [self.experiments])]
        return (
            f"bands-{hashlib.blake2b(json.dumps(asked, sort_keys=True).encode(), digest_size=3).hexdigest()}"
        )

    def analyse(self, region: viaspace.Region) -> Bands:
        from viaspace_plugins.analyses.bands.simulating import simulated

        found = simulated(region, **dict(self))
        return replace(found, settings={"name": self.stored_as(), "posterior": region.is_posterior})

    def after_run(self, region: viaspace.Region) -> viaspace.Exploration:
        """A few courses for the report, at points that are known to solve, so without starting workers."""
        result = region.result
        if region.folder and region.study and region.study.model and len(result.points):
            try:
                with viaspace.Region(result) as here:
                    here.run(
                        _Sample.parse(
                            {} if here.is_posterior else {"points": min(len(result.points), SAMPLE_POINTS)}
                        )
                    )
            except (viaspace.UserError, viaspace.SimulationFailed) as error:
                log.info("The report will have no time courses. %s", error)
        return result


class _Sample(PredictBands):
    def stored_as(self) -> str:
        return SAMPLE
