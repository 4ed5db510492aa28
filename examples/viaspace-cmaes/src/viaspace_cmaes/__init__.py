"""A CMA-ES sampler for viaspace."""

import numpy as np
from pydantic import Field, PositiveInt

import viaspace


class CMAES(viaspace.Sampler):
    """Descend to the region by CMA-ES, and then spread over it.

    Viable points are ranked at random, so the distribution takes the shape of the region and does not
    shrink onto the lowest cost. The first descent starts at the best known point, and the rest at random.
    """

    name = "cmaes"
    descents: PositiveInt = Field(4, description="How many descents to make.")
    population: int = Field(32, ge=4, description="The points of one generation.")
    generations: PositiveInt = Field(150, description="The most generations of one descent.")
    points: PositiveInt = Field(200, description="A descent ends when it has found this many viable points.")
    step: float = Field(0.2, gt=0, le=1, description="The first step size, as a share of each range.")

    def sample(self, search: viaspace.Search) -> viaspace.Requests:
        starts = search.rng.random((self.descents, search.dimension))
        if np.isfinite(search.costs).any():
            starts[0] = search.points[search.costs.argmin()]
        for start in starts:
            yield from self._descend(search, start)

    def _descend(self, search: viaspace.Search, start: np.ndarray) -> viaspace.Requests:
        from cmaes import CMA  # here, as every viaspace command loads this module

        size, found = max(self.population, search.batch_size), 0
        strategy = CMA(
            start.copy(),
            self.step,
            bounds=np.tile([0.0, 1.0], (search.dimension, 1)),
            seed=int(search.rng.integers(2**31)),
            population_size=size,
        )
        for _ in range(self.generations):
            points = np.array([strategy.ask() for _ in range(size)])
            costs = yield points
            found += np.count_nonzero(costs < search.threshold)
            if found >= self.points:
                return
            order = np.lexsort((search.rng.random(size), np.maximum(costs, search.threshold)))
            strategy.tell([(points[index], rank) for rank, index in enumerate(order)])


@viaspace.hookimpl
def viaspace_samplers() -> list[type[viaspace.Sampler]]:
    return [CMAES]
