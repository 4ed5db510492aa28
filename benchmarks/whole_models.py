"""The default estimator on whole models, as a user runs it.

    python benchmarks/whole_models.py reach MODEL|STUDY... [--error 0.1] [--minutes 2] [--seeds 1]
    python benchmarks/whole_models.py peers STUDY... [--minutes 2]
    python benchmarks/whole_models.py memory [--evaluations 20000000]

`reach` runs the command, with all of a model's constants. It gives the wall time, and the CPU seconds of the
main process and of the workers, which hold on a busy machine too. `--python` names another installation.
`peers` gives nautilus and pocoMC `study.costs`, in one process. pocoMC brings PyTorch, so it is not in the
group `peers`: install it with `uv pip install pocomc`.
"""

import argparse
import itertools
import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import peers
import psutil

import viaspace


def measured(command: list[str]) -> tuple[dict, float, float, float]:
    """Its JSON, its wall time, and the CPU seconds of its main process and of the others."""
    with tempfile.TemporaryFile("w+") as output:
        began, seconds = time.monotonic(), {}
        process = psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                seconds |= {
                    each.pid: sum(each.cpu_times()[:2]) for each in [process, *process.children(True)]
                }
            time.sleep(0.2)
        output.seek(0)
        found = json.loads(output.read() or '{"ending": "error"}')
    return found, time.monotonic() - began, seconds.pop(process.pid), sum(seconds.values())


def reach(arguments: argparse.Namespace) -> None:
    columns = [
        "Model",
        "Constants",
        "Seed",
        "Ending",
        "log10",
        "Error",
        "Bounds",
        "Evaluations",
        "Wall",
        "Main",
        "Workers",
    ]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    limits = [f"rel_error={arguments.error}", f"wall_time={60 * arguments.minutes}", *arguments.set]
    for file, seed in itertools.product(arguments.files, range(arguments.seeds)):
        command = [arguments.python, "-m", "viaspace", "explore", str(file), "--json"]
        command += ["--vary=all"] * (file.suffix not in ("", ".toml"))
        command += [f"--seed={arguments.first_seed + seed}", *(f"--set=explore.{each}" for each in limits)]
        with tempfile.TemporaryDirectory() as scratch:
            found, *seconds = measured([*command, f"--out={scratch}/run"])
        cells = [file.name.partition(".")[0], len(found.get("parameters", ())), arguments.first_seed + seed]
        cells += [found["ending"], *estimate_cells(found), f"{found.get('evaluations', 0):,}"]
        print("|", " | ".join(map(str, [*cells, *map(round, seconds)])), "|", flush=True)


def estimate_cells(found: dict) -> list[str]:
    """The log10 of the fraction, its error and its bounds."""
    if not found.get("fraction"):
        return ["none", "", ""]
    bounds = [
        f"{math.log10(each * found['fraction'] / found['volume']):.2f}" if each else "open"
        for each in (found.get("volume_low"), found.get("volume_high"))
    ]
    return [
        f"{math.log10(found['fraction']):.3f}",
        f"{found['rel_error'] or math.nan:.1%}",
        " to ".join(bounds),
    ]


def against_peers(arguments: argparse.Namespace) -> None:
    for study, peer in itertools.product(map(viaspace.load_study, arguments.files), arguments.peers):
        began = time.process_time()
        cost = partial(cost_until, study, began + 60 * arguments.minutes)
        try:
            found, error = getattr(peers, peer)(cost, study.box.dimension, arguments.first_seed, 10**8, 1000)
            answer = f"log10 fraction {found / math.log(10):.3f} ± {error:.1%}"
        except TimeoutError:
            answer = "no answer"
        print(study.name, peer, answer, f"in {time.process_time() - began:.0f} CPU s", flush=True)


def cost_until(study: viaspace.Study, deadline: float, cube: np.ndarray) -> np.ndarray:
    if time.process_time() > deadline:
        raise TimeoutError
    return study.costs(study.box.from_cube(cube)) / study.threshold


def memory(arguments: argparse.Namespace) -> None:
    """Ten of 50 parameters are confined to a tenth of their range, so the fraction is 1e-10."""
    with tempfile.TemporaryDirectory() as scratch:
        for budget in (arguments.evaluations, arguments.evaluations + 500_000):
            began = time.process_time()
            result = viaspace.explore(
                lambda rows: 20 * np.abs(rows[:, :10] - 0.5).max(axis=1),
                [(0, 1)] * 50,
                1,
                rel_error=1e-6,
                vectorized=True,
                estimator="bridge",
                budget=budget,
                out=f"{scratch}/run",
            )
            disk = sum(file.stat().st_size for file in result.folder.rglob("*"))
            print(
                f"{result.evaluations:,} evaluations: {result.fraction:.4g} ± {result.rel_error:.1%}, "
                f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB, "
                f"{disk / 1e6:.0f} MB on disk, {time.process_time() - began:.0f} CPU s",
                flush=True,
            )


if __name__ == "__main__":
    jobs = {"reach": reach, "peers": against_peers, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--error", type=float, default=0.1)
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--set", action="append", default=[], help="a key of [explore], as KEY=VALUE")
    parser.add_argument("--peers", nargs="+", default=["nautilus", "pocomc"])
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--evaluations", type=int, default=20_000_000)
    chosen = parser.parse_args()
    jobs[chosen.job](chosen)
