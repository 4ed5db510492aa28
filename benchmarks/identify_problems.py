"""Pairs of signals whose true equation is known, for `identify.py`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.integrate import odeint

from viaspace.identification import Structure
from viaspace_models.eight_signals import TRUE_TERMS, VARIANTS, eight_signals
from viaspace_plugins.enumerators.two_term import TwoTerm

STRUCTURES = tuple(TwoTerm().structures())
TWO_DRIVERS = tuple(TwoTerm(max_drivers=2).structures())[len(STRUCTURES) :]
Key = frozenset[tuple[int | None, int, int]]


@dataclass(frozen=True)
class Problem:
    table: pd.DataFrame
    truth: dict[tuple[str, str], Key]
    constants: dict[tuple[str, str], list[tuple[str, float]]]
    """Each true K, with its scale."""
    rates: dict[tuple[str, str], dict[tuple[int | None, int, int], float]] | None = None
    """Each true k, by its term."""


def key(structure: Structure) -> Key:
    return frozenset((term.type, term.r, term.s) for term in structure.terms)


EIGHT = {pair: frozenset(terms) for pair, terms in TRUE_TERMS.items()}


def eight(variant: str, noise: float, seed: int, has_background: bool = False) -> Problem:
    """A background is each signal's mean, and has its share of the noise."""
    table = eight_signals(variant, noise, seed=seed)
    if has_background:
        clean = eight_signals(variant, seed=seed).iloc[:, 1:]
        table.iloc[:, 1:] *= 1 + clean.mean() / clean
    return Problem(table, EIGHT, _constants(variant))


def _constants(variant: str) -> dict[tuple[str, str], list[tuple[str, float]]]:
    known = {"x1": [("y^2", 1.0)], "x4": [("x", VARIANTS[variant].Km)], "x5": [("y", VARIANTS[variant].K5)]}
    return {pair: known.get(pair[0], []) for pair in EIGHT}


def _driver(rng: np.random.Generator) -> np.ndarray:
    """One cycle of a pulse, a rounded square, a sawtooth, two peaks or a random shape, 3 to 30-fold."""
    phase = np.linspace(0, 2 * np.pi, 2001) + rng.uniform(0, 2 * np.pi)
    shape = [
        np.exp(rng.uniform(1, 4) * np.cos(phase)),
        np.tanh(rng.uniform(1.5, 4) * (np.sin(phase) + rng.uniform(-0.5, 0.5))),
        np.arctan2(np.sin(phase), rng.uniform(1.3, 2) + np.cos(phase)),
        np.exp(2 * np.cos(phase)) + rng.uniform(0.3, 0.7) * np.exp(2 * np.cos(phase - rng.uniform(2, 4.2))),
        np.exp(
            sum(rng.uniform(0.4, 1) / n**1.3 * np.cos(n * phase + rng.uniform(0, 7)) for n in range(1, 5))
        ),
    ][rng.integers(5)]
    fold = np.exp(rng.uniform(np.log(3), np.log(30)))
    return (1 + (fold - 1) * (shape - shape.min()) / np.ptp(shape)) * 10 ** rng.uniform(-1, 2)


def _driven(structure: Structure, cycles: np.ndarray, noise: float, rng: np.random.Generator, sign: int = 0):
    """The times, x with each of `cycles`, and k and K; None unless x settles on a positive cycle of 1.5-fold.

    Records hold 60 to 150 points over 2.3 to 6.7 cycles. `sign` is that of the first term; 0 draws it.
    """
    drivers = tuple(cycles[: structure.driver_count])
    period, level = 10 ** rng.uniform(0, 2), 10 ** rng.uniform(-1, 2)
    K = [
        tuple(
            np.median(term.scale_of(level, drivers, name)) * np.exp(rng.uniform(-1, 1))
            for name in term.scales or [None]
        )
        for term in structure.terms
    ]
    speed = level * 2 * np.pi / period * np.exp(rng.uniform(-1, 1)) * (sign or rng.choice([-1, 1]))
    k = [
        s * speed / np.mean(t(level, drivers, c)) for s, t, c in zip((1, -1), structure.terms, K, strict=True)
    ]
    grid = np.linspace(0, period, cycles.shape[1])
    if not structure.rate(1.01 * level, drivers, k, K).mean() < -1e-4 * abs(speed):
        return None

    def rate(x, t):
        now = tuple(np.interp(t % period, grid, each) for each in drivers)
        return structure.rate(x[0], now, k, K) if 0 < x[0] < 100 * level else 0.0

    points = rng.integers(60, 151)
    times = np.arange(points) * rng.uniform(2.3, 6.7) * period / points
    asked = np.r_[0, 11 * period, 12 * period + times]
    x = odeint(rate, [level], asked, rtol=1e-6, hmax=period / 20, mxstep=100_000)[1:, 0]
    if not (x.min() > 0.02 * level and 1.5 * x.min() < x.max() < 50 * level and abs(x[0] / x[1] - 1) < 1e-3):
        return None
    values = np.array([x[1:], *(np.interp(times % period, grid, each) for each in cycles)])
    return times, values * (1 + noise * rng.standard_normal(values.shape)), k, K


def random_equation(noise: float, seed: int) -> Problem:
    """A structure drawn evenly from the 507."""
    rng = np.random.default_rng([seed, 1])
    while True:
        structure = STRUCTURES[rng.integers(len(STRUCTURES))]
        if driven := _driven(structure, _driver(rng)[None], noise, rng):
            (times, (x, y), k, K), terms, pair = driven, structure.terms, ("x", "y")
            constants = [(term.scale, c) for term, (c,) in zip(terms, K, strict=True) if term.scale]
            rates = {(term.type, term.r, term.s): each for term, each in zip(terms, k, strict=True)}
            table = pd.DataFrame({"time": times, "x": x, "y": y})
            return Problem(table, {pair: key(structure)}, {pair: constants}, {pair: rates})


def two_drivers(noise: float, seed: int) -> tuple[pd.DataFrame, Structure, tuple[str, str]]:
    """x is made by one of five other signals, and removed or repressed by another; with those two.

    Production is y^s or y^s/(K + y^s). Three times in four, removal is a term of type 4, 8, 10 or 12 in z;
    otherwise z represses production, and x decays by itself.
    """
    rng = np.random.default_rng([seed, 3])
    removed = [
        each for each in TWO_DRIVERS if each.terms[0].type in (3, 11) and each.terms[1].type in (4, 8, 10, 12)
    ]
    repressed = [each for each in TWO_DRIVERS if each.terms[1].type in (13, 14)]
    kind = removed if rng.random() < 0.75 else repressed
    while True:
        structure, cycles = kind[rng.integers(len(kind))], np.array([_driver(rng) for _ in range(5)])
        if table := _driven(structure, cycles, noise, rng, 1 if kind is removed else -1):
            names = rng.permutation(list("abcde"))
            times, (x, *others) = table[:2]
            signals = dict(sorted(zip(names, others, strict=True)))
            return pd.DataFrame({"time": times, "x": x} | signals), structure, (names[0], names[1])


def unrelated(noise: float, seed: int) -> pd.DataFrame:
    """Five rhythms of one period and of independent shapes and phases, at 72 times over three cycles."""
    rng, phases = np.random.default_rng([seed, 4]), np.arange(72) / 23.7 % 1
    cycles = [np.interp(phases, np.linspace(0, 1, 2001), _driver(rng)) for _ in range(5)]
    values = np.transpose(cycles) * rng.normal(1, noise, (72, 5))
    return pd.DataFrame(values, columns=list("abcde")).assign(time=np.arange(72.0))


def gillespie(cycles: int, seeds: range, volume: float = 50) -> Iterator[Problem]:
    """Exact stochastic runs of the smooth Goodwin loop and x5, with `volume` molecules for one unit."""
    V, d, V4, Km, K5 = VARIANTS["smooth"]
    start = eight_signals(points=18 * cycles, cycles=cycles)
    times = start["time"].to_numpy()
    rng, runs = np.random.default_rng([cycles, seeds[0]]), len(seeds)
    state = np.tile(np.round(start.iloc[0, 1:6].to_numpy() * volume) / volume, (runs, 1)).T.copy()
    changes = np.vstack([np.eye(5), -np.eye(5)]).T / volume
    clock, sampled, record = np.zeros(runs), np.zeros(runs, int), np.zeros((runs, len(times), 5))
    due = np.r_[times, np.inf]
    while sampled.min() < len(times):
        x1, x2, x3, x4, x5 = state
        gains = [V / (1 + x4 * x4), 0.2 * x1, 0.1 * x2, 0.1 * x3, 10 * x4 / (K5 + x4)]
        rates = np.cumsum([*gains, d * x1, 0.2 * x2, 0.2 * x3, V4 * x4 / (Km + x4), 0.3 * x5], axis=0)
        clock += rng.standard_exponential(runs) / (volume * rates[-1])
        for run in np.flatnonzero(clock > due[sampled]):
            record[run, sampled[run]] = state[:, run]
            sampled[run] += 1
        state += changes[:, (rates < rng.random(runs) * rates[-1]).sum(axis=0)]
    truth = {pair: terms for pair, terms in EIGHT.items() if pair[0] <= "x5"}
    for run in record:
        table = pd.DataFrame({"time": times} | {f"x{i + 1}": run[:, i] for i in range(5)})
        yield Problem(table, truth, _constants("smooth"))
