import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viaspace_plugins.samplers.geometry.ellipsoids import Ellipsoid, enclosing_ellipsoid
from viaspace_plugins.samplers.geometry.union import Union, covering_union


@given(st.integers(1, 8), st.integers(1, 60), st.integers(0, 99))
def test_the_ellipsoid_holds_every_point_however_few_or_flat(dimension, count, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(count, dimension)) * 10.0 ** rng.uniform(-6, 0, dimension)
    ellipsoid = enclosing_ellipsoid(points)
    assert ellipsoid.radii(points).max() <= 1
    assert math.isfinite(ellipsoid.log_volume)


def test_around_a_box_it_is_the_one_through_the_corners():
    corners = np.array(list(itertools.product([-1, 1], [-2, 2], [-3, 3])))
    inside = np.random.default_rng(0).random((300, 3)) * [1, 2, 3]
    volume = math.exp(enclosing_ellipsoid(np.vstack([corners, inside])).log_volume)
    assert volume == pytest.approx(4 / 3 * math.pi * 6 * 3**1.5, rel=0.05)


def test_overlaps_and_what_lies_outside_the_cube_count_as_misses():
    disc = Ellipsoid(np.array([0.0, 0.5]), 0.4 * np.eye(2))
    union = Union([disc, disc.scaled(0.5), disc])
    points, draws = union.draw(40_000, np.random.default_rng(0))
    assert len(points) / draws * math.exp(union.log_volume) == pytest.approx(math.pi * 0.16 / 2, rel=0.02)


def test_the_union_is_inflated_to_cover_the_region_and_not_just_its_points():
    rng, ball = np.random.default_rng(0), Ellipsoid(np.full(12, 0.5), 0.2 * np.eye(12))
    points, fresh = ball.draw(300, rng), ball.draw(5000, rng)
    assert (enclosing_ellipsoid(points).radii(fresh) <= 1).mean() < 0.9
    assert (covering_union(points, 4, 0.998, rng).radii(fresh) <= 1).mean() > 0.95
