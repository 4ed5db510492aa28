"""The Python calls that explore a function or a study."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viaspace.driver import Cluster, Driver, Execution, Task
from viaspace.errors import UserError
from viaspace.exploration.pipeline import execution_for, explore_problem
from viaspace.exploration.problem import Problem, known_points
from viaspace.exploration.result import Exploration
from viaspace.exploration.settings import CHANGEABLE, ExploreSettings
from viaspace.exploration.study_runs import begin_run, require_same_function, stored_study
from viaspace.exploration.uniform import walked_points
from viaspace.runs import RunFolder, load, store
from viaspace.studies.box import Box, Parameter

if TYPE_CHECKING:
    from viaspace.model import Model, Simulation
    from viaspace.studies import Study

Out = str | os.PathLike[str] | None
Bounds = Sequence[Sequence[float]] | Mapping[str, Sequence[float]] | np.ndarray


def explore(
    cost: Callable[[np.ndarray], Any],
    bounds: Bounds,
    threshold: float,
    start: Any = None,
    rel_error: float = 0.05,
    seed: int | None = None,
    workers: int | None = 1,
    *,
    vectorized: bool = False,
    executor: Cluster | None = None,
    out: Out = None,
    **settings: Any,
) -> Exploration:
    """Measure where `cost(point) < threshold` within `bounds`, which are (low, high) pairs or those by name.

    `start` is a point or points that may be viable, or an earlier result. A `vectorized` cost takes many
    points as rows. `settings` are the other keys of a study's [explore] table, such as `budget`. Calling
    again with the same arguments and `out` takes up an interrupted run, or goes on to a smaller error.
    """
    if not math.isfinite(threshold):
        raise UserError(f"The threshold is {threshold}; give a finite number.")
    box = _box(bounds)
    chosen = ExploreSettings.parse({"rel_error": rel_error, **settings} | _seeded(seed))
    name = getattr(cost, "__name__", "").strip("<>").replace("lambda", "") or "the cost function"
    task = Task(cost, vectorized=vectorized)
    problem = Problem(
        name, box, task, threshold, f"the cost is below {threshold:g}", known_points(start, box)
    )
    execution = execution_for(chosen, workers, executor, inline=True)
    if out is None:
        return explore_problem(problem, chosen, execution, None)
    call = {"name": name, "bounds": np.column_stack([box.low, box.high]).tolist(), "threshold": threshold}
    call["settings"] = {key: value for key, value in chosen.table().items() if key not in CHANGEABLE}
    limits = chosen.model_dump(include=set(CHANGEABLE))
    folder = _taken_up(out, call, limits) or RunFolder.create(out, "explore", {}, seed=chosen.seed, call=call)
    with folder.writing():
        require_same_function(task, folder)
        folder.update_manifest(finished=False, limits=limits)
        result = explore_problem(problem, chosen, execution, folder)
        store(result, folder)
    return result


def run(
    study: str | os.PathLike[str] | Study | Model,
    *,
    seed: int | None = None,
    workers: int | None = None,
    executor: Cluster | None = None,
    out: Out = None,
    settings: Mapping[str, Any] | None = None,
    cost: Callable[[Simulation], float] | None = None,
) -> Exploration:
    """Explore a study, or a model with a study chosen for it. `settings` are study keys, as for `--set`.

    `cost`, a function of a simulation, replaces the study's own.
    """
    from viaspace.studies import load_study

    study = load_study(study, settings, cost=cost)
    chosen = study.section("explore", ExploreSettings)
    chosen = ExploreSettings.parse(dict(chosen) | _seeded(seed), "explore")
    # The start is spelled out, so that the folder does not depend on an earlier run.
    chosen = chosen.model_copy(update={"start": known_points(chosen.start, study.box, study.base).tolist()})
    return begin_run(study, chosen, execution_for(chosen, workers, executor), out)


def uniform_points(
    result: Exploration | str | os.PathLike[str],
    count: int,
    *,
    seed: int = 0,
    workers: int | None = None,
    executor: Cluster | None = None,
) -> pd.DataFrame:
    """Any number of distinct, uniform viable points, from a finished exploration or its run folder."""
    if not isinstance(result, Exploration):
        result = load(RunFolder.open(result, "explore"))
    if count < 1 or not len(result.weights):
        raise UserError("Uniform points need a positive count, and a run that measured a volume.")
    box = result.box
    task = result.task or stored_study(RunFolder.open(result.folder or "", "explore")).task
    is_function = result.task is not None and result.study is None
    execution = Execution(workers or (1 if is_function else None), executor, inline=True)
    with Driver(task, execution, label="Drawing uniform points") as driver:
        return pd.DataFrame(
            walked_points(result, count, driver, np.random.default_rng([seed, 2])), columns=box.names
        )


def _box(bounds: Bounds) -> Box:
    named = bounds if isinstance(bounds, Mapping) else {f"x{n}": pair for n, pair in enumerate(bounds, 1)}
    if not named:
        raise UserError("The bounds are empty. Give a (low, high) pair for each parameter.")
    entries = {
        str(name): {"range": np.ravel(pair).tolist(), "scale": "linear"} for name, pair in named.items()
    }
    return Box({name: Parameter.parse(entry, f"bounds.{name}") for name, entry in entries.items()})


def _seeded(seed: int | None) -> dict[str, int]:
    return {} if seed is None else {"seed": seed}


def _taken_up(out: str | os.PathLike[str], call: dict[str, Any], limits: dict[str, Any]) -> RunFolder | None:
    """The folder at `out`, if it holds a run of the same call that is unfinished or had other limits."""
    try:
        folder = RunFolder.open(out, "explore")
    except UserError:
        return None
    is_done = folder.manifest.get("finished") and folder.manifest.get("limits") == limits
    return folder if folder.manifest.get("call") == call and not is_done else None
