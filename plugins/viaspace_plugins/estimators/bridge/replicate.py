"""One replicate: its way into the region, its chains, and the density that it fits to them."""

from collections import deque
from collections.abc import Generator

import numpy as np

from viaspace import Requests, Search
from viaspace_plugins.estimators.bridge.density import Density, refitted
from viaspace_plugins.estimators.bridge.ladder import descend
from viaspace_plugins.estimators.bridge.population import Draws, Population

MOVES = "obbbd"  # between a move of one parameter and a jump
KNOWN_SHARE = 1 / 8  # of the chains, at most, start at the sampler's points if the ladder arrives too
MOST_LEARNT = 40_000  # states
STEPS = 12  # of training, for each sweep


class Replicate:
    population: Population
    density: Density

    def __init__(self, search: Search, chains: int, rng: np.random.Generator) -> None:
        self._search, self._chains, self._rng = search, chains, rng
        self._states = deque[np.ndarray](maxlen=max(MOST_LEARNT // chains, 8))
        self._sweeps = 0

    def start(self, known: np.ndarray, known_costs: np.ndarray) -> Requests:
        """Chains start where the ladder arrives, and at the known viable points."""
        search, rng = self._search, self._rng
        points, costs, density = yield from descend(search.dimension, search.threshold, rng)
        count = min(len(known), int(KNOWN_SHARE * self._chains)) if len(points) else self._chains
        own, rest = np.resize(rng.permutation(len(known)), count), slice(self._chains - count)
        points, costs = (np.resize(each, (self._chains, *each.shape[1:])) for each in (points, costs))
        points, costs = np.vstack([known[own], points[rest]]), np.append(known_costs[own], costs[rest])
        self.population = Population(points, costs, search.log_target, search.log_ceiling, rng)
        for _ in range(search.dimension if density else 4 * search.dimension + 20):
            yield from self.population.move_one_parameter()
        self.density = density or refitted(None, self.population.points, STEPS, rng)

    def sweep(self) -> Generator[np.ndarray, np.ndarray, Draws]:
        yield from self.population.move_one_parameter()
        draws = yield from self.population.walk(self.density, MOVES)
        self._states.append(self.population.points.copy())
        self._sweeps += 1
        return draws

    def learn(self, sweeps: int) -> None:
        """From the later half of the states, with as much training as so many new sweeps are worth."""
        states = np.vstack([*self._states][-max(self._sweeps // 2, sweeps) :])
        self.density = refitted(self.density, states, STEPS * sweeps, self._rng)
