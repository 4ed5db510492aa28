"""The walks and the pooled error, for designs on a line that are known exactly."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pytest

from viaspace import Search
from viaspace.driver.mapping import answered
from viaspace_plugins.estimators.draws import Draws
from viaspace_plugins.estimators.importance.pooling import Round, pooled
from viaspace_plugins.estimators.importance.walks import walked


@dataclass
class Stepped:
    """About `size` draws for each unit of length below `edge`, and `thin` times as many above it."""

    size: int
    edge: float = 1.0
    thin: float = 1e-6
    stride: float = 0.1

    def log_weights(self, cube):
        return -np.log(self.size * np.where(cube[:, 0] < self.edge, 1.0, self.thin))

    def moves(self, cube, rng):
        trials = cube + self.stride * rng.normal(size=cube.shape)
        return trials, Search.contains(trials)


def drawn(search, design, volume):
    """A round, of which the points below `volume` are viable."""
    points = search.rng.random((design.size, 1))
    points = points[(points[:, 0] < design.edge) | (search.rng.random(design.size) < design.thin)]
    search.record(points, points[:, 0] / volume)
    draws = Draws(np.arange(search.evaluations - len(points), search.evaluations), design.log_weights(points))
    hits = draws.where(points[:, 0] < volume)
    weights = np.exp(hits.log_weights)
    variance = weights @ weights / weights.sum() ** 2 - 1 / design.size
    return Round(
        design,
        design.size,
        hits,
        draws.where(points[:, 0] >= volume),
        math.log(10 / design.size),
        variance,
        math.log(volume),
    )


def with_walks(search, design, volume, steps=10):
    def costs(points):
        search.record(points, points[:, 0] / volume)
        return points[:, 0] / volume

    return answered(walked(search, drawn(search, design, volume), design.size, steps), costs)


def total(each):
    return np.exp(each.hits.log_weights).sum()


@pytest.fixture
def search():
    return Search(1, 1.0, np.random.default_rng(0))


@pytest.mark.parametrize("steps", [1, 10])
def test_walks_leave_the_mean_alone_and_state_their_variance(search, steps):
    rounds = [with_walks(search, Stepped(300, 0.5, 0.02), 0.8, steps) for _ in range(400)]
    totals = np.array([total(each) for each in rounds])
    assert abs(totals.mean() - 0.8) < 3.5 * totals.std() / 20
    assert np.mean([each.variance for each in rounds] * totals**2) == pytest.approx(totals.var(), rel=0.35)


def test_walks_find_the_volume_that_no_draw_reaches(search):
    design = Stepped(20_000, 0.5)
    assert total(drawn(search, design, 0.6)) == pytest.approx(0.5, abs=0.02)
    assert total(with_walks(search, design, 0.6, 40)) == pytest.approx(0.6, abs=0.02)


def test_walks_that_do_not_come_back_are_a_doubt(search):
    rounds = [with_walks(search, Stepped(20_000, 0.3), 1.0) for _ in range(6)]
    assert "still rising" in pooled(search, rounds, 0).doubts[0]


def test_the_rounds_of_learning_are_left_out_and_the_error_is_the_binomial_one(search):
    learning, steady = drawn(search, Stepped(1000, 0.01), 0.2), drawn(search, Stepped(1000), 0.2)
    estimate, share = pooled(search, [learning] * 2 + [steady] * 4, 0), total(steady)
    assert (math.exp(estimate.log_fraction), estimate.doubts) == (pytest.approx(share), ())
    assert estimate.rel_error == pytest.approx(math.sqrt((1 - share) / share / 3000), rel=0.01)


def test_the_error_covers_an_estimate_that_lacks_its_heaviest_hits(search):
    """The weights have a Pareto tail that only just has no variance, and a mean of 0.2."""
    plain, missed = drawn(search, Stepped(150), 1.0), 0
    for _ in range(1500):
        rounds = []
        for weights in 0.1 / 150 / np.sqrt(search.rng.random((4, 150))):
            hits, variance = (
                plain.hits._replace(log_weights=np.log(weights)),
                np.var(weights / weights.mean()),
            )
            rounds.append(replace(plain, hits=hits, variance=variance / 150))
        estimate = pooled(search, [plain] * 2 + rounds, 0)
        missed += abs(math.log(0.2) - estimate.log_fraction) > 2 * estimate.rel_error
    assert missed / 1500 < 0.046  # as for a normal distribution


def test_rounds_that_differ_more_than_they_should_widen_the_error(search):
    rounds = [drawn(search, Stepped(10_000), volume) for volume in [0.2] * 4 + [0.1, 0.3, 0.3, 0.1]]
    rounds = [replace(each, log_mapped=0.0) for each in rounds]
    assert pooled(search, rounds, 0).rel_error == pytest.approx(0.1 / math.sqrt(3) / 0.2, rel=0.1)


def test_few_points_and_a_rise_are_doubts(search):
    assert "effective points" in pooled(search, [drawn(search, Stepped(100), 0.1)] * 6, 0).doubts[0]
    rounds = [drawn(search, Stepped(5000), volume) for volume in [0.1] * 6 + [0.15] * 2]
    assert "still rising" in pooled(search, rounds, 0).doubts[0]


def test_what_the_last_doubling_brought_within_reach_is_part_of_the_error(search):
    steady = drawn(search, Stepped(100_000), 0.5)
    first = replace(steady, design=Stepped(100_000, 0.45))
    estimate = pooled(search, [first] * 4 + [steady] * 2, 0)
    assert estimate.rel_error == pytest.approx(sum(0.1 * 2 ** (-n / 2) for n in range(1, 50)), rel=0.05)
    assert estimate.may_be_larger
    grown = replace(steady, log_mapped=math.log(0.6))
    assert pooled(search, [steady] * 5 + [grown] * 3, 0).rel_error == pytest.approx(0.2, rel=0.05)


def test_a_growth_that_dips_for_one_round_still_counts(search):
    steady = drawn(search, Stepped(100_000), 0.5)
    rounds = [replace(steady, log_mapped=math.log(each)) for each in [0.5] * 6 + [0.7, 0.7, 0.5 / 1.4]]
    assert pooled(search, rounds, 0).rel_error == pytest.approx(0.4 / 2, rel=0.05)


def test_rounds_without_hits_may_come_before_the_first_estimate(search):
    empty = replace(drawn(search, Stepped(100), 0.5), hits=Draws(np.empty(0, int), np.empty(0)))
    assert math.isfinite(pooled(search, [empty, empty, drawn(search, Stepped(100), 0.5)], 0).rel_error)
