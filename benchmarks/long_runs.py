"""Whether a run survives being killed, is the same on Dask, and keeps its memory in bounds.

python benchmarks/long_runs.py kills | dask | memory [ESTIMATOR]
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

VIASPACE = [sys.executable, "-m", "viaspace"]
FILES = {
    "model.ant": "A -> B; k1*A\nB -> ; k2*B\nA = 1; B = 0; k1 = 1; k2 = 1",
    "data.csv": "time,B\n0.5,0.31\n0.5,0.36\n1,0.45\n1,0.50\n2,0.48\n2,0.43\n4,0.22\n4,0.26\n",
    "study.toml": 'model = "model.ant"\n[parameters]\n"k*" = { relative = [0.01, 100] }\nA = [0.1, 10]\n'
    '[cost]\nuse = "data"\nfile = "data.csv"\n[explore]\nrel_error = 0.02\n',
}
MEMORY = """
import resource, sys, viaspace
result = viaspace.explore(
    lambda rows: (rows**2).sum(axis=1), [(-1, 1)] * 10, 1, rel_error=1e-5, vectorized=True,
    budget=int(sys.argv[1]), estimator=sys.argv[2], out=sys.argv[3],
)
print(result.evaluations, len(result.weights), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def outcome(folder: Path, run: str, *arguments: str) -> tuple[object, ...]:
    done = subprocess.run([*VIASPACE, *arguments, "--json"], cwd=folder, capture_output=True, check=True)
    result = json.loads(done.stdout)
    points = (folder / run / "points.csv").read_bytes()
    return result["volume"], result["volume_error"], result["evaluations"], points


def explore(run: str) -> list[str]:
    return ["explore", "study.toml", "--seed", "1", "--out", run, "--workers", "1"]


def cpu_seconds(process: psutil.Process) -> float:
    """A clock that keeps pace with the run on a busy machine."""
    try:
        return sum(sum(each.cpu_times()[:4]) for each in (process, *process.children(recursive=True)))
    except psutil.Error:
        return 0.0


def kills(folder: Path, count: int = 20) -> None:
    """Each run is killed at a random moment after its folder exists; a kill that comes too late is redone."""
    before = sum(psutil.Process().cpu_times()[2:4])
    unbroken = outcome(folder, "whole", *explore("whole"))
    length, moments = sum(psutil.Process().cpu_times()[2:4]) - before, random.Random(0)
    killed = equal = orphans = attempts = 0
    while killed < count:
        run = f"run-{(attempts := attempts + 1)}"
        process = psutil.Popen(
            [*VIASPACE, *explore(run)], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while not (folder / run).exists():
            time.sleep(0.01)
        moment = moments.uniform(cpu_seconds(process), length)
        while process.poll() is None and cpu_seconds(process) < moment:
            time.sleep(0.02)
        if process.poll() is not None:
            continue
        children = process.children(recursive=True)
        process.kill()
        process.wait()
        orphans += sum(each.status() != psutil.STATUS_ZOMBIE for each in psutil.wait_procs(children, 5)[1])
        held = sorted(
            each.name for each in (folder / run).glob("*") if each.suffix in (".sqlite", ".nc", ".html")
        )
        same = outcome(folder, run, "resume", run, "--workers", "1") == unbroken
        killed, equal = killed + 1, equal + same
        print(f"killed at {moment / length:.0%} with {held}: {'equal' if same else 'DIFFERENT'}", flush=True)
    print(f"{equal} of {killed} equal to the unbroken run; {orphans} workers outlived their parent")


def dask(folder: Path) -> None:
    from distributed import LocalCluster

    on_processes = outcome(folder, "local", *explore("local")[:-1], "2")
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        on_dask = outcome(folder, "dask", *explore("dask")[:-2], "--scheduler", cluster.scheduler_address)
    print("identical" if on_dask == on_processes else "DIFFERENT", on_processes[:3], on_dask[:3])


def memory(folder: Path, estimator: str = "importance") -> None:
    rows = []
    for budget in (10**5, 10**6):
        command = [sys.executable, "-c", MEMORY, str(budget), estimator, str(folder / str(budget))]
        evaluations, viable, kilobytes = map(int, subprocess.check_output(command).split())
        rows.append((evaluations * 11 * 8 / 1e6, viable * 11 * 8 / 1e6, kilobytes * 1024 / 1e6))
        print(
            f"{evaluations:,} evaluations, {viable:,} weighted points: peak {rows[-1][2]:.0f} MB", flush=True
        )
    evaluated, weighted, peak = np.diff(rows, axis=0)[0]
    print(f"growth {peak:.0f} MB; evaluated points take {evaluated:.0f} MB, weighted ones {weighted:.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in FILES.items():
            Path(scratch, name).write_text(text)
        {"kills": kills, "dask": dask, "memory": memory}[sys.argv[1]](Path(scratch), *sys.argv[2:])
