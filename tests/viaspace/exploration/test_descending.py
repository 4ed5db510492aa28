import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from viaspace.driver import answered
from viaspace.exploration import Descents, Squares
from viaspace.studies import Box, Residuals


def descended(terms, starts, is_held, steps=60, has_residuals=True):
    box = Box.of_table({f"p{n}": {"range": [0, 1], "scale": "linear"} for n in range(starts.shape[1])})
    squares = Squares(Residuals(lambda values, _: terms(values), terms(starts).shape[1]), box, 2e-6)
    given = {"squares": squares} if has_residuals else {"costs": squares.costs(terms(starts)), "enough": 0}
    descents = Descents(starts, is_held=is_held, **given)
    answered(descents.advance(np.arange(len(starts)), steps, 1e-7), lambda rows: squares.costs(terms(rows)))
    return descents


@pytest.mark.parametrize("has_residuals", [True, False])
@given(seed=st.integers(0, 10**6), dimension=st.integers(2, 6))
def test_each_start_ends_at_the_least_squares_of_its_free_parameters(has_residuals, seed, dimension):
    rng = np.random.default_rng(seed)
    matrix, starts = rng.normal(size=(9, dimension)), rng.random((3, dimension))
    target = matrix @ rng.uniform(-0.5, 1.5, dimension) + rng.normal(size=9)
    found = descended(lambda x: x @ matrix.T - target, starts, np.arange(dimension) == 0, 60, has_residuals)
    for start, point, cost in zip(starts, found.points, found.costs, strict=True):
        rest = optimize.lsq_linear(matrix[:, 1:], target - matrix[:, 0] * start[0], (0, 1), method="bvls")
        assert (point[0], cost) == (start[0], pytest.approx(2 * rest.cost, rel=1e-5))


def test_large_residuals_in_a_curved_valley_take_few_steps():
    """The function of Brown and Dennis, on which Gauss-Newton alone takes hundreds (Moré et al. 1981)."""
    t = np.arange(1, 21) / 5

    def terms(cube):
        a, b, c, d = (60 * cube - 30).T[..., None]
        return (a + t * b - np.exp(t)) ** 2 + (c + d * np.sin(t) - np.cos(t)) ** 2

    starts = np.random.default_rng(0).random((4, 4))
    assert descended(terms, starts, starts < 0, 30).costs == pytest.approx(85822.2, abs=0.1)


def test_a_row_does_not_depend_on_the_others_or_their_failures():
    def terms(x):
        return np.where(x[:, :1] > 0.9, np.nan, np.sinh(4 * (x - 0.3) @ np.array([[3, 1.0], [1, 2]])))

    starts = np.array([[0.1, 0.8], [0.95, 0.5], [0.7, 0.2]])
    together, alone = descended(terms, starts, starts < 0), descended(terms, starts[2:], starts[2:] < 0)
    assert together.costs.tolist() == [
        pytest.approx(0, abs=1e-6),
        np.inf,
        pytest.approx(alone.costs[0], abs=1e-20),
    ]
