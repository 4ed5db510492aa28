import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

import viaspace
from viaspace.metamodelling import Metamodeller, r_squared
from viaspace.metamodelling.curves import Curves
from viaspace.metamodelling.solver_noise import measured_error

POINT = {"k": 1, "dose": 2, "level": 1.5, "idle": 0.5}


def test_r_squared_is_about_the_mean_curve():
    rng = np.random.default_rng(0)
    true = rng.normal(size=(50, 2, 5)) + 100 * np.arange(5)
    predicted = true + rng.normal(size=true.shape)
    expected = [r2_score(true[:, v], predicted[:, v], multioutput="variance_weighted") for v in range(2)]
    np.testing.assert_allclose(r_squared(true, predicted), expected)


def test_the_default_recovers_what_the_curves_hold(decay_model):
    assert decay_model.not_recovered == ["idle"]
    assert (decay_model.r2("inverse")[["k", "dose", "level"]] > 0.99).all()
    assert (decay_model.r2("classical")[["A", "B"]] > 0.999).all()
    assert np.isnan(decay_model.r2("classical")["C"])
    assert "no R²: C" in decay_model.describe()


def test_sobol_indices_equal_the_closed_form(decay_model):
    times, rates = np.linspace(0, 4, 41)[::2], np.geomspace(0.2, 2, 2001)[:, None]
    decays, dose_variance = np.exp(-rates * times), 1 / 3
    by_k, by_dose = 4 * decays.var(axis=0).sum(), dose_variance * (decays.mean(axis=0) ** 2).sum()
    total = by_k + by_dose + dose_variance * decays.var(axis=0).sum()
    first = decay_model.data["sobol_first_order"].to_pandas()
    np.testing.assert_allclose(first["A"], [by_k / total, by_dose / total, 0, 0], atol=0.02)
    np.testing.assert_allclose(first["B"], [0, 0, 1, 0], atol=0.02)


def test_sobol_indices_within_a_triangle_equal_the_closed_form(here):
    """x = a where a + b < 1, and no result elsewhere. There Var(E[a | b]) is a quarter of Var(a)."""
    model = "x := a + 1e-9 * sqrt(1 - a - b); z' = 1; z = 0; a = 0.2; b = 0.2; c = 0.5"
    parameters = {name: {"range": [0, 1], "scale": "linear"} for name in "abc"}
    recorded = {"runs": 512, "times": [1], "variables": ["x"]}
    study = {"model": model, "parameters": parameters, "sweep": recorded}
    swept = viaspace.sweep(study, executor=here)
    fitted = viaspace.metamodel(swept, settings={"metamodel.sobol": True})
    np.testing.assert_allclose(fitted.data["sobol_first_order"][:, 0], [1, 0.25, 0], atol=0.04)
    np.testing.assert_allclose(fitted.data["sobol_total"][:, 0], [0.75, 0, 0], atol=0.06)
    assert any("of the box that gave a result" in each for each in fitted.warnings)
    correlated = viaspace.metamodel(replace(swept, independent=False), settings={"metamodel.sobol": True})
    np.testing.assert_allclose(correlated.data["sobol_first_order"][:, 0], [1, 0.25, 0], atol=0.12)
    assert correlated.data["sobol_total"].isnull().all()


def test_a_poor_metamodel_says_why(here):
    recorded = {"runs": 32, "until": 200, "points": 400}
    study = {"model": "x' = w * y; y' = -w * x; x = 1; y = 0; w = 1", "parameters": {"w": [0.5, 2]}}
    fitted = viaspace.metamodel(viaspace.sweep(study | {"sweep": recorded}, executor=here))
    assert fitted.mean_r2("classical") < 0.95
    assert "drift out of step" in fitted.describe()


def test_measurements_limit_what_is_recovered_as_theory_says(decay):
    settings = {"metamodel.variables": "B", "metamodel.times": [3.95], "metamodel.absolute_noise": 0.3}
    fitted = viaspace.metamodel(decay, settings=settings)
    signal = (1 - np.exp(-3.95)) ** 2 / 12
    r2, error = fitted.scores("inverse").set_index("parameter").loc["level"]
    assert r2 == pytest.approx(signal / (signal + 0.3**2), abs=3 * error)
    assert error < 0.06
    assert fitted.not_recovered == list(POINT)


@pytest.mark.parametrize(
    "method", ["npls", "nway-hcplsr", "unfolded-hcplsr", "aggregated-hcplsr", "polynomial-hcplsr"]
)
def test_each_published_method_is_stored_and_predicts_the_same(decay, tmp_path, method, no_report):
    table = {"use": method} | ({} if method == "npls" else {"clusters": 2, "survey": False})
    fitted = viaspace.metamodel(decay, settings={"metamodel.method": table}, out=tmp_path / "run")
    assert fitted.r2("inverse")["level"] > 0.9
    assert fitted.data["effect"].sel(region="global", parameter="dose").values.max() > 0.1
    assert viaspace.predict(tmp_path / "run", POINT).equals(fitted.predict(POINT))


def test_sensitivities_have_the_true_signs(decay):
    table = {"use": "polynomial-hcplsr", "clusters": 1, "variable": "A", "log_offset": 1e-9}
    second = (
        viaspace.metamodel(decay, settings={"metamodel.method": table}).data["interaction"][0].to_pandas()
    )
    assert second.loc["k", "k"] < -5 * abs(second.loc["k", "dose"])  # log A = log dose - k t
    table = {"use": "npls", "classical_factors": 2}
    data = viaspace.metamodel(decay, settings={"metamodel.method": table}).data
    for name in ("effect", "loading_product"):
        signs = data[name][0].to_pandas().map(lambda value: np.sign(value) * (abs(value) > 0.1))
        assert signs.to_numpy().tolist() == [[-1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 0]]


class Line(Metamodeller):
    """A stranger's metamodeller, which knows neither three-way arrays nor storage."""

    name = "line"

    def estimator(self, direction, seed):
        return LinearRegression()


def test_a_strangers_metamodeller_and_a_second_fit_lose_nothing(decay, tmp_path, monkeypatch, no_report):
    registry = viaspace.plugins.Registry()
    registry.add_class(Line, __name__)
    run = tmp_path / "run"
    with monkeypatch.context() as patch:
        patch.setattr("viaspace.plugins.registry.installed", lambda: registry)
        first = viaspace.metamodel(decay, settings={"metamodel.method": "line"}, out=run)
        for _ in range(2):
            viaspace.metamodel(run, settings={"metamodel.method": "line", "metamodel.noise": 0.1}, out=run)
        assert viaspace.predict(run, POINT, name="line").equals(first.predict(POINT))
    stored = viaspace.open_run(run).metamodels
    assert list(stored) == ["line", "line-2"]
    assert stored["line"].summary()["inverse"]["r2"] == first.r2("inverse").to_dict()


def test_the_commands_from_sweep_to_prediction(cli, decay_study, tmp_path):
    swept = json.loads(cli("sweep", decay_study, "--out", "run", "--workers", 1, "--json").stdout)
    assert swept["shape"] == [256, 3, 41]
    fitted = json.loads(cli("metamodel", "run", "--json").stdout)
    assert fitted["not_recovered"] == ["idle"]
    page = (tmp_path / "run/report.html").read_text("utf-8")
    assert all(
        title in page for title in ("Predicted against true", "Loadings", "Sensitivities", "recover idle")
    )
    (tmp_path / "course.csv").write_text(
        cli("simulate", "run/model.xml", "--until", 4, "--points", 401).stdout
    )
    predicted = json.loads(cli("predict", "run", "course.csv", "--json").stdout)["predictions"]
    assert [predicted[name][0] for name in ("k", "dose", "level")] == pytest.approx([1, 2, 1], rel=0.02)


def test_a_few_runs_that_tighter_tolerances_send_elsewhere_are_not_the_solvers_error():
    rng = np.random.default_rng(0)
    values, periods = 1e-6 * rng.normal(size=(16, 2, 8)), 1e-4 * rng.normal(size=16)
    values[:4], periods[:4] = 3, 6
    errors = measured_error(Curves(values, ["x", "y"], np.arange(8) / 8, periods))
    assert (errors / [1e-6, 1e-6, 1e-4] < 10).all()
    assert (errors / [1e-6, 1e-6, 1e-4] > 1).all()


def test_solver_noise_is_no_signal_but_a_faint_effect_is(tmp_path, here):
    model = tmp_path / "m.ant"
    model.write_text("x' = a + 2 * b - x; z' = 1 - z; c' = 1e-3 * a; x = 0; z = 0; c = 200; a = 1; b = 1")
    parameters = {name: {"range": [0, 1], "scale": "linear"} for name in "ab"}
    study = {"model": str(model), "parameters": parameters, "sweep": {"runs": 64, "until": 5, "points": 8}}
    fitted = viaspace.metamodel(viaspace.sweep(study, executor=here), settings={"metamodel.sobol": True})
    total = fitted.data["sobol_total"].to_pandas()
    assert np.isnan(fitted.r2("classical")["z"])
    assert total["z"].isna().all()
    np.testing.assert_allclose(total[["x", "c"]], [[0.2, 1], [0.8, 0]], atol=0.02)
    assert fitted.mean_r2("classical") > 0.99
