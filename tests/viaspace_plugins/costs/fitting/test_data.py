import math

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import viaspace
from viaspace.studies import Calibration, Courses

LINE = "y' = b\ny = a; a = 1; b = 1"
DECAY = "-> A; input\nA -> ; k*A\nA = 2; k = 1; input = 0"
TIMES = np.repeat(np.arange(6.0), 2)
NOISE = np.random.default_rng(3).normal(size=len(TIMES))
Y = np.round(1 + 0.5 * TIMES + 0.1 * NOISE, 4)
BOX = {"a": (-2, 4), "b": (-1, 2)}


@pytest.fixture
def fit_of(study_of, tmp_path):
    def make(table, model=LINE, box=BOX, settings=None, **options):
        content = table if isinstance(table, bytes) else pd.DataFrame(table).to_csv(index=False).encode()
        (tmp_path / "data.csv").write_bytes(content)
        return study_of(model, {"use": "data", "file": "data.csv", "starts": 3} | options, settings, **box)

    return make


def test_a_linear_fit_gives_the_confidence_ellipse(fit_of, tmp_path, no_report):
    design = np.column_stack([np.ones(len(TIMES)), TIMES])
    area = math.pi * stats.chi2.ppf(0.95, 2) * 0.1**2 / math.sqrt(np.linalg.det(design.T @ design))
    run = tmp_path / "run"
    first = viaspace.run(fit_of({"time": TIMES, "y": Y}, noise=0.1), workers=1, out=run)
    assert abs(first.volume - area) < 3.5 * first.volume_error
    assert first.tables()["fit"]["fitted"].to_numpy() == pytest.approx(
        design @ np.linalg.lstsq(design, Y)[0], abs=1e-3
    )
    (tmp_path / "data.csv").unlink()
    again = viaspace.resume(run, workers=1, settings={"explore.rel_error": 0.05})
    assert (again.volume, again.evaluations) == (first.volume, first.evaluations)
    stored = viaspace.load_study(run / "study.toml")
    assert stored.calibrated_cost is stored.uncalibrated_cost  # no new search
    edited = viaspace.load_study(run / "study.toml", {"cost.noise": 0.2})
    assert edited.cost(first.best_point) == pytest.approx(0, abs=0.05)


def squares(values, point):
    return ((values - point[0] - point[1] * TIMES) ** 2).sum()


POOLED = ((Y[::2] - Y[1::2]) ** 2).sum() / 2 / 6


@pytest.mark.parametrize(
    ("options", "deviance"),
    [
        ({}, lambda p: squares(Y, p) / POOLED),
        ({"noise": "fitted"}, lambda p: len(Y) * math.log(squares(Y, p))),
        ({"noise": "sd"}, lambda p: (((Y - p[0] - p[1] * TIMES) / (Y / 7)) ** 2).sum()),
        ({"noise": {"relative": 0.1}}, lambda p: (((Y - p[0] - p[1] * TIMES) / (Y / 10)) ** 2).sum()),
        (
            {"noise": 0.1, "transformation": "log10"},
            lambda p: (np.log10(Y / abs(p[0] + p[1] * TIMES)) ** 2).sum() / 0.01,
        ),
    ],
)
def test_the_cost_is_the_deviance_above_the_best(fit_of, options, deviance):
    study = fit_of({"time": TIMES, "y": Y, "sd": Y / 7}, observables={"y": "y"}, **options)
    best = optimize.minimize(deviance, [1, 0.5], method="Nelder-Mead").fun
    assert study.cost([1.2, 0.4]) == pytest.approx(deviance([1.2, 0.4]) - best, abs=0.01)
    assert study.threshold == pytest.approx(5.991, abs=1e-3)


@pytest.mark.parametrize("options", [{"offset": True}, {"transformation": "log"}])
def test_relative_units_are_fitted(fit_of, options):
    signal = 700 * np.exp(-0.4 * TIMES) + 50 * ("offset" in options)
    observables = {"blot": {"formula": "A^1 / 2", "scale": True, "noise": 0.01} | options}
    study = fit_of({"time": TIMES, "blot": signal}, DECAY, {"k": (0.01, 3)}, observables=observables)
    found = study.calibrated_cost.tables(study.setup)["fit_parameters"].set_index("parameter")["value"]
    assert found[["k", "scale of blot"]].tolist() == pytest.approx([0.4, 700], rel=1e-3)


def test_conditions_come_to_rest_as_themselves(fit_of):
    rows = [
        (strain, dose, time, dose / k + (1 - dose) / k * math.exp(-k * time))
        for strain, k in (("WT", 0.5), ("slow", 0.125))
        for dose in (2, 6)
        for time in (0, 1, 4)
    ]
    study = fit_of(
        pd.DataFrame(rows, columns=["strain", "input", "time", "A"]),
        DECAY,
        {"k": (0.01, 3)},
        noise=0.01,
        conditions={"wt": {}, "slow": {"k": {"times": 0.25}}},
        preequilibrate={"input": 1},
    )
    assert study.calibrated_cost.tables(study.setup)["fit"]["residual"].abs().max() < 0.05
    assert study.calibrated_cost.best.at["k"] == pytest.approx(0.5, rel=1e-4)


def test_a_failed_row_spoils_no_other(fit_of):
    observables = {"y": {"formula": "max(y, 0)", "scale": True, "offset": True, "noise": "fitted"}}
    study = fit_of({"time": TIMES, "y": Y}, "y' = b*y^2; y = a; a = 1; b = 1", observables=observables)
    rows = np.array([[1, 0.1], [3, 1.5], [0.5, 0.2]])  # the second one blows up
    costs = study.uncalibrated_cost.bind_batch(study.setup)(rows)
    assert np.isnan(costs[1])
    for (a, b), cost in zip(rows[::2], costs[::2], strict=True):
        line = stats.linregress(a / (1 - a * b * TIMES), Y)
        misses = Y - line.slope * a / (1 - a * b * TIMES) - line.intercept
        assert cost == pytest.approx(-2 * stats.norm.logpdf(misses, 0, misses.std()).sum(), abs=1e-4)


def test_courses_are_in_the_units_of_the_data(fit_of):
    observables = {"blot": {"formula": "A", "scale": True, "offset": True, "noise": 1}}
    table = {"time": TIMES, "blot": 700 * np.exp(-0.4 * TIMES) + 50}
    study = fit_of(table, DECAY, {"k": (0.01, 3)}, observables=observables)
    courses = Courses(study.uncalibrated_cost.experiments(study.setup), [[0, 2]], [["blot", "A"]])
    faster = courses(np.array([[1.0]]), scaled_at=np.array([[0.4]]))[0]
    assert pytest.approx(np.outer([700, 2], np.exp([0, -2])) + np.c_[[50, 0]], rel=1e-5) == faster.T


def test_a_worse_model_is_measured_from_the_better_one(fit_of):
    line = fit_of({"time": TIMES, "y": Y}, noise=0.1)
    level = fit_of(
        {"time": TIMES[::-1], "y": Y[::-1]}, box={"a": (-2, 4)}, settings={"fixed.b": 0}, noise=0.1
    )
    (better,), (worse,) = (each.calibrated_cost.best_fits(each.setup) for each in (line, level))
    gap = (Y.var() * len(Y) - np.polyfit(TIMES, Y, 1, full=True)[1][0]) / 0.1**2
    assert (worse.data, worse.value - better.value) == (better.data, pytest.approx(gap, abs=0.01))
    held = level.calibrated_cost.measured_from(level.setup, {better.data: better})
    stored = type(held).parse({key: value for key, value in held.table().items() if key != "use"})
    pinned = line.calibrated_cost.pinned().calibrated(level.setup, Calibration())
    for cost in (held, stored.resolved(level.setup).calibrated(level.setup, Calibration()), pinned):
        (fit,) = cost.best_fits(level.setup)
        assert fit[3:6] == pytest.approx((worse.value, better.value, better.threshold), abs=0.01)
        assert cost.bind(level.setup)([Y.mean()]) == pytest.approx(gap, abs=0.01)


def test_a_dose_response_at_rest(fit_of):
    study = fit_of({"input": [1, 2, 4], "A": [2.5, 5, 10]}, DECAY, {"k": (0.01, 3)}, noise=0.1, time=math.inf)
    assert study.calibrated_cost.best.at["k"] == pytest.approx(0.4, rel=1e-3)


def test_a_fit_that_misses_the_data_says_so(fit_of):
    study = fit_of({"time": TIMES, "y": (TIMES - 2) ** 2}, noise=0.1)
    assert "misses data.csv" in study.calibrated_cost.remarks(study.setup, np.zeros(2))[0]


def test_the_fit_is_shown_when_nothing_is_viable(fit_of, study_of, tmp_path):
    fit = fit_of({"time": TIMES, "y": Y}, noise=0.1).table["cost"]
    never = {
        "use": "features",
        "until": 1,
        "features": [{"feature": "final", "variable": "y", "range": [90, 99]}],
    }
    study = study_of(LINE, {"use": "all-of", "costs": [fit, never]}, {"explore.budget": 1500}, **BOX)
    result = viaspace.run(study, workers=1, out=tmp_path / "run")
    assert not result.volume > 0
    assert "The best fit" in (tmp_path / "run/report.html").read_text()
    assert len(pd.read_csv(tmp_path / "run/cost_1_fit.csv")) == len(Y)


CLEAN = "time,y\n" + "".join(f"{time:g},{value}\n" for time, value in zip(TIMES, Y, strict=True))
SIDE_BY_SIDE = "t (h),y,y\n" + "".join(f"{n},{Y[2 * n]},{Y[2 * n + 1]}\n" for n in range(6))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", ";").replace(".", ",").encode(),
        ("Expérience de Noël, réalisée à Genève\n\n" + CLEAN + "\n\n").encode("cp1252"),
        CLEAN.replace(",", "\t").replace("time\ty", "Time (h)\tY").encode("utf-16"),
        SIDE_BY_SIDE.encode(),
        ("name," + ",".join(f"{t:g}" for t in TIMES) + "\ny," + ",".join(map(str, Y))).encode(),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(fit_of, saved):
    point = np.array([1.2, 0.4])
    assert fit_of(saved).uncalibrated_point_cost(point) == pytest.approx(
        fit_of(CLEAN.encode()).uncalibrated_point_cost(point)
    )


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"time": TIMES[::2], "y": Y[::2]}, {}, "noise is unknown"),
        ({"time": TIMES, "z": Y}, {}, "None of the signals"),
        ({"time": TIMES, "y": Y}, {"observables": {"yy": "y"}}, "Did you mean 'y'"),
        ({"time": TIMES, "y": Y}, {"observables": {"y": "log(y)"}}, "cannot be read"),
        (b"Title\ntime,y\n0,1\n,2\n2,3\n", {"noise": 1}, "line 4 of data.csv"),
        ({"y": NOISE}, {"noise": 1}, "no column of times"),
        ({"time": TIMES, "y": Y, "dose": [1, 10] * 6}, {}, "conditions or replicates"),
        ({"time": TIMES, "y": Y, "condition": ["wt", "ko"] * 6}, {}, "condition 'wt'"),
        ({"time": TIMES, "y": Y - 2}, {"transformation": "log"}, "no logarithm"),
        ({"time": TIMES, "y": Y, "sd": TIMES}, {"noise": "sd"}, "0 or missing"),
        (b"time;y\n0;1,200\n1;1,500\n2;2,100\n", {"noise": 1}, "cost.layout.decimal"),
    ],
)
def test_ambiguities_are_named(fit_of, table, options, message):
    with pytest.raises(viaspace.UserError, match=message):
        fit_of(table, **options)
