"""One replicate: its way into the region, its chains, and the density that it fits to them."""

from collections.abc import Generator

import numpy as np

from viaspace import Requests, Search
from viaspace_plugins.estimators.bridge.density import SPARSITY
from viaspace_plugins.estimators.bridge.ladder import arrive
from viaspace_plugins.estimators.bridge.mixture import Mixture
from viaspace_plugins.estimators.bridge.population import Draws, Population

MOVES = "ddbdd"  # between a move of one parameter and a jump
SCOUTS_A_POINT, CHAINS_A_SCOUT = 4, 6  # at most, and at least
FORGOTTEN = 0.25  # the first share of the run, whose states are not learnt from
MOST_LEARNT = 40_000  # states
STEPS = 16  # of training, for each sweep


class Replicate:
    population: Population
    density: Mixture

    def __init__(self, search: Search, chains: int, rng: np.random.Generator) -> None:
        self._search, self._chains, self._rng = search, chains, rng
        self._states = dict[int, np.ndarray]()
        self._sweeps = 0

    def start(self, known: np.ndarray, known_costs: np.ndarray, stays_near: bool) -> Requests:
        """Scouts start at the known viable points, and so do the others if the ladder does not arrive."""
        search, rng, chains = self._search, self._rng, self._chains
        arrival = yield from arrive(known[known_costs.argmin()], stays_near, search.threshold, rng)
        scouts = min(SCOUTS_A_POINT * len(known), chains // CHAINS_A_SCOUT)
        own = np.resize(_far_apart(known, chains // CHAINS_A_SCOUT, rng), chains + scouts)[::-1]
        starts, start_costs = known[own], known_costs[own]
        if arrival:
            rows = rng.integers(len(arrival.points), size=chains)
            starts[:chains], start_costs[:chains] = arrival.points[rows], arrival.costs[rows]
        self.population = Population(starts, start_costs, chains, search, rng)
        states, moves = [], (1 if arrival else 3) * search.dimension + 20
        for _ in range(moves):
            yield from self.population.move_one_parameter()
            states.append(self.population.points.copy())
        self.density = Mixture.fitted(
            np.array(states[moves // 2 :]), [arrival.density] if arrival else [], STEPS, SPARSITY, rng
        )

    def sweep(self) -> Generator[np.ndarray, np.ndarray, Draws]:
        yield from self.population.move_one_parameter()
        draws = yield from self.population.walk(self.density, MOVES)
        self._sweeps += 1
        if self._sweeps % (1 + self._chains * self._sweeps // MOST_LEARNT) == 0:
            self._states[self._sweeps] = self.population.points.copy()
        return draws

    def learn(self, sweeps: int, sparsity: float) -> None:
        """From the states so far, with as much training as so many new sweeps are worth."""
        oldest = min(int(self._sweeps * FORGOTTEN), self._sweeps - sweeps)
        self._states = {sweep: states for sweep, states in self._states.items() if sweep > oldest}
        states, earlier = np.array([*self._states.values()]), self.density.densities
        self.density = Mixture.fitted(states, earlier, STEPS * sweeps, sparsity, self._rng)

    def overfit(self, unseen: np.ndarray) -> float:
        """For each parameter, how much higher the log density is at its own states than at `unseen` ones."""
        learnt = self._states[max(self._states)]
        own, other = (np.median(self.density.log_density(each)) for each in (learnt, unseen))
        return float(own - other) / self._search.dimension


def _far_apart(points: np.ndarray, count: int, rng: np.random.Generator) -> list[int]:
    """Up to `count` rows, each the furthest from the earlier ones, so that every separate part gets some."""
    chosen, distances = [int(rng.integers(len(points)))], np.full(len(points), np.inf)
    while len(chosen) < min(count, len(points)):
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(distances.argmax()))
    return chosen
