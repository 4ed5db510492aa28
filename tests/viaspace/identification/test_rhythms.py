import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import viaspace
from viaspace.identification import fit_waveform


def pulse(times, period, shift=0.0):
    return np.exp(1.5 * np.cos(2 * np.pi * times / period + shift))


def inspect(times, **signals):
    return viaspace.inspect_data(pd.DataFrame({"time": times, **signals}))


@given(st.floats(1.7, 8), st.floats(0.01, 1000), st.integers(0, 1000))
def test_the_period_is_fitted_on_any_part_of_a_cycle_and_uneven_times(cycles, period, seed):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.uniform(0, cycles * period, 90))
    values = pulse(times, period, seed) * (1 + 0.02 * rng.standard_normal(90))
    assert inspect(times, a=values).table["period"][0] == pytest.approx(period, rel=0.01)


def test_a_strong_second_harmonic_does_not_halve_the_period():
    times = np.arange(80.0)
    table = inspect(times, a=3 + 0.3 * np.sin(2 * np.pi * times / 24) + np.sin(4 * np.pi * times / 24)).table
    assert table["period"][0] == pytest.approx(24, rel=1e-3)
    assert table["harmonics"][0] == 2


def test_a_strong_drift_is_not_taken_for_the_period():
    times = np.arange(150.0)
    found = inspect(times, a=20 + 10 * np.tanh((times - 50) / 30) + np.sin(2 * np.pi * times / 24))
    assert found.table["period"][0] == pytest.approx(24, rel=0.02)
    assert any("--detrend" in warning for warning in found.warnings)


def test_signals_of_different_periods_are_told_apart():
    times = np.arange(150.0)
    table = inspect(times, a=pulse(times, 24), b=pulse(times, 24, 1), c=pulse(times, 31)).table
    np.testing.assert_allclose(table["period"], [24, 24, 31], rtol=1e-3)


def test_constant_empty_and_arrhythmic_signals_are_listed():
    times, rng = np.arange(100.0), np.random.default_rng(0)
    found = inspect(
        times,
        good=pulse(times, 24),
        flat=3.0,
        empty=np.nan,
        short=np.where(times < 4, times, np.nan),
        noise=rng.uniform(1, 2, 100),
        walk=50 + np.cumsum(rng.standard_normal(100)),
        line=1 + times,
    )
    assert (
        found.table["status"].tolist() == ["rhythmic", "constant", "empty", "too short"] + ["arrhythmic"] * 3
    )
    assert "Left out as arrhythmic: noise, walk, line." in found.warnings


def test_a_period_in_another_unit_is_refused():
    with pytest.raises(viaspace.UserError, match="unit of time"):
        viaspace.inspect_data(pd.DataFrame({"time": np.arange(20) * 240, "a": np.arange(20) % 6}), period=24)


def test_a_spike_stays_positive_and_its_errors_cover_the_truth():
    times, rng = np.arange(70) * 0.83, np.random.default_rng(1)
    truth = pulse(times, 24) ** 3
    waveform = fit_waveform(times, truth * (1 + 0.05 * rng.standard_normal(70)), 24)
    assert waveform.cycle.min() > 0
    np.testing.assert_allclose(waveform(times), truth, rtol=0.05)
    surrogate = waveform.surrogate(rng)
    assert surrogate.cycle.min() == pytest.approx(waveform.cycle.min())
    np.testing.assert_allclose(*(np.abs(w.coefficients[1:].view(complex)) for w in (surrogate, waveform)))
