"""Parameters from measured series of the Drosophila clock: how often the intervals hold the truth.

    python benchmarks/metamodel_measured.py MODEL

MODEL is BIOMD0000000016 or its file. Every series is a fresh simulation by libRoadRunner. It writes the
manual's table.
"""

import sys

import numpy as np
import pandas as pd
from pages import write_table

import viaspace

RUNS, SEED = 300, 5000
RANGES = {"rM.Vs": (0.65, 0.95), "rM.KI": (0.7, 1.4), "rmRNAd.Vm": (0.5, 0.75), "rVd.Vd": (0.7, 1.2)}
VARIABLES = ["M", "Pn"]

study = {"model": sys.argv[1], "parameters": {name: list(each) for name, each in RANGES.items()}}
sweep = viaspace.sweep(study, workers=1)
simulator, rng = viaspace.load_study(study).setup.simulator(), np.random.default_rng(SEED)
fresh = viaspace.sweep(study, seed=SEED, workers=1, settings={"sweep.runs": 4, "sweep.test_runs": RUNS})
truth = pd.DataFrame(fresh.box.values_of(fresh.test.points), columns=fresh.box.names)


def series(times, start, count):
    """`start` draws the time at which a run's first sample is taken."""
    tables = []
    for run, row in truth[:count].iterrows():
        asked = start() + times
        values = simulator.evaluate(row.to_numpy(), lambda each, asked=asked: each.sample(asked, VARIABLES))
        values *= rng.normal(1, 0.05, values.shape)
        tables.append(pd.DataFrame(values, columns=VARIABLES).assign(time=times, run=run))
    return tables


def score(title, fitted, tables):
    got = fitted.predict(pd.concat(tables))
    true = truth[: len(got)]
    inside = [true[name].between(got[f"{name}_low"], got[f"{name}_high"]).mean() for name in true]
    return (
        {"Series": title, "Count": len(got), "Truth inside the interval": f"{np.mean(inside):.1%}"}
        | {"For the worst parameter": f"{min(inside):.1%}"}
        | {"Median error of KI": f"{(got['rM.KI'] / true['rM.KI'] - 1).abs().median():.1%}"}
    )


def settled():
    return rng.uniform(1500, 1600)


two_days, uneven = np.arange(0, 49.0, 2), np.sort(rng.uniform(0, 72, 30))
plain = viaspace.metamodel(sweep)
stated = viaspace.metamodel(
    sweep,
    settings={"metamodel.variables": VARIABLES, "metamodel.times": list(two_days), "metamodel.noise": 0.05},
)
cases = {
    "Unknown phase, every 2 h for 48 h, with the noise stated": (stated, series(two_days, settled, RUNS)),
    "Unknown phase, 30 uneven times in 72 h": (plain, series(uneven, settled, RUNS)),
    "From the initial state, every 2 h for 240 h": (plain, series(np.arange(0, 241.0, 2), float, 100)),
}
write_table("metamodel", "measured", [score(title, *each) for title, each in cases.items()])
