import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from viaspace import Search
from viaspace_plugins.estimators.draws import Draws
from viaspace_plugins.estimators.importance.bending import bent_chart
from viaspace_plugins.estimators.importance.classifier import Classifier
from viaspace_plugins.estimators.importance.mixture import Frame, Mixture
from viaspace_plugins.estimators.importance.patch import Patch
from viaspace_plugins.estimators.importance.polytope import Polytope
from viaspace_plugins.estimators.importance.tally import Round, tally, unseen_weight


@given(st.integers(1, 40), st.integers(0, 99))
def test_a_mixture_has_the_density_of_its_t_distributions(dimension, seed):
    rng = np.random.default_rng(seed)
    root = 1e-3 * (np.eye(dimension) + 0.1 * rng.normal(size=(dimension, dimension)))
    mixture = Mixture.single(Frame.around(rng.normal(size=dimension), root @ root.T))
    points, log_density = mixture.draw(50, rng)
    parts = [
        math.log(share)
        + stats.multivariate_t(mixture.frame.centre, root @ root.T * each[0, 0] ** 2, mixture.freedom).logpdf(
            points
        )
        for share, each in zip(mixture.shares, mixture.roots, strict=True)
    ]
    assert log_density == pytest.approx(np.logaddexp(*parts), abs=1e-3)
    assert mixture.log_density(points) == pytest.approx(log_density, abs=1e-3)


def slab(dimension, width):
    polytope, across = Polytope(np.full(dimension, 0.5)), np.eye(dimension)[0] - np.eye(dimension)[1]
    polytope.cut(np.array([across, -across]) / math.sqrt(2), np.full(2, width / math.sqrt(2)))
    polytope.fit()
    return polytope


@given(st.integers(2, 20), st.floats(1e-5, 0.3))
def test_a_chart_inverts_and_keeps_the_volume_of_a_slab(dimension, width):
    chart, points = slab(dimension, width).chart(), np.random.default_rng(0).normal(size=(4000, dimension))
    cube, log_uniform = chart.to_cube(points)
    back, same = chart.from_cube(cube)
    assert np.abs(back - points).max() < 1e-5
    assert np.abs(same - log_uniform).max() < 1e-4
    weights = np.exp(log_uniform - stats.norm.logpdf(points).sum(axis=1)) * (
        np.abs(cube[:, 0] - cube[:, 1]) < width
    )
    assert weights.mean() == pytest.approx(1 - (1 - width) ** 2, rel=0.05)


def sheet(rng, dimension, thickness, curvature):
    """Points whose first parameter follows the next two, and how far each is from that surface."""
    cube, off = rng.uniform(0.1, 0.9, (1500, dimension)), thickness * rng.uniform(-1, 1, 1500)
    cube[:, 0] = 0.3 + 0.2 * cube[:, 1] + curvature * (cube[:, 1] - 0.5) * (cube[:, 2] - 0.3) + off
    return cube, off


@given(st.integers(3, 16), st.floats(1e-6, 1e-3), st.integers(0, 99))
def test_a_bent_chart_flattens_a_curved_sheet_and_keeps_its_volume(dimension, thickness, seed):
    rng = np.random.default_rng(seed)
    cube, off = sheet(rng, dimension, thickness, 0.4)
    cube[:, 3:] = 0.5 + (cube[:, 3:] - 0.5) / 2  # so that the two are among the loosest
    chart = bent_chart(cube, np.ones(len(cube)))
    points, log_uniform = chart.from_cube(cube)
    assert abs(np.corrcoef(points[:, chart.order == 0][:, 0], off)[0, 1]) > 0.95
    back, same = chart.to_cube(points)
    assert np.abs(back - cube).max() < 1e-9
    assert same == pytest.approx(log_uniform, abs=1e-5)
    steps = chart.to_cube(points[0] + 1e-4 * np.eye(dimension))[0] - back[0]
    assert np.linalg.slogdet(steps / 1e-4)[1] == pytest.approx(log_uniform[0], abs=0.01)
    flat = chart.straightened(cube)
    assert np.linalg.svd(flat - flat.mean(axis=0))[1][-1] < thickness * math.sqrt(len(cube))


def test_noise_bends_no_chart():
    rng = np.random.default_rng(0)
    assert bent_chart(rng.random((300, 12)), np.ones(300)) is None
    cube = sheet(rng, 12, 1e-3, 0.0)[0][:300]
    assert np.abs(bent_chart(cube, np.ones(300)).straightened(cube) - cube).max() < 1e-5


def test_the_classifier_learns_an_ellipse_from_few_points():
    rng = np.random.default_rng(0)
    points, fresh = rng.normal(size=(2, 600, 4)).astype(np.float32)
    classifier = Classifier(4, 4, rng)
    classifier.train(points, (points**2) @ [2, 1, 0.2, 0], 1.5, 400, rng)
    assert (
        np.mean((classifier.log_chances(fresh) > math.log(0.5)) == ((fresh**2) @ [2, 1, 0.2, 0] < 1.5)) > 0.95
    )


def test_a_classifier_that_is_wrong_costs_no_bias():
    rng = np.random.default_rng(0)
    search, points = Search(2, 1.0, rng), rng.random((500, 2))
    search.record(points, points[:, 0] / 0.3)
    patch = Patch(Frame.around(np.zeros(2), np.eye(2)), rng)
    patch.update(search, search.viable_points, [])
    draw = patch.draw(20_000, 0)
    ruled_out = (draw.points[:, 0] > 0.4) & (draw.points[:, 0] < 0.6)
    weights = np.exp(-patch.log_rate(draw.points)) / draw.candidates * ruled_out
    assert ruled_out.mean() < 0.05
    assert abs(weights.sum() - 0.2) < 4 * np.linalg.norm(weights) < 0.15


SEARCH = Search(1, 1.0, np.random.default_rng(0))
SEARCH.record(np.zeros((1, 1)), np.zeros(1))


def rounds(volumes, hits=200, mapped=None):
    def draws(count, volume):
        return Draws(np.zeros(count, int), np.full(count, math.log(volume / hits)))

    logs = np.log(mapped or [0.1] * len(volumes))
    return [
        Round(1000, draws(hits, each), draws(0, 1), 0.0, log) for each, log in zip(volumes, logs, strict=True)
    ]


def test_the_tally_leaves_out_the_rounds_of_learning_and_gives_the_binomial_error():
    estimate = tally(SEARCH, rounds([1e-9, 1e-5, 0.1, 0.1, 0.1, 0.1]), 0)
    assert (math.exp(estimate.log_fraction), estimate.doubts) == (pytest.approx(0.1), ())
    assert estimate.rel_error == pytest.approx(math.sqrt(0.8 / 600), rel=1e-3)


def test_the_tally_doubts_few_points_and_a_climb():
    assert "effective points" in tally(SEARCH, rounds([0.1] * 6, hits=10), 0).doubts[0]
    assert "climbing" in tally(SEARCH, rounds([0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.15, 0.15]), 0).doubts[0]


def test_a_map_that_still_grows_widens_the_error():
    growing = [0.04, 0.05, 0.06, 0.07, 0.085, 0.1]
    steady, shrinking, widened = (
        tally(SEARCH, rounds([0.1] * 6, mapped=mapped), 0).rel_error
        for mapped in (None, growing[::-1], growing)
    )
    assert shrinking == steady < widened / 3


def test_the_tally_adds_the_tail_that_a_lucky_sample_lacks():
    weights = 0.05 * (np.arange(1, 401) / 400) ** -0.5 / 400  # quantiles of a Pareto law with a mean of 0.1
    hits = Draws(np.zeros(400, int), np.log(weights))
    estimate = tally(SEARCH, [Round(1000, hits, hits.where(weights < 0), 0.0, 0.0)], 0)
    beyond_the_top = 0.1 * 400**-0.5 - weights.max()
    assert math.exp(estimate.log_fraction) - weights.sum() == pytest.approx(beyond_the_top, rel=0.3)


def test_draws_that_are_cut_down_keep_their_weight():
    weights = np.random.default_rng(0).uniform(1, 2, 10_001)
    kept = Draws(np.arange(len(weights)), np.log(weights)).at_most(1000)
    assert 500 < len(kept.rows) <= 1000
    assert np.exp(kept.log_weights).sum() == pytest.approx(weights.sum(), rel=0.03)


def test_the_unseen_weight_is_that_of_the_tail_beyond_the_sample():
    weights = (np.arange(1, 2001) / 2000) ** -0.5  # Pareto quantiles; past the top one lies as much again
    assert unseen_weight(weights) == pytest.approx(weights.max(), rel=0.3)
    assert unseen_weight(np.ones(500)) == 0
