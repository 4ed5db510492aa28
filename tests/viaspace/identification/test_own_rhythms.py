import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import viaspace
from viaspace.identification.evidence import evidence
from viaspace.identification.repetition import p_value_bounds
from viaspace_models.eight_signals import eight_signals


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


WANDERING = {
    "a walk": lambda steps: 50 + steps[0].cumsum(axis=1),
    "a walk, measured with an error": lambda steps: steps[0].cumsum(axis=1) + 1.5 * steps[1],
    "a memory": lambda steps: lfilter([1], [1, -0.7], steps[0]),
    "growth at a wandering rate": lambda steps: np.exp(0.4 * steps[0].cumsum(axis=1)),
}


@pytest.mark.parametrize(
    ("noise", "count", "options"),
    [
        ("a walk", 24, {}),
        ("a walk", 12, {}),
        ("a walk", 24, {"period": 24}),
        ("a walk", 24, {"detrend": True}),
        ("a walk, measured with an error", 48, {"period": 24}),
        ("a memory", 24, {}),
        ("growth at a wandering rate", 24, {}),
    ],
)
def test_p_values_hold_in_noise_that_wanders(noise, count, options):
    values = WANDERING[noise](np.random.default_rng(count).normal(size=(2, 300, count)))
    table = rhythms(2.0 * np.arange(count), values, **options)
    for level in (0.01, 0.05, 0.2):
        assert (table.p_value <= level).mean() < level + 3 * np.sqrt(level * (1 - level) / 300)
    assert (table.status != "arrhythmic").sum() <= 1


def test_the_p_value_of_a_walk_on_its_own_holds():
    walks = np.random.default_rng(3).normal(size=(100, 1, 24)).cumsum(axis=2)
    p_values = np.hstack([evidence(np.arange(24.0), each, 12, np.array([12.0])).p_value for each in walks])
    assert (p_values <= 0.05).mean() < 0.05 + 3 * np.sqrt(0.05 * 0.95 / 100)


def test_rhythms_are_found_among_walks_and_on_them():
    times, rng = np.arange(0, 96.0, 2), np.random.default_rng(4)
    values = rng.normal(size=(200, 48)).cumsum(axis=1)
    values[:50] += 4 * np.cos(2 * np.pi * (times / 24 + rng.random((50, 1))))
    is_found = rhythms(times, values).q_value <= 0.05
    assert is_found[:50].sum() >= 45
    assert is_found[50:].sum() <= 7  # 2.6 are expected


def test_one_cycle_is_paired_only_on_the_users_word():
    table = eight_signals(noise=0.03, cycles=1, points=24)[["time", "x2", "x3"]]
    found = viaspace.inspect_data(table)
    assert found.table.status.tolist() == ["arrhythmic"] * 2
    assert "or a drift. If it is a cycle, give --period" in found.warnings[0]
    assert viaspace.inspect_data(table, period=35.9).table.status.tolist() == ["rhythmic"] * 2


def test_equally_plain_rhythms_in_a_long_record_all_get_tiny_p_values():
    """A drawn drift can match the templates' statistic, which then says little."""
    rng, times = np.random.default_rng(1), np.arange(3000) / 20
    waves = [
        0.3 * np.cos(2 * np.pi * (times / 24 + rng.random())) * (n < 10) + rng.normal(0, 0.1, len(times))
        for n in range(12)
    ]
    p_values = evidence(times, np.exp(waves), None, np.where(np.arange(12) < 10, 24.0, np.nan)).p_value
    assert (p_values[:10] < 1e-20).all()
    assert (p_values[10:] > 0.05).all()


def test_a_clean_rhythm_of_any_shape_is_no_drift():
    table = eight_signals(cycles=2.3, points=200).drop(columns="x6")
    assert (viaspace.inspect_data(table).table.q_value < 1e-4).all()


def test_two_cycles_of_a_smooth_shape_that_wanders_a_little_are_plain():
    times, rng = np.arange(30.0), np.random.default_rng(0)
    phases = 2 * np.pi * (times / 14.6 + rng.random((8, 1)))
    shapes = sum(0.3**order * np.cos((order + 1) * phases + order) for order in range(4))
    values = 3 + shapes + rng.normal(0, 0.05, shapes.shape).cumsum(axis=1)
    assert max(rhythms(times, [each]).p_value[0] for each in values) < 0.002


def test_the_bound_for_close_repetition_holds_for_smooth_drifts():
    values = np.random.default_rng(0).normal(size=(4000, 30)).cumsum(axis=1).cumsum(axis=1)
    assert np.mean(p_value_bounds(np.arange(30.0), values, 14.6, is_fitted=False) <= 0.01) <= 0.01


def transients(times):
    decay, pulse = 1 + np.exp(-times / 9), 0.1 + np.exp(-times / 12) - np.exp(-times / 3)
    bump = np.exp(-(((times - 20) / 6) ** 2))
    return np.array([decay, pulse, 1 + bump, 2 - bump, 1 + 1 / (1 + np.exp(8 - times / 3))])


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize("period", [None, 24, 12])
def test_a_rise_a_fall_or_a_pulse_is_no_rhythm(noise, period):
    times, rng = np.arange(48.0), np.random.default_rng(0)
    values = np.vstack([transients(times), 3 + np.cos(2 * np.pi * times / (period or 24) + [[0], [2]])])
    values += noise * values.std(axis=1, keepdims=True) * rng.normal(size=values.shape)
    assert list(rhythms(times, values, period=period).status) == ["arrhythmic"] * 5 + ["rhythmic"] * 2
    assert all(rhythms(times, [each], period=period).q_value[0] > 0.1 for each in values[:5])


def test_simulated_courses_that_overshoot_or_jump_at_first_are_no_rhythms():
    times = np.arange(60.0)
    slow = np.exp(-times / 30) - np.exp(-times / 5)
    values = [2 + np.exp(-times) + 0.7 * slow, 2 + np.exp(-9 * times) - 0.1 * np.exp(-times / 3), 1 + slow]
    assert (rhythms(times, values).q_value > 0.1).all()


def test_a_rhythm_on_a_steep_slope_or_dying_away_is_no_transient():
    times = np.arange(60.0)
    wave = np.cos(2 * np.pi * times / 24)
    for values in (30 - 0.4 * times + wave, 2 + np.exp(-times / 30) * wave):
        assert rhythms(times, [values]).status[0] == "rhythmic"


def test_a_clean_single_cycle_counts_in_a_table_of_single_cycles():
    times, rng = np.arange(0.0, 24, 2), np.random.default_rng(0)
    values = 10 + np.cos(2 * np.pi * (times / 24 + rng.random((100, 1))))
    values[5:] += rng.normal(0, 0.3, (95, 12))
    values = np.vstack([values, 10 + rng.normal(0, 0.3, (200, 12)), transients(2 * times)[0]])
    q_values = rhythms(times, values).q_value.to_numpy()
    assert q_values[:5].max() < 0.05 < q_values[-1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unit", [1e-30, 1e30])
@pytest.mark.parametrize(
    "times", [np.arange(6.0), np.repeat(np.arange(8.0), 3), np.geomspace(0.01, 1000, 30)]
)
def test_odd_signals_get_a_p_value(times, unit):
    count, rng = len(times), np.random.default_rng(0)
    values = [
        np.arange(count) == 3,
        np.arange(count) % 2,
        times,
        rng.poisson(1, count),
        np.exp(-np.arange(count)),
    ]
    assert rhythms(times, unit * np.array(values, float)).p_value.between(0, 1).all()
