import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import viaspace
from viaspace.driver import Execution, Task
from viaspace.exploration import ExploreSettings
from viaspace.exploration.api import _box
from viaspace.exploration.pipeline import explore_problem
from viaspace.exploration.problem import Problem
from viaspace_models import problems


def explored(cost, bounds, **settings):
    return viaspace.explore(cost, bounds, 1, seed=3, vectorized=True, estimator="bridge", **settings)


def assert_agrees(result, volume):
    assert result.ending == "converged"
    assert abs(math.log(result.volume / volume)) < 3 * result.rel_error


def curved(points):
    """Three parameters follow curves of three others, and two are free. The fraction is 0.01³."""
    curves = 0.5 + 0.2 * np.log(
        np.exp(2 * points[:, :3] - 1) + np.exp(-2 * np.roll(points[:, :3], 1, axis=1))
    )
    return np.abs(points[:, 3:6] - curves).max(axis=1) / 0.005


@pytest.mark.parametrize("problem", [problems.Shells(dimension=8), problems.CutBall()], ids=lambda p: p.name)
def test_it_finds_known_volumes(problem):
    assert_agrees(explored(problem.costs, problem.bounds, rel_error=0.03), problem.volume)


def test_it_measures_a_curved_sheet_and_its_points_are_uniform():
    result = explored(curved, [(0, 1)] * 8, rel_error=0.04)
    assert_agrees(result, 1e-6)
    assert len(result.points.drop_duplicates()) >= 1000
    assert result.costs == pytest.approx(curved(result.points.to_numpy()))
    assert min(stats.kstest(result.points[x], "uniform").pvalue for x in ("x1", "x2", "x3", "x8")) > 1e-3


def test_it_does_not_stop_before_the_chains_have_filled_a_wing(shared):
    """A seventh of this volume is a narrow wing. The fraction is that of two million evaluations."""
    model = shared / "data" / "biomodels" / "BIOMD0000000321.xml"
    result = viaspace.run(model, seed=23, workers=1, settings={"analyses.rule.share": 0})
    assert result.estimator == "bridge"
    assert abs(math.log(result.fraction / 6.59e-8)) < 2.5 * result.rel_error


def test_islands_are_all_counted():
    centres = np.random.default_rng(5).uniform(0.1, 0.9, (5, 6))
    result = explored(lambda x: np.linalg.norm(x[:, None] - centres, axis=2).min(axis=1) / 0.04, [(0, 1)] * 6)
    assert_agrees(result, 5 * problems.ball_volume(6, 0.04))


def test_two_balls_get_their_shares():
    problem = problems.TwoBalls()
    result = explored(problem.costs, problem.bounds, rel_error=0.025)
    assert_agrees(result, problem.volume)
    assert (result.points.x1 > 0).mean() == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize("dimension", [1, 4])
def test_it_grows_from_a_known_point_where_no_cost_shows_the_way(dimension):
    def inside(points):
        return np.abs(points - 0.3).max(axis=1) < 1e-5

    result = explored(inside, [(0, 1)] * dimension, start=[0.3] * dimension, sampler={"chains": 0})
    assert_agrees(result, 2e-5**dimension)


def test_an_ample_region_is_counted():
    result = explored(lambda points: (points**2).sum(axis=1), [(-2, 2)] * 2)
    assert_agrees(result, math.pi)
    assert result.evaluations < 15_000


def test_a_run_that_is_cut_short_gives_bounds_and_goes_on_to_the_unbroken_result(tmp_path):
    def cut_short(budget, out):
        return explored(curved, [(0, 1)] * 8, rel_error=0.005, budget=budget, out=out)

    short = cut_short(180_000, tmp_path / "run")
    assert short.ending == "budget"
    assert short.volume_low < 1e-6 < (short.volume_high or 1)
    assert "±" not in short.answer()
    assert viaspace.open_run(short.folder).summary()["volume_low"] == short.volume_low
    longer, unbroken = cut_short(220_000, short.folder), cut_short(220_000, None)
    assert (longer.volume, longer.evaluations) == (unbroken.volume, unbroken.evaluations)
    assert sum(file.stat().st_size for file in longer.folder.glob("*.sqlite*")) < 20 * longer.evaluations


def test_with_a_likelihood_it_gives_the_evidence_and_the_posterior():
    covariance = 1e-4 * np.array([[1, 0.99, 0], [0.99, 1, 0], [0, 0, 4]])
    modes = [stats.multivariate_normal(centre, covariance) for centre in ([0.3, 0.3, 0.5], [0.6, 0.4, 0.5])]

    def cost(points):
        return -2 * (7 + np.logaddexp(modes[0].logpdf(points) + np.log(3), modes[1].logpdf(points)))

    best = np.array([mode.mean for mode in modes])
    problem = Problem(
        "two modes", _box([(0, 1)] * 3), Task(cost, vectorized=True), cost(best)[0] + 8, "", best
    )
    settings, execution = ExploreSettings(rel_error=0.03), Execution(1, inline=True)
    result = explore_problem(replace(problem, weighted=True), settings, execution, None)
    assert result.ending == "converged"
    assert result.log_fraction == pytest.approx(7 + np.log(4), abs=3 * result.rel_error)
    assert (result.points.x1 < 0.45).mean() == pytest.approx(0.75, abs=0.04)
    assert result.points.x3.std() == pytest.approx(0.02, rel=0.06)
