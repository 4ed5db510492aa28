"""The weighted draws that an estimate hands on."""

from typing import NamedTuple

import numpy as np

from viaspace import Estimate, Search

MOST_HITS, MOST_MISSES = 200_000, 50_000  # more would only cost memory


class Draws(NamedTuple):
    rows: np.ndarray
    """Among the search's evaluations."""
    log_weights: np.ndarray

    def where(self, chosen: np.ndarray) -> "Draws":
        return Draws(self.rows[chosen], self.log_weights[chosen])

    def at_most(self, count: int) -> "Draws":
        """Every so many, each standing for those that are left out."""
        stride = 1 + len(self.rows) // count
        return Draws(self.rows[::stride], self.log_weights[::stride] + np.log(stride))


def estimate_from(
    search: Search, hits: Draws, misses: Draws, log_fraction: float, rel_error: float, doubts: tuple[str, ...]
) -> Estimate:
    hits, misses = hits.at_most(MOST_HITS), misses.at_most(MOST_MISSES)
    scale = hits.log_weights.max()
    return Estimate(
        log_fraction=log_fraction,
        rel_error=rel_error,
        points=search.points[hits.rows],
        weights=np.exp(hits.log_weights - scale),
        doubts=doubts,
        misses=search.points[misses.rows],
        miss_costs=search.costs[misses.rows],
        miss_weights=np.exp(np.minimum(misses.log_weights - scale, 200)),
    )
