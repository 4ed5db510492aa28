"""The Python calls that explore a function or a study."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viaspace.driver import Cluster, Driver, Execution
from viaspace.errors import UserError
from viaspace.exploration.pipeline import execution_for, explore_problem
from viaspace.exploration.problem import Problem, cost_of_true, function_task, known_points
from viaspace.exploration.result import Exploration
from viaspace.exploration.settings import CHANGEABLE, ExploreSettings
from viaspace.exploration.study_runs import begin_run, explore_settings, require_same_function, stored_study
from viaspace.exploration.uniform import walked_points
from viaspace.runs import RunFolder, load, store
from viaspace.studies.box import Box, Parameter
from viaspace.studies.points import points_table

if TYPE_CHECKING:
    from viaspace.model import Simulation
    from viaspace.plugins.component import Choice
    from viaspace.studies.loading import StudySource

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
    budget: int | None = None,
    sampler: Choice | Sequence[Choice] | None = None,
    estimator: Choice | None = None,
    points: int | None = None,
    timeout: float | None = None,
    wall_time: float | str | None = None,
    batch_size: int | None = None,
    own_values: bool | None = None,
) -> Exploration:
    """Measure the region in which a function is below a threshold, and draw uniform points from it.

    Parameters
    ----------
    cost : callable
        Takes a point as a 1-D array, and gives a number, which may be infinite. It may instead give True
        for viable and False for not viable, but a number also shows the way to the region.
    bounds : sequence or dict
        A (low, high) pair for each parameter, in order or by name.
    threshold : float
        A point is viable when its cost is below this.
    start : array, dict, Series, DataFrame, Exploration or path, optional
        One or several points that may be viable, by name or in order; or an earlier run.
    rel_error : float
        Stop at this relative standard error.
    seed : int, optional
        The same seed gives the same result. The default is 0.
    workers : int or None
        The number of processes; with 1 the function runs in this one, and None means the usable cores.
    vectorized : bool
        Whether `cost` takes many points as rows, and gives a cost for each.
    executor : Executor, Dask client or str, optional
        A cluster to evaluate on, or its scheduler's address.
    out : str or path, optional
        A run folder to write. The same call again takes up an interrupted run, or goes on to a smaller error.
    budget : int, optional
        Stop before more evaluations than this; by default 2,000,000.
    sampler, estimator : str, dict or component, optional
        What finds the region, and what measures it. A list of samplers is run in turn.
    points : int, optional
        How many uniform points to give; by default those that come cheaply.
    timeout : float, optional
        Seconds after which a worker gives up one evaluation; by default 60.
    wall_time : float or str, optional
        Stop, resumably, after so many seconds, or after a time such as "8 h".
    batch_size : int, optional
        The least number of points to evaluate at once, to fill a cluster.
    own_values : bool, optional
        A key of studies. It has no effect here, as a function has no values of its own.

    Returns
    -------
    Exploration
        Its `volume` and `volume_error`, and uniform viable `points`.

    Examples
    --------
    >>> import viaspace
    >>> disc = viaspace.explore(lambda p: p @ p, {"a": (-5, 5), "b": (-5, 5)}, threshold=1, seed=1)
    >>> abs(disc.volume - 3.1416) < 4 * disc.volume_error
    True
    >>> list(disc.values.columns)
    ['a', 'b', 'cost']
    """
    if not math.isfinite(threshold):
        raise UserError(f"The threshold is {threshold}; give a finite number.")
    box = _box(bounds)
    keys: dict[str, Any] = {"rel_error": rel_error, "seed": seed, "budget": budget, "points": points}
    keys |= {"sampler": sampler, "estimator": estimator, "batch_size": batch_size, "own_values": own_values}
    keys |= {"timeout": timeout, "wall_time": wall_time}
    chosen = ExploreSettings.parse({key: each for key, each in keys.items() if each is not None})
    name = getattr(cost, "__name__", "").strip("<>").replace("lambda", "") or "the cost function"
    task = function_task(cost, threshold, vectorized)
    problem = Problem(
        name, box, task, threshold, f"the cost is below {threshold:g}", known_points(start, box)
    )
    execution = execution_for(chosen, workers, executor, inline=True)
    if out is None:
        return _explored(problem, chosen, execution, None)
    call = {"name": name, "bounds": np.column_stack([box.low, box.high]).tolist(), "threshold": threshold}
    call["settings"] = _path_settings(chosen, box.dimension)
    limits = chosen.model_dump(include=set(CHANGEABLE))
    folder = _resumable(out, call, limits) or RunFolder.create(
        out, "explore", {}, seed=chosen.seed, call=call
    )
    with folder.writing():
        require_same_function(task, folder)
        folder.update_manifest(finished=False, limits=limits)
        return store(_explored(problem, chosen, execution, folder), folder)


def run(
    study: StudySource,
    *,
    seed: int | None = None,
    workers: int | None = None,
    executor: Cluster | None = None,
    out: Out = None,
    settings: Mapping[str, Any] | None = None,
    cost: Callable[[Simulation], float] | None = None,
    start: Any = None,
) -> Exploration:
    """Explore a study, or a model with a study chosen for it.

    Parameters
    ----------
    study : str, path, dict, Study or model
        Whatever `load_study` takes: a study's file or its keys as a dict, a bundled name, or a model.
    seed : int, optional
        The same seed gives the same result; by default the study's, or 0.
    workers : int, optional
        The number of processes; by default the usable cores.
    executor : Executor, Dask client or str, optional
        A cluster to evaluate on, or its scheduler's address.
    out : str or path, optional
        A run folder to write. Without one, nothing is written.
    settings : dict, optional
        Study keys to set, as for ``--set``, such as ``{"explore.rel_error": 0.1}``.
    cost : callable, optional
        A function of a `Simulation`, in place of the study's cost.
    start : array, dict, Series, DataFrame, Exploration or path, optional
        In place of the study's `explore.start`: points that may be viable, on the parameters' scales and
        by name or in order; rows of a result; or an earlier run.

    Returns
    -------
    Exploration
        Its `volume` and `volume_error`, and uniform viable points: `points` on the parameters' scales, and
        `values` as plain values with their costs.

    Examples
    --------
    >>> import viaspace
    >>> model = "A -> ; k * A; A = 1; k = 1"
    >>> result = viaspace.run({
    ...     "model": model,
    ...     "parameters": {"k": [0.01, 100]},
    ...     "cost": lambda simulation: simulation.sample([0, 1])[-1, 0] > 0.5,
    ... }, workers=1)
    >>> abs(result.fraction - 0.46) < 0.05
    True
    >>> course = viaspace.simulate(model, 1, parameters=result.points.iloc[0])
    >>> bool(course["A"].iloc[-1] > 0.5)
    True
    """
    from viaspace.studies import load_study

    study = load_study(study, settings, cost=cost)
    chosen = explore_settings(study, seed, start)
    return begin_run(study, chosen, execution_for(chosen, workers, executor), out)


def uniform_points(
    result: Exploration | str | os.PathLike[str],
    count: int,
    *,
    seed: int = 0,
    workers: int | None = None,
    executor: Cluster | None = None,
) -> pd.DataFrame:
    """Draw any number of distinct, uniform viable points.

    Parameters
    ----------
    result : Exploration, str or path
        A finished exploration, or the run folder of a study.
    count : int
        How many points to draw.
    seed : int
        The same seed gives the same points.
    workers : int, optional
        The number of processes; by default the usable cores for a study, and 1 for a function.
    executor : Executor, Dask client or str, optional
        A cluster to evaluate on, or its scheduler's address.

    Returns
    -------
    DataFrame
        A row for each point, on the parameters' scales.

    Examples
    --------
    >>> import viaspace
    >>> disc = viaspace.explore(lambda p: p @ p, [(-2, 2)] * 2, threshold=1)
    >>> viaspace.uniform_points(disc, 500).shape
    (500, 2)
    """
    if not isinstance(result, Exploration):
        result = load(RunFolder.open(result, "explore"))
    if count < 1 or not len(result.weights):
        raise UserError("Uniform points need a positive count, and a run that measured a volume.")
    task = result.task or stored_study(RunFolder.open(result.folder or "", "explore")).task
    is_function = result.task is not None and result.study is None
    execution = Execution(workers or (1 if is_function else None), executor, inline=True)
    with Driver(task, execution, label="Drawing uniform points") as driver:
        points = walked_points(result, count, driver, np.random.default_rng([seed, 2]))
    return points_table(result.box, points, fixed=result.fixed)


def _explored(
    problem: Problem, settings: ExploreSettings, execution: Execution, folder: RunFolder | None
) -> Exploration:
    result = explore_problem(problem, settings, execution, folder)
    if result.best_cost == cost_of_true(problem.threshold):
        return replace(result, rule=f"the function gives True, or {result.rule}")
    return result


def _box(bounds: Bounds) -> Box:
    named = bounds if isinstance(bounds, Mapping) else {f"x{n}": pair for n, pair in enumerate(bounds, 1)}
    if not named:
        raise UserError("The bounds are empty. Give a (low, high) pair for each parameter.")
    entries = {
        str(name): {"range": np.ravel(pair).tolist(), "scale": "linear"} for name, pair in named.items()
    }
    return Box({name: Parameter.parse(entry, f"bounds.{name}") for name, entry in entries.items()})


def _resumable(out: str | os.PathLike[str], call: dict[str, Any], limits: dict[str, Any]) -> RunFolder | None:
    """The folder at `out`, if it holds a run of the same call that is unfinished or had other limits."""
    try:
        folder = RunFolder.open(out, "explore")
    except UserError:
        return None
    is_done = folder.manifest.get("finished") and folder.manifest.get("limits") == limits
    if is_done or not (stored := folder.manifest.get("call")):
        return None
    settings = _path_settings(ExploreSettings.parse(stored["settings"]), len(stored["bounds"]))
    return folder if stored | {"settings": settings} == call else None


def _path_settings(settings: ExploreSettings, dimension: int) -> dict[str, Any]:
    """Those that decide which points a function is asked for, with every option spelled out."""
    table = {key: value for key, value in settings.table().items() if key not in CHANGEABLE}
    return table | {"estimator": settings.method(dimension, math.inf)[0].table()}
