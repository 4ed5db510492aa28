"""Brute force."""

from viaspace import Estimates, Search, VolumeEstimator
from viaspace_plugins.estimators.hit_or_miss import hit_or_miss


class Uniform(VolumeEstimator):
    """Count the viable ones among uniform points from the whole box."""

    name = "uniform"

    def estimate(self, search: Search) -> Estimates:
        return hit_or_miss(search, lambda count: (search.rng.random((count, search.dimension)), count), 0.0)
