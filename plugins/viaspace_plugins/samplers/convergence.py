"""The published stopping rule: the summed volume of the ellipsoids around the clusters converges."""

import math
from collections.abc import Callable

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from viaspace import Sampler, Search

WINDOW = 3  # rounds that must agree, as one may find little by chance


class ConvergingSampler(Sampler):
    clusters: PositiveInt = Field(4, description="Into how many clusters the viable points are grouped.")
    tolerance: PositiveFloat = Field(
        0.1, description="The relative change in volume that counts as converged."
    )
    max_rounds: PositiveInt = Field(60, description="The most rounds, converged or not.")

    def convergence_test(self, search: Search) -> Callable[[], bool]:
        """A function to call after each round, which says whether to stop."""
        from viaspace_plugins.samplers.geometry.ellipsoids import (
            cluster_centres,
            cluster_ellipsoids,
            summed_log_volume,
        )

        log_volumes: list[float] = []
        centres, clustered = np.empty(0), 0

        def has_converged() -> bool:
            nonlocal centres, clustered
            points = search.viable_points
            if len(points) <= 2 * search.dimension:
                return False
            if len(points) > 2 * clustered:  # clustering anew each time would drown the change in noise
                centres, clustered = cluster_centres(points, self.clusters, search.rng), len(points)
            log_volumes.append(summed_log_volume(cluster_ellipsoids(points, centres)))
            recent = log_volumes[-WINDOW - 1 :]
            return len(recent) > WINDOW and max(recent) - min(recent) < math.log1p(self.tolerance)

        return has_converged
