"""A study's run from beginning to end: its folder, the calibration of its cost, and going on with it."""

from __future__ import annotations

import hashlib
import logging
import math
import os
import tomllib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from viaspace.driver import Cluster, Driver, Execution, Journal, OutOfTime, Task, shared_workers
from viaspace.errors import UserError, command
from viaspace.exploration.agreement import REFERENCE, agreement, more_careful
from viaspace.exploration.pipeline import execution_for, explore_problem
from viaspace.exploration.prior_probability import with_prior_probability
from viaspace.exploration.problem import Problem, known_points
from viaspace.exploration.result import Exploration
from viaspace.exploration.settings import CHANGEABLE, ExploreSettings
from viaspace.runs import RunFolder, RunKind, load, run_kind, store
from viaspace.simulation import work_of
from viaspace.studies.calibration import Calibration
from viaspace.studies.parameters import undotted

if TYPE_CHECKING:
    import xarray as xr

    from viaspace.studies import Study

log = logging.getLogger("viaspace")

STUDY = "study.toml"
FUNCTION = "cost.function"
"""The setting that hands a notebook's function, which no folder holds, to `resume`."""
CALIBRATION_SHARE = 0.5  # of the budget, at most
FEWEST_POINTS = 1000  # of a model, for its report
ROWS_COMPARED = 32


class ExplorationKind(RunKind[Exploration]):
    """How an exploration is read and finished. The registered subclass adds the analyses and the report."""

    changeable = (*(f"explore.{key}" for key in CHANGEABLE), FUNCTION)

    @abstractmethod
    def check(self, study: Study) -> None:
        """Refuse a study now whose later steps would fail, as it cannot be edited after the run."""

    @abstractmethod
    def complete(self, result: Exploration, execution: Execution) -> Exploration:
        """A study's fresh result, after the steps that follow every exploration."""

    def read(self, dataset: xr.Dataset, folder: RunFolder) -> Exploration:
        return Exploration.from_dataset(dataset, folder.path, _fixed_values(folder))

    def finish(
        self, folder: RunFolder, workers: int | None, executor: Cluster | None, settings: Mapping[str, Any]
    ) -> Exploration:
        if set(settings) == {FUNCTION} and folder.is_finished:
            return load(folder)
        return continue_run(folder, settings, workers, executor)


def _kind() -> ExplorationKind:
    return cast(ExplorationKind, run_kind("explore"))


def begin_run(
    study: Study, settings: ExploreSettings, execution: Execution, out: str | os.PathLike[str] | None
) -> Exploration:
    _kind().check(study)
    if out is None:
        return _explored(study, study.name, settings, execution, None)
    folder = created_folder(study, settings, out, "explore")
    with folder.writing():
        return _explored(study, study.name, settings, execution, folder)


def created_folder(
    study: Study, settings: ExploreSettings, out: str | os.PathLike[str], kind: str, **manifest: Any
) -> RunFolder:
    """A run folder that holds the study with all that it reads."""
    files = study.files(explore=settings.table())
    manifest |= {"name": study.name, "seed": settings.seed, "inputs": checksums(files)}
    if study.model is not None:
        manifest |= {"model": dict(study.model.origin), "fixed": dict(study.setup.fixed)}
        manifest["simulators"] = [study.simulator_name]
    return RunFolder.create(out, kind, files, **manifest)


def continue_run(
    folder: RunFolder, settings: Mapping[str, Any], workers: int | None, executor: Cluster | None
) -> Exploration:
    study = stored_study(folder, settings)
    chosen = study.section("explore", ExploreSettings)
    if FUNCTION in settings:
        require_same_function(study.task, folder)
    if study.model is not None:
        earlier = folder.manifest.get("simulators", ["roadrunner"])
        folder.update_manifest(simulators=list(dict.fromkeys([*earlier, study.simulator_name])))
    if settings:
        replace_study(folder, study, chosen, finished=False)
    return _explored(study, folder.manifest["name"], chosen, execution_for(chosen, workers, executor), folder)


def stored_study(folder: RunFolder, settings: Mapping[str, Any] | None = None) -> Study:
    """The study of a run, which must still be the one that its journal was written under."""
    from viaspace.studies import load_study

    manifest = folder.manifest
    if "inputs" not in manifest:
        raise UserError(
            f"'{folder.path}' explored a Python function, which is not stored. To finish it, call "
            "viaspace.explore again with the same arguments and the same out=."
        )
    for name in {entry.rpartition(":")[0] for entry in manifest["inputs"]}:
        stored = (folder.path / name).read_bytes() if folder.has(name) else b""
        if checksums({name: stored})[0] not in manifest["inputs"]:
            raise UserError(
                f"'{folder.path / name}' was changed or damaged after the run began, so its evaluations no "
                f"longer apply. Undo that, or start a new run with "
                f"{command(manifest['kind'], folder.path / STUDY)}."
            )
    study = load_study(folder.path / STUDY, settings)
    return replace(study, final_cost=study.uncalibrated_cost) if manifest.get("calibrated") else study


def stored_table(folder: RunFolder) -> dict[str, Any]:
    """The keys of a run's study, which need no plugin; none if it has no readable one."""
    try:
        return tomllib.loads((folder.path / STUDY).read_text("utf-8"))
    except (OSError, ValueError):
        return {}


def _fixed_values(folder: RunFolder) -> dict[str, float]:
    return folder.manifest.get("fixed") or dict(undotted(stored_table(folder).get("fixed", {})))


def explore_settings(study: Study, seed: int | None = None, start: Any = None) -> ExploreSettings:
    """The study's [explore] table. The start is spelled out, so that a folder needs no earlier run."""
    table = study.table.get("explore", {}) | ({} if seed is None else {"seed": seed})
    start, base = (table.get("start"), study.base) if start is None else (start, Path())
    return ExploreSettings.parse(table | {"start": known_points(start, study.box, base).tolist()}, "explore")


def function_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: each for key, each in settings.items() if key == FUNCTION}


def require_same_function(task: Task, folder: RunFolder, path: Path | None = None) -> None:
    """A function cannot be stored, so it has to give the journal's answers before those are trusted."""
    with Journal(path or folder.journal()) as journal:
        samples = []
        for block in filter(None, map(journal.read, range(1, len(journal) + 1))):
            costs = block.evaluations.values[:, 0]
            # A zero may be damage in a journal without checksums, which the driver mends.
            sound = np.flatnonzero(block.evaluations.ok & (block.has_checksum | (costs != 0)))
            samples += [(block.rows[row].copy(), costs[row]) for row in _spread(sound)]
    if samples:
        rows, stored = map(np.array, zip(*_spread(samples), strict=True))
        if not np.allclose(task.evaluate(rows).values[:, 0], stored, rtol=1e-4, atol=0):
            raise UserError(
                f"'{folder.path}' was begun with a function that gave other costs. Choose another out=."
            )


def _spread(rows: Any) -> Any:
    return rows[:: 1 + len(rows) // ROWS_COMPARED]


def known_of(study: Study, settings: ExploreSettings) -> np.ndarray:
    """The model's own values if wanted, and the study's starts."""
    own = study.own_point() if settings.own_values else None
    return np.vstack([*([] if own is None else [own]), known_points(settings.start, study.box, study.base)])


@shared_workers()
def _explored(
    study: Study,
    name: str,
    settings: ExploreSettings,
    execution: Execution,
    folder: RunFolder | None,
    has_tightened: bool = False,
) -> Exploration:
    study, spent = calibrated_study(study, settings, execution, folder)
    cost, setup = study.calibrated_cost, study.setup
    offered = [point for values in cost.known_values(setup) if (point := study.point_of(values)) is not None]
    known = np.vstack([*offered, known_of(study, settings)])
    residuals = cost.bind_residuals(setup)
    work, spent = work_for(study, known, execution, spent)
    problem = Problem(
        name, study.box, study.task, study.threshold, cost.rule(), known, spent, setup.fixed, residuals, work
    )
    points = 0 if study.model is None else FEWEST_POINTS
    result = explore_problem(replace(problem, fewest_points=points), settings, execution, folder)
    remarks = cost.remarks(setup, study.box.values_of(result.best_point))
    result = replace(result, study=study, cost_tables=cost.tables(setup), remarks=remarks)
    simulator = None if study.model is None else study.simulator_name
    result = replace(result, simulator=simulator)
    try:
        if simulator not in (None, REFERENCE) and result.ending != "wall time":
            if not (checked := agreement(result, study, known, execution)).is_acceptable:
                careful = _begun_again(study, more_careful(study, has_tightened), settings, folder)
                return _explored(careful, name, settings, execution, folder, has_tightened=True)
            result = replace(result, agreement=checked._asdict())
        result = with_prior_probability(result, problem, settings, execution, folder)
        result = result if result.ending == "wall time" else _kind().complete(result, execution)
    except OutOfTime:
        result = replace(result, ending="wall time")
    if folder is not None:
        store(result, folder)
    return result


def work_for(
    study: Study, known: np.ndarray, execution: Execution, spent: Sequence[int]
) -> tuple[float, list[int]]:
    """The work of evaluating the first known point, or else the middle of the box, and the new counts."""
    if study.model is None or study.simulator_name == REFERENCE:
        return math.inf, list(spent)
    point = known[:1] if len(known) else [(study.box.low + study.box.high) / 2]
    with Driver(Task(partial(work_of, study.task.function)), execution, label="Compiling") as driver:
        work = float(driver.map(point).values[0, 0])
    return work if work >= 0 else math.inf, (driver.counts + spent).tolist()


def _begun_again(
    study: Study, changes: Mapping[str, Any], settings: ExploreSettings, folder: RunFolder | None
) -> Study:
    """The study with other solver settings, under which no stored evaluation holds."""
    from viaspace.studies import load_study

    log.warning(
        "libRoadRunner judges too many points otherwise than the simulator '%s'. Starting again with %s.",
        study.simulator_name,
        ", ".join(f"{key} = {value}" for key, value in changes.items()),
    )
    study = load_study(study, changes)
    if folder is not None:
        for journal in folder.path.glob("*.sqlite*"):
            journal.unlink()
        state = {"calibrated": False, "inherited_blocks": 0, "simulators": [study.simulator_name]}
        replace_study(folder, study, settings, **state)
    return study


def calibration_for(
    study: Study, settings: ExploreSettings, execution: Execution, folder: RunFolder | None
) -> Calibration:
    """What the search for the study's best fit may use."""
    starts = study.box.values_of(known_points(settings.start, study.box, study.base))
    return Calibration(execution, folder, CALIBRATION_SHARE * settings.most_evaluations(), starts)


def calibrated_study(
    study: Study, settings: ExploreSettings, execution: Execution, folder: RunFolder | None
) -> tuple[Study, list[int]]:
    """The calibrated study, which is stored before anything is sampled, and the evaluations it took."""
    calibration = calibration_for(study, settings, execution, folder)
    try:
        stated, study = study, study.calibrated(calibration)
    except OutOfTime:
        raise out_of_time(folder) from None
    if folder is None:
        return study, calibration.counts.tolist()
    spent = folder.manifest.get("calibration", calibration.counts.tolist())
    if not folder.manifest.get("calibrated"):
        if study is not stated:
            replace_study(folder, study, settings, calibration=spent)
        folder.update_manifest(calibrated=True, calibration=spent)
    for journal in folder.path.glob("calibration-*.sqlite*"):  # large, and the study now holds their outcome
        journal.unlink()
    return study, spent


def out_of_time(folder: RunFolder | None) -> UserError:
    remedy = f"{command('resume', folder.path)} goes on from here." if folder else "Raise explore.wall_time."
    return UserError(f"The wall time ended during the search for the best fit. {remedy}")


def replace_study(folder: RunFolder, study: Study, settings: ExploreSettings, **manifest: Any) -> None:
    files = study.files(explore=settings.table())
    for name in set(files) - {STUDY}:
        if not folder.has(name):
            folder.write(name, files[name])
    # Either version of the study is accepted while it is replaced, in case this is interrupted.
    inputs = dict.fromkeys(folder.manifest["inputs"] + checksums({STUDY: files[STUDY]}))
    folder.update_manifest(inputs=list(inputs), **manifest)
    folder.write(STUDY, files[STUDY])


def checksums(files: Mapping[str, str | bytes]) -> list[str]:
    contents = {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}
    return [f"{name}:{hashlib.sha256(data).hexdigest()}" for name, data in contents.items()]
