import numpy as np
import pytest

import viaspace
from viaspace_models import problems


@pytest.mark.parametrize(
    ("problem", "low", "high"),
    [
        (problems.Shells(dimension=3, count=2), [-0.5] * 3, [1.5, 0.5, 0.5]),
        (problems.SloppyEllipsoid(dimension=3, ratio=10), [-4] * 3, [6] * 3),
        (problems.Banana(dimension=3), [-4, -4, -0.4], [4, 4, 0.4]),
        (problems.TwoBalls(dimension=2), [-5] * 2, [5] * 2),
        (problems.CutBall(dimension=6), [8, -10, 8, -2, -10, -10], [10, -8, 10, 2, 10, 10]),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_the_stated_volume_is_what_brute_force_finds(problem, low, high):
    points = np.random.default_rng(0).uniform(low, high, (400_000, problem.dimension))
    hits = np.count_nonzero(problem.costs(points) < 1)
    volume = hits / len(points) * np.prod(np.subtract(high, low))
    assert volume == pytest.approx(problem.volume, rel=4 / np.sqrt(hits))


def test_a_bundled_problem_is_a_study_in_any_dimension():
    study = viaspace.load_study("tangent-shells", {"cost.dimension": 3})
    assert [study.cost(point) for point in ([1.4, 0, 0], [0, 0.6, 0])] == pytest.approx([0, 2])
