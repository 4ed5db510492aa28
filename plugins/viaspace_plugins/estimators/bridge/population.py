"""Markov chains that keep the target distribution, moved with the help of a density that is near it."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from viaspace import Requests, Search
from viaspace_plugins.estimators.bridge.mixture import Mixture
from viaspace_plugins.estimators.bridge.plateaus import EDGE

FURTHEST = float(-ndtri(2 * EDGE))
BLENDED, SINGLE = 0.2, 0.35  # the shares of moves to accept, of all coordinates and of one


class Draws(NamedTuple):
    """Independent draws from a density, one for each chain that jumps."""

    points: np.ndarray
    costs: np.ndarray
    log_densities: np.ndarray
    taken: np.ndarray
    """Whether each chain jumped to its draw."""


class Population:
    """The first `jumpers` chains sample the target. The others are scouts, which never jump: they stay in
    the parts where they began, however small, so that the density goes on covering those.

    Step sizes follow the whole population, so that no chain's own place sets its step.
    """

    def __init__(
        self,
        points: np.ndarray,
        costs: np.ndarray,
        jumpers: int,
        search: Search,
        rng: np.random.Generator,
    ) -> None:
        self.points, self.costs, self.jumpers = points, costs, jumpers
        self._log_target, self._ceiling = search.log_target, search.log_ceiling
        self._rng, self._strides = rng, np.full(points.shape[1], 0.05)
        self._blend, self._drift = 0.5, 0.15

    @property
    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The points and costs of the chains that sample the target."""
        return self.points[: self.jumpers], self.costs[: self.jumpers]

    def move_one_parameter(self) -> Requests:
        """It needs no density, so it reaches places that the density knows nothing of."""
        rng, points, (count, dimension) = self._rng, self.points.copy(), self.points.shape
        chains, which = np.arange(count), rng.integers(dimension, size=count)
        steps = self._strides[which] * rng.normal(size=count) * np.exp(0.7 * rng.normal(size=count))
        points[chains, which] = np.abs((points[chains, which] + steps + 1) % 2 - 1)  # reflected at the faces
        taken = yield from self._try(points, np.zeros(count))
        surplus = np.bincount(which, taken - SINGLE, dimension) / (
            np.bincount(which, minlength=dimension) + 2
        )
        self._strides = (self._strides * np.exp(2 * surplus)).clip(1e-14, 1)

    def walk(self, density: Mixture, moves: str) -> Generator[np.ndarray, np.ndarray, Draws]:
        """Some `moves` in the coordinates in which the density is the standard normal, and then a jump.

        "b" blends each point with a draw (Cotter et al. 2013), which is quick where the density is right.
        "d" drifts. That is slower, but is not drawn back from wings where the density is too thin.
        """
        rng = self._rng
        parts, quantiles, logs = density.encode(self.points, rng)
        normal = ndtri(quantiles)
        for move in moves:
            sizes = np.exp(0.4 * rng.normal(size=(len(logs), 1)))
            if move == "d":
                moved = normal + self._drift * sizes * rng.normal(size=normal.shape)
            else:
                sizes = np.minimum(self._blend * sizes, 1)
                moved = np.sqrt(1 - sizes**2) * normal + sizes * rng.normal(size=normal.shape)
            points, proposed = density.decode(parts, ndtr(moved))
            odds = logs - proposed + (0 if move == "b" else (normal**2 - moved**2).sum(axis=1) / 2)
            odds[np.maximum(np.abs(normal), np.abs(moved)).max(axis=1) > FURTHEST] = -np.inf
            taken = yield from self._try(points, odds)
            normal[taken], logs[taken] = moved[taken], proposed[taken]
            if move == "d":
                self._drift = min(max(self._drift * np.exp(taken.mean() - BLENDED), 1e-3), 1.0)
            else:
                self._blend = min(max(self._blend * np.exp(taken.mean() - BLENDED), 1e-3), 1.5)
        return (yield from self.jump(density, logs[: self.jumpers]))

    def jump(self, density: Mixture, logs: np.ndarray) -> Generator[np.ndarray, np.ndarray, Draws]:
        """Offer each chain an independent draw. `logs` is the log density where they are."""
        points, proposed = density.draw(self.jumpers, self._rng)
        costs = yield points
        return Draws(points, costs, proposed, self._take(points, costs, self._marks(logs - proposed)))

    def _try(self, points: np.ndarray, log_odds: np.ndarray) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
        """A Metropolis step. What no cost could get accepted is not evaluated."""
        marks = self._marks(log_odds)
        costs, has_chance = np.full(len(points), np.inf), marks < self._ceiling
        costs[has_chance] = yield points[has_chance]
        return self._take(points, costs, marks)

    def _marks(self, log_odds: np.ndarray) -> np.ndarray:
        """The log target that each proposal has to exceed."""
        count = len(log_odds)
        return self._log_target(self.costs[:count]) - log_odds - self._rng.exponential(size=count)

    def _take(self, points: np.ndarray, costs: np.ndarray, marks: np.ndarray) -> np.ndarray:
        taken = self._log_target(costs) > marks
        rows = np.flatnonzero(taken)
        self.points[rows], self.costs[rows] = points[rows], costs[rows]
        return taken
