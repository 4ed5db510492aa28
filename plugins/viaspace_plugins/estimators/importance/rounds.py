"""The estimator's loop: learn, draw, walk, and search again where parts may have been missed."""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from viaspace import Estimate, Estimates, Search
from viaspace_plugins.estimators.importance.cover import MOST_GROWN, MOST_KNOWN, Cover
from viaspace_plugins.estimators.importance.pooling import Round, pooled
from viaspace_plugins.estimators.importance.walks import walked
from viaspace_plugins.estimators.uniform import Uniform

ROUND_SHARE = 0.2  # of the evaluations so far
LARGEST_ROUND = 20_000
FOUND_ONCE = 0.03  # the share of the volume that may lie in parts that only one descent reached
USABLE_HITS = 100  # of uniform draws, which give an error of a tenth

UNMAPPED = "A part of the region was found late and is not mapped yet."
SCATTERED = "The region has many separate parts, and some were probably missed. Give the sampler more starts."


def estimates(
    search: Search, candidates: int, walks: float, steps: int, proposals: int, searches: int
) -> Estimates:
    cover, first = Cover(search, candidates, proposals), search.evaluations
    arrivals, least = search.viable_points[:MOST_KNOWN], max(75 + 15 * search.dimension, search.batch_size)
    rounds: list[Round] = []
    while True:
        yield from cover.update()
        size = max(least, min(int(ROUND_SHARE * (search.evaluations - first)), LARGEST_ROUND))
        drawn = yield from cover.draw(size, least)
        if walks and len(drawn.hits.rows) and not cover.is_growing:
            drawn = yield from walked(search, drawn, round(walks * size) + 1, steps)
        rounds.append(drawn)
        is_scattered = not cover.is_growing and (
            cover.has_outliers or _found_once(cover, arrivals) > FOUND_ONCE
        )
        search_again = is_scattered and searches > 0 and not cover.is_full
        if estimate := pooled(search, rounds, cover.complete_from + 1):
            if cover.is_growing or search_again:
                estimate = replace(estimate, doubts=(*estimate.doubts, UNMAPPED))
            yield replace(estimate, caveats=(SCATTERED,), may_be_larger=True) if is_scattered else estimate
            if (yield from _counting_is_better(search, estimate, search.evaluations - first)):
                yield from Uniform().estimate(search)
        if search_again:
            known, searches = len(search.viable_points), searches - 1
            yield from search.sample_again()
            arrivals = np.concatenate([arrivals, search.viable_points[known : known + MOST_KNOWN]])


def _counting_is_better(
    search: Search, estimate: Estimate, spent: int
) -> Generator[np.ndarray, np.ndarray, bool]:
    """Whether as many uniform draws would have given a usable error, and a smaller one.

    A single heavy hit can inflate the estimate, so a tenth of those draws has to bear it out.
    """
    fraction = math.exp(estimate.log_fraction)
    hits = spent * fraction
    if search.dimension <= MOST_GROWN or hits < USABLE_HITS or estimate.rel_error**2 * hits < 1 - fraction:
        return False
    costs = yield search.rng.random((max(spent // 10, search.batch_size), search.dimension))
    return bool(np.mean(costs < search.threshold) > fraction / 2)


def _found_once(cover: Cover, arrivals: np.ndarray) -> float:
    """As with species in a sample, the parts that were met once tell how much was never met (Good 1953)."""
    counts = np.bincount(cover.log_memberships(arrivals).argmax(axis=0), minlength=len(cover.learners))
    once = cover.shares[counts == 1]
    return float(once.sum()) if len(once) > 1 else 0.0
