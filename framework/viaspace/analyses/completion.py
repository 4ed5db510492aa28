"""What every run of a model gets without being asked: the rule check, and sample time courses."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from viaspace.analyses.predictions import SAMPLE, simulated
from viaspace.analyses.region import FOLDER, Region
from viaspace.analyses.rule_shift import evaluations_for, kept_misses, measured_shift
from viaspace.analyses.settings import AnalysesSettings, BandsSettings, parts_of
from viaspace.driver import Execution, OutOfTime, Status
from viaspace.errors import SimulationFailed, UserError
from viaspace.exploration.result import Exploration
from viaspace.runs import RunFolder

if TYPE_CHECKING:
    from viaspace.studies import Study

log = logging.getLogger("viaspace")

SAMPLE_COURSES = 40


def check_tables(study: Study) -> None:
    """Refuse a faulty [parts] or [analyses] table before a run, as its study cannot be edited afterwards."""
    study.section("analyses", AnalysesSettings)
    parts_of(study.table.get("parts", {}))


def completed(result: Exploration, execution: Execution) -> Exploration:
    """A study's fresh result with its `rule_shift`, if the budget has room for the check."""
    if result.study is None or result.study.model is None or not len(result.weights):
        return result
    folder = None if result.folder is None else RunFolder(result.folder)
    region = Region(result, folder, execution, result.settings["seed"], {})
    if folder is not None:
        (folder.path / FOLDER / "rule.nc").unlink(missing_ok=True)  # a continued run has another volume
        _sample_courses(region)
    chosen = region.settings("rule")
    count = evaluations_for(region, chosen)
    if not (chosen.share or chosen.points) or result.evaluations + count > result.settings["budget"]:
        kept_misses(region)  # for a later check
        return result
    try:
        shift, counts = measured_shift(region, chosen, count)
    except OutOfTime:
        return result
    outcomes = {name: n + int(counts[Status[name.upper()]]) for name, n in result.outcomes.items()}
    facts = {key: getattr(shift, key) for key in ("shift", "error", "lost", "evaluations")}
    return replace(result, outcomes=outcomes, rule_shift=facts | {"sentence": shift.answer()})


def _sample_courses(region: Region) -> None:
    """A few simulations at points that are known to solve, which would not repay starting workers."""
    if count := min(len(region.result.points), SAMPLE_COURSES):
        inline = replace(region, execution=Execution(1, inline=True))
        try:
            simulated(inline, BandsSettings.parse({"points": count}), SAMPLE)
        except (UserError, SimulationFailed) as error:
            log.info("The report will have no time courses. %s", error)
