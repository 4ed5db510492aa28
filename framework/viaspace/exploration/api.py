"""The Python calls that explore a function or a study."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viaspace.driver import Driver, Execution, Task
from viaspace.errors import UserError
from viaspace.exploration.pipeline import explore_problem
from viaspace.exploration.problem import Problem, known_points
from viaspace.exploration.result import Exploration
from viaspace.exploration.search import Search
from viaspace.exploration.session import Session
from viaspace.exploration.settings import ExploreSettings
from viaspace.exploration.uniform import draw_uniform
from viaspace.runs import RunFolder
from viaspace.studies.box import Box, Parameter

if TYPE_CHECKING:
    from viaspace.model import Model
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
    executor: Executor | None = None,
    out: Out = None,
    **settings: Any,
) -> Exploration:
    """Measure where `cost(point) < threshold` within `bounds`, which are (low, high) pairs or those by name.

    `start` is a point or points that may be viable, or an earlier result. A `vectorized` cost takes many
    points as rows. `settings` are the other keys of a study's [explore] table, such as `budget`. Calling
    again with the same arguments and `out` takes up an interrupted run.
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
    execution = Execution(workers, executor, inline=True)
    if out is None:
        return explore_problem(problem, chosen, execution, None)
    call = {"name": name, "bounds": np.column_stack([box.low, box.high]).tolist(), "threshold": threshold}
    call["settings"] = chosen.table()
    return _into(
        _taken_up(out, call) or RunFolder.create(out, "explore", {}, seed=chosen.seed, call=call),
        problem,
        chosen,
        execution,
    )


def run(
    study: str | os.PathLike[str] | Study | Model,
    *,
    seed: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    out: Out = None,
    settings: Mapping[str, Any] | None = None,
) -> Exploration:
    """Explore a study, or a model with a study chosen for it. `settings` are study keys, as for `--set`."""
    from viaspace.studies import load_study

    study = load_study(study, settings)
    chosen = study.section("explore", ExploreSettings)
    chosen = ExploreSettings.parse(dict(chosen) | _seeded(seed), "explore")
    # The start is spelled out, so that the folder does not depend on an earlier run.
    chosen = chosen.model_copy(update={"start": known_points(chosen.start, study.box, study.base).tolist()})
    problem, execution = _problem(study, study.name, chosen), Execution(workers, executor)
    if out is None:
        return explore_problem(problem, chosen, execution, None)
    files = study.files(explore=chosen.table())
    manifest = {"name": study.name, "seed": chosen.seed, "inputs": _checksums(files)}
    return _into(RunFolder.create(out, "explore", files, **manifest), problem, chosen, execution)


def continue_run(
    folder: RunFolder, settings: Mapping[str, Any], workers: int | None, executor: Executor | None
) -> Exploration:
    study = stored_study(folder, settings)
    chosen = study.section("explore", ExploreSettings)
    if settings:
        files = study.files(explore=chosen.table())
        # Either version of the study is accepted while it is replaced, in case this is interrupted.
        folder.update_manifest(finished=False, inputs=folder.manifest["inputs"] + _checksums(files))
        folder.write("study.toml", files["study.toml"])
    return _into(
        folder, _problem(study, folder.manifest["name"], chosen), chosen, Execution(workers, executor)
    )


def stored_study(folder: RunFolder, settings: Mapping[str, Any] | None = None) -> Study:
    """The study of a run, which must still be the one that its journal was written under."""
    from viaspace.studies import load_study

    if "inputs" not in folder.manifest:
        raise UserError(
            f"'{folder.path}' explored a Python function, which is not stored. To finish it, call "
            "viaspace.explore again with the same arguments and the same out=."
        )
    for name in {entry.rpartition(":")[0] for entry in folder.manifest["inputs"]}:
        stored = (folder.path / name).read_bytes() if folder.has(name) else b""
        if _checksums({name: stored})[0] not in folder.manifest["inputs"]:
            raise UserError(
                f"'{folder.path / name}' was changed after the run began, so its evaluations no longer "
                f"apply. Undo that, or start a new run with `viaspace explore {folder.path / 'study.toml'}`."
            )
    return load_study(folder.path / "study.toml", settings)


def uniform_points(
    result: Exploration | str | os.PathLike[str],
    count: int,
    *,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """Any number of distinct, uniform viable points, from a finished exploration or its run folder."""
    from viaspace.exploration.stored import load

    if not isinstance(result, Exploration):
        result = load(RunFolder.open(result, "explore"))
    if count < 1 or not len(result.weights):
        raise UserError("Uniform points need a positive count, and a run that measured a volume.")
    box = result.box
    task = result.task or Task(stored_study(RunFolder.open(result.folder or "", "explore")).point_cost)
    search = Search(box.dimension, result.threshold, np.random.default_rng([seed, 2]))
    execution = Execution(workers or (1 if result.task else None), executor, inline=True)
    with Driver(task, execution, label="Drawing uniform points") as driver:
        walks = draw_uniform(search, box.to_cube(result.weighted_points), result.weights, count)
        points = Session(driver, box, search, math.inf).complete(walks, "The walk")
    return pd.DataFrame(box.from_cube(points), columns=box.names)


def _into(
    folder: RunFolder, problem: Problem, settings: ExploreSettings, execution: Execution
) -> Exploration:
    from viaspace.exploration.stored import store

    with folder.writing():
        result = explore_problem(problem, settings, execution, folder)
        store(result, folder)
    return result


def _problem(study: Study, name: str, settings: ExploreSettings) -> Problem:
    known = known_points(settings.start, study.box, study.base)
    if settings.own_values and (own := study.own_point()) is not None:
        known = np.vstack([own, known])
    return Problem(name, study.box, Task(study.point_cost), study.threshold, study.behaviour.rule(), known)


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


def _taken_up(out: str | os.PathLike[str], call: dict[str, Any]) -> RunFolder | None:
    """The folder at `out`, if it holds an unfinished run of the same call."""
    try:
        folder = RunFolder.open(out, "explore")
    except UserError:
        return None
    return folder if folder.manifest.get("call") == call and not folder.manifest.get("finished") else None


def _checksums(files: Mapping[str, str | bytes]) -> list[str]:
    contents = {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}
    return [f"{name}:{hashlib.sha256(data).hexdigest()}" for name, data in contents.items()]
