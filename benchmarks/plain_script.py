"""The period cost against a plain libRoadRunner script, over the points of a real run.

python benchmarks/plain_script.py RUN [--points N] [--labels FOLDER]

RUN is a finished `viaspace explore two-loop-oscillator`. FOLDER holds viable.csv and near_misses.csv,
points that an independent solver has labelled.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import roadrunner

import viaspace
from viaspace.driver import Journal


def plain_script(study):
    """What a modeller would write: reset, set, simulate to the horizon, and refine the last peaks."""
    runner = roadrunner.RoadRunner(study.model.sbml)
    runner.timeCourseSelections = ["time", "[Rp]"]

    def cost(point):
        runner.resetAll()
        for name, value in zip(study.box.names, 10**point, strict=True):
            runner[name] = value
        try:
            y = runner.simulate(0, 100, 10001)[:, 1]
        except RuntimeError:
            return np.inf
        peaks = (np.flatnonzero((y[1:-1] > y[:-2]) & (y[1:-1] >= y[2:])) + 1)[-3:]
        if len(peaks) < 3:
            return np.inf
        shift = (y[peaks - 1] - y[peaks + 1]) / (2 * (y[peaks - 1] - 2 * y[peaks] + y[peaks + 1]))
        periods = np.diff(peaks + shift) / 100
        return ((periods[1] - 1) / 0.1) ** 2 if abs(periods[1] / periods[0] - 1) < 1e-3 else np.inf

    return cost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--points", type=int, default=1000)
    parser.add_argument("--labels", type=Path)
    arguments = parser.parse_args()
    study = viaspace.load_study("two-loop-oscillator")
    journal = Journal(arguments.run / "journal.sqlite")
    rows = np.concatenate([rows for rows, _ in journal.blocks(len(journal))])
    costs, seconds = {"viaspace": study.cost, "plain script": plain_script(study)}, {}
    for point in np.random.default_rng(0).permutation(rows)[: arguments.points]:
        for name, cost in costs.items():  # in turn, so that both meet the same load
            began = time.process_time()
            cost(point)
            seconds.setdefault(name, []).append(time.process_time() - began)
    for name, each in seconds.items():
        print(f"{name}: {1e3 * np.mean(each):.2f} ms for each evaluation")
    print(f"{np.sum(seconds['plain script']) / np.sum(seconds['viaspace']):.2f} times faster")
    for name in ("viable", "near_misses") if arguments.labels else ():
        points = pd.read_csv(arguments.labels / f"{name}.csv")[study.box.names].to_numpy()
        share = np.mean([study.cost(point) < study.threshold for point in points])
        print(f"{name}.csv: {share:.2%} of {len(points)} are viable")


if __name__ == "__main__":
    main()
