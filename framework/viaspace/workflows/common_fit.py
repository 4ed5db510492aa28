"""One reference for all the structures that fit the same measurements.

Measured each from its own best fit, a model that fits badly everywhere would seem the most robust.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from viaspace.driver import Execution
from viaspace.exploration import study_runs
from viaspace.runs import RunFolder
from viaspace.studies import BestFit, Calibration, Study

SAME_FIT = 0.01  # in twice the log-likelihood; two searches agree no better


def calibration_for(
    study: Study, workers: int | None, executor: Any, journals: RunFolder | None = None
) -> Calibration:
    """What the search for the study's best fit may use, as in a run of its own."""
    settings = study_runs.explore_settings(study)
    return study_runs.calibration_for(
        study, settings, Execution(workers, executor, settings.timeout), journals
    )


def best_fits(study: Study) -> list[BestFit]:
    return study.calibrated_cost.best_fits(study.setup)


def common_references(finished: Iterable[BestFit], fresh: Iterable[BestFit]) -> dict[str, BestFit]:
    """For each set of measurements, the lowest reference and the widest threshold.

    A finished run's reference stands unless another is clearly lower, so that the run can be kept.
    """
    references: dict[str, BestFit] = {}
    for fit in (*finished, *fresh):
        known = references.get(fit.data, fit)
        lowest = fit if fit.reference < known.reference - SAME_FIT else known
        references[fit.data] = lowest._replace(threshold=max(fit.threshold, known.threshold))
    return references


def is_measured_from(fits: Iterable[BestFit], references: dict[str, BestFit]) -> bool:
    return all(
        abs(fit.reference - references[fit.data].reference) <= SAME_FIT
        and fit.threshold == references[fit.data].threshold
        for fit in fits
    )


def measured_from(study: Study, references: dict[str, BestFit]) -> Study:
    cost = study.calibrated_cost.measured_from(study.setup, references)
    table = {**study.table, "cost": cost.table()}
    if any(fit.value >= fit.reference + fit.threshold for fit in cost.best_fits(study.setup)):
        # Even its best fit is not viable, so a search for the region could only spend the budget.
        table["explore"] = table.get("explore", {}) | {"sampler": {"use": "uniform", "points": 1}}
    return replace(study, table=table, final_cost=cost)


def comparable_rule(study: Study, references: dict[str, BestFit]) -> str:
    """The rule in words that are the same for all copies of one set of measurements."""
    rule = measured_from(study, references).calibrated_cost.rule()
    for fit in best_fits(study):
        rule = rule.replace(fit.subject, fit.data)
    return rule
