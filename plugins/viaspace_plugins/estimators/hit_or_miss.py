"""Monte Carlo integration over a uniformly sampled domain (Zamora-Sillero et al. 2011, equations 9, 10)."""

import math
from collections.abc import Callable

import numpy as np

from viaspace import Estimate, Estimates, Search

Draw = Callable[[int], tuple[np.ndarray, int]]
"""Gives about so many points to evaluate, and how many draws they stand for."""

FEWEST_HITS = 30


def hit_or_miss(search: Search, draw: Draw, log_domain: float) -> Estimates:
    first, draws = search.evaluations, 0
    while True:
        points, drawn = draw(max(min((search.evaluations - first) // 10, 20_000), 200, search.batch_size))
        draws += drawn
        yield from search.ask(points)
        points, costs = search.points[first:], search.costs[first:]
        hit = costs < search.threshold
        if count := int(hit.sum()):
            # One more miss keeps the error above zero while every draw has been a hit.
            rel_error = math.sqrt((1 - count / (draws + 1)) / count)
            doubts = (f"The estimate rests on only {count} viable draws.",) * (count < FEWEST_HITS)
            near = ~hit & (costs < np.inf)
            misses = points[near], costs[near], np.ones(near.sum())
            yield Estimate(
                log_domain + math.log(count / draws), rel_error, points[hit], np.ones(count), doubts, *misses
            )
