import itertools
import math

import numpy as np

from viaspace.driver import answered
from viaspace.exploration import Descended
from viaspace_plugins.costs.fitting.best_fit import RANDOM_DRAWS, best_fit


def searched(of_random_start):
    """In a landscape where every mixture falls back to the best optimum that is known."""
    numbers, costs = itertools.count(), {}

    def reply(leg):
        if isinstance(leg, str):
            return None
        for point, draws in zip(map(bytes, leg.points), leg.draws, strict=True):
            if draws:
                costs[point] = (
                    of_random_start(next(numbers)) if draws == RANDOM_DRAWS else min(costs.values())
                )
        ones = np.ones(len(leg.points))
        return Descended(leg.points, [costs[bytes(each)] for each in leg.points], ones, ones, ones)

    return answered(best_fit(np.empty((0, 3)), 16, 18, np.random.default_rng(0), lambda _: math.inf), reply)


def test_mixtures_that_fall_back_do_not_make_a_rare_optimum_the_best():
    found = searched(lambda number: 0.0 if number == 300 else 25.0 if number % 40 == 0 else 50.0)
    assert found.is_complete
    assert found.descents[0].cost == 0


def test_an_optimum_that_random_starts_often_reach_ends_the_search_early():
    found = searched(lambda number: 50.0 * (number % 2))
    assert found.is_complete
    assert len(found.descents) < 20 * 18
