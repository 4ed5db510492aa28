import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from viaspace import Search
from viaspace.driver import Driver, Execution
from viaspace.exploration import Linearisation
from viaspace.studies import Box, Residuals
from viaspace_plugins.samplers.descent import Descents
from viaspace_plugins.samplers.seeking import seek


def descended(terms, count, starts, threshold, has_residuals, steps):
    box = Box.of_table({f"p{n}": {"range": [0, 1], "scale": "linear"} for n in range(starts.shape[1])})
    residuals = Residuals(lambda values, _: terms(values), count)
    search = Search(box.dimension, threshold, np.random.default_rng(0), has_residuals=has_residuals)
    descents = Descents(search, starts, residuals.costs(terms(starts)))
    linearisation = Linearisation(residuals, box)
    with Driver(linearisation.task, Execution(1, inline=True)) as driver:
        linearisation.drive(driver, steps(descents, np.arange(len(starts))))
    return descents


@pytest.mark.parametrize("has_residuals", [True, False])
@given(seed=st.integers(0, 10**6), dimension=st.integers(1, 5))
def test_every_start_ends_at_the_least_squares_within_the_bounds(has_residuals, seed, dimension):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(8, dimension))
    target = matrix @ rng.uniform(-0.5, 1.5, dimension) + rng.normal(size=8)
    lowest = 2 * optimize.lsq_linear(matrix, target, (0, 1), method="bvls").cost

    def steps(descents, which):
        for number in range(15):
            yield from descents.step(which, which % 2 == 1 if number else which < 0)

    starts = rng.random((5, dimension))
    found = descended(lambda x: x @ matrix.T - target, 8, starts, lowest / 2, has_residuals, steps)
    assert found.costs == pytest.approx(lowest, rel=1e-4)


def test_residuals_spare_most_evaluations_in_a_narrow_valley():
    rng = np.random.default_rng(1)
    axes = np.linalg.qr(rng.normal(size=(8, 8)))[0] * np.geomspace(3, 3000, 8)
    starts = rng.random((6, 8))
    damped, learnt = (
        descended(lambda x: np.sinh(x - 0.4) @ axes, 8, starts, 1, each, lambda *given: seek(*given, 5000))
        for each in (True, False)
    )
    assert (damped.costs < 1).all()
    assert (learnt.costs < 1).all()
    assert damped.spent.sum() < learnt.spent.sum() / 2


def test_a_descent_gets_round_failed_simulations():
    def terms(x):
        return np.where(
            (np.abs(x - [0.5, 0.5]) < [0.05, 0.2]).all(axis=1)[:, None], np.nan, 50 * (x - [0.9, 0.5])
        )

    starts = np.array([[0.1, 0.5], [0.45 - 1e-6, 0.45]])
    assert (descended(terms, 2, starts, 1, True, lambda *given: seek(*given, 2000)).costs < 1).all()
