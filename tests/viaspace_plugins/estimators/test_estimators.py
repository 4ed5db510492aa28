import math

import numpy as np
import pytest

import viaspace
from viaspace_models import problems
from viaspace_models.problems import ball_volume


def explored(problem, **settings):
    return viaspace.explore(problem.costs, problem.bounds, 1, seed=7, vectorized=True, **settings)


def assert_agrees(result, volume):
    assert result.ending == "converged"
    assert abs(result.volume - volume) < 3.5 * result.volume_error


@pytest.mark.parametrize("dimension", [2, 10])
@pytest.mark.parametrize("count", [1, 2])
def test_the_published_pipeline_gives_equation_15(dimension, count):
    shells = problems.Shells(dimension=dimension, count=count)
    result = explored(shells, sampler=["oeamc", "mebs"], estimator="ellipsoids", rel_error=0.0125)
    assert result.volume == pytest.approx(shells.volume, rel=0.05, abs=0)


@pytest.mark.parametrize("estimator", ["importance", "ellipsoids", "uniform"])
@pytest.mark.parametrize("sampler", ["chains", "oeamc", "mebs", "gaussian", "uniform"])
def test_any_sampler_combines_with_any_estimator(sampler, estimator):
    problem = problems.SloppyEllipsoid(dimension=3, ratio=3)
    assert_agrees(explored(problem, sampler=sampler, estimator=estimator), problem.volume)


@pytest.mark.parametrize(
    "problem",
    [
        problems.Shells(dimension=20),
        problems.Banana(),
        problems.SloppyEllipsoid(dimension=6),
        problems.CutBall(),
    ],
    ids=lambda problem: problem.name,
)
def test_the_default_finds_known_volumes_from_a_cold_start(problem):
    result = explored(problem)
    assert_agrees(result, problem.volume)
    assert result.evaluations < 12_000


def test_the_default_gives_two_balls_their_shares():
    result = explored(problems.TwoBalls(), points=1000)
    assert_agrees(result, problems.TwoBalls().volume)
    assert (result.points.x1 > 0).mean() == pytest.approx(0.1, abs=0.04)


def distance(points, centre):
    return np.linalg.norm(points - centre, axis=-1)


@pytest.mark.parametrize(
    ("cost", "dimension", "volume", "start"),
    [
        (lambda x: np.abs(x[:, 0] - 0.3) / 1e-3, 1, 2e-3, None),
        (lambda x: 0 * x[:, 0], 4, 1.0, None),
        (lambda x: 2 * x.mean(axis=1), 8, 0.5, None),
        (lambda x: x.sum(axis=1) / 0.01, 6, 0.01**6 / math.factorial(6), None),
        (lambda x: np.where(distance(x, 0.4) < 0.05, 0, np.inf), 8, ball_volume(8, 0.05), [0.41] * 8),
        (lambda x: np.where(distance(x, 0.4) < 0.2, 0, 2), 5, ball_volume(5, 0.2), None),
        (lambda x: distance(np.abs(x - 0.5), 0.3) / 0.02, 3, 8 * ball_volume(3, 0.02), None),
    ],
    ids=["one parameter", "everything", "half", "corner", "zero or infinite", "flat", "eight islands"],
)
def test_the_default_on_awkward_regions(cost, dimension, volume, start):
    assert_agrees(viaspace.explore(cost, [(0, 1)] * dimension, 1, start, seed=3, vectorized=True), volume)


def test_the_sampler_that_was_chosen_searches_again_for_scattered_parts():
    class Counted(viaspace.Sampler):
        """Finds each of four islands once."""

        name = "counted"

        def sample(self, search):
            calls.append(search.evaluations)
            if len(calls) == 1:
                yield np.array([[0.2, 0.2], [0.2, 0.8], [0.8, 0.2], [0.8, 0.8]])

    def cost(points):
        return distance(np.abs(points - 0.5), 0.3) / 1e-3

    calls, estimator = [], {"use": "importance", "searches": 2}
    result = viaspace.explore(cost, [(0, 1)] * 2, 1, sampler=Counted(), estimator=estimator, vectorized=True)
    assert len(calls) == 3
    assert "many separate parts" in result.warnings[0]
    assert_agrees(result, 4 * ball_volume(2, 1e-3))


def test_a_sloppy_region_in_many_dimensions_is_rounded_off_by_planes():
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(16, 16)))[0]
    widths = np.geomspace(0.1, 1e-4, 16)

    def cost(points):
        return np.linalg.norm((points - 0.5) @ rotation / widths, axis=1)

    result = viaspace.explore(
        cost, [(0, 1)] * 16, 1, [0.5] * 16, 0.1, 2, vectorized=True, sampler={"chains": 0}
    )
    assert_agrees(result, ball_volume(16) * widths.prod())
    assert result.evaluations < 12_000


def test_a_thin_curved_sheet_is_followed_to_its_ends():
    def cost(x):
        first = x[:, 0] - 0.3 - 0.2 * x[:, 2] - 0.4 * (x[:, 2] - 0.5) * (x[:, 3] - 0.3)
        second = x[:, 1] - 0.2 - 0.3 * x[:, 3] - 0.3 * x[:, 4] ** 2
        return np.maximum(np.abs(first) / 1e-4, np.abs(second) / 1e-3)

    result = viaspace.explore(
        cost, [(0, 1)] * 6, 1, [0.4, 0.425, 0.5, 0.5, 0.5, 0.5], seed=1, vectorized=True
    )
    assert_agrees(result, 2e-4 * 2e-3)
    assert result.evaluations < 25_000  # seeds need 5,000 to 15,000, and brute force a billion


@pytest.mark.filterwarnings("error")
def test_costs_near_the_largest_float_do_not_overflow_a_descent():
    def cost(points):
        return np.exp(700 * (distance(points, 0.3) - 0.2))

    assert_agrees(viaspace.explore(cost, [(0, 1)] * 3, 1, seed=1, vectorized=True), ball_volume(3, 0.2))


def test_behind_walls_every_start_descends_although_a_point_is_known():
    def cost(points):
        """The known part lies in a walled field that is flat, and in which most descents start."""
        known, hidden = distance(points, 0.25), distance(points, 0.8)
        field = np.where(known < 1e-3, 0, np.where(known < 0.17, 2, np.inf))
        return np.minimum(field, np.where(hidden < 0.1, 0.999 + 50 * np.maximum(hidden - 1e-3, 0), np.inf))

    for seed in range(4):
        result = viaspace.explore(cost, [(0, 1)] * 3, 1, [0.25] * 3, 0.1, seed, vectorized=True)
        assert 0.3 < np.average(result.weighted_points[:, 0] > 0.5, weights=result.weights) < 0.7
