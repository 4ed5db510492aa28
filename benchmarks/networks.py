"""Races, and checks of what they found by means that know nothing of the race.

python benchmarks/networks.py adaptation RUN          the time, the simulations, the references and the motifs
python benchmarks/networks.py missed RUN              how many of a race's dropped structures reach its floor
python benchmarks/networks.py oscillators RUN         the smallest, and the ten best on libRoadRunner
python benchmarks/networks.py knockouts RUN MODEL     1,024 knock-outs of BIOMD0000000832, and the best alone

A finished RUN is read, and not made again. `--small` takes a small family, to try the script.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import tomlkit
from scipy.stats import binom

import viaspace
from viaspace.driver import Driver, Execution
from viaspace.runs import RunFolder
from viaspace.workflows.racing.costs import BLOCK, block_task, family_costs
from viaspace.workflows.racing.running import stored
from viaspace.workflows.racing.stages import costs_of_blocks

REFERENCES = {"A-A A>B A-C B-A B>C C-B": 0.0214, "A>B A>C B-C": 0.0059, "A>C B-C C>B": 0.00051}
REFERENCE_DRAWS = 300_000  # uniform ones for each, with a separate solver
REPRESSILATOR = ("A-B B-C C-A", "A-C B-A C-B")
SMALL = ["structures.most_links=3", "structures.self_links=false", "best=1", "draws=200"]
SIEVE = [(300, 1), (3000, 3), (25_000, 50)]  # draws, and the hits that a structure needs in them, at 0.002


def raced(study, options, *small):
    """The race as a user runs it. A worker's CPU time reaches no parent that it outlives, so it is polled."""
    if not options.run.exists():
        command = [
            "compare",
            study,
            "--out",
            options.run,
            "--seed",
            options.seed,
            "--workers",
            options.workers,
        ]
        command += [f"--set=analyses.compare.{each}" for each in small if options.small]
        began, seconds = time.perf_counter(), {}
        child = psutil.Popen(
            [sys.executable, "-m", "viaspace", *map(str, command)], stdout=subprocess.DEVNULL
        )
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                seconds |= {each.pid: sum(each.cpu_times()[:2]) for each in (child, *child.children(True))}
            time.sleep(0.5)
        print(f"{time.perf_counter() - began:.0f} s, and {sum(seconds.values()):.0f} CPU s")
    race = viaspace.open_run(options.run)
    print(race.answer(), *race.warnings, sep="\n")
    print(
        f"{race.evaluations:,} simulations, or {race.evaluations / len(race.names):,.0f} for each structure"
    )
    return race


def adaptation(options):
    race = raced("three-node-adaptation", options, *SMALL)
    reaching = race.fractions >= race.settings["floor"]
    print(
        f"The largest relative error of those that reach the floor is {race.rel_errors[reaching].max():.3f}"
    )
    for row in race.table[race.table["name"].isin(REFERENCES)].itertuples():
        _beside(row, REFERENCES[row.name], np.sqrt(REFERENCES[row.name] / REFERENCE_DRAWS))


def missed(options):
    """Fresh draws sieve the dropped structures. Each that passes counts for 1 over its chance to do so."""
    race, (study, settings, family) = viaspace.open_run(options.run), stored(RunFolder.open(options.run), {})
    places = {name: place for place, name in enumerate(family.names)}
    left = np.array([places[name] for name in np.array(race.names)[~race.is_measured]], int)
    task = block_task(family_costs(study, family), study.box.under_priors(), race.settings["seed"] + 1000)
    sieve, had = [(round(draws * 0.002 / settings.floor / BLOCK) or 1, hits) for draws, hits in SIEVE], 0
    with Driver(task, Execution(options.workers)) as driver:
        for blocks, needed in sieve:
            costs = costs_of_blocks(driver, left.repeat(blocks), np.tile(had + np.arange(blocks), len(left)))
            hits = (costs < study.threshold).reshape(len(left), blocks * BLOCK).sum(axis=1)
            left, had = left[hits >= needed], had + blocks
    fractions = hits[hits >= needed] / (blocks * BLOCK)
    chances = np.prod([binom.sf(hits - 1, blocks * BLOCK, fractions) for blocks, hits in sieve[:-1]], axis=0)
    print(*(f"{family.names[n]}: {each:.2g}" for n, each in zip(left, fractions, strict=True)), sep="\n")
    found, lost = np.count_nonzero(race.fractions >= settings.floor), (1 / chances).sum()
    print(f"{found} were found and about {lost:.1f} missed, so {found / (found + lost):.1%} were found")


def oscillators(options):
    race = raced("three-gene-oscillators", options, *SMALL, 'structures.links="*-*"', "floor=0.05")
    fewest = race.table[race.fractions > 0].query("links == links.min()")["name"].tolist()
    print(f"The smallest: {fewest}. With the repressilator: {not set(fewest).isdisjoint(REPRESSILATOR)}")
    rng, count = np.random.default_rng(options.seed), 200 if options.small else 3000
    for row in race.table[race.fractions > 0].head(10).itertuples():
        study = viaspace.structure(race, row.name, settings={"simulation.use": "roadrunner"})
        with Driver(study.task, Execution(options.workers)) as driver:
            costs = driver.map(study.box.from_cube(rng.random((count, study.box.dimension)))).values
        share = (costs < study.threshold).mean()
        _beside(row, share, np.sqrt(share * (1 - share) / count))


def knockouts(options):
    reactions = viaspace.load_model(options.model).reactions[::2][: 2 if options.small else 10]
    study = {
        "model": str(options.model.resolve()),
        "vary": 2 if options.small else 12,
        "cost": {"use": "time-course", "variables": ["aLATS1", "ppERK"]},
        "analyses": {"compare": {"structures": {"use": "knockouts", "optional": reactions}, "race": True}},
    }
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "knockouts.toml")).write_text(tomlkit.dumps(study))
        race, alone = raced(file, options, "best=1", "draws=200"), []
        for row in race.table.head(race.settings["best"]).itertuples():
            result = viaspace.run(
                viaspace.structure(file, row.name), seed=1000 + row.Index, workers=options.workers
            )
            _beside(row, result.fraction, result.fraction_error)
            alone.append(result.fraction)
    print(f"The separate runs rank them {(np.argsort(np.negative(alone)) + 1).tolist()}")


def _beside(row, fraction, error):
    """The race's figure, the other, and how many standard errors they lie apart."""
    apart = (row.fraction - fraction) / np.hypot(row.fraction_error, error)
    figures = f"{row.fraction:.3g} ± {row.fraction_error:.2g} | {fraction:.3g} ± {error:.2g} | {apart:.1f}"
    print(f"| `{row.name}` | {figures} |", flush=True)


def main():
    jobs = {each.__name__: each for each in (adaptation, missed, oscillators, knockouts)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("run", type=Path)
    parser.add_argument("model", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--small", action="store_true")
    options = parser.parse_args()
    if options.job == "knockouts" and options.model is None:
        parser.error("knockouts needs the file of the model")
    jobs[options.job](options)


if __name__ == "__main__":
    main()
