"""A sampler yields batches of points in the unit cube. viaspace evaluates them, and `search` keeps all."""

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

import viaspace


class Example(viaspace.Sampler):
    """Take random steps from the viable points, or from the best ones while few are viable."""

    name = "example"
    rounds: PositiveInt = Field(20, description="How many batches to draw.")
    step: PositiveFloat = Field(0.1, description="The size of a step, as a share of each range.")

    def sample(self, search: viaspace.Search) -> viaspace.Requests:
        rng, size = search.rng, max(200, search.batch_size)  # all randomness must come from search.rng
        yield rng.random((size, search.dimension))
        for _ in range(self.rounds):
            best = np.argsort(search.costs, kind="stable")[: max(10, len(search.viable_points))]
            parents = search.points[rng.choice(best, size)]
            yield from search.ask(rng.normal(parents, self.step))  # `ask` skips what leaves the cube
