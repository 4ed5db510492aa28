"""How likely a viable region is under priors: the same measurement, in the cube of their quantiles."""

from dataclasses import replace

from viaspace.driver import Execution
from viaspace.exploration.pipeline import explore_problem
from viaspace.exploration.problem import Problem
from viaspace.exploration.result import Exploration
from viaspace.exploration.settings import ExploreSettings
from viaspace.runs import RunFolder

FOLDER = "priors"  # for its journals
MOST_STARTS = 500


def with_prior_probability(
    result: Exploration,
    problem: Problem,
    settings: ExploreSettings,
    execution: Execution,
    folder: RunFolder | None,
) -> Exploration:
    if not (problem.box.has_priors and len(result.points)) or result.ending == "wall time":
        return result
    if folder is not None:
        inner = folder.path / FOLDER
        folder = RunFolder(inner) if inner.exists() else RunFolder.create(inner, FOLDER, {})
    known, spent = result.points.to_numpy()[:MOST_STARTS], [*result.outcomes.values()]
    second = replace(problem, box=problem.box.under_priors(), known=known, spent=spent)
    found = explore_problem(second, settings.model_copy(update={"points": 0}), execution, folder)
    ending = result.ending if found.ending in ("converged", "nothing viable") else found.ending
    prior = {"log_fraction": found.log_fraction, "rel_error": found.rel_error}
    return replace(
        result, prior=prior, outcomes=found.outcomes, ending=ending, doubts=result.doubts + found.doubts
    )
