"""A sweep on another simulator has a sample of its runs checked by libRoadRunner before it starts."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from viaspace.driver import Driver, Evaluations, Execution
from viaspace.metamodelling.recording import Recording
from viaspace.model import SolverOptions
from viaspace.plugins import build
from viaspace.studies import Setup

REFERENCE = "roadrunner"
CHECKED = 32
ALLOWED = 1 / 16  # of the checked runs may differ, as near a bifurcation any two solvers do
CLOSE = 0.01  # of a variable's spread between runs; such an error costs 0.0001 of an R²
CLEARLY = 10  # times what tighter tolerances move libRoadRunner itself
TIGHTER = 0.01
log = logging.getLogger("viaspace")


def checked_solver(
    setup: Setup, recording: Recording, rows: np.ndarray, execution: Execution
) -> tuple[SolverOptions, dict[str, Any]]:
    """The study's solver if it agrees; or else tighter tolerances, or libRoadRunner. And what was found."""
    given = setup.solver or SolverOptions()
    name = build("simulator", given.use, "simulation").chosen(setup.require_model()).name
    if name == REFERENCE:
        return given, {"simulator": name, "agreement": None}
    rows = rows[np.random.default_rng(recording.settings.seed).permutation(len(rows))[:CHECKED]]

    def simulated(solver: SolverOptions, which: np.ndarray) -> Evaluations:
        task = recording.task(replace(setup, solver=solver))
        with Driver(task, execution, label="Checking against libRoadRunner") as driver:
            return driver.map(which)

    judge = given.model_copy(update={"use": REFERENCE})
    reference = simulated(judge, rows)
    allowed = _allowed(reference.values, recording)
    for solver in (given, tightened(given)):
        own = simulated(solver, rows).values
        doubtful = np.flatnonzero(
            reference.ok & (_distances(own, reference.values, recording) > allowed).any(1)
        )
        differing = 0
        if len(doubtful):
            tight = simulated(tightened(judge), rows[doubtful])
            truth = np.where(tight.ok[:, None], tight.values, reference.values[doubtful])
            doubt = CLEARLY * _distances(reference.values[doubtful], truth, recording)
            differing = int((_distances(own[doubtful], truth, recording) > allowed + doubt).any(axis=1).sum())
        found = {"checked": int(reference.ok.sum()), "differing": differing}
        if differing <= ALLOWED * len(rows):
            return solver, {"simulator": name, "agreement": found}
        way = "tolerances 100 times tighter" if solver is given else "libRoadRunner"
        log.warning(f"libRoadRunner disagrees on {differing} of {len(rows)} runs, so the sweep uses {way}.")
    return judge, {"simulator": REFERENCE, "agreement": found}


def tightened(solver: SolverOptions) -> SolverOptions:
    keys = ("relative_tolerance", "absolute_tolerance")
    return solver.model_copy(update={key: TIGHTER * getattr(solver, key) for key in keys})


def _allowed(values: np.ndarray, recording: Recording) -> np.ndarray:
    """For each variable, and last for any period. One that hardly varies is measured by its size."""
    if not (kept := recording.has_result(values)).any():
        return np.zeros(1)
    courses = recording.curves(values[kept]).with_period().values
    spreads, sizes = np.sqrt(courses.var(axis=0).mean(axis=1)), np.abs(courses).max(axis=(0, 2))
    return CLOSE * (spreads + CLOSE * sizes + 1e-9 * sizes.max())


def _distances(values: np.ndarray, others: np.ndarray, recording: Recording) -> np.ndarray:
    """Runs × variables: the root mean square over time; infinite where only one of the two has a result."""
    kept, also = recording.has_result(values), recording.has_result(others)
    with np.errstate(invalid="ignore", over="ignore"):
        distances = np.sqrt(np.square(recording.curves(values - others).with_period().values).mean(axis=2))
    return np.where((kept & also)[:, None], distances, np.where(kept == also, 0, np.inf)[:, None])
