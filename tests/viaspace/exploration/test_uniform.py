import numpy as np
import pytest
from scipy import stats

import viaspace


def ball(points):
    return np.linalg.norm(points - 0.5, axis=-1) / 0.3


@pytest.fixture(scope="module")
def result():
    return viaspace.explore(ball, [(0, 1)] * 4, 1, seed=5, vectorized=True, rel_error=0.02)


@pytest.mark.parametrize("count", [7, 300, 6000])
def test_any_number_of_points_is_viable_distinct_and_uniform(result, count):
    points = viaspace.uniform_points(result, count, seed=count).to_numpy()
    assert len(np.unique(points, axis=0)) == count
    assert ball(points).max() < 1
    # Points past the estimator's own are related, so the test takes no more than those.
    assert stats.kstest(ball(points[:600]) ** 4, "uniform").pvalue > 0.001


def test_uneven_weights_are_evened_out(result):
    from dataclasses import replace

    rng = np.random.default_rng(0)
    drawn = 0.5 + 0.12 * rng.normal(size=(4000, 4))
    drawn = drawn[ball(drawn) < 1]
    weights = np.exp(((drawn - 0.5) ** 2).sum(axis=1) / (2 * 0.12**2))
    points = viaspace.uniform_points(replace(result, weighted_points=drawn, weights=weights), 1500).to_numpy()
    assert stats.kstest(ball(drawn) ** 4, "uniform").pvalue < 1e-9
    assert stats.kstest(ball(points) ** 4, "uniform").pvalue > 0.001
