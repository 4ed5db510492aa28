"""Far corners of a model's state space, and whether what is found from there belongs to it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from viaspace import dynamics
from viaspace_plugins.costs.ranges import Range

if TYPE_CHECKING:
    from viaspace.dynamics import Flow

SPREAD = 1000.0
SHARES = np.unique(np.concatenate([np.linspace(0.02, 0.98, 13), 1 - 0.5 ** np.arange(2, 18)]))


def far_starts(
    flow: Flow, initial: np.ndarray, volumes: np.ndarray, limits: Mapping[str, Range], count: int
) -> Iterator[np.ndarray]:
    """Amounts with some states very high and the others low, and the conserved totals of `initial`.

    A run with fewer corners than others gets NaN for the rest.
    """
    states, kept = flow.runs.states, flow.kept
    highest = dynamics.largest_of_kind(flow.runs.model, states, kept * flow.sizes / volumes)
    high = np.where(flow.is_signed, 10 * flow.sizes, SPREAD * highest * volumes)
    low = np.where(flow.is_signed, -10.0, 1e-9) * flow.sizes
    for name, bounds in limits.items():
        index = states.index(name)
        low[:, index], high[:, index] = np.multiply.outer(bounds, volumes[:, index])
    distinct, which = np.unique(kept.sum(axis=1), return_inverse=True)
    patterns = np.array([_patterns(size, count - 1, len(states)) for size in distinct.tolist()])
    places, laws = kept.cumsum(axis=1) - 1, (np.eye(len(states)) - flow.link) * kept[:, :, None]
    laws = laws[:, laws.any(axis=(0, 2))]
    for number in range(count):
        if number == count - 1:  # far out, saturated removal may never catch up
            corner = np.minimum(10 * flow.sizes, high)
        elif np.isnan(pattern := patterns[which[:, None], number, places]).all():
            continue
        else:
            corner = pattern * high + (1 - pattern) * low
        if laws.size:
            corner = _with_totals(corner, laws, initial)
        yield initial + (flow.link * (corner - initial)[:, None, :]).sum(axis=2)  # to the last digit


def is_beyond_a_pole(flow: Flow, inside: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Whether a rate passes through infinity between two states.

    A model that writes a protein's other form as `total - x` has such a pole just past the total, and
    may have a stable state behind it that no real cell can reach.
    """
    way = amounts - inside
    rates = np.stack([flow.rates(inside + share * way) for share in SHARES], axis=1)
    usual, is_beyond = np.abs(rates).max(axis=1), ~np.isfinite(rates).all(axis=(1, 2))
    turns = np.sign(rates[:, :-1]) * np.sign(rates[:, 1:]) < 0
    each = np.arange(len(way))
    while (is_open := turns.any(axis=(1, 2)) & ~is_beyond).any():  # bisect one change of sign in each run
        row, state = np.divmod(turns.reshape(len(way), -1).argmax(axis=1), way.shape[1])
        turns[each, row, state] = False
        low, high, before = SHARES[row], SHARES[row + 1], rates[each, row, state]
        small, huge = (
            1e-2 * np.minimum(abs(before), abs(rates[each, row + 1, state])),
            1e4 * usual[each, state],
        )
        for _ in range(30):
            middle = (low + high) / 2
            rate = flow.rates(inside + middle[:, None] * way)[each, state]
            is_beyond |= is_open & ~(abs(rate) < huge)
            if not (is_open := is_open & ~is_beyond & (abs(rate) >= small)).any():
                break
            low, high = np.where((rate > 0) == (before > 0), (middle, high), (low, middle))
    return is_beyond


@lru_cache(16)
def _patterns(states: int, count: int, width: int) -> np.ndarray:
    """None high, all high, then each alone or, if too many, random halves and their opposites; then NaN."""
    patterns = [np.zeros(states, bool), np.ones(states, bool)]
    if states <= count - 2:
        patterns += [*np.eye(states, dtype=bool)]
    for half in np.random.default_rng(0).random((count, states)) < 0.5:
        patterns += [half, ~half]
    distinct = list(dict.fromkeys(tuple(each.tolist()) for each in patterns))[:count]
    table = np.full((count, width), np.nan)
    table[: len(distinct)] = 0.0
    table[: len(distinct), :states] = distinct
    return table


def _with_totals(guess: np.ndarray, laws: np.ndarray, initial: np.ndarray) -> np.ndarray:
    """Scale the members of each moiety until it has its total, which keeps every amount positive."""
    is_bound, totals = laws.any(axis=1), laws @ initial[:, :, None]
    least = 1e-12 * np.abs(guess).max(axis=1, where=is_bound, initial=1e-288, keepdims=True)
    amounts = np.where(is_bound, np.maximum(guess, least), guess)[:, :, None]
    across, identity = laws.transpose(0, 2, 1), np.eye(laws.shape[1])
    ridge, padding = (
        1 + 1e-12 * identity,
        identity * ~laws.any(axis=2, keepdims=True),
    )  # for another run's laws
    goes_on = np.ones((len(guess), 1, 1), bool)
    for _ in range(100):
        curvature = laws @ (across * amounts)
        step = across @ np.linalg.solve(curvature * ridge + padding, totals - laws @ amounts)
        longest = np.abs(step).max(axis=1, keepdims=True)
        amounts = amounts * np.exp(step * goes_on / np.maximum(longest / 2, 1.0))
        if not (goes_on := goes_on & (longest >= 1e-6)).any():
            break
    return amounts[:, :, 0]
