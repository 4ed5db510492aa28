import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viaspace.dynamics import Swings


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
