"""Monte Carlo integration over a uniformly sampled domain (Zamora-Sillero et al. 2011, equations 9, 10)."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from viaspace import Estimate, Estimates, Search

Draw = Callable[[int], tuple[np.ndarray, int]]
"""Gives about so many points to evaluate, and how many draws they stand for."""

FEWEST_HITS = 30
MOST_MISSES = 50_000


def hit_or_miss(search: Search, draw: Draw, log_domain: float) -> Estimates:
    first, draws = search.evaluations, 0
    while True:
        points, drawn = draw(max(min((search.evaluations - first) // 10, 20_000), 200, search.batch_size))
        draws += drawn
        yield from search.ask(points)
        if estimate := _estimate(search.points[first:], search.costs[first:], search.threshold, draws):
            yield replace(estimate, log_fraction=estimate.log_fraction + log_domain)


def _estimate(points: np.ndarray, costs: np.ndarray, threshold: float, draws: int) -> Estimate | None:
    hit = costs < threshold
    if not (count := int(hit.sum())):
        return None
    misses = np.flatnonzero(~hit & (costs < np.inf))
    stride = 1 + len(misses) // MOST_MISSES
    return Estimate(
        log_fraction=math.log(count / draws),
        rel_error=math.sqrt((1 - count / (draws + 1)) / count),  # one more miss keeps it above zero
        points=points[hit],
        weights=np.ones(count),
        doubts=(f"The estimate rests on only {count} viable draws.",) * (count < FEWEST_HITS),
        misses=points[misses[::stride]],
        miss_costs=costs[misses[::stride]],
        miss_weights=np.full(len(misses[::stride]), float(stride)),
    )
