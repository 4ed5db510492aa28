import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viaspace.metamodelling import r_squared
from viaspace_plugins.metamodels import ClassicalLocalRidge, InverseLocalRidge
from viaspace_plugins.metamodels.compression import Bend, Compression
from viaspace_plugins.metamodels.local_models import LocalModels, Partition
from viaspace_plugins.metamodels.local_ridge import TRANSFORMS
from viaspace_plugins.metamodels.tuning import climb


def decays(seed, runs):
    """A positive variable over several decades, and one that changes sign."""
    points, times = np.random.default_rng(seed).uniform(0.5, 3, (runs, 3)), np.linspace(0, 2, 25)
    size, rate, frequency = points.T[:, :, None]
    return points, np.stack([size * np.exp(-rate * times), np.sin(frequency * times)], axis=1)


def test_both_directions_predict_new_runs_and_know_how_well():
    (points, curves), (new_points, new_curves) = decays(0, 400), decays(1, 300)
    assert ClassicalLocalRidge().fit(points, curves).score(new_points, new_curves) > 0.999
    assert InverseLocalRidge().fit(curves, points).score(new_curves, new_points) > 0.999
    rng = np.random.default_rng(2)
    noisy, new_noisy = (each + rng.normal(0, 0.3, each.shape) for each in (curves, new_curves))
    model = InverseLocalRidge().fit(noisy, points)
    assert 0.7 < model.cv_r2_ < 0.98
    assert model.score(new_noisy, new_points) == pytest.approx(model.cv_r2_, abs=0.04)


def test_a_run_that_blows_up_spoils_no_other():
    (points, curves), (new_points, new_curves) = decays(0, 400), decays(1, 300)
    curves[7, 1, 20:] = -1e5
    assert ClassicalLocalRidge().fit(points, curves).score(new_points, new_curves) > 0.999


def test_a_brief_spike_does_not_spoil_the_other_variables():
    (points, curves), (new_points, new_curves) = decays(0, 400), decays(1, 300)
    spikes = 1e-80 * np.random.default_rng(2).random((400, 1, 25))
    spikes[np.arange(400), 0, 1 + 2 * np.floor(4 * points[:, 0] - 2).astype(int)] = 1
    predicted = ClassicalLocalRidge().fit(points, np.hstack([curves, spikes])).predict(new_points)
    assert (r_squared(new_curves, predicted[:, :2]) > 0.99).all()


def test_the_deviation_grows_away_from_the_training_runs():
    points, curves = decays(0, 200)
    deviations = ClassicalLocalRidge().fit(points, curves).predict([[2, 2, 2], [2, 2, 5]], return_std=True)[1]
    assert deviations[1].mean() > 5 * deviations[0].mean()


def test_leave_one_out_equals_fitting_without_the_run():
    rng = np.random.default_rng(0)
    places = np.repeat([[0.0], [50]], 15, axis=0) + rng.normal(
        size=(30, 1)
    )  # two regions that do not overlap
    terms, targets = np.column_stack([np.ones(30), rng.normal(size=(30, 4))]), rng.normal(size=(30, 2))
    partitions = [Partition(np.array([[0.0], [50]]), 1.0)]
    left_out = LocalModels.fit(terms, places, targets, partitions, 3.0)[1]
    for run in (0, 20):
        rest = np.arange(30) != run
        models = LocalModels.fit(terms[rest], places[rest], targets[rest], partitions, 3.0)[0]
        np.testing.assert_allclose(left_out[run], models.predict(terms[[run]], places[[run]]).mean()[0])


@given(st.integers(0, 99), st.sampled_from(list(TRANSFORMS)), st.sampled_from([1e-9, 1, 1e9]))
def test_compression_with_all_scores_loses_nothing(seed, transform, unit):
    curves = unit * np.random.default_rng(seed).lognormal(size=(30, 3, 4)) * [[1], [-1], [0]]
    low, high = curves.min(axis=(0, 2)), curves.max(axis=(0, 2))
    bend = Bend.fit(low, high, np.abs(curves.mean(axis=(0, 2))), *TRANSFORMS[transform])
    compression, scores = Compression.fit(curves, bend, 12)
    np.testing.assert_allclose(compression.encode(curves), scores, atol=1e-9)
    np.testing.assert_allclose(compression.decode(scores, low, high), curves, rtol=1e-7, atol=1e-9 * unit)


def test_the_search_walks_either_way():
    ladders = {"a": (range(9), 2), "b": (range(9), 7)}
    assert climb(ladders, lambda s: 1 - 0.01 * (abs(s["a"] - 6) + abs(s["b"] - 1)), 0.001) == {"a": 6, "b": 1}
