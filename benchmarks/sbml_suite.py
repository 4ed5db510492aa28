"""The time-course cases of the SBML Test Suite, as they are and with every parameter varied to its own value.

python benchmarks/sbml_suite.py FOLDER [--simulator NAME] [--every N] [--cases 00001 ...]

FOLDER holds one folder for each case, as cases/semantic of https://github.com/sbmlteam/sbml-test-suite does.
"""

import argparse
import logging
from collections import Counter
from pathlib import Path

import numpy as np

from viaspace import SimulationFailed, UserError
from viaspace.model import Simulator, SolverOptions, load_model
from viaspace.plugins import build

WAYS = ("as it is", "varied")


def read_case(folder):
    lines = (folder / f"{folder.name}-settings.txt").read_text().splitlines()
    settings = {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
    for key in ("variables", "amount", "concentration"):
        settings[key] = settings.get(key, "").replace(",", " ").split()
    published = np.loadtxt(folder / f"{folder.name}-results.csv", delimiter=",", skiprows=1, ndmin=2)
    return max(folder.glob("*-sbml-l?v?.xml")), settings, published[:, 1:]


def course(compiled, values, settings):
    """The suite asks for each species as an amount or a concentration, whatever its symbol means."""
    model, variables = compiled.model, settings["variables"]
    document = model.document()
    homes = {each.getId(): each.getCompartment() for each in document.getModel().getListOfSpecies()}
    powers = {
        name: model.quantities[name].is_concentration - (name in settings["concentration"])
        for name in variables
        if name in homes and name in settings["amount"] + settings["concentration"]
    }
    names = list(dict.fromkeys([*variables, *(homes[name] for name, power in powers.items() if power)]))
    times = float(settings["start"]) + np.linspace(0, float(settings["duration"]), int(settings["steps"]) + 1)
    shape = (len(times), len(names))
    rows = compiled.evaluate(values[None], lambda runs: runs.sample(times, names), shape, strict=True)[0]
    read = dict(zip(names, rows.T, strict=True))
    return np.transpose([read[n] * (read[homes[n]] ** powers[n] if powers.get(n) else 1) for n in variables])


def verdict(folder, way, simulator, solver):
    """One of right, wrong, refused and declined, and why."""
    file, settings, published = read_case(folder)
    try:
        model = load_model(file)
        if reason := simulator.declines(model):
            return "declined", reason
        kinds = ("parameter", "local parameter") if way == "varied" else ()
        free = [q for q in model.quantities.values() if q.set_by in ("value", "initial assignment")]
        varied = [each.name for each in free if each.kind in kinds]
        values = Simulator(model).own_values(varied) if varied else np.empty(0)
        found = course(simulator.compile(model, varied, {}, solver), values, settings)
    except UserError as error:
        return "refused", str(error).replace(file.stem, "It")
    except SimulationFailed as error:
        is_finite = np.isfinite(published).all() and "not a number" not in str(error)
        return ("wrong", str(error)) if is_finite else ("refused", "A value is not finite.")
    allowed = float(settings["absolute"]) + float(settings["relative"]) * np.abs(published)
    excess = (np.abs(found - published) / np.maximum(allowed, 1e-300)).max()
    return ("right", "") if excess <= 1 else ("wrong", f"{excess:.3g} times the tolerance")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--simulator", default="roadrunner")
    parser.add_argument("--every", type=int, default=1, help="Run only every Nth case.")
    parser.add_argument("--cases", nargs="*")
    parser.add_argument("--relative-tolerance", type=float, default=SolverOptions().relative_tolerance)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    simulator = build("simulator", arguments.simulator, "simulation")
    solver = SolverOptions(relative_tolerance=arguments.relative_tolerance)
    cases = arguments.cases or sorted(each.name for each in arguments.folder.iterdir() if each.is_dir())
    counts = {way: Counter(dict.fromkeys(("right", "wrong", "refused", "declined"), 0)) for way in WAYS}
    for case in cases[:: arguments.every]:
        for way in WAYS:
            kind, reason = verdict(arguments.folder / case, way, simulator, solver)
            counts[way][kind] += 1
            if kind != "right":
                print(f"{case} {way}: {kind}. {reason}", flush=True)
    for way, count in counts.items():
        print(f"{way}: " + ", ".join(f"{number} {kind}" for kind, number in count.items()))


if __name__ == "__main__":
    main()
