import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viaspace import UserError
from viaspace.studies import Box, plain_values, points_in, points_table


def box_of(**scales):
    return Box.of_table({name: {"range": [0.1, 10], "scale": scale} for name, scale in scales.items()})


BOX = box_of(n="linear", k="log", d="log")
# In this corner the log10 values are themselves allowed values, so no range can tell the two apart.
POINTS = np.random.default_rng(1).uniform(0.2, 0.9, (50, 3))
VALUES = np.column_stack([POINTS[:, 0], 10 ** POINTS[:, 1:]])


@given(st.permutations(BOX.names), st.integers(0, 49), st.booleans())
def test_a_row_of_either_table_is_read_by_its_labels_and_its_scale(order, index, plain):
    table = points_table(BOX, POINTS, plain=plain, fixed={"V": 2}).assign(cost=0.5, use="test")
    table = table[["cost", *order, "use"]]
    for row in (table.iloc[index], table.iloc[[index]], list(table.iterrows())[index][1]):
        assert plain_values(row) == pytest.approx(dict(zip(BOX.names, VALUES[index], strict=True), V=2))
        assert points_in(BOX, row) == pytest.approx(POINTS[[index]])
    assert points_in(BOX, table) == pytest.approx(POINTS)
    assert points_in(BOX, [table.iloc[3], table.iloc[index]]) == pytest.approx(POINTS[[3, index]])


def test_points_keep_their_meaning_in_a_box_with_other_scales():
    read = points_in(box_of(d="log", k="linear", n="log"), points_table(BOX, POINTS))
    assert read == pytest.approx(np.column_stack([POINTS[:, 2], VALUES[:, 1], np.log10(POINTS[:, 0])]))


def test_a_row_that_was_converted_by_hand_is_not_converted_again():
    box = box_of(k="log", d="log")
    points, values = (points_table(box, POINTS[:, 1:], plain=plain) for plain in (False, True))
    assert list(plain_values(10 ** points.iloc[4]).values()) == pytest.approx(VALUES[4, 1:])
    assert points_in(box, np.log10(values)) == pytest.approx(POINTS[:, 1:])


def test_derived_numbers_are_taken_only_on_the_scale_that_they_came_from():
    points, values = (points_table(BOX, POINTS, plain=plain) for plain in (False, True))
    assert points_in(BOX, points.mean())[0] == pytest.approx(POINTS.mean(axis=0))
    assert list(plain_values(values.mean()).values()) == pytest.approx(VALUES.mean(axis=0))
    with pytest.raises(UserError, match="`values` instead"):
        plain_values(points.mean())
    with pytest.raises(UserError, match="`points` instead"):
        points_in(BOX, values.mean())


@pytest.mark.parametrize(
    "point",
    [
        [1, 2, 3],
        pd.Series([1, 2, 3]),
        {"d": 3, "n": 1, "k": 2},
        pd.Series({"d": 3, "n": 1, "k": 2}),
        {"d": [3], "n": [1], "k": [2]},
        [{"k": 2, "d": 3, "n": 1}],
        list(pd.DataFrame({"d": [3], "n": [1], "k": [2]}).itertuples()),
        pd.Series({"d": 3, "n": 1, "k": 2}).to_xarray(),
    ],
)
def test_other_points_are_on_the_scales_of_the_box(point):
    assert points_in(BOX, point).tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("point", "cause"),
    [
        ([1, 2], "3 numbers"),
        ([[1, 2, 3], [1]], "one length"),
        ({"n": 1, "k": 2}, "exactly the varied"),
        ({"n": 1, "K": 2, "d": 3}, "Did you mean 'k'"),
        ({"n": 1, "k": "high", "d": 3}, "must be numbers"),
    ],
)
def test_a_faulty_point_is_refused(point, cause):
    with pytest.raises(UserError, match=cause):
        points_in(BOX, point)
