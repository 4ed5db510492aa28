"""Monte Carlo integration over a uniformly sampled domain (Zamora-Sillero et al. 2011, equations 9, 10)."""

import math
from collections.abc import Callable

import numpy as np

from viaspace import Estimates, Search
from viaspace_plugins.estimators.draws import Draws, estimate_from

Draw = Callable[[int], tuple[np.ndarray, int]]
"""Gives about so many points to evaluate, and how many draws they stand for."""

FEWEST_HITS = 30


def hit_or_miss(search: Search, draw: Draw, log_domain: float) -> Estimates:
    first, draws = search.evaluations, 0
    while True:
        points, drawn = draw(max(min((search.evaluations - first) // 10, 20_000), 200, search.batch_size))
        draws += drawn
        yield from search.ask(points)
        hits, misses = _outcomes(search, first)
        if count := len(hits.rows):
            rel_error = math.sqrt((1 - count / (draws + 1)) / count)  # one more miss keeps it above zero
            doubts = (f"The estimate rests on only {count} viable draws.",) * (count < FEWEST_HITS)
            yield estimate_from(search, hits, misses, math.log(count / draws) + log_domain, rel_error, doubts)


def _outcomes(search: Search, first: int) -> tuple[Draws, Draws]:
    """The viable evaluations from number `first` on, and the others with a finite cost."""
    costs = search.costs[first:]
    draws, viable = (
        Draws(np.arange(first, search.evaluations), np.zeros(len(costs))),
        costs < search.threshold,
    )
    return draws.where(viable), draws.where(~viable & (costs < np.inf))
