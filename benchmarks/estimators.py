"""The default, the published pipeline, the baselines and the peers, on the same costs and seeds.

python benchmarks/estimators.py [SUITE ...] [--methods ...] [--seeds N] [--log FILE]

  peers      every method on every problem, three seeds
  coverage   the default on the known-volume problems, 30 seeds
  dimension  the default on shells of 5 to 50 dimensions
  oscillator the default on the oscillator, 20 seeds
  figure6    OEAMC and MEBS, alone and together, against dimension (Zamora-Sillero et al. 2011, Figure 6)

--seeds takes only the first N of each. Runs already in the --log are not repeated. Every run uses one core.
"""

import argparse
import json
import math
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from threadpoolctl import threadpool_limits

import viaspace
from viaspace_models import problems

BUDGET, WANTED = 600_000, 0.05
OSCILLATOR_FRACTION = 1.020e5 / (6**10 * 9**2)  # from 1e9 uniform points and an independent solver
ONE_START = {"use": "oeamc", "separate_starts": False}
PIPELINES = {
    "default": {},
    "published": {"sampler": ["oeamc", "mebs"], "estimator": "ellipsoids"},
    "gaussian": {"sampler": "gaussian", "estimator": "ellipsoids"},
    "uniform": {"sampler": "uniform", "estimator": "uniform"},
}
FIGURE_6 = {
    "oeamc": {"sampler": ONE_START, "estimator": "ellipsoids"},
    "mebs": {"sampler": "mebs", "estimator": "ellipsoids"},
    "oeamc+mebs": {"sampler": [ONE_START, "mebs"], "estimator": "ellipsoids"},
}
TOO_DEAR = ("oscillator", "dynesty")  # its live points must all be finite, which takes most of the budget
PEERS = {"nautilus": peers.nautilus, "dynesty": peers.dynesty}


@dataclass
class Problem:
    name: str
    cost: object
    dimension: int
    log_fraction: float
    minor: object = None
    """Picks the points of a small part that is easily missed."""
    live_points: int = 200
    start: object = None


def known(problem, name=None, minor=None):
    log_fraction = math.log(problem.volume) - problem.dimension * math.log(20)
    name = name or f"{problem.name} {problem.dimension}"
    return Problem(name, lambda cube: problem.costs(20 * cube - 10), problem.dimension, log_fraction, minor)


def shells(dimension, count=1):
    return known(problems.Shells(dimension=dimension, count=count), f"{count} shell {dimension:2d}")


def known_problems():
    balls = known(problems.TwoBalls(), minor=lambda cube: cube[:, 0] > 0.5)
    return [
        shells(10),
        balls,
        *map(known, (problems.Banana(), problems.SloppyEllipsoid(), problems.CutBall())),
    ]


def oscillator():
    """From the model's own values, as `viaspace explore` begins."""
    study = viaspace.load_study("two-loop-oscillator")
    return Problem(
        "oscillator",
        lambda cube: study.costs(study.box.from_cube(cube)),
        12,
        math.log(OSCILLATOR_FRACTION),
        lambda cube: cube[:, 11] < 2 / 3,
        2000,
        study.box.to_cube(study.own_point()),
    )


def measure(problem, method, seed):
    calls, cost_seconds, minor = 0, 0.0, math.nan

    def counted(cube):
        nonlocal calls, cost_seconds
        began = time.process_time()
        costs = problem.cost(cube)
        calls, cost_seconds = calls + len(cube), cost_seconds + time.process_time() - began
        return costs

    began, began_wall = time.process_time(), time.perf_counter()
    if method in PEERS:
        log_fraction, stated = PEERS[method](counted, problem.dimension, seed, BUDGET, problem.live_points)
    else:
        settings = (PIPELINES | FIGURE_6)[method] | {"budget": BUDGET, "points": 0, "vectorized": True}
        result = viaspace.explore(
            counted, [(0, 1)] * problem.dimension, 1, problem.start, WANTED, seed, **settings
        )
        log_fraction, stated = result.log_fraction, result.rel_error
        if problem.minor and len(result.weights):
            minor = np.average(problem.minor(result.weighted_points), weights=result.weights)
    return {
        "evaluations": calls,
        "wall": time.perf_counter() - began_wall,
        "own_cpu": time.process_time() - began - cost_seconds,
        "error": math.expm1(np.nan_to_num(log_fraction, nan=-np.inf) - problem.log_fraction),
        "stated": float(stated),
        "minor": minor,
    }


def jobs(suite, methods):
    if suite == "peers":
        return [
            (p, m, s)
            for p in (*known_problems(), oscillator())
            for m in methods
            if (p.name, m) != TOO_DEAR
            for s in (1, 2, 3)
        ]
    if suite == "coverage":
        chosen = [*known_problems(), shells(5), shells(10, count=2)]
        return [(problem, "default", seed) for seed in range(101, 131) for problem in chosen]
    if suite == "dimension":
        return [(shells(d), "default", seed) for d in (5, 10, 20, 30, 50) for seed in (1, 2, 3)]
    if suite == "oscillator":
        problem = oscillator()
        return [(problem, "default", seed) for seed in range(201, 221)]
    return [(shells(d, n), m, 1) for n in (1, 2) for d in (2, 5, 10, 15) for m in (*FIGURE_6, "gaussian")]


def summary(runs):
    runs = runs.assign(covered=runs.error.abs() < 2 * runs.stated * (1 + runs.error))
    table = runs.groupby(["problem", "method"]).agg(
        runs=("error", "size"),
        evaluations=("evaluations", "median"),
        wall=("wall", "median"),
        own_cpu=("own_cpu", "median"),
        mean_error=("error", "mean"),
        rms_error=("error", lambda error: np.sqrt((error**2).mean())),
        stated=("stated", "mean"),
        covered=("covered", "mean"),
        least_minor=("minor", "min"),
    )
    # The error falls with the root of the evaluations, at best. Nothing is credited for passing the mark.
    table["to_5_percent"] = table.evaluations * np.maximum(table.rms_error / WANTED, 1) ** 2
    return table.to_string(float_format="{:.3g}".format) + f"\ncovered in all: {runs.covered.mean():.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "suites", nargs="*", default=["peers", "coverage", "dimension", "oscillator", "figure6"]
    )
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--methods", nargs="+", default=[*PIPELINES, *PEERS])
    parser.add_argument("--log", type=Path)
    arguments = parser.parse_args()
    logged = arguments.log.read_text().splitlines() if arguments.log and arguments.log.exists() else []
    done = {(run["problem"], run["method"], run["seed"]): run for run in map(json.loads, logged)}
    for suite in arguments.suites:
        runs, chosen = [], jobs(suite, arguments.methods)
        seeds = sorted({seed for _, _, seed in chosen})[: arguments.seeds]
        for problem, method, seed in (job for job in chosen if job[2] in seeds):
            if not (run := done.get((problem.name, method, seed))):
                run = {"problem": problem.name, "method": method, "seed": seed} | measure(
                    problem, method, seed
                )
                if arguments.log:
                    with arguments.log.open("a") as log:
                        print(json.dumps(run), file=log)
            runs.append(run)
        print(f"\n{suite}\n{summary(pd.DataFrame(runs))}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
