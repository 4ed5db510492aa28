import numpy as np
import pandas as pd
import pytest

import viaspace


def rhythms(times, values, **options):
    table = pd.DataFrame(np.transpose(values), columns=[f"s{i}" for i in range(len(values))])
    return viaspace.inspect_data(table.assign(time=times), **options).table


@pytest.mark.parametrize("sharpness", [0, 3])
def test_each_signal_has_its_own_period_phase_and_amplitude(sharpness):
    times, rng = np.arange(18.0, 90), np.random.default_rng(0)
    periods, peaks = rng.uniform(23, 25, 60), rng.uniform(40, 64, 60)
    waves = np.cos(2 * np.pi * (times - peaks[:, None]) / periods[:, None])
    shapes = 2 * (np.exp(sharpness * (waves - 1)) - 0.5) if sharpness else waves
    values = 10 + 4 * shapes + rng.normal(0, 0.4, shapes.shape)
    values[rng.random(values.shape) < 0.1] = np.nan
    table = rhythms(times, values)
    # The root mean square of 60 standard normal numbers has the standard deviation 0.09.
    assert np.sqrt(np.mean(((table.period - periods) / table.period_error) ** 2)) == pytest.approx(1, abs=0.3)
    assert np.abs((table.phase - peaks + table.period / 2) % table.period - table.period / 2).median() < 0.3
    assert table.amplitude.median() == pytest.approx(4, rel=0.06)
    assert (table.q_value < 1e-4).all()


@pytest.mark.parametrize("period", [None, 24])
def test_p_values_are_uniform_in_skewed_noise_with_gaps(period):
    times, rng = np.arange(0, 48.0, 3), np.random.default_rng(1)
    values = rng.lognormal(size=(400, 16))
    values[::2, [3, 4, 9]] = np.nan
    table = rhythms(times, values, period=period)
    for level in (0.02, 0.1, 0.5):
        assert (table.p_value <= level).mean() == pytest.approx(
            level, abs=3 * np.sqrt(level * (1 - level) / 400)
        )
    assert (table.q_value > 0.05).all()


def test_a_random_walk_is_no_rhythm_but_one_on_a_slope_is():
    times, rng = np.arange(96.0), np.random.default_rng(2)
    sloping = times / 4 + np.sin(2 * np.pi * times / 24) + rng.normal(0, 0.3, 96)
    table = rhythms(times, [sloping, *(50 + rng.normal(size=(30, 96)).cumsum(axis=1))])
    assert table.period[0] == pytest.approx(24, abs=0.5)
    assert table.q_value[0] < 1e-4
    assert (table.q_value[1:] <= 0.05).sum() <= 1


def test_a_given_period_is_kept_and_the_table_is_written(tmp_path):
    times = np.arange(6.0, 54, 2)
    table = rhythms(times, [5 + 2 * np.cos(2 * np.pi * (times - 3) / 24)], period=24, out=tmp_path / "r.csv")
    assert table.loc[0, ["period", "phase", "amplitude"]].tolist() == pytest.approx([24, 3, 2], rel=0.02)
    assert pd.read_csv(tmp_path / "r.csv")["phase"][0] == pytest.approx(table.phase[0])


def test_the_published_peak_hours_are_found(shared):
    table = viaspace.inspect_data(shared / "data" / "series" / "srbr_exerciseB.csv", period=24).table
    peaks = table.signal.str.split("_").str[2].astype(float)
    assert np.abs((table.phase - peaks + 12) % 24 - 12).mean() < 0.7
    assert table.amplitude.mean() == pytest.approx(2, abs=0.2)
