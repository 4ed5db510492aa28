"""Far corners of a model's state space, and whether what is found from there belongs to it."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from viaspace_plugins.costs.equilibria.flow import Flow

SPREAD = 1000.0


def far_starts(
    flow: Flow, initial: np.ndarray, units: np.ndarray, limits: Mapping[int, tuple[float, float]], count: int
) -> list[np.ndarray]:
    """States with some variables very high and the others low, and the conserved totals of `initial`."""
    kept, laws = flow.kept, _laws(flow)
    levels = (flow.sizes / units)[kept]
    high = SPREAD * levels.max(initial=1.0) * units
    low = np.where(flow.is_signed, -10 * flow.sizes, 1e-9 * flow.sizes)
    high = np.where(flow.is_signed, 10 * flow.sizes, high)
    for index, (lowest, highest) in limits.items():
        low[index], high[index] = lowest * units[index], highest * units[index]
    corners = [np.where(pattern, high[kept], low[kept]) for pattern in _patterns(len(kept), count - 1)]
    corners.append(np.minimum(10 * flow.sizes, high)[kept])  # far out, saturated removal may never catch up
    starts = np.tile(initial, (len(corners), 1))
    for start, corner in zip(starts, corners, strict=True):
        if len(laws):
            corner = _with_totals(corner, laws, laws @ initial[kept])
        start[kept] = corner
        start[kept] = (initial + flow.link @ (start - initial)[flow.free])[kept]  # to the last digit
    return list(starts)


def is_beyond_a_pole(flow: Flow, inside: np.ndarray, state: np.ndarray) -> bool:
    """Whether a rate passes through infinity between two states.

    A model that writes a protein's other form as `total - x` has such a pole just past the total, and
    may have a stable state behind it that no real cell can reach.
    """
    shares = np.unique(np.concatenate([np.linspace(0.02, 0.98, 13), 1 - 0.5 ** np.arange(2, 18)]))
    with np.errstate(all="ignore"):
        rates = np.array([flow.rates(inside + share * (state - inside))[flow.kept] for share in shares])
        usual = np.abs(rates).max(axis=0)
        for row, column in np.argwhere(rates[:-1] * rates[1:] < 0):
            low, high = shares[row], shares[row + 1]
            for _ in range(30):
                middle = (low + high) / 2
                rate = flow.rates(inside + middle * (state - inside))[flow.kept[column]]
                if not abs(rate) < 1e4 * usual[column]:
                    return True
                if abs(rate) < 1e-2 * np.abs(rates[row : row + 2, column]).min():
                    break
                low, high = (middle, high) if rate * rates[row, column] > 0 else (low, middle)
    return not np.isfinite(rates).all()


@lru_cache(16)
def _patterns(states: int, count: int) -> list[tuple[bool, ...]]:
    """None high, all high, then each alone or, if too many, random halves and their opposites."""
    patterns = [np.zeros(states, bool), np.ones(states, bool)]
    if states <= count - 2:
        patterns += [*np.eye(states, dtype=bool)]
    for half in np.random.default_rng(0).random((count, states)) < 0.5:
        patterns += [half, ~half]
    return list(dict.fromkeys(tuple(each.tolist()) for each in patterns))[:count]


def _laws(flow: Flow) -> np.ndarray:
    """One row of weights on the kept states for each conserved total."""
    is_free = np.isin(flow.kept, flow.free)
    picks = (flow.kept[None, :] == flow.free[:, None]).astype(float)
    return (np.eye(len(flow.kept)) - flow.link[flow.kept] @ picks)[~is_free]


def _with_totals(guess: np.ndarray, laws: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Scale the members of each moiety until it has its total, which keeps every amount positive."""
    bound = laws.any(axis=0)
    state, laws = np.maximum(guess[bound], 1e-12 * np.abs(guess[bound]).max() + 1e-300), laws[:, bound]
    for _ in range(100):
        curvature = (laws * state) @ laws.T
        scale = np.sqrt(np.diag(curvature))
        scaled = curvature / np.outer(scale, scale) + 1e-12 * np.eye(len(laws))
        step = laws.T @ (np.linalg.solve(scaled, (totals - laws @ state) / scale) / scale)
        state = state * np.exp(step * min(1.0, 2 / max(longest := np.abs(step).max(), 1e-300)))
        if longest < 1e-6:
            break
    result = guess.copy()
    result[bound] = state
    return result
