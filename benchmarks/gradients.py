"""A PEtab likelihood with its gradient, beside AMICI (Fröhlich et al. 2021), which must be installed.

    python benchmarks/gradients.py FOLDER PROBLEM.yaml ...

FOLDER keeps AMICI's compiled models. Both are timed at the same seeded points, within a tenth of a decade
(or of the value, on a linear scale) of the nominal one. AMICI has its default tolerances and forward
sensitivities, and only its simulations are timed. viaspace also forms the Gauss-Newton matrix.
"""

import logging
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import petab.v1 as petab
from amici.importers.petab.v1 import import_petab_problem
from amici.sim.sundials import SensitivityMethod, SensitivityOrder, run_simulations
from amici.sim.sundials.petab.v1 import simulate_petab

import viaspace
from viaspace.exploration.linearising import Linearisation

POINTS = 16


def timed(function, *arguments):
    began = time.process_time()
    return function(*arguments), 1000 * (time.process_time() - began)


def by_amici(path, folder, box, points):
    """Each point's gradient of the negative log-likelihood in the unit cube, and its milliseconds."""
    problem = petab.Problem.from_yaml(path)
    model = import_petab_problem(problem, folder / path.stem, verbose=False)
    solver = model.create_solver()
    solver.set_sensitivity_order(SensitivityOrder.first)
    solver.set_sensitivity_method(SensitivityMethod.forward)
    for values in box.values_of(points):
        given = dict(zip(box.names, values.tolist(), strict=True))
        found = simulate_petab(problem, amici_model=model, solver=solver, problem_parameters=given)
        slopes = np.array([(found["sllh"] or {}).get(name, np.nan) for name in box.names])
        slopes *= -np.where(box.is_log, values * np.log(10), 1.0) * (box.high - box.low)
        yield slopes, timed(run_simulations, model, solver, found["edatas"])[1]


def measured(path, folder):
    study = viaspace.load_study(path)
    box, own = study.box, study.own_point()
    moves = np.random.default_rng(0).uniform(-0.1, 0.1, (POINTS, box.dimension))
    points = (own + moves * np.where(box.is_log, 1.0, own)).clip(box.low, box.high)
    theirs, times = map(np.array, zip(*by_amici(path, folder, box, points), strict=True))
    solved = np.isfinite(theirs).all(axis=1)
    linearised = Linearisation(study.uncalibrated_cost.bind_residuals(study.setup), box).task.function
    rows = np.column_stack([box.to_cube(points), np.ones(POINTS)])[solved]
    linearised(rows)
    answers, together = timed(linearised, rows)
    ours, theirs = answers[:, 1 : 1 + box.dimension] / 2, theirs[solved]
    return {
        "parameters": box.dimension,
        "points": len(rows),
        "amici_ms": times[solved].mean(),
        "alone_ms": np.mean([timed(linearised, row[None])[1] for row in rows]),
        "together_ms": together / len(rows),
        "difference": np.median(np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)),
    }


if __name__ == "__main__":
    logging.disable(logging.ERROR)
    warnings.simplefilter("ignore")
    folder, *paths = map(Path, sys.argv[1:])
    table = pd.DataFrame([measured(path, folder) for path in paths], index=[path.stem for path in paths])
    print(table.to_string(float_format="{:.3g}".format))
    for way in ("alone", "together"):
        print(f"{way}: {np.exp(np.log(table['amici_ms'] / table[f'{way}_ms']).mean()):.1f} times")
