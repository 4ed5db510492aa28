import numpy as np
import pytest

from viaspace.studies import Box, Parameter
from viaspace.studies.constraints import Constraints
from viaspace.studies.shape import Shape


def shape_of(points, weights=None, high=1):
    box = Box({f"x{n}": Parameter(range=(0, high), scale="linear") for n in range(points.shape[1])})
    weights = np.ones(len(points)) if weights is None else weights
    return Shape(box, points, weights / weights.sum())


def test_the_ranking_sees_a_narrow_range_a_gap_and_a_parameter_that_follows_a_curve():
    cube = np.random.default_rng(0).random((4000, 6))
    cube[:, 0] = 0.5 + 0.3 * cube[:, 0]
    cube[:, 1] = 0.2 * cube[:, 1] + 0.8 * (cube[:, 1] > 0.5)
    cube[:, 2] = 3.9 * (cube[:, 3] - 0.5) ** 2 + 0.02 * cube[:, 2]
    ranking = Constraints(shape_of(cube)).ranking.set_index("parameter")
    assert ranking.index[ranking["matters"]].tolist() == ["x2", "x1", "x0"]
    assert ranking["room"][["x0", "x1", "x4"]].tolist() == pytest.approx([0.3, 0.2, 1], abs=0.02)
    assert ranking["room_alone"]["x2"] == pytest.approx(0.02, rel=0.3)


def test_weights_undo_an_uneven_sample():
    cube = np.random.default_rng(0).random((20_000, 2)) ** 2
    assert Constraints(shape_of(cube, np.sqrt(cube.prod(axis=1)))).ranking["room"].min() > 0.97


def test_a_trade_off_has_its_direction_and_slope():
    points = 4 * np.random.default_rng(0).random((500, 3))
    points[:, 2] = 3 - points[:, 0] / 2 + 0.01 * points[:, 2]
    found = Constraints(shape_of(points, high=4))
    (pair,) = found.trade_offs.itertuples()
    assert (pair.first, pair.second, pair.slope) == ("x0", "x2", pytest.approx(-0.5, abs=0.01))
    assert "x2 falls as x0 rises" in found.sentences()[1]
    assert "No constraint was found on x1." in found.sentences()[0]


@pytest.mark.parametrize(("count", "dimension"), [(100, 5), (100, 100), (1000, 100)])
def test_noise_is_no_finding(count, dimension):
    found = Constraints(shape_of(np.random.default_rng(1).random((count, dimension))))
    assert found.constrained.empty
    assert found.trade_offs.empty


def test_a_bound_that_every_parameter_reaches_is_one_short_sentence():
    (warning,) = shape_of(np.random.default_rng(0).random((1000, 100))).warnings
    assert "a bound of every parameter" in warning
    assert "x1" not in warning
