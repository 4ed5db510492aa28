"""Multiple ellipsoid-based sampling (Zamora-Sillero et al. 2011, equation 7)."""

from collections.abc import Generator

import numpy as np
from pydantic import Field, PositiveInt

from viaspace import Requests, Search
from viaspace_plugins.samplers.chains import first_viable_point
from viaspace_plugins.samplers.convergence import ConvergingSampler
from viaspace_plugins.samplers.geometry.probing import axis_boundaries

CONVERGED = 0.02  # how near to 1 the scaling has to come


class MEBS(ConvergingSampler):
    """Ellipsoids that grow from viable points far apart (Zamora-Sillero et al. 2011)."""

    name = "mebs"
    points: PositiveInt | None = Field(
        None, description="n: the draws from each ellipsoid; by default 20 per parameter."
    )
    iterations: PositiveInt = Field(15, description="The most ellipsoids in one expansion.")
    first_scaling: float = Field(0.7, gt=0, lt=1, description="g0: the scaling of the first ellipsoid.")
    second_scaling: float = Field(1.4, gt=1, description="g1: the scaling of the second.")
    viable_share: tuple[float, float] = Field(
        (0.1, 0.3), description="bl and bu: the wanted share of viable draws."
    )
    damping: float = Field(
        2.0, gt=1, description="p: the scaling's distance from 1 changes by 1/p of itself."
    )

    def sample(self, search: Search) -> Requests:
        yield from first_viable_point(search)
        starts: list[np.ndarray] = []
        has_converged = self.convergence_test(search)
        while len(search.viable_points) and len(starts) < self.max_rounds:
            starts.append(_next_start(search, starts))
            yield from self._expand(search, starts[-1])
            if has_converged():
                return

    def next_scaling(self, scaling: float, iteration: int, viable_share: float) -> float:
        """Equation 7: g for this iteration, from the g and the share of viable draws of the last."""
        if iteration < 2:
            return (self.first_scaling, self.second_scaling)[iteration]
        direction = int(viable_share > self.viable_share[1]) - int(viable_share < self.viable_share[0])
        return scaling + direction * (scaling - 1) / self.damping

    def _expand(self, search: Search, start: np.ndarray) -> Generator[np.ndarray, np.ndarray, None]:
        from viaspace_plugins.samplers.geometry.ellipsoids import enclosing_ellipsoid

        count = max(self.points or 20 * search.dimension, search.batch_size)
        found = (yield from axis_boundaries(search, start, refinements=4)).reshape(-1, search.dimension)
        scaling = share = 0.0
        for iteration in range(self.iterations):
            scaling = self.next_scaling(scaling, iteration, share)
            if iteration > 1 and scaling < 1 + CONVERGED:
                return
            # Draws outside the box are free, and say nothing of how well the ellipsoid fits.
            drawn = enclosing_ellipsoid(found).scaled(scaling).draw(20 * count, search.rng)
            drawn = drawn[search.contains(drawn)][:count]
            viable = (yield from search.ask(drawn)) < search.threshold
            found, share = np.concatenate([found, drawn[viable]]), viable.sum() / max(len(drawn), 1)


def _next_start(search: Search, earlier: list[np.ndarray]) -> np.ndarray:
    """A viable point, drawn with a strong preference for distance from the earlier starts."""
    points = search.viable_points
    if not earlier:
        return points[0]
    distance = np.min([np.linalg.norm(points - start, axis=1) for start in earlier], axis=0)
    preference = (distance / (distance.max() or 1.0)) ** 8 + 1e-300
    return points[search.rng.choice(len(points), p=preference / preference.sum())]
