"""Whether intervals, evidences, model probabilities and suggestions hold, on simulated data.

    python benchmarks/fit_checks.py {profiles,posteriors,evidence,models,suggestions} [--sets N] [--seed N]

The model is a chain A → B → C, with an optional leak from B. Its courses have a closed form, which gives the
data, the evidence on a grid, and the information that new data bring. Each data set has its own true values,
drawn from the prior.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats
from scipy.spatial import distance

import viaspace
from viaspace.driver import Execution

MODEL = "A -> B; a*A; B -> C; b*B; B -> ; leak*B; A = 1; B = 0; C = 0; a = 1; b = 1; leak = 0"
RANGES = {"a": [0.1, 10], "b": [0.1, 10], "leak": [0.003, 1]}
SIGMA, TIMES = 0.03, np.array([0.25, 0.5, 1, 2, 4, 8])
GRID = 10 ** np.stack(np.meshgrid(*[(np.arange(700) + shift) / 350 - 1 for shift in (0.5, 0.5001)])).reshape(
    2, -1
)


def course(name, times, a, b, leak=0.0):
    a, b, out = (np.asarray(each)[..., None] for each in (a, b, b + leak))
    first, second = np.exp(-a * times), np.exp(-out * times)
    middle = a * (first - second) / (out - a)
    return {"A": first, "B": middle, "C": b / out * (1 - first - middle)}[name]


def simulated(rng, folder, names="BC", times=TIMES, parameters=("a", "b"), has_leak=False):
    """The true values, the data, and their study."""
    truth = {name: 10 ** rng.uniform(*np.log10(RANGES[name])) for name in ("a", "b", "leak")[: 2 + has_leak]}
    data = {name: course(name, times, **truth) + SIGMA * rng.normal(size=len(times)) for name in names}
    pd.DataFrame({"time": times} | data).to_csv(file := Path(folder, "data.csv"), index=False)
    cost = {"use": "data", "file": str(file), "noise": SIGMA, "confidence": 0.9}
    table = {"model": MODEL, "parameters": {name: RANGES[name] for name in parameters}, "cost": cost}
    return truth, data, viaspace.load_study(table, {"explore.seed": int(rng.integers(2**31))})


def on_grid(data, times):
    """The log-likelihood at each point of the grid."""
    return sum(
        stats.norm.logpdf(each, course(name, times, *GRID), SIGMA).sum(axis=1) for name, each in data.items()
    )


def profiles(rng, folder):
    truth, _, study = simulated(rng, folder)
    table, values = viaspace.fit(study).table, np.array([*truth.values()])
    return {"covers": 1 - ((values < table["low"]) | (values > table["high"])).mean()}


def posteriors(rng, folder):
    """Beside the exact posterior of the same data, which shows what is owed to their luck."""
    truth, data, study = simulated(rng, folder)
    values, weights = np.array([*truth.values()]), special.softmax(on_grid(data, TIMES))
    own, exact = (viaspace.posterior(study).samples < values).mean(), (values[:, None] > GRID) @ weights
    covers = {name: (abs(each - 0.5) < 0.45).mean() for name, each in (("covers", own), ("exact", exact))}
    return covers | {"gap in the truth's quantile": abs(own - exact).max()}


def evidence(rng, folder):
    """C alone cannot tell the rates apart, so most of these posteriors have two modes or a long ridge."""
    _, data, study = simulated(rng, folder, "C")
    found, logs = viaspace.posterior(study), on_grid(data, TIMES)
    miss = abs(found.log_evidence - special.logsumexp(logs) + np.log(len(logs)))
    return {"miss": miss, "within 0.1": miss < 0.1, "within two errors": miss < 2 * found.log_evidence_error}


def models(rng, folder):
    """The evidences that `compare` ranks by, without the viable regions that it also measures."""
    has_leak = bool(rng.integers(2))
    full = simulated(rng, folder, parameters=RANGES, has_leak=has_leak)[2]
    nested = viaspace.load_study({**full.table, "parameters": {name: RANGES[name] for name in "ab"}})
    gap = viaspace.posterior(full).log_evidence - viaspace.posterior(nested).log_evidence
    return {"true one first": (gap > 0) == has_leak, "its probability": special.expit(abs(gap))}


def suggestions(rng, folder):
    """How far three more measurements move the posterior, as a divergence averaged over their outcomes.

    The best three are found by exchanging one at a time, on the closed form and with repeats allowed.
    """
    times = np.array([4.0, 8.0])
    _, data, study = simulated(rng, folder, "C", times)
    found = viaspace.suggest(viaspace.posterior(study), 3, absolute_noise=SIGMA)
    weights = special.softmax(on_grid(data, times))
    points = GRID[:, rng.choice(len(weights), 5000, p=weights)]

    def courses(table):
        return np.hstack(
            [course(row.observable, np.array([row.time]), *points) for row in table.itertuples()]
        )

    def gained(means, count=400, rng=rng):
        outcomes = means[rng.integers(len(means), size=count)] + SIGMA * rng.normal(size=(count, 3))
        after = special.softmax(-distance.cdist(outcomes, means, "sqeuclidean") / (2 * SIGMA**2), axis=1)
        return special.xlogy(after, after * len(means)).sum(axis=1).mean()

    suggested, offered = courses(found.experiments), courses(found.candidates).T
    best = suggested.copy()
    for place in (0, 1, 2, 0):
        others = np.delete(best[:500], place, axis=1)
        gains = [gained(np.c_[others, each[:500]], 200, np.random.default_rng(0)) for each in offered]
        best[:, place] = offered[np.argmax(gains)]
    at_random = np.mean([gained(rng.choice(offered, 3, replace=False).T, 40) for _ in range(20)])
    stated = found.experiments["information"].sum()
    return {"stated": stated, "suggested": gained(suggested), "best": gained(best), "random": at_random}


def main():
    checks = {each.__name__: each for each in (profiles, posteriors, evidence, models, suggestions)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=checks)
    parser.add_argument("--sets", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    Execution.__post_init__ = lambda self: vars(self).update(
        inline=True, workers=1
    )  # spares a worker's start
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            checks[options.check](np.random.default_rng([options.seed, n]), folder)
            for n in range(options.sets)
        ]
    print(pd.DataFrame(rows, dtype=float).agg(["mean", "sem", "max"]).to_string(float_format="{:.3f}".format))
    print(f"{options.sets} data sets, {time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
