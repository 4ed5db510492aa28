"""Out-of-equilibrium adaptive Monte Carlo (Zamora-Sillero et al. 2011, equations 4 to 6)."""

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from viaspace import Requests, Search
from viaspace_plugins.samplers.chains import Chains
from viaspace_plugins.samplers.convergence import ConvergingSampler


class OEAMC(ConvergingSampler):
    """Metropolis chains that adapt their temperature and step (Zamora-Sillero et al. 2011)."""

    name = "oeamc"
    chains: PositiveInt = Field(16, description="How many chains run side by side.")
    separate_starts: bool = Field(True, description="Whether to search for more starts when one is known.")
    iterations: PositiveInt = Field(100, description="n: the steps of each chain between two adaptations.")
    step: PositiveFloat = Field(
        0.01, description="The first standard deviation of a step, as a share of a range."
    )
    temperature_factor: float = Field(2.0, gt=1, description="b: by what the inverse temperature changes.")
    covariance_factor: float = Field(3.0, gt=1, description="s: by what the covariance changes.")
    viable_share: float = Field(
        0.15, gt=0, lt=1, description="f0: above this share of viable steps, heat up."
    )
    acceptance: tuple[float, float] = Field(
        (0.2, 0.4), description="fl and fu: the wanted share of accepted steps."
    )

    def sample(self, search: Search) -> Requests:
        if self.separate_starts or not len(search.viable_points):
            yield from Chains(chains=self.chains).sample(search)
        if not len(viable := np.flatnonzero(search.costs < search.threshold)):
            return
        rng, count = search.rng, max(self.chains, search.batch_size)
        starts = np.resize(viable[_spread_out(search.points[viable], count)], count)
        position, cost = search.points[starts], search.costs[starts]
        inverse_temperature = np.full(count, 4 / (abs(search.threshold) or 1.0))
        variance = np.full(count, self.step**2)
        has_converged = self.convergence_test(search)
        for _ in range(self.max_rounds):
            viable_share, accepted_share = np.zeros((2, count))
            for _ in range(self.iterations):
                proposed = position + rng.normal(size=position.shape) * np.sqrt(variance)[:, None]
                proposed_cost = yield from search.ask(proposed)
                accepted = proposed_cost < cost + rng.exponential(size=count) / inverse_temperature
                position[accepted], cost[accepted] = proposed[accepted], proposed_cost[accepted]
                viable_share += (proposed_cost < search.threshold) / self.iterations
                accepted_share += accepted / self.iterations
            if has_converged():
                return
            inverse_temperature *= adaptation(
                viable_share == 0, viable_share > self.viable_share, self.temperature_factor
            )
            variance *= adaptation(
                accepted_share > self.acceptance[1],
                accepted_share < self.acceptance[0],
                self.covariance_factor,
            )


def adaptation(up: np.ndarray, down: np.ndarray, factor: float) -> np.ndarray:
    """Either line of equation 6."""
    return np.where(up, factor, np.where(down, 1 / factor, 1.0))


def _spread_out(points: np.ndarray, count: int) -> list[int]:
    """The first point, then again and again the one furthest from those taken."""
    taken, distance = [0], np.full(len(points), np.inf)
    while len(taken) < min(count, len(points)):
        distance = np.minimum(distance, np.linalg.norm(points - points[taken[-1]], axis=1))
        taken.append(int(distance.argmax()))
    return taken
