"""Parameters from measured series of the Drosophila clock: how often the intervals hold the truth.

    python benchmarks/metamodel_measured.py MODEL

MODEL is BIOMD0000000016 or its file. Every series is a fresh simulation by libRoadRunner.
"""

import sys
import time

import numpy as np
import pandas as pd

import viaspace

RUNS = 300
RANGES = {"rM.Vs": (0.65, 0.95), "rM.KI": (0.7, 1.4), "rmRNAd.Vm": (0.5, 0.75), "rVd.Vd": (0.7, 1.2)}
VARIABLES = ["M", "Pn"]

study = {"model": sys.argv[1], "parameters": {name: list(each) for name, each in RANGES.items()}}
sweep = viaspace.sweep(study, workers=1)
simulator, rng = viaspace.load_study(study).setup.simulator(), np.random.default_rng(1)
fresh = viaspace.sweep(study, seed=1, workers=1, settings={"sweep.runs": 4, "sweep.test_runs": RUNS})
truth = pd.DataFrame(fresh.box.values_of(fresh.test.points), columns=fresh.box.names)


def series(times, start, noise, count):
    """`start` draws the time at which a run's first sample is taken."""
    tables = []
    for run, row in truth[:count].iterrows():
        asked = start() + times
        values = simulator.evaluate(row.to_numpy(), lambda each, asked=asked: each.sample(asked, VARIABLES))
        values *= rng.normal(1, noise, values.shape)
        tables.append(pd.DataFrame(values, columns=VARIABLES).assign(time=times, run=run))
    return tables


def score(title, fitted, tables):
    began = time.process_time()
    got = pd.concat([fitted.predict(each) for each in tables], ignore_index=True)
    true = truth[: len(got)]
    inside = [true[name].between(got[f"{name}_low"], got[f"{name}_high"]).mean() for name in true]
    errors = (got[list(true)] / true - 1).abs().median()
    print(
        f"{title}: {len(got)} series; inside {np.round(inside, 3)}, mean {np.mean(inside):.3f}; median error "
        f"{errors.round(4).tolist()}; flagged {got['outside'].mean():.1%}; "
        f"{time.process_time() - began:.1f} s",
        flush=True,
    )


def settled():
    return rng.uniform(1500, 1600)


two_days, uneven = np.arange(0, 49.0, 2), np.sort(rng.uniform(0, 72, 30))
plain = viaspace.metamodel(sweep)
stated = viaspace.metamodel(
    sweep,
    settings={"metamodel.variables": VARIABLES, "metamodel.times": list(two_days), "metamodel.noise": 0.05},
)
score("stated times and noise", stated, [pd.concat(series(two_days, settled, 0.05, RUNS))])
score("nothing stated, uneven times", plain, [pd.concat(series(uneven, settled, 0.05, RUNS))])
score("nothing stated, one at a time", plain, series(two_days, settled, 0.05, 20))
score(
    "from the initial state, 5% noise", plain, [pd.concat(series(np.arange(0, 241.0, 2), float, 0.05, 100))]
)
score("from the initial state, no noise", plain, series(np.arange(0, 241.0), float, 0, 12))
