import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viaspace.dynamics import Swings, vertex
from viaspace.dynamics.rises import HYSTERESIS, NOISE_FLOOR, may_rise_thrice


def cycle_of(signal, until, pieces=1, seed=0):
    times = np.cumsum(np.random.default_rng(seed).uniform(0.5, 1.5, 6000))
    times *= until / times[-1]
    swings, edges = Swings(), np.linspace(0, len(times) - 1, pieces + 1).astype(int)
    for first, last in itertools.pairwise(edges):
        swings.feed(times[first : last + 1], signal(times[first : last + 1]))
    return swings.cycle(1e-3)


@given(st.floats(1e-3, 1e4), st.floats(0, 6.3), st.floats(-5, 5), st.integers(1, 300))
def test_a_sine_gets_its_period_and_range_in_any_pieces(period, phase, level, pieces):
    cycle = cycle_of(lambda t: level + np.sin(2 * np.pi * t / period + phase), 12 * period, pieces)
    assert (cycle.period, cycle.peaks) == (pytest.approx(period, rel=1e-5), 1)
    assert (cycle.low, cycle.high) == pytest.approx((level - 1, level + 1), abs=1e-5)


@pytest.mark.parametrize("peaks", [2, 3, 7])
def test_a_cycle_with_several_peaks_gets_its_whole_period(peaks):
    cycle = cycle_of(lambda t: np.sin(peaks * t) + 0.3 * np.sin(t + 0.3), 40)
    assert (cycle.period, cycle.peaks) == (pytest.approx(2 * np.pi, rel=1e-4), peaks)


def test_damping_is_measured_and_never_doubles_the_period():
    cycle = cycle_of(lambda t: 3 + np.exp(-0.01 * t) * np.sin(2 * np.pi * t), 15)
    assert cycle.peaks == 1
    assert cycle.amplitude_change == pytest.approx(-0.01, rel=0.01)


@pytest.mark.parametrize("signal", [np.sqrt, np.ones_like, lambda t: 1 + 1e-6 * np.sin(50 * t)])
def test_a_trend_a_constant_and_solver_noise_are_no_cycle(signal):
    assert cycle_of(signal, 10) is None


def plain_rises(values):
    """The troughs and peaks of the whole rises, by a loop over the rows."""
    floor, rises, rising, trough, extreme = NOISE_FLOOR * np.abs(values).max(), [], False, 0, 0
    for row, value in enumerate(values):
        if (value > values[extreme]) == rising:
            extreme = row
        elif abs(value - values[extreme]) > HYSTERESIS * (abs(value) + abs(values[extreme])) / 2 + floor:
            rises += [(values[trough], values[extreme])] * (rising and trough > 0)
            rising, trough, extreme = not rising, trough if rising else extreme, row
    return rises


@given(st.integers(0, 10**6), st.floats(0.05, 3), st.integers(1, 20))
def test_noisy_courses_have_the_rises_that_a_plain_loop_finds(seed, noise, pieces):
    values = 1 + HYSTERESIS * np.random.default_rng(seed).normal(0, noise, 500).cumsum()
    values[0] = 2  # so that the largest value is the same in every piece
    swings, edges = Swings(), np.linspace(0, 499, pieces + 1).astype(int)
    for first, last in itertools.pairwise(edges):  # rows at one time are not interpolated
        swings.feed(np.zeros(last + 1 - first), values[first : last + 1])
    expected = plain_rises(values)
    assert [rise[1:] for rise in swings.rises] == expected
    assert len(expected) < 3 or may_rise_thrice(values)


def test_a_rise_of_very_many_steps_is_thinned_and_keeps_its_time():
    times, swings = np.linspace(0, 30, 200_001), Swings()
    for first in range(0, 200_000, 2000):
        swings.feed(times[first : first + 2001], np.sin(times[first : first + 2001]))
    expected = [(2 * np.pi * turn, -1, 1) for turn in (1, 2, 3, 4)]
    np.testing.assert_allclose(swings.rises, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("values", "expected"),
    [(lambda t: 5 - (t - 2.2) ** 2, (2.2, 5)), (lambda t: np.minimum(5, 15 - 5 * t), (2, 5))],
)
def test_a_vertex_is_exact_for_a_parabola_and_does_not_overshoot_a_corner(values, expected):
    times = np.array([0, 1.1, 2, 2.7, 4])
    time, value = vertex(times, values(times), 2)
    assert value == pytest.approx(expected[1])
    assert time == pytest.approx(expected[0]) or values(time) == expected[1]
