import numpy as np
import pandas as pd
import pytest

import viaspace

POINT = {"k": 1.0, "dose": 2.0, "level": 1.5, "idle": 0.5}
TIMES = np.linspace(0, 4, 41)


def course(k=1.0, dose=2.0, level=1.5, times=TIMES, **ignored):
    return pd.DataFrame(
        {"time": times, "A": dose * np.exp(-k * times), "B": level * -np.expm1(-times), "C": 2.0}
    )


def circle(times, a=1.5, w=1.3, lag=0.0):
    angle = w * times + lag
    return pd.DataFrame({"time": times, "x": 3 - a**0.5 * np.cos(angle), "y": 3 - a**0.5 * np.sin(angle)})


def test_intervals_cover_fresh_runs(decay):
    fitted = viaspace.metamodel(decay, settings={"metamodel.noise": 0.05, "metamodel.coverage": 0.8})
    rng, box = np.random.default_rng(5), decay.box
    true = pd.DataFrame(box.values_of(box.from_cube(rng.random((400, 4)))), columns=box.names)
    courses = pd.concat(course(**row).assign(run=run) for run, row in true.iterrows()).reset_index(drop=True)
    noisy = courses.assign(**{name: courses[name] * rng.normal(1, 0.05, len(courses)) for name in "ABC"})
    inverse, classical = fitted.predict(noisy), fitted.predict(true)
    # 200 runs calibrate and 400 check, so a share has a standard deviation of 0.035.
    for name in box.names:
        inside = true[name].between(inverse[f"{name}_low"], inverse[f"{name}_high"])
        assert inside.mean() == pytest.approx(0.8, abs=0.1)
    assert courses.A.between(classical.A_low, classical.A_high).mean() == pytest.approx(0.8, abs=0.1)
    assert inverse.outside.mean() < 0.05


def test_inputs_outside_the_training_range_are_flagged(decay_model, ring_model):
    notes = decay_model.predict(pd.DataFrame([POINT, POINT | {"k": 5}])).groupby("run").note.first()
    assert notes.tolist() == ["", "outside the training range: k"]
    assert ring_model.predict({"a": [-0.3, 1], "w": [1, 1]}).groupby("run").outside.all().tolist() == [
        True,
        False,
    ]
    assert decay_model.predict(course(dose=9)).note[0] == "outside the training range: A"
    assert decay_model.predict(course().assign(A=2 - TIMES**2 / 10)).note[0] == "unlike the training runs"
    assert not decay_model.predict(course()).outside[0]


def test_a_cycle_is_predicted_with_its_period_and_read_back(ring_model):
    predicted = ring_model.predict({"a": 1.5, "w": 1.3})
    assert predicted.period[0] == pytest.approx(2 * np.pi / 1.3, rel=0.01)
    np.testing.assert_allclose(predicted.x, circle(predicted.time).x, atol=0.05)
    assert ring_model.predict(predicted).loc[0, ["a", "w"]].tolist() == pytest.approx([1.5, 1.3], rel=0.03)
    with pytest.raises(viaspace.UserError, match="needs the 'period'"):
        ring_model.predict(predicted.drop(columns="period"))


@pytest.mark.parametrize(
    "series", [circle(np.arange(0, 30, 0.05), lag=2), circle(np.arange(40) * np.pi / 26)]
)
def test_the_cycle_is_found_in_a_series(ring_model, series):
    assert ring_model.predict(series).loc[0, ["a", "w"]].tolist() == pytest.approx([1.5, 1.3], rel=0.02)


def test_measured_times_wrap_around_each_runs_cycle(ring):
    times = np.arange(0, 9, 0.75)
    a, w = ring.training.points[0]
    np.testing.assert_allclose(ring.training.curves.at(times).values[0, 0], circle(times, a, w).x, atol=3e-3)


def inside(predicted, true):
    return np.mean([true[n].between(predicted[f"{n}_low"], predicted[f"{n}_high"]) for n in true], axis=1)


@pytest.fixture(scope="module")
def clear_ring(ring, here):
    """Its rhythms all stand above the noise."""
    parameters = {"a": {"range": [0.1, 2], "scale": "linear"}, "w": {"range": [0.5, 2], "scale": "linear"}}
    recorded = {"runs": 256, "test_runs": 200, "points": 40}
    return viaspace.sweep(
        {"model": ring.files["model.xml"], "parameters": parameters, "sweep": recorded}, executor=here
    )


@pytest.mark.parametrize("is_stated", [True, False])
def test_intervals_cover_at_an_unknown_phase(clear_ring, is_stated):
    times, rng = np.arange(0, 14, 0.5), np.random.default_rng(1)
    settings = {"metamodel.times": list(times), "metamodel.variables": "y", "metamodel.noise": 0.05}
    fitted = viaspace.metamodel(clear_ring, settings=settings if is_stated else {})
    true = pd.DataFrame({"a": rng.uniform(0.1, 2, 60), "w": rng.uniform(0.5, 2, 60)})
    runs = [circle(times, *row, rng.uniform(0, 7)).assign(run=run) for run, row in true.iterrows()]
    table = pd.concat(runs, ignore_index=True).drop(columns="x")
    predicted = fitted.predict(table.assign(y=table.y * rng.normal(1, 0.05, len(table)), time=table.time + 5))
    # 200 runs calibrate and 60 check, so a share has a standard deviation of 0.032.
    assert (inside(predicted, true) > 0.85).all()
    assert abs(predicted.w - true.w).median() < 0.02  # the noise alone gives it an error of 0.01
    assert (predicted.a_high - predicted.a_low).median() < 0.9


def test_a_transient_uneven_times_and_gaps_are_taken_as_they_come(ring_model):
    times = np.sort(np.random.default_rng(0).uniform(0, 30, 150))
    series = circle(times, 1.5 / (1 + 40 * np.exp(-1.5 * times)), lag=1)
    series.loc[100:110, "x"] = np.nan
    predicted = ring_model.predict(series)
    assert predicted.loc[0, ["a", "w"]].tolist() == pytest.approx([1.5, 1.3], rel=0.02)
    assert not predicted.outside[0]


def test_a_rhythm_that_still_grows_is_flagged(ring_model):
    times = np.arange(0, 20, 0.2)
    assert "not settled" in ring_model.predict(circle(times, 0.1 * np.exp(times / 7))).note[0]


@pytest.mark.parametrize("w", [0.05, 3.3, 24])
def test_a_period_that_the_sweep_lacks_is_flagged(ring_model, w):
    assert ring_model.predict(circle(np.arange(0, 20, 0.1), w=w, lag=1)).outside[0]


@pytest.mark.parametrize("count", [1, 3])
def test_very_few_times_are_flagged(ring_model, count):
    assert ring_model.predict(circle(np.arange(count) * 1.0, lag=1)).outside[0]


@pytest.mark.parametrize("noise", [0, 0.03])
def test_a_time_course_has_its_own_times_variables_and_noise(decay_model, noise):
    table = course(times=np.geomspace(0.13, 4.5, 25)).drop(columns="C")
    table[["A", "B"]] *= np.random.default_rng(0).normal(1, noise, (25, 2))
    table.loc[[0, 7], "B"] = np.nan
    predicted, true = decay_model.predict(table), pd.DataFrame([POINT]).drop(columns="idle")
    assert inside(predicted, true).all()
    # Without noise, the error is the regression's, as it is for the sweep's own times.
    stored = decay_model.predict(course())
    widths = [(each.k_high - each.k_low)[0] for each in (predicted, stored)]
    assert widths[0] < 2 * widths[1] + 4 * noise
    assert not predicted.outside[0]


@pytest.mark.parametrize(
    "save",
    [
        lambda table: "Experiment 4\n\n" + table.to_csv(sep=";", decimal=",", index=False),
        lambda table: table.rename(columns=str.lower).iloc[::-1, ::-1].to_csv(sep="\t", index=False),
        lambda table: table.rename(columns={"time": "Time (h)"}).to_csv(index=False),
        lambda table: pd.concat([table, table]).to_csv(index=False),
        lambda table: table.T.to_csv(header=False),
    ],
)
def test_tables_as_people_save_them(decay_model, tmp_path, save):
    (tmp_path / "table.csv").write_text(save(course()))
    pd.testing.assert_frame_equal(decay_model.predict(tmp_path / "table.csv"), decay_model.predict(course()))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"k": 1, "dos": 2, "level": 1, "idle": 0}, "no value for 'dose'.*Did you mean 'dos'"),
        (POINT | {"k": np.nan}, "'k' on row 1 has no value"),
        (POINT | {"k": -0.3}, "not their logarithms"),
        (POINT | {"k": "fast"}, "'fast' in column 'k'"),
        (course()[["time"]].assign(D=1), "no value of A, B, C"),
        (course(times=TIMES + 60), "no value from time 0 to 4"),
        (pd.DataFrame({"u": [1, 2], "v": [3, 4]}), "a column for each parameter"),
    ],
)
def test_mistakes_name_the_cause(decay_model, table, message):
    with pytest.raises(viaspace.UserError, match=message):
        decay_model.predict(table)
