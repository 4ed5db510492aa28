import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viaspace import Search
from viaspace.driver.mapping import answered
from viaspace.exploration import Squares
from viaspace.studies import Box, Residuals

SEEDS, DIMENSIONS = st.integers(0, 10**6), st.integers(1, 6)


@given(SEEDS, DIMENSIONS, st.booleans())
def test_gradients_of_a_plane_are_exact_on_the_faces_too(seed, dimension, along_axes):
    rng = np.random.default_rng(seed)
    slope, points = rng.normal(size=dimension), rng.uniform(0.1, 0.9, (3, dimension))
    points[:2, 0] = 0, 1
    moves = np.eye(dimension) if along_axes else np.linalg.qr(rng.normal(size=(3, dimension, dimension)))[0]

    def plane(rows):
        assert Search.contains(rows).all()
        return rows @ slope

    found = answered(Search(dimension, 1, rng).gradients(points, points @ slope, 1e-3 * moves), plane)
    assert found == pytest.approx(np.tile(slope, (3, 1)), abs=1e-8)


@given(SEEDS, DIMENSIONS)
def test_the_slopes_of_residuals_are_those_in_the_cube(seed, dimension):
    rng = np.random.default_rng(seed)
    matrix, shift, points = rng.normal(size=(dimension, 7)), rng.normal(size=7), rng.random((4, dimension))
    box = Box.of_table({f"p{n}": {"range": [0, 2], "scale": "linear"} for n in range(dimension)})
    squares = Squares(Residuals(lambda values, _: values @ matrix + shift, 5, 2), box)
    terms, slopes = squares.jacobians(points)
    assert terms == pytest.approx(2 * points @ matrix + shift)
    assert slopes == pytest.approx(np.tile(2 * matrix, (4, 1, 1)), abs=1e-6)
