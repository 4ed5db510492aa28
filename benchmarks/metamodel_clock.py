"""Accuracy and speed of the metamodels on the circadian clock, beside their peers.

    viaspace sweep circadian-clock --seed 1 --out clock
    viaspace sweep circadian-clock --seed 2 --out test \\
        --set sweep.design=random-levels --set sweep.test_runs=2
    python benchmarks/metamodel_clock.py clock test [PART ...]

Times are CPU seconds on one thread. The parts are the functions in PARTS; by default all run.
"""

import sys
import time
import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from tensorly.regression import CP_PLSR
from threadpoolctl import threadpool_limits

import viaspace
from viaspace.dynamics import Swings
from viaspace.metamodelling import SweepSettings, r_squared
from viaspace.metamodelling.recording import plan_recording
from viaspace_plugins.metamodels import NPLS, ClassicalLocalRidge, InverseLocalRidge, NWayHCPLSR


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def arrays(sweep):
    return sweep.training.points, sweep.training.curves.values, sweep.test.points, sweep.test.curves.values


def show(title, r2, names=None):
    each = ", ".join(f"{name} {value:.2f}" for name, value in zip(names, r2, strict=True)) if names else ""
    print(f"{title}: mean R² {np.mean(r2):.3f}  {each}", flush=True)


def cycle_task(**settings):
    study = viaspace.load_study("circadian-clock", settings)
    return study, plan_recording(study.setup, study.section("sweep", SweepSettings)).task(study.setup)


def cycles(sweep):
    """The converged cycle against a fixed 1,500 h, both judged by a run at a tolerance of 1e-10."""
    points = sweep.test.points[:200]
    tight = {"simulation.relative_tolerance": 1e-10, "simulation.absolute_tolerance": 1e-13}
    truth = cycle_task(**tight, **{"sweep.tolerance": 1e-8})[1].evaluate(points).values[:, 1:]
    study, task = cycle_task()
    simulator = study.setup.simulator()

    def fixed(simulation, unread):
        """No output until `unread`, then one variable at the solver's steps, then one cycle of all."""
        simulation.advance(unread)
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
        "converged": lambda x: task.function(x[None])[0, 1:],
        "fixed 1,500 h": lambda x: simulator.evaluate(x, lambda run: fixed(run, 0)),
        "fixed 1,500 h, unread until 1,150": lambda x: simulator.evaluate(x, lambda run: fixed(run, 1150)),
    }
    runs = [
        [timed(way, point) for way in ways.values()] for point in points
    ]  # in turn, so that load is shared
    truth = truth.reshape(len(points), 16, 200)
    for name, results in zip(ways, zip(*runs, strict=True), strict=True):
        values, seconds = map(np.array, zip(*results, strict=True))
        errors = (np.abs(values.reshape(truth.shape) - truth).max(axis=2) / np.ptp(truth, axis=2)).max(axis=1)
        median, worst = np.quantile(errors, [0.5, 0.95])
        print(
            f"{name}: {seconds.mean() * 1e3:.1f} ms; error in amplitudes {median:.1e}, 95% under {worst:.1e}"
        )


def published(sweep):
    points, curves, test_points, test_curves = arrays(sweep)
    for clusters in (1, 6, 20):
        inverse, seconds = timed(NWayHCPLSR(clusters).fit, curves, points)
        classical, more = timed(NWayHCPLSR().fit, points, curves, inverse)
        factors = [[len(model) for model in (each.global_, *each.regional_)] for each in (inverse, classical)]
        print(f"{clusters} clusters: {seconds:.1f} s and {more:.1f} s, factors {factors}")
        show("  inverse", r_squared(test_points, inverse.predict(test_curves)), sweep.box.names)
        show("  classical", r_squared(test_curves, classical.predict(test_points)))


def companions(sweep):
    for method in ("unfolded-hcplsr", "aggregated-hcplsr"):
        table = {"use": method, "clusters": 6, "survey": False}
        print(viaspace.metamodel(sweep, settings={"metamodel.method": table}).answer())
    table = {"use": "polynomial-hcplsr", "clusters": 6, "survey": False, "variable": "IN", "log_offset": 1e-9}
    print(viaspace.metamodel(sweep, settings={"metamodel.method": table}).answer())


def default(sweep):
    """The default against a 256 × 256 perceptron that is handed the default's scores for nothing."""
    points, curves, test_points, test_curves = arrays(sweep)
    scaler = StandardScaler().fit(points)

    def perceptron(inputs, outputs):
        with warnings.catch_warnings(action="ignore"):
            return MLPRegressor(hidden_layer_sizes=(256, 256), random_state=0).fit(inputs, outputs)

    inverse, seconds = timed(InverseLocalRidge().fit, curves, points)
    show(f"inverse, {seconds:.1f} s", r_squared(test_points, inverse.predict(test_curves)), sweep.box.names)
    scores, test_scores = map(inverse.compression_.encode, (curves, test_curves))
    for name, power in (("as they are", 0), ("half whitened", 0.5), ("whitened", 1)):
        unit = inverse.compression_.deviations**-power
        network, seconds = timed(perceptron, scores * unit, scaler.transform(points))
        predicted = scaler.inverse_transform(network.predict(test_scores * unit))
        show(f"  perceptron, scores {name}, {seconds:.1f} s", r_squared(test_points, predicted))

    classical, seconds = timed(ClassicalLocalRidge().fit, points, curves)
    r2 = r_squared(test_curves, classical.predict(test_points))
    show(f"classical, {seconds:.1f} s", r2, sweep.training.curves.names)
    compression = classical.compression_
    network, seconds = timed(perceptron, scaler.transform(points), compression.encode(curves))
    predicted = compression.decode(
        network.predict(scaler.transform(test_points)), classical.low_, classical.high_
    )
    show(f"  perceptron, {seconds:.1f} s", r_squared(test_curves, predicted))


def noise(sweep):
    measured = {"metamodel.variables": ["MP", "MC", "MB"], "metamodel.times": list(range(0, 49, 2))}
    for settings in (
        {"metamodel.noise": 0.01},
        {"metamodel.noise": 0.05},
        {"metamodel.noise": 0.05} | measured,
    ):
        fitted = viaspace.metamodel(sweep, settings=settings)
        show(fitted.conditions(), fitted.r2("inverse"), sweep.box.names)


def fresh(sweep):
    """The intervals and the speed of prediction on new runs, at the design's levels and between them."""
    fitted, seconds = timed(viaspace.metamodel, sweep)
    print(f"{fitted.answer()} Period: {fitted.r2('classical')['period']:.4f}. {seconds:.1f} s in all.")
    names, task = sweep.training.curves.names, cycle_task()[1]
    for design in ("random-levels", "latin-hypercube"):
        settings = {"sweep.design": design, "sweep.runs": 1024, "sweep.test_runs": 2}
        points, curves = viaspace.sweep("circadian-clock", seed=99, workers=1, settings=settings).training
        table = pd.DataFrame(curves.values.transpose(0, 2, 1).reshape(-1, len(names)), columns=names)
        runs = np.repeat(np.arange(len(points)), len(curves.times))
        table = table.assign(run=runs, phase=np.tile(curves.times, len(points)), period=curves.periods[runs])
        wanted = pd.DataFrame(points, columns=sweep.box.names)
        for direction, given, true in (("inverse", table, wanted), ("classical", wanted, table[names])):
            got, seconds = timed(fitted.predict, given)
            low, high = (got[[f"{name}_{end}" for name in true]].to_numpy() for end in ("low", "high"))
            inside = np.mean((true.to_numpy() >= low - 1e-12) & (true.to_numpy() <= high + 1e-12))
            shaped = [
                each.to_numpy().reshape(len(points), -1, true.shape[1]).mT for each in (true, got[list(true)])
            ]
            print(
                f"{design}, {direction}: mean R² {r_squared(*shaped).mean():.3f}, {inside:.1%} inside the "
                f"intervals, {got['outside'].mean():.1%} flagged, {seconds / len(points) * 1e6:.0f} µs a run"
            )
    batch, times = sweep.test.points[:2048], []
    for _ in range(5):
        predicting = timed(fitted.estimators["classical"].predict, batch)[1] / len(batch)
        times.append((predicting, timed(task.evaluate, batch[:100])[1] / 100))
    predicting, simulating = np.median(times, axis=0)
    print(f"predict {predicting * 1e6:.0f} µs, simulate {simulating * 1e3:.1f} ms")


def npls(sweep):
    points, curves, test_points, test_curves = arrays(sweep)
    scaler, spread = StandardScaler().fit(points), curves.std(axis=(0, 2))[:, None]
    X, Y = curves / spread, scaler.transform(points)
    for model in (NPLS(19), CP_PLSR(19)):
        tracemalloc.start()
        seconds = timed(model.fit, X, Y)[1]
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        predicted = scaler.inverse_transform(model.predict(test_curves / spread))
        title = f"{type(model).__name__}: {seconds:.2f} s, {megabytes:.0f} MB beside X's {X.nbytes / 1e6:.0f}"
        show(title, r_squared(test_points, predicted))


PARTS = {each.__name__: each for each in (cycles, published, companions, default, noise, fresh, npls)}

if __name__ == "__main__":
    swept = viaspace.open_run(sys.argv[1])
    print(swept.answer())
    swept = replace(swept, test=viaspace.open_run(sys.argv[2]).training)  # as large as the paper's
    with threadpool_limits(1):
        for part in sys.argv[3:] or PARTS:
            PARTS[part](swept)
