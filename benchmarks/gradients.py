"""A PEtab likelihood with its gradient, beside AMICI (Fröhlich et al. 2021), which must be installed.

    python benchmarks/gradients.py MODELS FOLDER ... [--only NAME ...]

MODELS keeps AMICI's compiled models. Both tools get the same seeded points, within a tenth of a decade (or of
the value, on a linear scale) of the nominal one, where AMICI can solve the model.
The reference is AMICI at a relative tolerance of 1e-11.
Each tool then loosens its tolerances as far as the accuracy allows, and AMICI takes the quickest of its
methods. Its time is its own count of CPU time, without Python. Ours includes the Gauss-Newton matrix.
"""

import argparse
import itertools
import logging
import time
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import petab.v1 as petab
from amici.importers.petab.v1 import import_petab_problem
from amici.sim import sundials
from amici.sim.sundials.petab.v1 import create_edatas, simulate_petab
from amici.sim.sundials.petab.v1._parameter_mapping import create_parameter_mapping
from fit_peer import timed
from fit_problems import problems

import viaspace
from viaspace.exploration import Squares
from viaspace_plugins.costs.fitting.legs import DIFFERENCE

POINTS, REPEATS = 8, 3
PATIENCE = 1  # seconds for one of AMICI's simulations
HOPELESS = 10  # times slower at one point than the best way so far; tighter tolerances are then not tried
ACCURACY = 1e-3  # at every point, of the value and of the gradient, as a share of its size
RELATIVE = 10.0 ** -np.arange(3, 12)
ABSOLUTE = (1.0, 1e-4, 1e-8)  # as shares of the relative tolerance; the last is AMICI's default


class Answers(NamedTuple):
    values: np.ndarray
    """Negative log-likelihoods."""
    gradients: np.ndarray
    """In the unit cube."""
    milliseconds: float
    """For each point."""

    def error(self, reference):
        values, gradients = (each[: len(self.values)] for each in reference[:2])
        misses = np.linalg.norm(self.gradients - gradients, axis=1) / np.linalg.norm(gradients, axis=1)
        return np.max([misses, np.abs(self.values / values - 1)])


class Amici:
    def __init__(self, path, models, box):
        self.problem, self.box = petab.Problem.from_yaml(path), box
        self.model, self.compiling = timed(
            import_petab_problem, self.problem, models / path.stem, verbose=False
        )
        conditions = self.problem.get_simulation_conditions_from_measurement_df()
        self.prepared = {
            "parameter_mapping": create_parameter_mapping(self.problem, conditions, True, self.model),
            "edatas": create_edatas(self.model, self.problem, conditions),
        }
        self.rests = ["integrationOnly", "integrateIfNewtonFails"][: conditions.shape[1]]

    def __call__(self, method, rest, points, relative, absolute):
        self.model.set_steady_state_computation_mode(sundials.SteadyStateComputationMode[rest])
        self.model.set_steady_state_sensitivity_mode(sundials.SteadyStateSensitivityMode[rest])
        solver, box, rows = self.model.create_solver(), self.box, []
        solver.set_sensitivity_order(sundials.SensitivityOrder.first)
        solver.set_sensitivity_method(sundials.SensitivityMethod[method])
        solver.set_return_data_reporting_mode(sundials.RDataReporting.likelihood)
        solver.set_max_steps(10**6)
        solver.set_max_time(PATIENCE)
        solver.set_newton_max_steps(0 if rest == "integrationOnly" else 40)
        for part in ("", "_quadratures"):
            getattr(solver, f"set_relative_tolerance{part}")(relative)
            getattr(solver, f"set_absolute_tolerance{part}")(absolute)
        for values in box.values_of(points):
            given = dict(zip(box.names, values.tolist(), strict=True))
            found = simulate_petab(
                self.problem, amici_model=self.model, solver=solver, problem_parameters=given, **self.prepared
            )
            slopes = np.array([(found["sllh"] or {}).get(name, np.nan) for name in box.names])
            slopes *= -np.where(box.is_log, values * np.log(10), 1.0) * (box.high - box.low)
            rows.append((-found["llh"], slopes, sum(each.cpu_time_total for each in found["rdatas"])))
        values, gradients, times = map(np.array, zip(*rows, strict=True))
        return Answers(values, gradients, times.mean())


def by_viaspace(study, batch, points, relative, absolute):
    tolerances = {"relative_tolerance": relative, "absolute_tolerance": absolute}
    likelihood = study.uncalibrated_cost.likelihood(study.setup)
    residuals = likelihood.with_solver(study.setup.solver.model_copy(update=tolerances)).residuals()

    def linearised(cube):
        terms, slopes = Squares(residuals, study.box, DIFFERENCE).jacobians(cube)
        weights = np.where(np.arange(residuals.width) < residuals.count, terms, 1)
        return residuals.costs(terms) / 2, (slopes @ weights[..., None])[..., 0], slopes @ slopes.mT

    batches = np.split(study.box.to_cube(points), max(len(points) // batch, 1))
    linearised(batches[0])
    began = time.process_time()
    values, gradients, _ = map(np.concatenate, zip(*map(linearised, batches), strict=True))
    return Answers(values, gradients, 1000 * (time.process_time() - began) / len(points))


def quickest(ways, points, reference):
    """The quickest of some ways, each at its loosest tolerances that are accurate; and its milliseconds."""
    least, label, chosen = np.inf, "never accurate", None
    for (name, way), share in itertools.product(ways.items(), ABSOLUTE):
        for relative in RELATIVE:
            tried = partial(way, relative=relative, absolute=share * relative)
            if (first := tried(points[:1])).milliseconds > HOPELESS * min(least, reference.milliseconds):
                break
            if first.error(reference) < ACCURACY and (found := tried(points)).error(reference) < ACCURACY:
                if found.milliseconds < least:
                    least, chosen = found.milliseconds, tried
                    label = f"{name}, {relative:.0e} and {share * relative:.0e}: {found.error(reference):.0e}"
                break
    return label, min(chosen(points).milliseconds for _ in range(REPEATS)) if chosen else np.nan


def measured(path, models):
    study = viaspace.load_study(path)
    box, own = study.box, study.own_point()
    moves = np.random.default_rng(0).uniform(-0.1, 0.1, (10 * POINTS, box.dimension))
    drawn = (own + moves * np.where(box.is_log, 1.0, own)).clip(box.low, box.high)
    amici, compiling = Amici(path, models, box), timed(by_viaspace, study, 1, own[None], 1e-3, 1e-3)[1]
    careful = partial(amici, "forward", "integrationOnly")
    solvable = (each for each in drawn if np.isfinite(careful(each[None], 1e-8, 1e-12).gradients).all())
    points = np.array([*itertools.islice(solvable, POINTS)])
    reference = careful(points, 1e-11, 1e-14)
    if not np.isfinite(reference.gradients).all():
        raise SystemExit(f"AMICI gives no reference for {path.stem}.")
    methods = itertools.product(["forward", "adjoint"], amici.rests)
    row = {"parameters": box.dimension, "amici_compile_s": amici.compiling, "compile_s": compiling}
    for name, ways in {
        "amici": {" ".join(each): partial(amici, *each) for each in methods},
        "alone": {"vector": partial(by_viaspace, study, 1)},
        "together": {"vector": partial(by_viaspace, study, POINTS)},
    }.items():
        label, row[f"{name}_ms"] = quickest(ways, points, reference)
        print(f"{path.stem}, {name}: {row[f'{name}_ms']:.3g} ms ({label})", flush=True)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", type=Path)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="The beginnings of the problems' names.")
    options = parser.parse_args()
    logging.disable(logging.ERROR)
    warnings.simplefilter("ignore")
    paths = problems(options.folders, options.only)
    table = pd.DataFrame([measured(path, options.models) for path in paths], [path.stem for path in paths])
    print(table.to_string(float_format="{:.3g}".format))
    for way in ("alone", "together"):
        print(f"{way}: {np.exp(np.log(table['amici_ms'] / table[f'{way}_ms']).mean()):.1f} times")
