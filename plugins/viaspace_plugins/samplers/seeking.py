"""Chains that descend until each is viable, out of patience, or in a basin that is known already.

Where a descent stalls, at a wall of infinite cost, on a plateau or in noise, random steps take over.
"""

import numpy as np

from viaspace import Requests, Search
from viaspace.exploration import Descents

SMALL_SHARE = 0.05  # of the way to the threshold; a step that gains less is a stall
SLACK = 0.5  # the temperature of the random steps, in units of the logarithm of the cost
LOOK_EVERY = 6  # steps between looks at whether a chain heads for a known point


def seek(search: Search, chains: Descents, which: np.ndarray, patience: int) -> Requests:
    """Each of `which` gets about `patience` evaluations."""
    seeker = _Seeker(search, chains, patience)
    while len(which := seeker.going(which)):
        yield from seeker.descend(which)
        chains.restart(which := seeker.going(which))
        yield from seeker.wander(which)


class _Seeker:
    def __init__(self, search: Search, chains: Descents, patience: int) -> None:
        self.chains, self.search, self.patience = chains, search, patience
        self._looked, self._is_known = np.zeros(len(chains.costs), int), np.zeros(len(chains.costs), bool)

    def going(self, which: np.ndarray) -> np.ndarray:
        is_open = (self.chains.costs >= self.search.threshold) & (self.chains.spent < self.patience)
        return which[(is_open & ~self._is_known)[which]]

    def descend(self, which: np.ndarray) -> Requests:
        chains = self.chains
        while len(which := self.going(which[~chains.has_ended[which]])):
            steps = np.ceil((self.patience - chains.spent[which]) / (self.search.dimension + 4))
            yield from self.search.descend(chains, which, np.minimum(steps, LOOK_EVERY), SMALL_SHARE)
            yield from self._look_ahead(self.going(which))

    def _look_ahead(self, which: np.ndarray) -> Requests:
        """End a chain if the cost falls all the way to the nearest viable point."""
        chains = self.chains
        which = which[(chains.spent - self._looked)[which] >= LOOK_EVERY * self.search.dimension]
        if not len(which) or not len(known := self.search.viable_points):
            return
        points, self._looked[which] = chains.points[which], chains.spent[which]
        ways = known[((known**2).sum(axis=1) - 2 * points @ known.T).argmin(axis=1)] - points
        costs = yield from chains.ask(which, points[:, None] + np.c_[[0.15, 0.35, 0.6, 0.85]] * ways[:, None])
        falls = (costs < np.column_stack([chains.costs[which], costs[:, :-1]])).all(axis=1)
        self._is_known[which] = falls | (costs < self.search.threshold).any(axis=1)

    def wander(self, which: np.ndarray) -> Requests:
        """Metropolis steps on the logarithm of the cost. Going uphill gets a chain out of corners."""
        chains, rng, dimension = self.chains, self.search.rng, self.search.dimension
        sizes, floor = np.full(len(chains.costs), 0.1), self.search.threshold - abs(self.search.threshold)
        for _ in range(6 * dimension):
            if not (count := len(which := self.going(which))):
                return
            moving = rng.random((count, dimension)) < max(0.3, 2 / dimension)
            moving[np.arange(count), rng.integers(dimension, size=count)] = True
            trials = (
                np.abs(chains.points[which] + sizes[which, None] * moving * rng.normal(size=moving.shape)) % 2
            )
            trials = np.minimum(trials, 2 - trials)  # reflected at the faces
            costs = yield from chains.ask(which, trials)
            accepted = costs - floor <= (chains.costs[which] - floor) * np.exp(
                SLACK * rng.exponential(size=count)
            )
            sizes[which] = np.minimum(sizes[which] * np.exp((accepted - 0.3) / 3), 0.5)
            chains.move(which[accepted], trials[accepted], costs[accepted])
