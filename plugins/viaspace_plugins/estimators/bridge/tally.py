"""From the draws and chains of some rounds to an estimate, and to the evidence on its error.

A point's weight is the target over the density. For any function h, the integral of the target is the mean
of weight times h over draws from the density, divided by the mean of h over the chains (Meng and Wong 1996).
Here h = 1 / (1 + weight / pivot): the draws speak for weights below the pivot, and the chains for the rest.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

GROUPS = 16  # of chains, each with the draws that were offered to it
BIN = 0.05  # of log weight


class Round(NamedTuple):
    """One replicate's chains under the other's density, and draws from that. The values are log weights."""

    draws: np.ndarray
    """Sweeps × chains; minus infinity for a miss."""
    states: np.ndarray
    jumped: np.ndarray
    """Whether each chain took an independent draw in this round."""


class Bridge:
    """Log weights are counted in narrow bins, so that a long run is tallied as quickly as a short one."""

    def __init__(self, rounds: Sequence[Round]) -> None:
        draws = np.concatenate([each.draws for each in rounds])
        states = np.concatenate([each.states for each in rounds])
        self.hits, self._chains = int(np.isfinite(draws).sum()), states.shape[1]
        self._heaviest = float(draws.max()) if self.hits else 0.0
        self._bins = self._heaviest + BIN * np.arange(-800, 400)
        self._draws, self._states = self._shares(draws), self._shares(states)
        self._excess = math.log(len(draws))
        self.stuck = float(1 - np.any([each.jumped for each in rounds], axis=0).mean())
        """The share of chains that never jumped. Nothing shows that they lie where the volume is."""

    def outer(self) -> tuple[float, float]:
        """The log integral and its standard error, with the pivot that is best if a chain is one point."""
        found = self._heaviest, math.inf
        for _ in range(8):
            found = self._at(found[0] + self._excess)
        return found

    def inner(self, log_integral: float) -> float:
        """The same with the pivot at the mean weight, where it leans on the chains far more.

        It falls below `outer` if they have not spread enough, and rises above it if they have spread too far.
        """
        return self._at(log_integral)[0]

    def lower_bound(self, pivot: float) -> float:
        """Two standard errors below the draws' part alone. It holds wherever the chains are."""
        parts = self._draws @ self._damped(pivot + self._excess)
        least = parts.mean() - 2 * parts.std(ddof=1) / math.sqrt(GROUPS)
        return pivot + self._excess + math.log(least) if least > 0 else -math.inf

    def _at(self, pivot: float) -> tuple[float, float]:
        damped = self._damped(pivot)
        one = 1 / self._chains  # as if one more chain lay where the density is, in case none does
        above, below = self._draws @ damped + 1e-300, (self._states @ (1 - damped) + one) / (1 + one)
        spread = (above / above.mean() - below / below.mean()).std(ddof=1) / math.sqrt(GROUPS)
        return pivot + math.log(above.mean() / below.mean()), math.hypot(spread, one / below.mean())

    def _damped(self, pivot: float) -> np.ndarray:
        return np.exp(-np.logaddexp(0, pivot - self._bins))

    def _shares(self, log_weights: np.ndarray) -> np.ndarray:
        """Groups × bins. A miss counts in no bin."""
        size, is_hit = len(self._bins), log_weights > -np.inf
        groups = np.broadcast_to(np.arange(self._chains) % GROUPS, log_weights.shape)[is_hit]
        bins = np.rint((log_weights[is_hit] - self._bins[0]) / BIN).clip(0, size - 1).astype(int)
        counts = np.bincount(groups * size + bins, minlength=GROUPS * size).reshape(GROUPS, size)
        return counts / (log_weights.size / GROUPS)


class Tally(NamedTuple):
    """All but the first two are differences of logarithms, or shares, and so relative errors."""

    log_fraction: float
    log_lower_bound: float
    sampling: float
    """The standard error, from the spread among groups of chains."""
    disagreement: float
    """Half of what the first replicate is above the second."""
    rise: float
    """Since the run was half as long."""
    tilt: float
    """What the outer estimate is above the inner."""
    stuck: float

    @property
    def unexplained(self) -> float:
        """The largest sign that the chains are not yet where they should be."""
        return max(abs(self.disagreement), abs(self.rise), abs(self.tilt), self.stuck)

    @property
    def rel_error(self) -> float:
        return math.hypot(self.sampling, self.unexplained)


def with_largest_signs(tallies: Sequence[Tally]) -> Tally:
    """The last, with each sign at its largest. Signs are noisy, and a run must not end where they dip."""
    signs = ("disagreement", "rise", "tilt", "stuck")
    return tallies[-1]._replace(
        **{sign: max((getattr(each, sign) for each in tallies), key=abs) for sign in signs}
    )


def tally(earlier: Sequence[Sequence[Round]], later: Sequence[Sequence[Round]]) -> Tally | None:
    """Each argument holds the rounds of either replicate. The estimate is that of the `later` ones."""
    before, bridges = ([Bridge(rounds) for rounds in each] for each in (earlier, later))
    if not all(each.hits for each in bridges):
        return None
    logs, errors = np.array([each.outer() for each in bridges]).T
    found = float(logs.mean())
    bounds = [each.lower_bound(found) for each in bridges]
    return Tally(
        log_fraction=found,
        log_lower_bound=float(logsumexp(bounds) - math.log(len(bounds))),
        sampling=float(np.linalg.norm(errors) / len(errors)),
        disagreement=float(logs[0] - found),
        rise=found - float(np.mean([each.outer()[0] for each in before])),
        tilt=found - float(np.mean([each.inner(log) for each, log in zip(bridges, logs, strict=True)])),
        stuck=float(np.mean([each.stuck for each in bridges])),
    )
