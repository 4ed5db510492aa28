import math

from hypothesis import given
from hypothesis import strategies as st

from viaspace_plugins.costs.ranges import distance, together

numbers = st.floats(-1e6, 1e6).filter(lambda x: abs(x) > 1e-6)


@given(numbers, numbers | st.just(-math.inf), numbers | st.just(math.inf))
def test_a_distance_is_below_one_exactly_inside(value, low, high):
    if low < high:
        assert (distance(value, (low, high)) < 1) == (low <= value <= high)


@given(st.lists(st.floats(0, 5), min_size=1))
def test_together_is_viable_exactly_when_all_are(costs):
    assert (together(costs) < 1) == (max(costs) < 1)


def test_the_slope_goes_on_through_zero():
    costs = distance([0.5, 1e-6, 0, -1, -5], (1, 2)).tolist()
    assert costs == sorted(set(costs))
