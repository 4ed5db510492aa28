"""What the driver costs around a cheap vectorized task, with a journal. Run it on an idle machine.

python benchmarks/driver.py [MICROSECONDS_A_ROW [MILLISECONDS_A_CALL]]

The task burns that much CPU time. Its share is of the CPU time of the main process and all workers, once
these have started.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from viaspace.driver import Driver, Execution, Task

ROW, CALL = (float(each) for each in [*sys.argv[1:], *("10", "0.1")[len(sys.argv) - 1 :]])
PARAMETERS, SECONDS = 12, 2.0


def burn(rows):
    """Each row's answer is its part of the time taken."""
    began = time.process_time()
    while (spent := time.process_time() - began) < 1e-3 * CALL + 1e-6 * ROW * len(rows):
        pass
    return np.full(len(rows), spent / len(rows))


def cpu_seconds():
    return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children())


def measure(size, workers):
    rng = np.random.default_rng(0)
    batches = rng.random((max(int(SECONDS / (1e-6 * ROW * size + 1e-3 * CALL)), 1), size, PARAMETERS))
    with tempfile.TemporaryDirectory() as folder:
        task, journal = Task(burn, vectorized=True), Path(folder, "journal.sqlite")
        with Driver(task, Execution(workers), journal=journal) as driver:
            for _ in range(3):
                driver.map(rng.random((int(3e5 / ROW), PARAMETERS)))
            cpu, wall = cpu_seconds(), time.perf_counter()
            in_task = sum(driver.map(rows).values.sum() for rows in batches)
            driver.switch_journal(None)  # writes what is left
            wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
    return wall, in_task / cpu, (cpu - in_task) / len(batches)


print("| Rows | In the task, 1 worker | 2 workers | Other CPU for a batch, 2 workers (ms) | 2 against 1 |")
print("|---|---|---|---|---|")
for size in (100, 1000, 10_000, 100_000):
    (one, share_one, _), (two, share_two, other) = measure(size, 1), measure(size, 2)
    print(
        f"| {size:,} | {share_one:.0%} | {share_two:.0%} | {1e3 * other:.2f} | {one / two:.2f} |", flush=True
    )
