import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

import viaspace
from viaspace.driver.mapping import answered
from viaspace_plugins.analyses.connectivity.lines import LineGraph


def two_balls(points):
    return np.minimum(np.linalg.norm(points - 1.2, axis=-1), np.linalg.norm(points + 1.2, axis=-1) / 0.6)


@given(st.integers(0, 1000), st.integers(2, 60), st.integers(1, 4))
def test_the_components_are_those_of_all_pairs(seed, count, checks):
    rng = np.random.default_rng(seed)
    waves = 25 * rng.normal(size=(3, 4))

    def viable(points):
        return np.sin(points @ waves).sum(axis=-1) > 1.5

    points = rng.random((count, 3))
    joined = np.zeros((count, count), bool)
    for a, b in itertools.combinations(range(count), 2):
        joined[a, b] = viable(np.linspace(points[a], points[b], checks + 2)[1:-1]).all()
    expected = connected_components(joined, directed=False)[1]
    graph = LineGraph(points, checks)
    answered(graph.join(10**6), lambda rows: (viable(rows), np.zeros(len(rows), bool)))
    labels = graph.components()
    np.testing.assert_array_equal(labels[:, None] == labels, expected[:, None] == expected)
    assert graph.untried(labels) == 0


def test_two_separated_balls_are_two_components(measured):
    found = viaspace.connectivity(measured(two_balls, [(-3, 3)] * 3), points=300)
    assert found.components == 2
    np.testing.assert_array_equal(found.labels, found.points[:, 0] < 0)
    assert (found.untried, found.warnings) == (0, [])


def test_one_body_takes_a_few_evaluations_a_point(measured):
    found = viaspace.connectivity(measured(lambda p: np.linalg.norm(p, axis=-1), [(-1, 1)] * 3, points=1000))
    assert (found.components, len(found.points)) == (1, 1000)
    assert found.evaluations < found.all_pairs_evaluations / 100


def test_a_budget_that_leaves_lines_untried_says_so(measured):
    found = viaspace.connectivity(measured(two_balls, [(-3, 3)] * 3), points=300, budget=4000)
    assert found.evaluations <= 4000
    assert 0 < found.untried < found.sizes.prod()
    assert "untried" in found.warnings[0]


@pytest.mark.parametrize(
    ("gap", "touch", "confirmed"), [(0, True, True), (0.02, True, False), (0.7, False, False)]
)
def test_classes_touch_unless_a_gap_parts_them(measured, gap, touch, confirmed):
    """The part y is essential below the gap only. Three points on a line step over a narrow gap."""

    def cost(points):
        x, y = points[..., 0], points[..., 1]
        return np.where((x > 0.5 + gap / 2) | (x < 0.5 - gap / 2) & (y > 0), 0.0, 2.0)

    result = measured(cost, {"x": (0, 1), "y": (0, 1)})
    (contact,) = viaspace.connectivity(result, points=100, settings={"parts.y": "y"}).contacts
    assert (contact["touch"], contact["confirmed"] > 0) == (touch, confirmed)


@pytest.mark.parametrize("in_gap", [np.nan, 2.0])
def test_a_gap_of_failures_does_not_prove_two_components(measured, in_gap):
    def cost(points):
        x, y = points.T
        return np.select([np.abs(x - 0.5) < 0.3, (x < 0.5) & (y == 0)], [in_gap, 2], 0)

    found = viaspace.connectivity(
        measured(cost, {"x": (0, 1), "y": (0, 1)}), points=40, settings={"parts.y": "y"}
    )
    failed = np.isnan(in_gap)
    assert (found.components, found.undecided) == (2, found.sizes.prod() * failed)
    assert ("at most 2" in found.answer()) == ("touch is not known" in found.answer()) == failed
