import json
import time
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

import viaspace
from viaspace.driver import Driver

LOG = {"range": [1e-3, 1e3]}
TIMES = np.arange(0.5, 5, 0.5)
DECAYED = np.exp(-0.5 * TIMES) + 0.02 * np.random.default_rng(1).normal(size=len(TIMES))


@pytest.mark.parametrize("confidence", [0.95, 0.68])
def test_a_line_has_the_intervals_of_linear_regression(study_of, line, confidence):
    found = viaspace.fit(
        study_of(line.model, line.table, line.ranges, noise=line.sigma, confidence=confidence)
    )
    half = stats.norm.ppf(0.5 + confidence / 2) * np.sqrt(np.diag(line.covariance))
    assert found.negative_log_likelihood == pytest.approx(line.deviance / 2, abs=1e-3)
    assert (found.table["high"] - line.best).to_numpy() == pytest.approx(half, rel=0.005)
    assert (line.best - found.table["low"]).to_numpy() == pytest.approx(half, rel=0.005)
    assert found.aic == pytest.approx(line.deviance + 4, abs=0.01)
    assert not found.warnings
    assert "many optima" in replace(found, descents=found.descents.assign(start="mixture")).warnings[0]


def test_a_curved_profile_agrees_with_a_search_of_its_own(study_of):
    def deviance(start, rate):
        return len(TIMES) * np.log(((DECAYED - start * np.exp(-rate * TIMES)) ** 2).sum())

    def profile(rate):
        return optimize.minimize_scalar(deviance, (0.5, 1.5), args=(rate,)).fun

    best = optimize.minimize_scalar(profile, (0.3, 0.7))
    ends = [optimize.brentq(lambda k: profile(k) - best.fun - 3.8415, best.x, far) for far in (0.1, 2)]
    study = study_of(
        "A -> ; k*A; A = s; s = 1; k = 9", {"time": TIMES, "A": DECAYED}, {"k": LOG, "s": LOG}, noise="fitted"
    )
    found = viaspace.fit(study)
    assert found.table.loc[0, ["low", "high"]].tolist() == pytest.approx(ends, rel=5e-4)
    assert found.aic == pytest.approx(2 * found.negative_log_likelihood + 2 * 3)


def test_verdicts_say_what_the_data_leave_open(study_of):
    model = "A -> ; a*b*A; -> B; leak; D -> ; fast*D; C -> ; idle*C"
    model += "; A=1; B=0; D=1; C=1; a=1; b=1; leak=0; fast=1; idle=1"
    table = {"time": TIMES, "A": DECAYED, "B": 0 * TIMES, "D": 0 * TIMES}
    ranges = {"a": LOG, "b": {"range": [0.1, 10]}, "leak": LOG, "fast": LOG, "idle": LOG}
    found = viaspace.fit(study_of(model, table, ranges, noise=0.02))
    verdicts = dict(zip(ranges, found.table["verdict"], strict=True))
    assert {verdicts[name] for name in ("a", "b", "idle")} == {"not determined: the profile is flat"}
    assert (verdicts["leak"], verdicts["fast"]) == ("only an upper limit", "only a lower limit")
    assert found.summary()["parameters"]["fast"]["high"] is None


def test_an_interval_spans_two_separate_optima(study_of):
    """Either rate of a chain may be the faster one."""
    times = np.arange(0.25, 6, 0.25)
    table = {"time": times, "C": 1 - (3 * np.exp(-0.5 * times) - 0.5 * np.exp(-3 * times)) / 2.5}
    model = "A -> B; a*A; B -> C; b*B; A = 1; B = 0; C = 0; a = 0.5; b = 3"
    found = viaspace.fit(study_of(model, table, {"a": LOG, "b": LOG}, noise=0.002)).table
    assert found["low"].between(0.48, 0.5).all()
    assert found["high"].between(3, 3.2).all()


def test_the_search_leaves_the_optimum_that_it_is_given(study_of):
    times = np.linspace(0, 10, 41)
    model = "x' = w*y; y' = -w*x; x = 0; y = 1; w = 0.3"
    study = study_of(model, {"time": times, "x": np.sin(7 * times)}, {"w": (0.1, 10)}, noise=0.1)
    found = viaspace.fit(study, profiles=False)
    assert found.values["w"] == pytest.approx(7, rel=1e-4)
    assert found.recurrences >= 3
    assert found.descents.query("start == 'given'")["negative_log_likelihood"].min() > 100


def test_of_many_given_starts_only_the_best_descend(study_of, line):
    starts = {"explore.start": np.linspace([-1, 0], [3, 1], 60).tolist()}
    found = viaspace.fit(
        study_of(line.model, line.table, line.ranges, starts, noise=0.1, starts=4), profiles=False
    )
    assert (found.descents["start"] == "given").sum() == 4
    assert found.negative_log_likelihood == pytest.approx(line.deviance / 2, abs=1e-3)


def test_a_profile_that_meets_a_better_fit_restarts_the_search(study_of, line, monkeypatch):
    from viaspace_plugins.costs.fitting import best_fit, searching

    study = study_of(line.model, line.table, line.ranges, noise=line.sigma)
    point, calls = np.add(line.best, [0.1, 0.02]), []
    cost = float(study.uncalibrated_point_cost(point))

    def stuck_at_first(*arguments):
        calls.append(1)
        if len(calls) > 1:
            return (yield from best_fit.best_fit(*arguments))
        leg = best_fit.Leg(study.box.to_cube(point), 0)
        return best_fit.Found([best_fit.Descent("given", leg, cost, True)], True)

    monkeypatch.setattr(searching, "best_fit", stuck_at_first)
    found = viaspace.fit(study)
    assert len(calls) == 2
    assert found.negative_log_likelihood == pytest.approx(line.deviance / 2, abs=1e-3)
    assert found.table["high"][1] == pytest.approx(
        line.best[1] + 1.96 * line.covariance[1, 1] ** 0.5, abs=2e-4
    )


def test_an_interrupted_fit_resumes_to_the_same_result(study_of, line, tmp_path, monkeypatch):
    study = study_of(line.model, line.table, line.ranges, noise=line.sigma)
    whole, real, calls = viaspace.fit(study, seed=4), Driver.map, iter(range(5))

    def dying(driver, rows):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return real(driver, rows)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Driver, "map", dying)
        viaspace.fit(study, seed=4, out=tmp_path / "run")
    (tmp_path / "data.csv").unlink()
    resumed = viaspace.resume(tmp_path / "run")
    assert resumed.table.equals(whole.table)
    assert resumed.evaluations == whole.evaluations
    assert viaspace.open_run(tmp_path / "run").describe() == resumed.describe()
    viaspace.report(tmp_path / "run")
    assert {each.stem for each in tmp_path.glob("run/figures/*")} == {"fit", "profiles", "waterfall"}


def test_a_search_that_is_out_of_effort_says_so_and_goes_on(study_of, line, tmp_path, no_report):
    study = study_of(line.model, line.table, line.ranges, noise=line.sigma, effort=1e-9)
    cut = viaspace.fit(study, profiles=False, out=tmp_path / "run")
    assert "used up its effort" in cut.warnings[0]
    assert viaspace.resume(tmp_path / "run", settings={"cost.effort": 2}).is_complete


def test_a_search_is_cut_short_at_the_same_place_however_slow_the_machine(study_of, line, monkeypatch):
    study, real = study_of(line.model, line.table, line.ranges, noise=line.sigma, effort=1e-5), Driver.map
    quick = viaspace.fit(study, profiles=False, workers=1)
    monkeypatch.setattr(Driver, "map", lambda driver, rows: time.sleep(0.05) or real(driver, rows))
    slow = viaspace.fit(study, profiles=False, workers=1)
    assert not quick.is_complete
    assert slow.descents.equals(quick.descents)


def test_what_cannot_be_fitted_is_named(study_of, line):
    with pytest.raises(viaspace.UserError, match=r"None of the varied parameters \(c\) affects"):
        viaspace.fit(study_of(line.model + "; z' = c; z = 0; c = 1", line.table, {"c": (0, 1)}, noise=0.1))
    with pytest.raises(viaspace.UserError, match="no likelihood of measurements"):
        viaspace.fit(
            {"model": line.model, "parameters": {"a": [1, 2]}, "cost": {"use": "time-course", "until": 1}}
        )


def test_the_command_prints_the_fixed_keys(study_of, line, cli, tmp_path):
    files = study_of(line.model, line.table, line.ranges, noise=line.sigma).files()
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    printed = json.loads(cli("fit", "study.toml", "--no-profiles", "--workers", 1, "--json").stdout)
    assert printed["negative_log_likelihood"] == pytest.approx(line.deviance / 2, abs=1e-3)
    assert printed["parameters"]["b"] == pytest.approx(
        {"value": line.best[1], "low": None, "high": None, "verdict": None}, abs=1e-4
    )


def test_the_extent_of_a_fit_is_that_of_its_ellipse(study_of, line):
    study = study_of(line.model, line.table, line.ranges, noise=line.sigma)
    table = viaspace.analyses.extent(viaspace.run(study, settings={"explore.rel_error": 0.2})).table
    half = np.sqrt(stats.chi2.ppf(0.95, 2) * np.diag(line.covariance))
    assert (table["most"] - line.best).to_numpy() == pytest.approx(half, rel=0.005)
    assert (line.best - table["least"]).to_numpy() == pytest.approx(half, rel=0.005)
