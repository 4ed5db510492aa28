"""A volume estimator yields batches of points in the unit cube, and an `Estimate` whenever it has one."""

import math

import numpy as np
from pydantic import Field, PositiveInt

import viaspace


class Example(viaspace.VolumeEstimator):
    """Count the viable ones among uniform points."""

    name = "example"
    batch: PositiveInt = Field(1000, description="How many points to draw between two estimates.")

    def estimate(self, search: viaspace.Search) -> viaspace.Estimates:
        first = search.evaluations  # the samplers' points are not uniform, so they do not count
        while True:  # viaspace stops at the wanted error, or at the budget
            yield search.rng.random((max(self.batch, search.batch_size), search.dimension))
            viable = search.costs[first:] < search.threshold
            if hits := int(viable.sum()):
                yield viaspace.Estimate(
                    log_fraction=math.log(hits / len(viable)),
                    rel_error=math.sqrt((1 - hits / (len(viable) + 1)) / hits),
                    points=search.points[first:][viable],
                    weights=np.ones(hits),
                    doubts=(f"Only {hits} draws were viable.",) if hits < 30 else (),
                )
