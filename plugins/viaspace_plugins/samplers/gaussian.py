"""Iterated Gaussian sampling (Hafner et al. 2009), the baseline of Zamora-Sillero et al. 2011."""

import numpy as np
from pydantic import Field, PositiveInt

from viaspace import Requests, Search
from viaspace_plugins.samplers.chains import first_viable_point
from viaspace_plugins.samplers.convergence import ConvergingSampler
from viaspace_plugins.samplers.geometry.probing import axis_boundaries


class Gaussian(ConvergingSampler):
    """Draw again and again from a widened Gaussian fitted to the last viable points (Hafner et al. 2009)."""

    name = "gaussian"
    clusters: PositiveInt = Field(1, description="Into how many clusters the viable points are grouped.")
    points: PositiveInt | None = Field(
        None, description="The draws of each round; by default 200 per parameter."
    )
    widening: float = Field(1.3, ge=1, description="By what the fitted standard deviations are multiplied.")

    def sample(self, search: Search) -> Requests:
        yield from first_viable_point(search)
        if not len(search.viable_points):
            return
        dimension = search.dimension
        if len(search.viable_points) <= 2 * dimension:
            yield from axis_boundaries(search, search.viable_points[0], refinements=2)
        count, latest = max(self.points or 200 * dimension, search.batch_size), len(search.viable_points)
        has_converged = self.convergence_test(search)
        for _ in range(self.max_rounds):
            guides = search.viable_points[-max(latest, 10 * dimension) :]
            covariance = np.atleast_2d(np.cov(guides.T, bias=True)) * self.widening**2
            drawn = search.rng.multivariate_normal(guides.mean(axis=0), covariance, count, method="eigh")
            latest = int(((yield from search.ask(drawn)) < search.threshold).sum())
            if has_converged():
                return
