"""Monte Carlo integration over a uniformly sampled domain (Zamora-Sillero et al. 2011, equations 9, 10)."""

import math
from collections.abc import Callable

import numpy as np

from viaspace import Estimate, Estimates, Search
from viaspace_plugins.estimators.draws import MOST_HITS, MOST_MISSES

Draw = Callable[[int], tuple[np.ndarray, int]]
"""Gives about so many points to evaluate, and how many draws they stand for."""

FEWEST_HITS = 30


class _Sample:
    """Counts points, and keeps the first of them, each with its cost as a last column."""

    def __init__(self, dimension: int, most: int) -> None:
        self.rows, self.count, self._most = np.empty((0, dimension + 1)), 0, most

    def add(self, rows: np.ndarray) -> None:
        self.count += len(rows)
        if len(self.rows) < self._most:
            self.rows = np.vstack([self.rows, rows[: self._most - len(self.rows)]])


def hit_or_miss(search: Search, draw: Draw, log_domain: float) -> Estimates:
    hits, misses = _Sample(search.dimension, MOST_HITS), _Sample(search.dimension, MOST_MISSES)
    asked = draws = 0
    while True:
        points, drawn = draw(max(min(asked // 10, 20_000), 200, search.batch_size))
        costs = yield from search.ask(points)
        asked, draws, rows = asked + int(search.contains(points).sum()), draws + drawn, np.c_[points, costs]
        hits.add(rows[costs < search.threshold])
        misses.add(rows[(costs >= search.threshold) & (costs < np.inf)])
        if count := hits.count:
            miss_weight = misses.count / max(len(misses.rows), 1) * len(hits.rows) / count
            yield Estimate(
                log_fraction=math.log(count / draws) + log_domain,
                rel_error=math.sqrt((1 - count / (draws + 1)) / count),  # one more miss keeps it above zero
                points=hits.rows[:, :-1],
                weights=np.ones(len(hits.rows)),
                costs=hits.rows[:, -1],
                doubts=(f"The estimate rests on only {count} viable draws.",) * (count < FEWEST_HITS),
                misses=misses.rows[:, :-1],
                miss_costs=misses.rows[:, -1],
                miss_weights=np.full(len(misses.rows), miss_weight),
            )
