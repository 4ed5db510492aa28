import math

import numpy as np
import pytest

from viaspace import Search
from viaspace.driver import Driver, Execution, Task
from viaspace.exploration import Descents, Squares
from viaspace.exploration.remote_descents import driver_beside
from viaspace.exploration.session import Session
from viaspace.studies import Box, Residuals
from viaspace_plugins.samplers.seeking import seek


def sought(terms, starts, has_residuals, patience):
    box = Box.of_table({f"p{n}": {"range": [0, 1], "scale": "linear"} for n in range(starts.shape[1])})
    residuals, execution = (
        Residuals(lambda values, _: terms(values), box.dimension),
        Execution(1, inline=True),
    )
    search = Search(box.dimension, 1, np.random.default_rng(0), has_residuals=has_residuals)
    chains = Descents(starts, residuals.costs(terms(starts)), 1)
    driver = Driver(Task(lambda rows: residuals.costs(terms(rows)), vectorized=True), execution)
    with driver, driver_beside(driver, Squares(residuals, box), 1, execution, None) as second:
        requests = seek(search, chains, np.arange(len(starts)), patience)
        Session(driver, box, search, math.inf, second).complete(requests, "The test")
    assert driver.evaluations == chains.spent.sum()
    assert search.viable_count >= (chains.costs < 1).sum()
    return chains


def test_residuals_spare_most_evaluations_in_a_narrow_valley():
    rng = np.random.default_rng(1)
    axes = np.linalg.qr(rng.normal(size=(8, 8)))[0] * np.geomspace(3, 3000, 8)
    spent = np.zeros(2)
    for start in rng.random((4, 1, 8)):
        for has_residuals in (False, True):
            chains = sought(lambda x: np.sinh(x - 0.4) @ axes, start, has_residuals, 5000)
            assert chains.costs[0] < 1
            spent[int(has_residuals)] += chains.spent[0]
    assert spent[1] < spent[0] / 2


@pytest.mark.parametrize("has_residuals", [True, False])
@pytest.mark.parametrize("start", [[0.1, 0.5], [0.45 - 1e-6, 0.45]])
def test_a_descent_gets_round_failed_simulations(has_residuals, start):
    def terms(x):
        fails = (np.abs(x - [0.5, 0.5]) < [0.05, 0.2]).all(axis=1)
        return np.where(fails[:, None], np.nan, 50 * (x - [0.9, 0.5]))

    assert sought(terms, np.array([start]), has_residuals, 2000).costs[0] < 1
