"""The analyses on the two-loop oscillator, and on regions with known answers.

viaspace explore two-loop-oscillator --seed 1 --out RUN
python benchmarks/analyses.py RUN [classify robustness connectivity pairs rule known speed]
"""

import argparse
import itertools
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import viaspace
from viaspace.analyses import check_rule
from viaspace.driver import Driver, Execution

BRUTE_FORCE = {"sampler": {"use": "uniform", "points": 200}, "estimator": "uniform", "vectorized": True}


@contextmanager
def timed(label: str) -> Iterator[None]:
    before = sum(os.times()[:4])
    yield
    print(f"{label}: {sum(os.times()[:4]) - before:.1f} CPU s\n", flush=True)


def classify(run: Path) -> None:
    found = viaspace.classify(run, points=1000)
    print(found, found.distributions.query("parameter == 'k11'").to_string(index=False), sep="\n")


def robustness(run: Path) -> None:
    found = viaspace.robustness(run, points=200, margins=False)
    print(found, found.tests, sep="\n")


def connectivity(run: Path) -> None:
    found = viaspace.connectivity(run, points=1000)
    print(found, found.tables()["contacts"].to_string(index=False), sep="\n")
    spent = found.component_evaluations
    print(
        f"{spent:,} for the components, {found.all_pairs_evaluations / spent:.0f} times fewer than all pairs"
    )


def pairs(run: Path) -> None:
    """The components of 200 points against those of every line between them."""
    study = viaspace.load_study(run / "study.toml")
    with tempfile.TemporaryDirectory() as scratch:
        found = viaspace.connectivity(run, points=200, by_class=False, out=Path(scratch, "copy"))
    lines = np.array(list(itertools.combinations(range(200), 2)))
    with Driver(study.task, Execution()) as driver:
        for share in (0.5, 0.25, 0.75):
            start, end = found.points[lines.T]
            lines = lines[driver.map(start + share * (end - start)).values[:, 0] < study.threshold]
    labels = connected_components(coo_array((np.ones(len(lines)), lines.T), (200, 200)), directed=False)[1]
    same = np.array_equal(labels[:, None] == labels, found.labels[:, None] == found.labels)
    print(f"{found.sizes} from {found.component_evaluations:,} evaluations; the same as all pairs: {same}")


def rule(run: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for factor, truth in ((3, 1.17e5), (0.5, 9.1e4), (0.2, 7.3e4)):
            found = check_rule(run, horizon_factor=factor, out=Path(scratch, "copy"))
            print(f"{found.answer()} {found.evaluations:,} evaluations. True: {truth / 1.02e5 - 1:+.1%}")


def known(run: Path) -> None:
    print(viaspace.connectivity(viaspace.run("two-balls", seed=1), points=300).answer())
    slab = viaspace.explore(lambda p: np.abs(p[:, 0]), [(-1, 1)] * 4, 0.1, points=2000, **BRUTE_FORCE)
    found = viaspace.robustness(slab, points=2000, margins=False)
    # A Gaussian walk overshoots a wall by 0.5826 σ on average (Siegmund 1979), with a variance of σ²/4.
    theory = ((0.1 + 0.5826 * 0.01) ** 2 - 0.1**2 / 3) / 0.01**2 + 0.25
    print(f"Slab: {found.mean_steps:.1f} ± {found.mean_steps_error:.1f} steps; theory {theory:.1f}")


def speed(run: Path) -> None:
    """Drawing the report in a process that has its imports, and the graph search with a free cost."""

    def ball(points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(points[:, :2], axis=1)

    with tempfile.TemporaryDirectory() as scratch:
        for dimension, points in ((2, 1000), (12, 1000), (50, 1000), (12, 100_000)):
            out = Path(scratch, f"{dimension}-{points}")
            result = viaspace.explore(
                ball,
                [(-1, 1)] * dimension,
                1,
                rel_error=0.4 / points**0.5,
                points=points,
                out=out,
                **BRUTE_FORCE,
            )
            with timed(f"report, {dimension} parameters, {len(result.points):,} points"):
                viaspace.report(out)
    for points in (1000, 10_000):
        result = viaspace.explore(ball, [(-1, 1)] * 12, 1, points=points, **BRUTE_FORCE)
        with timed(f"connectivity, {points:,} points"):
            viaspace.connectivity(result, points=points)
    with timed("report of RUN"):
        viaspace.report(run)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (classify, robustness, connectivity, pairs, rule, known, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("jobs", nargs="*")
    arguments = parser.parse_args()
    for name in arguments.jobs or jobs:
        with timed(name):
            jobs[name](arguments.run)
