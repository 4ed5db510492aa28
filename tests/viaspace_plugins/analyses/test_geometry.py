import numpy as np
import pytest

import viaspace
from viaspace.analyses import geometry, pressing


def test_directions_and_ranges_of_a_tilted_ellipse(measured):
    stiff, sloppy = np.array([0.8, -0.6]), np.array([0.6, 0.8])
    result = measured(
        lambda p: (p @ stiff / 0.1) ** 2 + (p @ sloppy / 0.8) ** 2, [(-1, 1)] * 2, rel_error=0.015
    )
    shape = geometry(result)
    spreads, axes = shape.axes
    np.testing.assert_allclose(axes, [stiff, sloppy], atol=0.01)
    np.testing.assert_allclose(
        spreads, np.array([0.1, 0.8]) / 2 / 2, rtol=0.03
    )  # half a radius, in widths of 2
    np.testing.assert_allclose(shape.ranges["most"], np.hypot(0.1 * stiff, 0.8 * sloppy), rtol=0.02)
    assert shape.range_exponent == -2
    assert pressing(result) == []


def test_pressing_names_the_faces(measured):
    bounds = {"low": (0, 1), "high": (0, 1), "free": (0, 1), "held": (0, 1)}
    result = measured(
        lambda p: 2 * np.abs((p - [0, 1, 0, 0.5]) * [1, 1, 0, 2]).max(axis=-1), bounds, rel_error=0.01
    )
    (warning,) = pressing(result)
    assert "reaches the lower bound of low; the upper bound of high; both bounds of free," in warning
    # Widening at both ends keeps the viable half of low and high, and all of free.
    assert geometry(result).range_exponent == pytest.approx(-1, abs=0.15)


def test_a_region_that_stops_just_short_of_a_face_does_not_press(measured):
    assert pressing(measured(lambda p: np.abs(p[..., 0] - 0.8) / 0.18, [(0, 1)])) == []


def test_the_density_of_a_plane_is_the_share_in_each_bin(measured):
    shape = geometry(
        measured(lambda p: p[..., 0] + p[..., 2], {"x": (0, 1), "y": (0, 1), "z": (0, 1)}, rel_error=0.01)
    )
    np.testing.assert_allclose(shape.density("x", "z", bins=2), [[0.5, 0.25], [0.25, 0]], atol=0.025)
    np.testing.assert_allclose(shape.density("x", "y", bins=2), [[0.375, 0.125]] * 2, atol=0.025)
    assert shape.planes == [("x", "z")]
    with pytest.raises(viaspace.UserError, match="not a varied parameter"):
        shape.density("x", "w")
