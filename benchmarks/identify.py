"""How often `identify` finds the true equation, and how fast. Each part writes a table of the manual.

    python benchmarks/identify.py [PART ...] [--first-seed 5000] [--liver TABLE]

The parts are the keys of PARTS; by default all run.
"""

import argparse
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
from identify_peers import seconds_by_integration, sindy
from identify_problems import (
    STRUCTURES,
    Problem,
    eight,
    gillespie,
    key,
    random_equation,
    two_drivers,
    unrelated,
)
from pages import cpu_seconds, write_table

import viaspace
from viaspace.identification import fit_waveform
from viaspace.identification.equivalence import families

FAMILY = dict(zip(map(key, STRUCTURES), families(STRUCTURES, with_background=False), strict=True))
DECISIVE = 6  # a lead in score of 20 to 1
write = partial(write_table, "identify")


def measured(label: str, problems: Iterable[Problem]) -> tuple[dict, dict]:
    """A row, and more on the default. An equivalent structure counts, and a pair that is left out misses."""
    firsts, details = defaultdict(list), defaultdict(list)
    for problem in problems:
        for title, method in (("Default", "ranking"), ("Published procedure", "mode-decomposition")):
            for pair, candidates in _candidates(problem, method).items():
                true = [
                    each
                    for each in candidates
                    if problem.truth[pair] in map(key, (each.structure, *each.equivalent_structures))
                ]
                firsts[title].append(any(each.rank == 1 for each in true))
                if method == "ranking" and problem.rates:
                    _add_details(details, candidates, true, problem, pair)
        _by_sindy(problem, firsts)
    row = {"Signals": label, "Equations": len(firsts["Default"])}
    return row | {title: f"{np.mean(each):.0%}" for title, each in firsts.items()}, details


def _candidates(problem: Problem, method: str) -> dict:
    quick = {} if method == "ranking" else {"surrogates": 0}  # they change no verdict of the published one
    found = dict.fromkeys(problem.truth, ())
    try:
        result = viaspace.identify(problem.table, pairs=list(found), identifier=method, workers=1, **quick)
    except viaspace.UserError:
        return found
    tested = zip(result.pairs["primary"], result.pairs["driver"], strict=True)
    return found | {pair: result.candidates(*pair) for pair in tested}


def _add_details(details: dict, candidates: list, true: list, problem: Problem, pair: tuple) -> None:
    is_first = any(each.rank == 1 for each in true)
    details["The true equation is among the first five"].append(any(each.rank <= 5 for each in true))
    details["It is accepted"].append(any(each.accepted for each in true))
    if candidates:
        odds = np.exp(-(np.array([each.score for each in candidates]) - candidates[0].score) / 2)
        details["The first one's probability, by the scores"].append(1 / odds.sum())
        if candidates[1].score - candidates[0].score >= DECISIVE:
            details["Where the first leads by 6 or more, it is true"].append(is_first)
    for each in true:
        if key(each.structure) == problem.truth[pair]:
            wanted = [problem.rates[pair][term.type, term.r, term.s] for term in each.structure.terms]
            is_near = np.abs(each.k - wanted) < 2 * each.k_error
            details["A true rate constant lies within two standard errors"] += list(is_near)


def _by_sindy(problem: Problem, firsts: dict) -> None:
    table = problem.table
    periods = viaspace.inspect_data(table).table.set_index("signal")["shared_period"]
    for pair, truth in problem.truth.items():
        period = periods[pair[0]]
        curves = [
            fit_waveform(table["time"].to_numpy(), table[n].to_numpy(), period) for n in pair if period > 0
        ]
        for title, constants in (("PySINDy", None), ("PySINDy, given K", problem.constants[pair])):
            found = sindy(*curves, constants) if curves else None
            firsts[title].append(FAMILY.get(found) == FAMILY[truth])


def _shares(outcomes: dict) -> list[dict]:
    return [
        {"Outcome": what, "Share": f"{np.mean(each):.0%}", "Of": len(each)} for what, each in outcomes.items()
    ]


def known(given: argparse.Namespace) -> None:
    seeds = range(given.first_seed, given.first_seed + 4)
    sets = {
        "Smooth, no noise": [eight("smooth", 0, seeds[0])],
        "Smooth, 10% noise": (eight("smooth", 0.1, seed) for seed in seeds),
        "Spiky, 6% noise": (eight("spiky", 0.06, seed) for seed in seeds),
        "Smooth on a background, 6% noise": (
            eight("smooth", 0.06, seed, has_background=True) for seed in seeds
        ),
        "Gillespie, 2 cycles": gillespie(2, seeds),
        "Gillespie, 20 cycles": gillespie(20, seeds),
    }
    write("known", [measured(*each)[0] for each in sets.items()])


def random(given: argparse.Namespace) -> None:
    (clean, _), (noisy, details) = (
        measured(label, (random_equation(noise, given.first_seed + i) for i in range(count)))
        for label, noise, count in (("No noise", 0, 15), ("3% noise", 0.03, 100))
    )
    write("random", [clean, noisy])
    write("random-details", _shares(details))


def with_two_drivers(given: argparse.Namespace) -> None:
    """The best equation over all 15 choices of one or two drivers, with every setting at its default."""

    def named(structure, names):
        return {term.written("1", dict(zip("yz", names, strict=False))) for term in structure.terms}

    outcomes = defaultdict(list)
    for seed in range(given.first_seed, given.first_seed + 40):
        table, truth, drivers = two_drivers(0.03, seed)
        leaders = viaspace.identify(table, primary="x", max_drivers=2, workers=1).leaders("x", each=5)
        is_true = [
            any(named(one, each.drivers) == named(truth, drivers) for one in (each.structure, *each.twins))
            for each in leaders[:5]
        ]
        has_drivers = set(leaders[0].drivers) == set(drivers)
        outcomes["The true drivers come first"].append(has_drivers)
        outcomes["They come first, and are accepted"].append(has_drivers and leaders[0].accepted)
        outcomes["The true equation comes first"].append(is_true[0])
        outcomes["It is among the first five"].append(any(is_true))
    write("two-drivers", _shares(outcomes))


def false_pairs(given: argparse.Namespace) -> None:
    """Every accepted pair is false here, so the false-discovery rate is the share of tables that have one."""
    rows = []
    for first, noise in ((given.first_seed, 0.03), (given.first_seed + 20, 0.1)):
        tables = [viaspace.identify(unrelated(noise, first + i), workers=1).pairs for i in range(20)]
        accepted = [(each["accepted"] > 0).sum() for each in tables]
        chances = np.hstack([each["chance"] for each in tables])
        rows.append(
            {"Noise": f"{noise:.0%}", "Tables": len(tables)}
            | {"Tables with an accepted pair": np.count_nonzero(accepted), "Pairs": len(chances)}
            | {
                "Accepted pairs": sum(accepted),
                "Pairs with a chance up to 0.05": f"{np.mean(chances <= 0.05):.1%}",
            }
        )
    write("false-pairs", rows)


def speed(given: argparse.Namespace) -> None:
    table = eight("smooth", 0.06, given.first_seed).table
    times, x, y = (table[name].to_numpy() for name in ("time", "x5", "x4"))
    chosen = np.random.default_rng(given.first_seed).choice(len(STRUCTURES), 5, replace=False)
    plain = np.mean([seconds_by_integration(STRUCTURES[i], times, x, y) for i in chosen]) * len(STRUCTURES)
    seconds = {
        "One pair by SciPy's `solve_ivp` and `least_squares`, scaled from five structures to 507": plain
    }
    for _ in range(2):  # the first call loads the code
        began = time.process_time()
        viaspace.identify(table[["time", "x4", "x5"]], pairs="x5:x4", surrogates=0, workers=1)
        seconds["The same pair by `identify`, without surrogates"] = time.process_time() - began
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        commands = {
            "`inspect-data` of the 13 liver genes": ["inspect-data", given.liver],
            "`identify` of all their 156 pairs, with its report": [
                *("identify", given.liver, "--out", run, "--workers", "1", "--set", "rhythm_level=1")
            ],
            "`export` of their closed system": ["export", run],
        }
        for job, arguments in commands.items() if given.liver else ():
            began = cpu_seconds()
            subprocess.run(["viaspace", *arguments], check=True)
            seconds[job] = cpu_seconds() - began
    write(
        "speed", [{"Job": job, "CPU seconds": f"{float(f'{each:.3g}'):,g}"} for job, each in seconds.items()]
    )


PARTS = {
    "known": known,
    "random": random,
    "two-drivers": with_two_drivers,
    "false-pairs": false_pairs,
    "speed": speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--liver", help="The 13 liver genes of Hughes et al. (2009), every hour.")
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments)
