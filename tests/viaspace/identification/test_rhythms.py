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


def by_day(hours, period, seed):
    times, rng = (24.0 * np.arange(6)[:, None] + 8 + np.arange(hours)).ravel(), np.random.default_rng(seed)
    noise = 1 + 0.03 * rng.standard_normal((2, len(times)))
    signals = {name: (1 + pulse(times, period, rng.uniform(0, 7))) * noise[i] for i, name in enumerate("ab")}
    return pd.DataFrame({"time": times, **signals})


@pytest.mark.parametrize(("hours", "period"), [(11, 24), (11, 21), (14, 24), (8, 27)])
def test_sampling_by_day_does_not_alias_the_period(hours, period):
    np.testing.assert_allclose(viaspace.inspect_data(by_day(hours, period, 1)).table["period"], period, 0.01)


@pytest.mark.parametrize("period", [12, 24])
def test_periods_that_the_sampling_cannot_tell_apart_are_both_named(period):
    table = by_day(6, period, 2)
    with pytest.raises(viaspace.UserError, match=r"periods(?=.*\b(12|11\.9))(?=.*\b(24|23\.9)).*--period"):
        viaspace.identify(table)
    assert (viaspace.inspect_data(table, period=period).table["status"] == "rhythmic").all()


def test_close_periods_are_not_given_one_between_them():
    times, rng = np.arange(120.0), np.random.default_rng(0)
    periods = {"a": 24, "b": 24, "c": 25.5, "d": 23}
    signals = {name: pulse(times, each) * rng.normal(1, 0.03, 120) for name, each in periods.items()}
    found = inspect(times, **signals).table["shared_period"]
    np.testing.assert_allclose(found, list(periods.values()), rtol=0.003)
    assert found[0] == found[1]


def wells(periods):
    """Six replicates for each name, which differ far more in brightness and drift than they swing."""
    times, rng = np.arange(0, 150.0, 2), np.random.default_rng(0)
    columns = [
        rng.uniform(0.3, 3) * np.exp(rng.normal(0, 0.004) * times) * pulse(times, period) ** 0.1
        for own in periods.values()
        for period in np.resize(own, 6)
    ]
    values = np.transpose(columns) * rng.normal(1, 0.02, (len(times), len(columns)))
    values[10:20, 0] = np.nan
    table = pd.DataFrame(values, pd.Index(times, name="time"), np.repeat(list(periods), 6))
    return viaspace.inspect_data(table, pool_repeats=True)


def test_pooled_replicates_of_unequal_brightness_keep_their_periods():
    found = wells({"wild": [24], "wild too": [24], "mutant": [31]}).table
    np.testing.assert_allclose(found["period"], [24, 24, 31], rtol=0.01)


def test_replicates_of_different_periods_are_not_pooled():
    found = wells({"wild": [24], "mixed": [24, 31]})
    assert found.table["status"].tolist() == ["rhythmic", "unlike replicates"]
    assert "names of their own" in found.warnings[0]


def test_the_wild_type_keeps_its_period_when_pooled(shared):
    path = shared / "data" / "series" / "biodare2_data_in_cols.csv"
    table = viaspace.inspect_data(path, pool_repeats=True).table.set_index("signal")
    assert (table["status"] == "rhythmic").all()
    assert table["shared_period"]["WT TOC1"] == pytest.approx(24.45, abs=0.1)
    assert table["period"]["WT TOC1"] == pytest.approx(24.45, abs=0.5)
