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


def eight(variant: str, noise: float, seed: int, background: str = "") -> Problem:
    """With a background, the noise is that of the "signal" alone or of the "sum"."""
    table = eight_signals(variant, noise, seed=seed)
    clean = eight_signals(variant, seed=seed).iloc[:, 1:]
    if background:
        table.iloc[:, 1:] += clean.mean() * (table.iloc[:, 1:] / clean if background == "sum" else 1)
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


def random_equation(noise: float, seed: int) -> Problem:
    """A structure drawn evenly from the 507, kept if it settles on a positive cycle of 1.5-fold or more.

    Records hold 60 to 150 points over 2.3 to 6.7 cycles.
    """
    rng = np.random.default_rng([seed, 1])
    while True:
        structure, cycle = STRUCTURES[rng.integers(len(STRUCTURES))], _driver(rng)
        period, level = 10 ** rng.uniform(0, 2), 10 ** rng.uniform(-1, 2)
        K = [np.median(term.scale_of(level, cycle)) * np.exp(rng.uniform(-1, 1)) for term in structure.terms]
        speed = level * 2 * np.pi / period * np.exp(rng.uniform(-1, 1)) * rng.choice([-1, 1])
        k = [
            s * speed / np.mean(t(level, cycle, c))
            for s, t, c in zip((1, -1), structure.terms, K, strict=True)
        ]
        grid = np.linspace(0, period, len(cycle))
        if not structure.rate(1.01 * level, cycle, k, K).mean() < -1e-4 * abs(speed):
            continue

        def rate(x, t, structure=structure, k=k, K=K, grid=grid, cycle=cycle, level=level):
            inside = 0 < x[0] < 100 * level
            return structure.rate(x[0], np.interp(t % grid[-1], grid, cycle), k, K) if inside else 0.0

        points = rng.integers(60, 151)
        times = np.arange(points) * rng.uniform(2.3, 6.7) * period / points
        asked = np.r_[0, 11 * period, 12 * period + times]
        x = odeint(rate, [level], asked, rtol=1e-6, hmax=period / 20, mxstep=100_000)[1:, 0]
        if x.min() > 0.02 * level and 1.5 * x.min() < x.max() < 50 * level and abs(x[0] / x[1] - 1) < 1e-3:
            values = np.array([x[1:], np.interp(times % period, grid, cycle)])
            values *= 1 + noise * rng.standard_normal(values.shape)
            table = pd.DataFrame({"time": times, "x": values[0], "y": values[1]})
            terms, pair = structure.terms, ("x", "y")
            constants = [(term.scale, c) for term, c in zip(terms, K, strict=True) if term.scale]
            rates = {(term.type, term.r, term.s): each for term, each in zip(terms, k, strict=True)}
            return Problem(table, {pair: key(structure)}, {pair: constants}, {pair: rates})


def gillespie(cycles: int, seeds: int, volume: float = 50) -> Iterator[Problem]:
    """Exact stochastic runs of the smooth Goodwin loop and x5, with `volume` molecules for one unit."""
    V, d, V4, Km, K5 = VARIANTS["smooth"]
    start = eight_signals(points=18 * cycles, cycles=cycles)
    times = start["time"].to_numpy()
    rng = np.random.default_rng([cycles, 2])
    state = np.tile(np.round(start.iloc[0, 1:6].to_numpy() * volume) / volume, (seeds, 1)).T.copy()
    changes = np.vstack([np.eye(5), -np.eye(5)]).T / volume
    clock, sampled, record = np.zeros(seeds), np.zeros(seeds, int), np.zeros((seeds, len(times), 5))
    due = np.r_[times, np.inf]
    while sampled.min() < len(times):
        x1, x2, x3, x4, x5 = state
        gains = [V / (1 + x4 * x4), 0.2 * x1, 0.1 * x2, 0.1 * x3, 10 * x4 / (K5 + x4)]
        rates = np.cumsum([*gains, d * x1, 0.2 * x2, 0.2 * x3, V4 * x4 / (Km + x4), 0.3 * x5], axis=0)
        clock += rng.standard_exponential(seeds) / (volume * rates[-1])
        for run in np.flatnonzero(clock > due[sampled]):
            record[run, sampled[run]] = state[:, run]
            sampled[run] += 1
        state += changes[:, (rates < rng.random(seeds) * rates[-1]).sum(axis=0)]
    truth = {pair: terms for pair, terms in EIGHT.items() if pair[0] <= "x5"}
    for run in record:
        table = pd.DataFrame({"time": times} | {f"x{i + 1}": run[:, i] for i in range(5)})
        yield Problem(table, truth, _constants("smooth"))
