"""The published integrator (Zamora-Sillero et al. 2011, equations 11 to 13)."""

from pydantic import Field, NonNegativeInt, PositiveInt

from viaspace import Estimates, Search, VolumeEstimator
from viaspace_plugins.estimators.hit_or_miss import hit_or_miss
from viaspace_plugins.samplers.geometry.probing import axis_boundaries

PILOT_HITS, PILOT_BATCHES = 800, 60
PILOT_MARGIN = 2.0  # in volume; a pilot must be able to find what the union misses


class EllipsoidUnion(VolumeEstimator):
    """Sample a union of ellipsoids around the clustered viable points (Zamora-Sillero et al. 2011)."""

    name = "ellipsoids"
    clusters: PositiveInt = Field(
        12, description="The most ellipsoids; the number with the least volume is taken."
    )
    coverage: float = Field(0.998, gt=0, le=1, description="The share of held-out viable points to cover.")
    pilots: NonNegativeInt = Field(
        2, description="How often the union is sampled and fitted again beforehand."
    )

    def estimate(self, search: Search) -> Estimates:
        from viaspace_plugins.samplers.geometry.union import covering_union

        if len(search.viable_points) < 10 * search.dimension:
            for start in search.viable_points[:5]:
                yield from axis_boundaries(search, start, refinements=2)
        union = covering_union(search.viable_points, self.clusters, self.coverage, search.rng)
        for _ in range(self.pilots):
            first, known = search.evaluations, len(search.viable_points)
            wider = union.scaled(PILOT_MARGIN ** (1 / search.dimension))
            for _ in range(PILOT_BATCHES):
                yield from search.ask(wider.draw(max(500, search.batch_size), search.rng)[0])
                if len(search.viable_points) - known >= PILOT_HITS:
                    break
            fresh = search.points[first:][search.costs[first:] < search.threshold]
            union = covering_union(search.viable_points, self.clusters, self.coverage, search.rng, fresh)
        yield from hit_or_miss(search, lambda count: union.draw(count, search.rng), union.log_volume)
