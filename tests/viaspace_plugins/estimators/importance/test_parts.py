import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from viaspace import Search
from viaspace_plugins.estimators.draws import Draws
from viaspace_plugins.estimators.importance.classifier import Classifier
from viaspace_plugins.estimators.importance.learner import Learner
from viaspace_plugins.estimators.importance.mixture import Frame, Mixture
from viaspace_plugins.estimators.importance.polytope import Polytope
from viaspace_plugins.estimators.importance.sheets import sheet_coordinates
from viaspace_plugins.estimators.importance.thinning import FLOOR, LEEWAY, Thinning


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
def test_coordinates_invert_and_keep_the_volume_of_a_slab(dimension, width):
    coordinates, points = (
        slab(dimension, width).coordinates(),
        np.random.default_rng(0).normal(size=(4000, dimension)),
    )
    cube, log_uniform = coordinates.to_cube(points)
    back, same = coordinates.from_cube(cube)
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
def test_sheet_coordinates_flatten_a_curved_sheet_and_keep_its_volume(dimension, thickness, seed):
    rng = np.random.default_rng(seed)
    cube, off = sheet(rng, dimension, thickness, 0.4)
    cube[:, 3:] = 0.5 + (cube[:, 3:] - 0.5) / 2  # so that the two are among the loosest
    coordinates = sheet_coordinates(cube, np.ones(len(cube)))
    points, log_uniform = coordinates.from_cube(cube)
    assert abs(np.corrcoef(points[:, coordinates.order == 0][:, 0], off)[0, 1]) > 0.95
    back, same = coordinates.to_cube(points)
    assert np.abs(back - cube).max() < 1e-9
    assert same == pytest.approx(log_uniform, abs=1e-5)
    steps = coordinates.to_cube(points[0] + 1e-4 * np.eye(dimension))[0] - back[0]
    assert np.linalg.slogdet(steps / 1e-4)[1] == pytest.approx(log_uniform[0], abs=0.01)
    flat = coordinates.straightened(cube)
    assert np.linalg.svd(flat - flat.mean(axis=0))[1][-1] < thickness * math.sqrt(len(cube))


def test_noise_gives_no_curvature():
    rng = np.random.default_rng(0)
    assert sheet_coordinates(rng.random((300, 12)), np.ones(300)) is None
    cube = sheet(rng, 12, 1e-3, 0.0)[0][:300]
    assert np.abs(sheet_coordinates(cube, np.ones(300)).straightened(cube) - cube).max() < 1e-5


def test_the_classifier_learns_an_ellipse_from_few_points():
    rng = np.random.default_rng(0)
    points, fresh = rng.normal(size=(2, 600, 4)).astype(np.float32)
    classifier = Classifier.untrained(4, 4, rng).trained(points, (points**2) @ [2, 1, 0.2, 0], 1.5, 400, rng)
    assert (
        np.mean((classifier.log_chances(fresh) > math.log(0.5)) == ((fresh**2) @ [2, 1, 0.2, 0] < 1.5)) > 0.95
    )


def test_a_classifier_that_is_wrong_costs_no_bias():
    rng = np.random.default_rng(0)
    search, points = Search(2, 1.0, rng), rng.random((500, 2))
    search.record(points, points[:, 0] / 0.3)
    learner = Learner(Frame.around(np.zeros(2), np.eye(2)), rng)
    learner.update(search, search.viable_points, 25)
    points = learner.proposal.draw(500_000, rng)[0]
    ruled_out = (points[:, 0] > 0.4) & (points[:, 0] < 0.6)
    weights = np.exp(-learner.proposal.log_rate(points)) / 500_000 * ruled_out
    assert ruled_out.mean() < 0.05
    assert abs(weights.sum() - 0.2) < 4 * np.linalg.norm(weights) < 0.15


@given(st.floats(0, 30), st.integers(1, 100))
def test_thinning_keeps_the_share_that_is_asked_for(spread, fewest):
    log_weights, log_chances = -spread * np.random.default_rng(0).random((2, 2000))
    share = Thinning.fitted(0.0, log_weights, log_chances, fewest).kept_share
    assert 0.999 / fewest / LEEWAY <= share <= 1.001 * (1 + FLOOR) / fewest


def test_moves_keep_the_uniform_distribution():
    rng = np.random.default_rng(0)
    proposal, cube = Learner(Frame.around(np.ones(3), np.eye(3)), rng).proposal, rng.random((5000, 3))
    start = cube.copy()
    for _ in range(20):
        trials, is_allowed = proposal.moves(cube, rng)
        cube[is_allowed] = trials[is_allowed]
    assert np.corrcoef(start[:, 0], cube[:, 0])[0, 1] < 0.5
    assert stats.kstest(cube.ravel(), "uniform").pvalue > 0.001


def test_draws_that_are_cut_down_keep_their_weight():
    weights = np.random.default_rng(0).uniform(1, 2, 10_001)
    kept = Draws(np.arange(len(weights)), np.log(weights)).at_most(1000)
    assert 500 < len(kept.rows) <= 1000
    assert np.exp(kept.log_weights).sum() == pytest.approx(weights.sum(), rel=0.03)
