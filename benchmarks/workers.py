"""Whole runs of the oscillator under its own cost. Run it on an idle machine.

python benchmarks/workers.py [WORKERS:SEED]...

The algorithms' time is that of the main process between batches: neither start-up, journal nor report.
"""

import sys
import tempfile
import time

import numpy as np

import viaspace
from viaspace.driver import Driver

gaps: list[float] = []
answered_at: dict[Driver, float] = {}
untimed = Driver.map


def timed(driver, rows):
    gaps.append(time.perf_counter() - answered_at.get(driver, time.perf_counter()))
    evaluations = untimed(driver, rows)
    answered_at[driver] = time.perf_counter()
    return evaluations


Driver.map = timed
for job in sys.argv[1:] or ["2:0", "1:0"]:
    workers, seed = map(int, job.split(":"))
    gaps.clear()
    with tempfile.TemporaryDirectory() as folder:
        wall, main = time.perf_counter(), time.process_time()
        result = viaspace.run("two-loop-oscillator", workers=workers, seed=seed, out=folder)
        wall, main = time.perf_counter() - wall, time.process_time() - main
    arm = np.average(result.weighted_points[:, 11] < -1, weights=result.weights)
    print(
        f"{job}: {wall:.1f} s, {sum(gaps):.1f} s in the algorithms, {main:.1f} CPU s in the main process; "
        f"{result.evaluations} evaluations, volume {result.volume!r} ± {result.rel_error:.1%}, arm {arm:.1%}",
        flush=True,
    )
