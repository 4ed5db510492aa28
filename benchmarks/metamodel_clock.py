"""Accuracy and speed of the metamodels on the circadian clock. Each part writes a table of the manual.

    python benchmarks/metamodel_clock.py [PART ...]

The parts are the functions in PARTS; by default all run.
"""

import sys
import tracemalloc
import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
from pages import cpu_seconds, write_table
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from tensorly.regression import CP_PLSR
from threadpoolctl import threadpool_limits

import viaspace
from viaspace.dynamics import Swings
from viaspace.metamodelling import SweepSettings, r_squared
from viaspace.metamodelling.recording import plan_recording
from viaspace_plugins.metamodels import NPLS

RUNS, MORE_RUNS, HELD_OUT = 8192, 65_536, 4096
write = partial(write_table, "metamodel")


def timed(function, *arguments, **keywords):
    began = cpu_seconds()
    return function(*arguments, **keywords), cpu_seconds() - began


@cache
def timed_sweep(runs):
    settings = {"sweep.runs": runs, "sweep.test_runs": HELD_OUT}
    return timed(viaspace.sweep, "circadian-clock", seed=1, workers=1, settings=settings)


def swept():
    return timed_sweep(RUNS)[0]


@cache
def timed_default(runs):
    return timed(viaspace.metamodel, timed_sweep(runs)[0])


def scores(fitted):
    return {f"{each.title()} R²": f"{fitted.mean_r2(each):.3f}" for each in ("classical", "inverse")}


def default():
    rows = []
    for runs in (RUNS, MORE_RUNS):
        (sweep, sweeping), (fitted, fitting) = timed_sweep(runs), timed_default(runs)
        r2 = fitted.r2("classical")
        rows.append(
            {"Runs": f"{runs:,}", "With a cycle": f"{sweep.kept_share:.1%}"}
            | scores(fitted)
            | {"Weakest variable": r2.idxmin(), "Its R²": f"{r2.min():.3f}"}
            | {"Seconds to sweep": f"{sweeping:.0f}", "Seconds to fit": f"{fitting:.0f}"}
        )
    write("clock", rows)


def network():
    """A 256 × 256 perceptron that is handed the default's compressed trajectories for nothing."""
    (points, curves), (test_points, test_curves) = swept().training, swept().test
    own, scaler = timed_default(RUNS)[0].estimators["classical"], StandardScaler().fit(points)
    values, true = (each.with_period().values for each in (curves, test_curves))
    perceptron = MLPRegressor(hidden_layer_sizes=(256, 256), random_state=0)
    with warnings.catch_warnings(action="ignore"):
        seconds = timed(perceptron.fit, scaler.transform(points), own.compression_.encode(values))[1]
    predicted = own.compression_.decode(
        perceptron.predict(scaler.transform(test_points)), own.low_, own.high_
    )
    again, own_seconds = timed(type(own)().fit, points, values)
    results = {
        "`local-ridge`": (again.predict(test_points), own_seconds),
        "A neural network": (predicted, seconds),
    }
    write(
        "network",
        [
            {"Method": name, "Classical R²": f"{r_squared(true, each).mean():.3f}", "Seconds": f"{took:.0f}"}
            for name, (each, took) in results.items()
        ],
    )


def levels():
    """The intervals on new runs, at the design's levels and between them."""
    fitted, names, rows = timed_default(RUNS)[0], swept().training.curves.names, []
    for title, design in (("At the levels", "random-levels"), ("Anywhere in the box", "latin-hypercube")):
        settings = {"sweep.design": design, "sweep.runs": 1024, "sweep.test_runs": 2}
        points, curves = viaspace.sweep("circadian-clock", seed=99, workers=1, settings=settings).training
        table = pd.DataFrame(curves.values.transpose(0, 2, 1).reshape(-1, len(names)), columns=names)
        runs = np.repeat(np.arange(len(points)), len(curves.times))
        table = table.assign(run=runs, phase=np.tile(curves.times, len(points)), period=curves.periods[runs])
        wanted = pd.DataFrame(points, columns=swept().box.names)
        for direction, given, true in (("classical", wanted, table[names]), ("inverse", table, wanted)):
            got = fitted.predict(given)
            low, high = (got[[f"{name}_{end}" for name in true]].to_numpy() for end in ("low", "high"))
            inside = np.mean((true.to_numpy() >= low - 1e-12) & (true.to_numpy() <= high + 1e-12))
            shaped = [
                each.to_numpy().reshape(len(points), -1, true.shape[1]).mT for each in (true, got[list(true)])
            ]
            rows.append(
                {"New runs": title, "Direction": direction, "R²": f"{r_squared(*shaped).mean():.3f}"}
                | {"Inside the 95% intervals": f"{inside:.1%}"}
            )
    write("levels", rows)


def published():
    methods = [("nway-hcplsr", count, {}) for count in (1, 6, 20)]
    methods += [("unfolded-hcplsr", 6, {}), ("aggregated-hcplsr", 6, {})]
    methods += [("polynomial-hcplsr", 6, {"variable": "IN", "log_offset": 1e-9})]
    rows = []
    for name, clusters, options in methods:
        method = {"use": name, "clusters": clusters, "survey": False} | options
        fitted, seconds = timed(viaspace.metamodel, swept(), settings={"metamodel.method": method})
        r2 = fitted.r2("inverse")
        rows.append(
            {"Method": f"`{name}`", "Clusters": clusters}
            | scores(fitted)
            | {"Parameters above 0.8": ", ".join(r2.index[r2 > 0.8]), "Seconds": f"{seconds:.0f}"}
        )
    write("published", rows)


def npls():
    (points, curves), (test_points, test_curves) = swept().training, swept().test
    chosen = np.random.default_rng(0).permutation(len(points))[:2048]
    scaler, spread, rows = StandardScaler().fit(points), curves.values.std(axis=(0, 2))[:, None], []
    X, Y = curves.values[chosen] / spread, scaler.transform(points[chosen])
    for name, model in (("viaspace's `NPLS`", NPLS(19)), ("tensorly's `CP_PLSR`", CP_PLSR(19))):
        tracemalloc.start()
        seconds = timed(model.fit, X, Y)[1]
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        r2 = r_squared(test_points, scaler.inverse_transform(model.predict(test_curves.values / spread)))
        rows.append(
            {"N-PLS": name, "Inverse R²": f"{r2.mean():.3f}", "Seconds": f"{seconds:.1f}"}
            | {"Extra memory in MB": f"{megabytes:.0f}"}
        )
    write("npls", rows)


def cycle_task(**settings):
    study = viaspace.load_study("circadian-clock", {"simulation.use": "roadrunner"} | settings)
    return study, plan_recording(study.setup, study.section("sweep", SweepSettings)).task(study.setup)


def cycles():
    """The converged cycle against a fixed 1,500 h, both judged by a run at a tolerance of 1e-10."""
    points = swept().test.points[:100]
    tight = {"simulation.relative_tolerance": 1e-10, "simulation.absolute_tolerance": 1e-13}
    truth = cycle_task(**tight, **{"sweep.tolerance": 1e-8})[1].evaluate(points).values[:, 1:]
    study, task = cycle_task()
    simulator = study.setup.simulator()

    def fixed(simulation):
        """No output for 1,150 h, then one variable at the solver's steps, then one cycle of all."""
        simulation.advance(1150)
        rows = simulation.steps(1500, ["MB"])
        times, reference = rows[rows[:, 0] >= 1150].T
        swings = Swings()
        swings.feed(times, reference)
        period = (swings.rises[-1].time - swings.rises[0].time) / (len(swings.rises) - 1)
        lowest = 3 + np.where(times > 1500 - 1.1 * period, reference, np.inf)[3:-3].argmin()
        near = slice(lowest - 2, lowest + 4)
        turns = np.roots(np.polyder(np.polyfit(times[near] - times[lowest], reference[near], 5)))
        trough = times[lowest] + turns[np.abs(turns).argmin()].real
        start = trough + period * np.ceil((1500 - trough) / period)
        return simulation.sample(start + period * np.arange(200) / 200).T.ravel()

    ways = {
        "The converged cycle": lambda: task.function(points)[:, 1:],
        "A fixed 1,500 h": lambda: np.array([simulator.evaluate(each, fixed) for each in points]),
    }
    truth, rows = truth.reshape(len(points), 16, 200), []
    for name, way in ways.items():
        values, seconds = timed(way)
        errors = (np.abs(values.reshape(truth.shape) - truth).max(axis=2) / np.ptp(truth, axis=2)).max(axis=1)
        median, worst = np.nanquantile(errors, [0.5, 0.95])
        rows.append(
            {"Way": name, "Milliseconds a run": f"{seconds / len(points) * 1e3:.1f}"}
            | {"Median error": f"{median:.1e}", "Error of 95% of the runs, at most": f"{worst:.1e}"}
        )
    write("cycles", rows)


PARTS = {each.__name__: each for each in (default, network, levels, published, npls, cycles)}

if __name__ == "__main__":
    with threadpool_limits(1):
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
