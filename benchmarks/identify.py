"""How often `identify` finds the true equation, and how fast.

python benchmarks/identify.py [PART ...] [--seeds 20] [--methods ...]

The parts are the keys of EIGHT, random, two-drivers, unrelated, gillespie and speed.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterable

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

import viaspace
from viaspace.identification import fit_waveform
from viaspace.identification.equivalence import families

METHODS = ("ranking", "mode-decomposition", "sindy")
EIGHT = {
    "smooth-0": ("smooth", 0.0, ""),
    "smooth-3": ("smooth", 0.03, ""),
    "smooth-6": ("smooth", 0.06, ""),
    "smooth-10": ("smooth", 0.1, ""),
    "spiky-6": ("spiky", 0.06, ""),
    "background": ("smooth", 0.06, "signal"),
    "noisy-background": ("smooth", 0.06, "sum"),
}
ACROSS = [pair for a in ("x1", "x2", "x3", "x4", "x5") for b in ("x7", "x8") for pair in ((a, b), (b, a))]
FAMILY = dict(zip(map(key, STRUCTURES), families(STRUCTURES, with_background=False), strict=True))


def measure(
    label: str, problems: Iterable[Problem], methods: list[str], across: tuple[str, ...] = ()
) -> None:
    """Print the rates. An equivalent structure counts as true, and a pair that is left out as a miss."""
    tally = defaultdict(list)
    for problem in problems:
        for method in methods:
            if method == "sindy":
                _by_sindy(problem, tally)
            else:
                _by_viaspace(problem, method, ACROSS if method in across else [], tally)
    for (method, what), hits in tally.items():
        print(f"{label:22} {method:22} {what:26} {100 * np.mean(hits):5.1f}% of {len(hits)}", flush=True)


def _by_viaspace(problem: Problem, method: str, across: list[tuple[str, str]], tally: dict) -> None:
    # Every rival driver is tested with the pairs across, since it could outdo the true one.
    pairs = () if across and method == "ranking" else [*problem.truth, *across]
    quick = {} if method == "ranking" else {"surrogates": 0}  # they change no verdict of the published one
    try:
        result = viaspace.identify(problem.table, pairs=pairs, identifier=method, workers=1, **quick)
        accepted = result.pairs.set_index(["primary", "driver"])["accepted"].to_dict()
    except viaspace.UserError:
        accepted = {}
    for pair, truth in problem.truth.items():
        candidates = result.candidates(*pair) if pair in accepted else []
        true = [
            each for each in candidates if truth in map(key, (each.structure, *each.equivalent_structures))
        ]
        tally[method, "first"].append(any(each.rank == 1 for each in true))
        tally[method, "among the first five"].append(any(each.rank <= 5 for each in true))
        tally[method, "accepted"].append(any(each.accepted for each in true))
        for each in true if method == "ranking" and problem.rates else ():
            if key(each.structure) == truth:
                wanted = [problem.rates[pair][term.type, term.r, term.s] for term in each.structure.terms]
                tally[method, "k within 2 errors"] += list(np.abs(each.k - wanted) < 2 * each.k_error)
    for pair in across:
        verdicts = {str(each.verdict) for each in result.candidates(*pair)} if pair in accepted else set()
        tally[method, "pairs across oscillators"].append("accepted" in verdicts)
        tally[method, "the same, each pair alone"].append(bool(verdicts & {"accepted", "outdone"}))


def _by_sindy(problem: Problem, tally: dict) -> None:
    rhythms, table = viaspace.inspect_data(problem.table).table.set_index("signal"), problem.table
    for pair, truth in problem.truth.items():
        period = rhythms["period"][pair[0]]
        curves = [
            fit_waveform(table["time"].to_numpy(), table[name].to_numpy(), period)
            for name in pair
            if period > 0
        ]
        for name, constants in (
            ("sindy, K on a grid", None),
            ("sindy, true K given", problem.constants[pair]),
        ):
            found = sindy(*curves, constants) if curves else None
            tally[name, "first"].append(FAMILY.get(found) == FAMILY[truth])


def with_two_drivers(seeds: range) -> None:
    """The best equation over all 15 choices of one or two drivers, with every setting at its default."""
    tally, began = defaultdict(list), time.process_time()
    for seed in seeds:
        table, truth, drivers = two_drivers(0.03, seed)
        leaders = viaspace.identify(table, primary="x", max_drivers=2, workers=1).leaders("x", each=5)

        def named(structure, names):
            return {term.written("1", dict(zip("yz", names, strict=False))) for term in structure.terms}

        is_true = [
            any(named(one, each.drivers) == named(truth, drivers) for one in (each.structure, *each.twins))
            for each in leaders[:5]
        ]
        tally["the true drivers first"].append(set(leaders[0].drivers) == set(drivers))
        tally["those, and accepted"].append(tally["the true drivers first"][-1] and leaders[0].accepted)
        tally["the true structure first"].append(is_true[0])
        tally["among the first five"].append(any(is_true))
    for what, hits in tally.items():
        print(f"two drivers: {what:26} {100 * np.mean(hits):5.1f}% of {len(hits)}")
    print(f"two drivers: {(time.process_time() - began) / len(seeds):.1f} CPU s for each table", flush=True)


def false_discoveries(seeds: range) -> None:
    """Every accepted pair is false here, so the false-discovery rate is the share of tables that have one."""
    for noise in (0.03, 0.1):
        tables = [viaspace.identify(unrelated(noise, seed), workers=1).pairs for seed in seeds]
        accepted, chances = (
            [(each["accepted"] > 0).sum() for each in tables],
            np.hstack([each["chance"] for each in tables]),
        )
        print(
            f"unrelated, {noise:.0%}: {np.count_nonzero(accepted)} of {len(tables)} tables accept a pair; "
            f"{sum(accepted)} of {len(chances)} pairs; {np.mean(chances <= 0.05):.1%} have chance ≤ 0.05",
            flush=True,
        )


def speed(seed: int) -> None:
    table = eight("smooth", 0.06, seed).table
    times, x, y = (table[name].to_numpy() for name in ("time", "x5", "x4"))
    chosen = np.random.default_rng(seed).choice(len(STRUCTURES), 10, replace=False)
    plain = np.mean([seconds_by_integration(STRUCTURES[i], times, x, y) for i in chosen]) * len(STRUCTURES)
    print(f"solve_ivp and least_squares: {plain:.0f} CPU s for 507 structures, from ten")
    for method, surrogates in (("ranking", 0), ("ranking", 0), ("ranking", 99), ("mode-decomposition", 0)):
        began = time.process_time()
        viaspace.identify(
            table, primary="x5", driver="x4", identifier=method, surrogates=surrogates, workers=1
        )
        seconds = time.process_time() - began
        print(f"{method}, {surrogates} surrogates: {seconds:.2f} CPU s, {plain / seconds:.0f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=[*EIGHT, "random", "two-drivers", "unrelated", "gillespie", "speed"]
    )
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    given = parser.parse_args()
    first, methods = given.first_seed, given.methods
    seeds = range(first, first + given.seeds)
    for name, (variant, noise, background) in EIGHT.items():
        if name in given.parts:
            problems = (eight(variant, noise, seed, background) for seed in (seeds if noise else seeds[:1]))
            measure(name, problems, methods, METHODS if name in ("smooth-0", "smooth-6") else ())
    if "random" in given.parts:
        for noise in (0.0, 0.03):
            problems = (random_equation(noise, seed) for seed in range(first, first + 3 * given.seeds))
            measure(f"random, {noise:.0%}", problems, methods)
    if "two-drivers" in given.parts:
        with_two_drivers(seeds)
    if "unrelated" in given.parts:
        false_discoveries(seeds)
    if "gillespie" in given.parts:
        for cycles in (2, 20):
            measure(f"Gillespie, {cycles} cycles", gillespie(cycles, given.seeds), methods)
    if "speed" in given.parts:
        speed(first)


if __name__ == "__main__":
    main()
