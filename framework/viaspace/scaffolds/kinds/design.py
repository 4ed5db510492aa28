"""A design chooses the points of a sweep, in the unit cube."""

import numpy as np
from pydantic import Field, PositiveFloat

import viaspace
from viaspace.studies import Setup


class Example(viaspace.Design):
    """Random points that favour the ends of each range, where a regression learns most."""

    name = "example"
    shape: PositiveFloat = Field(
        0.5, description="Of the beta distribution: 1 is uniform, less favours ends."
    )

    def draw(self, runs: int, setup: Setup, rng: np.random.Generator) -> np.ndarray:
        return rng.beta(self.shape, self.shape, (runs, setup.box.dimension))
