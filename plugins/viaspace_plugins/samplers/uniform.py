"""Brute force."""

from pydantic import Field, PositiveInt

from viaspace import Requests, Sampler, Search


class Uniform(Sampler):
    """Draw points uniformly from the whole box."""

    name = "uniform"
    points: PositiveInt = Field(10_000, description="How many points to draw.")

    def sample(self, search: Search) -> Requests:
        size = max(1000, search.batch_size)
        for drawn in range(0, self.points, size):
            yield search.rng.random((min(size, self.points - drawn), search.dimension))
