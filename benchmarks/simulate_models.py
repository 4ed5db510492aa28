"""`simulate` against a tight run with short steps, and then `init`, for each SBML file in a folder.

python benchmarks/simulate_models.py FOLDER [--no-init] [--only TEXT ...]

The tight run is plain libRoadRunner on the file itself, at a relative tolerance of 1e-10 and with at least
5,000 steps. A difference is the largest over all variables, as a share of each one's highest value.
"""

import argparse
import logging
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import numpy as np
import roadrunner

import viaspace

POINTS, STEPS, ALLOWED = 101, 5000, 0.03


def tight_course(file, model, until, relative=1e-10):
    runner = roadrunner.RoadRunner(str(file))
    runner.integrator.setValue("relative_tolerance", relative)
    runner.integrator.setValue("absolute_tolerance", 1e-16)
    runner.integrator.setValue("maximum_time_step", until / STEPS)
    runner.integrator.setValue("maximum_num_steps", 100_000)
    return np.array(runner.simulate(0, until, POINTS, [model.selection(each) for each in model.variables]))


def difference(course, reference):
    peaks = np.abs(reference).max(axis=0)
    return (np.abs(course - reference).max(axis=0) / np.where(peaks > 0, peaks, np.inf)).max(initial=0.0)


def simulated(file):
    model, course = viaspace.load_model(file), viaspace.simulate(file, points=POINTS).to_numpy()
    until = course[-1, 0]
    try:
        reference = tight_course(file, model, until)
        if (gap := difference(course[:, 1:], reference)) <= ALLOWED:
            return "agrees", f"{gap:.1e} up to time {until:g}"
        own = difference(tight_course(file, model, until, 1e-9), reference)
    except RuntimeError as error:
        return "has no tight run", str(error)[:80]
    return "differs", f"{gap:.1%} up to time {until:g}; two tight runs differ by {own:.1%}"


def initialised(file):
    with tempfile.TemporaryDirectory() as folder:
        viaspace.init(file, out=Path(folder, "study.toml"))
    return "is written", ""


def outcome(step, file):
    try:
        return step(file)
    except (viaspace.UserError, viaspace.SimulationFailed) as error:
        return "is refused", str(error)[:200]
    except Exception:
        return "crashes", traceback.format_exc()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-init", action="store_true")
    parser.add_argument("--only", nargs="*", default=[""], help="Parts of the file names.")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    steps = {"simulate": simulated} | ({} if arguments.no_init else {"init": initialised})
    counts = Counter()
    for file in sorted(arguments.folder.rglob("*.xml")):
        for name, step in steps.items() if any(each in file.name for each in arguments.only) else ():
            began = time.process_time()
            verdict, detail = outcome(step, file)
            counts[f"{name} {verdict}"] += 1
            print(f"{file.stem} {name} {verdict} ({time.process_time() - began:.1f} s) {detail}", flush=True)
    print(", ".join(f"{what}: {count}" for what, count in sorted(counts.items())))


if __name__ == "__main__":
    main()
