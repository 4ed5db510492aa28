import numpy as np
import pytest

from viaspace import Search
from viaspace_models import problems
from viaspace_plugins.samplers import MEBS, OEAMC, Chains


def searched(sampler, cost, dimension, start=None, threshold=1.0):
    search = Search(dimension, threshold, np.random.default_rng(0))
    if start is not None:
        search.record(np.array([start]), cost(np.array([start])))
    requests, costs = sampler.sample(search), None
    while True:
        try:
            points = requests.send(costs)
        except StopIteration:
            return search
        assert search.contains(points).all()
        search.record(points, costs := cost(points))


def in_cube(problem):
    return lambda cube: problem.costs(20 * cube - 10)


def test_chains_reach_both_balls_even_from_a_point_in_one():
    search = searched(Chains(), in_cube(problems.TwoBalls()), 8, start=[0.35] * 8)
    assert set(search.viable_points[:, 0] > 0.5) == {True, False}


@pytest.mark.parametrize("threshold", [-50.0, 0.0, 1e-9, 3e6])
def test_chains_take_any_threshold(threshold):
    def cost(cube):
        return threshold + (abs(threshold) or 1) * (((cube - 0.3) ** 2).sum(axis=1) / 1e-3 - 1)

    assert len(searched(Chains(), cost, 6, threshold=threshold).viable_points) >= 12


def test_chains_follow_a_narrow_valley_between_walls():
    def cost(cube):
        return np.where(
            np.abs(cube[:, 0] - cube[:, 1]) < 0.02, np.linalg.norm(cube - 0.9, axis=1) / 0.02, np.inf
        )

    assert len(searched(Chains(), cost, 4).viable_points) >= 12


@pytest.mark.parametrize("value", [5.0, np.inf])
def test_chains_give_up_where_nothing_is_viable(value):
    search = searched(Chains(blind_draws=5000), lambda cube: np.full(len(cube), value), 3)
    assert 0 < search.evaluations < 50_000


def test_oeamc_crosses_to_a_tangent_shell_from_a_single_start():
    shells = problems.Shells(dimension=5, count=2)
    search = searched(OEAMC(separate_starts=False), in_cube(shells), 5, start=[0.48] + [0.5] * 4)
    assert search.points[0, 0] == 0.48
    assert 0.2 < np.mean(search.viable_points[:, 0] > 0.525) < 0.8


def test_the_scaling_of_mebs_follows_equation_7():
    scaling = MEBS(first_scaling=0.5, second_scaling=1.6, damping=3, viable_share=(0.1, 0.3)).next_scaling
    assert [scaling(0, 0, 0), scaling(0.5, 1, 0)] == [0.5, 1.6]
    assert [scaling(1.6, 2, share) for share in (0.05, 0.2, 0.5)] == pytest.approx([1.4, 1.6, 1.8])
