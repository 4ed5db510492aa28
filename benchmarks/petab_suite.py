"""PEtab problems at their nominal values, against the likelihoods and simulations published with them.

python benchmarks/petab_suite.py FOLDER ... [--simulator NAME] [--only TEXT ...]

Every problem under the folders is run: those of the PEtab test suite (Schmiester et al. 2021),
and those of the benchmark collection (Hass et al. 2019). The suite states each likelihood with a tolerance.
The collection gives simulated data, whose likelihood the petab library works out. It exits 1 if a problem
fails, or misses a stated likelihood.
"""

import argparse
import logging
import math
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import petab.v1 as petab
import yaml

import viaspace

# From the tests of AMICI (Fröhlich et al. 2021), for two problems whose simulated data give no likelihood:
# Zheng's are copies of the measurements, and Sneyd's do not pair with them.
STATED = {"Sneyd_PNAS2002": -319.791778, "Zheng_PNAS2012": -278.333533}


def problems(folder):
    """The suite's files are named after their folder with an underscore, and the collection's without."""
    for path in sorted(folder.rglob("*.yaml")):
        if path.stem.lstrip("_") == path.parent.name:
            yield path


def read(path):
    return yaml.safe_load(path.read_text("utf-8"))


def published(path):
    """The negative log-likelihood, its tolerance if one is stated, and the simulations, row for row."""
    if (solution := path.with_name(f"{path.stem}_solution.yaml")).exists():
        stated = read(solution)
        simulated = pd.read_csv(path.with_name(stated["simulation_files"][0]), sep="\t")
        return -stated["llh"], stated["tol_llh"], simulated["simulation"].to_numpy()
    if path.stem in STATED:
        return STATED[path.stem], 1e-3, None
    listed = read(path)
    listed["problems"][0].pop("visualization_files", None)
    problem = petab.Problem.from_yaml(listed, base_path=str(path.parent))
    measured = problem.measurement_df.reset_index(drop=True)
    table = pd.read_csv(path.with_name(f"simulatedData_{path.stem}.tsv"), sep="\t")
    table = table.rename(columns={"simulationCondition": "simulationConditionId"})  # as Raia has it
    values = table["simulation" if "simulation" in table else "measurement"].set_axis(keys(table))
    values = values.reindex(keys(measured)).to_numpy()
    if np.isnan(values).any() or np.allclose(values, measured["measurement"]):  # other rows, or mere copies
        return math.nan, math.nan, None
    return likelihood_of(problem, values), math.nan, values


def keys(table):
    """What pairs a simulation with its measurement. Rows that are alike are paired in their order."""
    names = ["observableId", "simulationConditionId", "time"]
    cells = table[names].astype({"time": float}).round({"time": 6})
    cells["observableId"] = cells["observableId"].str.partition("__")[0]  # as the library flattens them
    return pd.MultiIndex.from_frame(cells.assign(repeat=cells.groupby(names).cumcount()))


def likelihood_of(problem, simulations):
    """By the library, which would pair rows by their cells; a column of row numbers keeps them apart."""
    measured = problem.measurement_df.reset_index(drop=True).assign(replicateId=range(len(simulations)))
    simulated = measured.drop(columns="measurement").assign(simulation=simulations)
    try:
        return -petab.calculate_llh(measured, simulated, problem.observable_df, problem.parameter_df)
    except ValueError:  # it cannot work out a noise formula that reads the model's states
        return math.nan


def checked(path, simulator):
    study = viaspace.load_study(path, {"simulation.use": simulator})
    likelihood = study.uncalibrated_cost.likelihood(study.setup)
    values = np.array([study.setup.own_value(name) for name in study.box.names])
    simulations = likelihood.fitted(values[None], strict=True).simulated[0]
    began = time.process_time()
    ours = likelihood(values) / 2
    row = {"parameters": len(values), "ms": 1000 * (time.process_time() - began), "ours": ours}
    row["published"], tolerance, theirs = published(path)
    row["difference"] = ours - row["published"]
    if theirs is not None:
        largest = pd.Series(np.abs(theirs)).groupby(likelihood.measurements.observable).transform("max")
        row["simulations"] = (np.abs(simulations - theirs) / largest).max()
    return row | {
        "verdict": "wrong"
        if abs(row["difference"]) > tolerance
        else "ran"
        if math.isnan(tolerance)
        else "right"
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--simulator", default="roadrunner")
    parser.add_argument("--only", nargs="+", default=[""], help="Parts of the problems' names.")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    rows = {}
    for path in (each for folder in options.folders for each in problems(folder)):
        if any(part in path.stem for part in options.only):
            name = f"{path.parent.name} (format {str(read(path)['format_version'])[0]})"
            try:
                rows[name] = checked(path, options.simulator)
            except (viaspace.UserError, viaspace.SimulationFailed) as error:
                print(f"{name}: {error}", file=sys.stderr)
                rows[name] = {"verdict": "failed"}
    if not rows:
        parser.error("Those folders hold no such PEtab problem.")
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(
        "Negative log-likelihoods. `simulations` is the largest error as a share of an observable's maximum."
    )
    print(table.to_string(na_rep="", float_format="{:.7g}".format))
    return int(table["verdict"].isin(["wrong", "failed"]).any())


if __name__ == "__main__":
    sys.exit(main())
