"""The Python call that simulates a design."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from viaspace.driver import Cluster, Driver, Execution, shared_workers
from viaspace.errors import UserError
from viaspace.metamodelling.archives import read_design, start_folder
from viaspace.metamodelling.contracts import Design
from viaspace.metamodelling.curves import Curves, RunSet
from viaspace.metamodelling.recording import NO_CYCLE, Recording, plan_recording
from viaspace.metamodelling.settings import MetamodelSettings, SweepSettings
from viaspace.metamodelling.solver_noise import spreads
from viaspace.metamodelling.swept import OUTCOMES, USES, Sweep
from viaspace.model import Model, SolverOptions
from viaspace.runs import RunFolder, store
from viaspace.studies import Setup, Study, load_study

MOST_VALUES = 500_000_000  # 4 GB
CALIBRATION_RUNS = 512
REPEATED_RUNS, TIGHTER = 16, 0.01  # to measure the solver's error


def sweep(
    study: str | os.PathLike[str] | Mapping[str, Any] | Study | Model,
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
        A study, or a model for which one is chosen. It needs no cost.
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
    study = load_study(study, {**(settings or {})} | ({} if seed is None else {"sweep.seed": seed}))
    study.section("metamodel", MetamodelSettings)  # a mistake there should not wait for the simulations
    recording = plan_recording(study.setup, study.section("sweep", SweepSettings))
    chosen = recording.settings
    points, uses = _points(study.setup, recording)
    files = study.files(with_cost=False, sweep=chosen.table())
    facts = {"name": study.name, "settings": chosen.table(), "independent": chosen.designs()[0].independent}
    execution = Execution(workers, executor, chosen.timeout)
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
    return _simulate(study, recording, points, uses, facts, files, execution, folder)


def _points(setup: Setup, recording: Recording) -> tuple[np.ndarray, np.ndarray]:
    """The points, and the use of each."""
    settings = recording.settings
    design, test_design = settings.designs()
    test_runs = settings.test_runs or max(settings.runs // 4, 32)
    if (size := (settings.runs + test_runs) * recording.task.width) > MOST_VALUES:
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
    with shared_workers():
        with Driver(
            recording.task, execution, journal=journal, label="Sweeping", total=len(points), block=256
        ) as driver:
            evaluations = driver.map(rows)
        values = evaluations.values
        endings = np.where(values[:, 0] == NO_CYCLE, OUTCOMES.index("no_cycle"), evaluations.status)
        again = np.flatnonzero(endings == 0)[-REPEATED_RUNS:]
        error = _solver_error(study.setup, recording, rows[again], values[again], execution)
    kept = {use: (uses == index) & (endings == 0) for index, use in enumerate(USES)}
    sets: dict[str, Any] = {
        use: RunSet(points[own], _curves(values[own], recording)) for use, own in kept.items()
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


def _curves(values: np.ndarray, recording: Recording) -> Curves:
    courses = values[:, 1:].reshape(len(values), len(recording.variables), len(recording.times))
    periods = values[:, 0] if recording.settings.record == "cycle" else None
    return Curves(courses, recording.variables, recording.times, periods)


def _solver_error(
    setup: Setup, recording: Recording, rows: np.ndarray, values: np.ndarray, execution: Execution
) -> np.ndarray | None:
    """How far tighter tolerances move these runs, apart from what they move all alike."""
    solver, settings = setup.solver or SolverOptions(), recording.settings
    tolerances = {key: TIGHTER * getattr(solver, key) for key in ("relative_tolerance", "absolute_tolerance")}
    try:
        tight = plan_recording(
            replace(setup, solver=solver.model_copy(update=tolerances)),
            settings.model_copy(update={"tolerance": settings.tolerance / 10}),
        )
    except UserError:  # the solver cannot meet those tolerances, which must not cost the sweep
        return None
    with Driver(tight.task, execution, label="Measuring the solver's error") as driver:
        moved = driver.map(rows).values - values
    moved = moved[np.isfinite(moved[:, 1:]).all(axis=1)]
    return spreads(_curves(moved, recording)) if len(moved) > 2 else None
