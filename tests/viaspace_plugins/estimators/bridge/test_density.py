import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from viaspace_plugins.estimators.bridge.density import Density, refitted


def sheet(count, dimension, rng):
    """The last parameter follows a parabola of the first, to within 0.01. Its volume is 0.02."""
    points = rng.random((count, dimension))
    points[:, -1] = 0.2 + 2 * (points[:, 0] - 0.5) ** 2 + rng.uniform(-0.01, 0.01, count)
    return points


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(2, 9), st.integers(0, 1000))
def test_points_and_quantiles_undo_each_other(dimension, seed):
    rng = np.random.default_rng(seed)
    density = refitted(None, sheet(500, dimension, rng), 40, rng)
    quantiles = rng.uniform(0.001, 0.999, (601, dimension))
    points, logs = density.points_at(quantiles)
    again, logs_again = density.quantiles(points)
    assert again == pytest.approx(quantiles, abs=1e-9)
    assert logs_again == pytest.approx(logs, abs=1e-9)


def test_it_integrates_to_one_over_the_cube():
    rng = np.random.default_rng(0)
    density = refitted(None, rng.beta([0.6, 5], [2, 1], (2000, 2)), 200, rng)
    grid = (np.indices((500, 500)).reshape(2, -1).T + 0.5) / 500
    assert np.exp(density.quantiles(grid)[1]).mean() == pytest.approx(1, abs=0.005)


def test_its_gradients_are_those_of_its_log_density():
    rng = np.random.default_rng(1)
    points = sheet(4000, 3, rng)
    density = refitted(None, points, 30, rng)
    weights = density._weights
    whole = density._gradient(points, weights.astype(np.float32))
    for layer in (density._paces == 1, (density._paces > 0) & (density._paces < 1)):
        gradient = whole * layer
        direction, means = gradient / np.linalg.norm(gradient), []
        for step in (1e-3, -2e-3):
            weights += step * direction
            means.append(density.quantiles(points)[1].mean())
        weights += 1e-3 * direction
        assert (means[0] - means[1]) / 2e-3 == pytest.approx(np.linalg.norm(gradient), rel=0.03)


def test_it_learns_a_curved_sheet():
    rng = np.random.default_rng(2)
    learnt, unseen = sheet(5000, 6, rng), sheet(2000, 6, rng)
    best = -np.log(0.02)
    assert Density(learnt, rng).quantiles(unseen)[1].mean() < best - 3
    assert best - 0.6 < refitted(None, learnt, 1000, rng, 0.02).quantiles(unseen)[1].mean() < best


def test_training_that_diverges_is_undone():
    rng = np.random.default_rng(3)
    points = sheet(3000, 4, rng)
    density = refitted(None, points, 300, rng, 0.02)
    before, density._pace = density.quantiles(points)[1], 30.0
    density.train(points, 20, 0.02, rng)
    assert density.quantiles(points)[1] == pytest.approx(before)
    assert density._pace == 15
