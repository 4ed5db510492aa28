import math

import numpy as np
import pytest

import viaspace

DAY = "d := time - 24 * floor(time / 24)\nx = 0; k = 1\n"
INPUTS = {
    "square": "x' = 1 + piecewise(1, sin(2 * pi * time / 24) > 0, 0) - k * x",
    "spike": "x' = piecewise(100, d > 7 && d < 7.01, 0) - k * x",
    "bell": "x' = exp(-((d - 12) / 0.05)^2) - k * x",
    "saw": "x' = d - k * x",
    "meals": "x' = 0.1 + piecewise(1, d > 8 && d < 9 || d > 12 && d < 13 || d > 16 && d < 17, 0) - k * x",
    "doses": "x' = -k * x; next = 5; at time > next: x = x + 1, next = next + 24",
    "late": "x' = 1 + piecewise(1, time > 1000 && d > 12, 0) - k * x",
    "retuned": "x' = 2 + sin(2 * pi * time / piecewise(24, time > 1200, 20)) - k * x",
}


def period_study(tmp_path, text, periods, simulator="roadrunner"):
    (tmp_path / "m.ant").write_text(DAY + text)
    cost = {"use": "period", "variable": "x", "range": periods}
    study = {"model": str(tmp_path / "m.ant"), "parameters": {"k": [1, 100]}, "cost": cost}
    return viaspace.load_study(study, {"simulation.use": simulator})


@pytest.mark.parametrize("simulator", ["roadrunner", "auto"])
@pytest.mark.parametrize("shape", INPUTS)
def test_the_period_of_any_input_is_found(tmp_path, shape, simulator):
    study = period_study(tmp_path, INPUTS[shape], [23, 25], simulator)
    assert study.costs([[0], [0.7], [1.3], [2]]) == pytest.approx([0] * 4, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "periods"),
    [
        (INPUTS["meals"], [3.5, 4.5]),
        (INPUTS["retuned"], [19, 21]),
        ("x' = 2 + piecewise(sin(2 * pi * time / 24), time < 1500, 0) - k * x", [23, 25]),
    ],
)
def test_a_period_that_does_not_last_is_not_viable(tmp_path, text, periods):
    assert (period_study(tmp_path, text, periods).costs([[0], [1], [2]]) > 1).all()


@pytest.mark.parametrize("shape", INPUTS)
def test_inspect_says_that_a_model_is_forced_and_gives_its_period(tmp_path, shape):
    (tmp_path / "m.ant").write_text(DAY.replace("k = 1", "k = 100") + INPUTS[shape])
    inspection = viaspace.inspect(tmp_path / "m.ant")
    assert inspection.behaviour.period == pytest.approx(24, rel=1e-3)
    assert "is forced" in inspection.describe()
    assert inspection.behaviour.span > {"late": 1000, "retuned": 1200}.get(shape, 100)


def test_a_period_that_the_input_dictates_is_not_what_an_automatic_study_keeps(tmp_path):
    (tmp_path / "m.ant").write_text(DAY + INPUTS["square"])
    assert viaspace.load_study(tmp_path / "m.ant").calibrated_cost.name == "time-course"


def test_a_cycle_that_an_input_only_switches_on_keeps_its_period(tmp_path):
    (tmp_path / "m.ant").write_text(
        "x' = w * y; y' = a * (1 - x^2) * y - w * x; x = 0; y = 0; a = 1; w = 1\nat time > 5: x = 1"
    )
    cost = viaspace.load_study(tmp_path / "m.ant").calibrated_cost
    assert math.isclose(sum(cost.range) / 2, 6.6633, rel_tol=1e-3)


@pytest.mark.parametrize("simulator", ["roadrunner", "auto"])
def test_a_sweep_starts_a_flat_cycle_where_its_late_input_comes_on(tmp_path, simulator):
    (tmp_path / "m.ant").write_text(DAY + INPUTS["late"])
    study = {
        "model": str(tmp_path / "m.ant"),
        "parameters": {"k": [1, 100]},
        "simulation": {"use": simulator},
    }
    runs = viaspace.sweep(study | {"sweep": {"runs": 16, "points": 7}}, workers=1).training
    assert runs.curves.periods == pytest.approx([24] * 16, rel=1e-4)
    rates, times = 10**runs.points, 24 * np.arange(7) / 7
    expected = np.where(times < 12, 2 - np.exp(-rates * times), 1 + np.exp(-rates * np.abs(times - 12)))
    np.testing.assert_allclose(runs.curves.values[:, 0, 1:] * rates, expected[:, 1:], atol=2e-3)
