"""The Python call that simulates a design."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from viaspace.driver import Cluster, Driver, Execution, shared_workers
from viaspace.errors import UserError
from viaspace.metamodelling.agreement import checked_solver, tightened
from viaspace.metamodelling.archives import read_design, start_folder
from viaspace.metamodelling.choosing import Source, study_to_sweep
from viaspace.metamodelling.contracts import Design
from viaspace.metamodelling.curves import RunSet
from viaspace.metamodelling.recording import NO_CYCLE, Recording, plan_recording
from viaspace.metamodelling.settings import MetamodelSettings, SweepSettings
from viaspace.metamodelling.solver_noise import measured_error
from viaspace.metamodelling.swept import OUTCOMES, USES, Sweep
from viaspace.model import SolverOptions
from viaspace.runs import RunFolder, store
from viaspace.studies import Setup, Study, load_study

MOST_VALUES = 500_000_000  # 4 GB
CALIBRATION_RUNS = 512
REPEATED_RUNS = 16  # to measure the solver's error


def sweep(
    study: Source,
    *,
    seed: int | None = None,
    workers: int | None = None,
    executor: Cluster | None = None,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Sweep:
    """Simulate a design over a study's parameters.

    Parameters
    ----------
    study : str, path, dict, Study or Model
        A study, which needs no cost. For a model alone, its most influential constants vary around their own
        values, as far as most runs still do what the model does.
    seed : int, optional
        In place of `sweep.seed`.
    workers : int, optional
        The number of processes; by default the usable cores.
    executor : Executor, Dask client or str, optional
        A cluster to simulate on, or its scheduler's address.
    out : str or path, optional
        A new run folder. Without it nothing is written.
    settings : dict, optional
        Study keys, as for `--set`, such as ``{"sweep.runs": 512}``.

    Returns
    -------
    Sweep
        The runs to train on and those held out, each with `points` and `curves`.

    Examples
    --------
    >>> import viaspace
    >>> study = {"model": "A -> ; k * A; A = 1; k = 1", "parameters": {"k": {"range": [0.1, 2]}},
    ...          "sweep": {"runs": 32, "until": 2, "points": 5}}
    >>> viaspace.sweep(study, workers=1).training.curves.values.shape
    (32, 1, 5)
    """
    settings = {**(settings or {})} | ({} if seed is None else {"sweep.seed": seed})
    with shared_workers():
        study = study_to_sweep(study, settings, workers=workers, executor=executor)
        study.section("metamodel", MetamodelSettings)  # a mistake there should not wait for the simulations
        recording = plan_recording(study.setup, study.section("sweep", SweepSettings))
        chosen = recording.settings
        points, uses = _points(study.setup, recording)
        execution = Execution(workers, executor, chosen.timeout)
        study, facts = _checked(study, recording, points, execution)
        files = study.files(with_cost=False, sweep=chosen.table())
        facts |= {
            "name": study.name,
            "settings": chosen.table(),
            "independent": chosen.designs()[0].independent,
        }
        if out is None:
            return _simulate(study, recording, points, uses, facts, files, execution, None)
        folder = start_folder(out, files, facts, points, uses)
        with folder.writing():
            return _simulate(study, recording, points, uses, facts, files, execution, folder)


def continue_sweep(folder: RunFolder, workers: int | None, executor: Cluster | None) -> Sweep:
    points, uses, facts, files = read_design(folder)
    study = load_study(folder.path / "study.toml")
    recording = plan_recording(study.setup, study.section("sweep", SweepSettings))
    execution = Execution(workers, executor, recording.settings.timeout)
    with shared_workers():
        if "simulator" not in facts:  # a release that had only libRoadRunner began it
            study, found = _checked(study, recording, points, execution)
            facts = facts | found
        result = _simulate(study, recording, points, uses, facts, files, execution, folder)
    folder.update_manifest(facts=facts)
    return result


def _checked(
    study: Study, recording: Recording, points: np.ndarray, execution: Execution
) -> tuple[Study, dict[str, Any]]:
    """The study on a simulator that libRoadRunner agrees with."""
    given = study.setup.solver or SolverOptions()
    solver, found = checked_solver(study.setup, recording, study.box.values_of(points), execution)
    changed = {f"simulation.{key}": value for key, value in solver if value != getattr(given, key)}
    return load_study(study, changed), found


def _points(setup: Setup, recording: Recording) -> tuple[np.ndarray, np.ndarray]:
    """The points, and the use of each."""
    settings = recording.settings
    design, test_design = settings.designs()
    test_runs = settings.test_runs or max(settings.runs // 4, 32)
    if (size := (settings.runs + test_runs) * recording.width) > MOST_VALUES:
        raise UserError(
            f"This sweep would hold {size:,} values, and the limit is {MOST_VALUES:,}. "
            "Lower sweep.runs or sweep.points, or name fewer sweep.variables."
        )
    rng, test_rng = np.random.default_rng(settings.seed).spawn(2)
    random = test_rng.random((test_runs, setup.box.dimension))
    if test_design is None and not design.independent:
        cube = test_rng.permutation(_drawn(design, settings.runs + test_runs, setup, rng))
        parts = np.split(cube, [len(cube) * settings.runs // (settings.runs + test_runs)])
    elif test_design is None:
        parts = [_drawn(design, settings.runs, setup, rng), random]
    else:
        cube, test = (
            _drawn(design, settings.runs, setup, rng),
            _drawn(test_design, test_runs, setup, test_rng),
        )
        seen = {row.tobytes() for row in cube}
        parts = [cube, test[[row.tobytes() not in seen for row in test]]]
        if len(parts[1]) < 2:
            raise UserError("sweep.test_design gives only points that are trained on. Remove or change it.")
        if test_design.independent:  # intervals must hold between its levels too
            parts.append(random[:CALIBRATION_RUNS])
    return setup.box.from_cube(np.vstack(parts)), np.repeat(range(len(parts)), list(map(len, parts)))


def _drawn(design: Design, runs: int, setup: Setup, rng: np.random.Generator) -> np.ndarray:
    """The design's distinct points: a repeat would be the same simulation, and flatter cross-validation."""
    cube = np.asarray(design.draw(runs, setup, rng), float)
    if cube.ndim != 2 or cube.shape[1] != setup.box.dimension or not ((cube >= 0) & (cube <= 1)).all():
        raise ValueError(
            f"The design '{design.name}' must give rows of {setup.box.dimension} numbers from 0 to 1."
        )
    return cube[np.sort(np.unique(cube, axis=0, return_index=True)[1])]


def _simulate(
    study: Study,
    recording: Recording,
    points: np.ndarray,
    uses: np.ndarray,
    facts: Mapping[str, Any],
    files: Mapping[str, str | bytes],
    execution: Execution,
    folder: RunFolder | None,
) -> Sweep:
    journal, rows = folder.journal() if folder else None, study.box.values_of(points)
    task = recording.task(study.setup)
    with Driver(task, execution, journal=journal, label="Sweeping", total=len(points), block=256) as driver:
        evaluations = driver.map(rows)
    values = evaluations.values
    endings = np.where(values[:, 0] == NO_CYCLE, OUTCOMES.index("no_cycle"), evaluations.status)
    again = np.flatnonzero(endings == 0)[-REPEATED_RUNS:]
    error = _solver_error(study.setup, recording, rows[again], values[again], execution)
    kept = {use: (uses == index) & (endings == 0) for index, use in enumerate(USES)}
    sets: dict[str, Any] = {
        use: RunSet(points[own], recording.curves(values[own])) for use, own in kept.items()
    }
    result = Sweep(
        **facts,
        **sets,
        box=study.box,
        tried=points,
        uses=uses,
        endings=endings,
        files=files,
        folder=folder.path if folder else None,
        solver_error=error,
    )
    if folder is not None:
        store(result, folder)
        folder.journal().unlink()  # it is as large as the result, and now holds nothing more
    return result


def _solver_error(
    setup: Setup, recording: Recording, rows: np.ndarray, values: np.ndarray, execution: Execution
) -> np.ndarray | None:
    """How far tighter tolerances move these runs, apart from what they move all alike."""
    tight = replace(setup, solver=tightened(setup.solver or SolverOptions()))
    task = recording.task(tight, recording.settings.tolerance / 10)
    with Driver(task, execution, label="Measuring the solver's error") as driver:
        moved = driver.map(rows).values - values
    moved = moved[recording.has_result(moved)]
    return measured_error(recording.curves(moved)) if len(moved) > 2 else None
