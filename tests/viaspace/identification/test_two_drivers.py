import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

import viaspace
from viaspace.identification import export
from viaspace.model import Simulator

TIMES = np.arange(96) * 0.2
DRIVERS = {
    "a": lambda t: np.exp(np.sin(t) + 0.4 * np.cos(2 * t)),
    "b": lambda t: 2 * np.exp(np.cos(t + 0.6) + 0.5 * np.sin(3 * t)),
    "c": lambda t: np.exp(0.8 * np.sin(t + 2) - 0.3 * np.sin(2 * t + 1) + 0.2 * np.cos(4 * t)),
}


def table(rate, noise=0.01):
    def slope(t, x):
        return rate(x, DRIVERS["a"](t), DRIVERS["b"](t))

    x = solve_ivp(slope, (-40, 20), [1.0], t_eval=TIMES, rtol=1e-8).y[0]
    signals = pd.DataFrame({"p": x} | {name: each(TIMES) for name, each in DRIVERS.items()})
    return (signals * np.random.default_rng(0).normal(1, noise, signals.shape)).assign(time=TIMES)


def test_production_and_removal_by_two_signals_are_found_among_others():
    signals = table(lambda x, a, b: 3 * a - 0.5 * x * b)
    result = viaspace.identify(signals, primary="p", max_order=1, max_drivers=2, workers=1)
    assert result.pairs.query("accepted > 0")["driver"].tolist() == ["a & b"]
    best = result.best("p")
    assert (best.drivers, str(best.structure)) == (("a", "b"), "k1*y + k2*x*z")
    assert best.coefficients == pytest.approx({"k1": 3, "k2": -0.5}, rel=0.02)
    assert result.candidates("p", "b&a")[0].equation == best.equation
    assert result.summary()["pairs"][3]["drivers"] == ["a", "b"]


def test_a_second_driver_that_does_nothing_is_not_accepted():
    signals = table(lambda x, a, b: 3 * a - x)
    result = viaspace.identify(signals, primary="p", max_order=1, max_drivers=2, workers=1)
    assert result.pairs.query("accepted > 0")["driver"].tolist() == ["a"]


def test_repression_is_fitted_stored_and_exported(tmp_path):
    def rate(x, a, b):
        return 12 * a / (0.8 + a) / (1.5 + b) - x

    options = {"max_order": 1, "max_drivers": 2, "surrogates": 9, "workers": 1}
    viaspace.identify(table(rate, 0.003), pairs=["p:a&b", "p:a"], out=tmp_path / "run", **options)
    best = viaspace.open_run(tmp_path / "run").best("p")
    assert best.coefficients == pytest.approx({"k1": -1, "k2": 12, "K2": 0.8, "Ki2": 1.5}, rel=0.05)
    simulated = Simulator(export(tmp_path / "run", "p").model).evaluate(
        [], lambda run: run.sample(TIMES, ["p"])
    )
    np.testing.assert_allclose(simulated[:, 0], table(rate, 0)["p"], rtol=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pairs": "p:a&b"}, "--max-drivers 2"),
        ({"max_drivers": 2, "identifier": "mode-decomposition"}, "takes one driver"),
    ],
)
def test_what_cannot_take_two_drivers_says_so(options, message):
    with pytest.raises(viaspace.UserError, match=message):
        viaspace.identify(table(lambda x, a, b: a - x), **options)


def test_pysindy_is_a_plugin_with_three_drivers():
    pytest.importorskip("pysindy")
    plugin = runpy.run_path(Path(__file__).parents[3] / "examples" / "sindy_identifier.py")
    methods = {"identifier": plugin["Sindy"](), "enumerator": plugin["Polynomials"](drivers=3)}
    result = viaspace.identify(
        table(lambda x, a, b: 3 * a - 0.5 * x * b, 0), primary="p", surrogates=0, **methods
    )
    assert str(result.best("p").structure) == "k1*y + k2*x*z"
    np.testing.assert_allclose(result.best("p").k, [3, -0.5], rtol=0.01)
