import pytest

import viaspace

MODEL = "-> A; make\nA -> ; (k + extra)*A\nA = 0; make = 1; k = 1; extra = 1"


def level(low, high, **more):
    return {"use": "steady-state", "variable": "A", "range": [low, high], **more}


def test_each_cost_holds_in_its_own_condition(study_of, verdicts, tmp_path):
    costs = [
        level(0.5, 2, label="wild type"),
        level(0, 3, condition={"k": 0}),
        level(1.5, 10, condition={"make": {"times": 2}, "extra": {"times": 0.5}}),
    ]
    study = study_of(MODEL, {"use": "all-of", "costs": costs}, make=(0.1, 5), k=(0.1, 4))
    points, viable = verdicts(study, 60)
    make, k = points.T
    expected = (abs(make / (k + 1) - 1.25) < 0.75) & (make < 3) & (2 * make / (k + 0.5) > 1.5)
    assert viable.tolist() == expected.tolist()
    assert expected.any()
    assert "in wild type" in study.calibrated_cost.rule()
    for name, text in study.files().items():
        (tmp_path / name).write_text(text)
    assert viaspace.load_study(tmp_path / "study.toml").cost(points[0]) == study.cost(points[0])


def test_a_time_course_is_compared_within_its_condition(study_of):
    costs = [{"use": "time-course", "until": 5, "condition": {"k": {"times": 4}}}]
    study = study_of(MODEL, {"use": "all-of", "costs": costs}, k=(0.1, 4))
    assert study.cost([1]) < 1e-3  # the solver, in tolerances of 10%
    assert study.cost([2]) > 1


@pytest.mark.parametrize(
    ("part", "message"),
    [(level(0, 1, condition={"mak": 0}), "Did you mean 'make'"), (level(0, 1, stabel=True), "'stable'")],
)
def test_mistakes_are_named(study_of, part, message):
    with pytest.raises(viaspace.UserError, match=message):
        study_of(MODEL, {"use": "all-of", "costs": [part]}, k=(0.1, 4))


def test_each_cost_gives_its_experiments_and_waits_longer(study_of):
    ringing = {"use": "period", "variable": "A", "range": [1, 3], "condition": {"k": 0}}
    costs = [{"use": "time-course", "until": 5, "label": "wild type"}, ringing]
    study = study_of(MODEL, {"use": "all-of", "costs": costs}, k=(0.1, 4))
    experiments = study.calibrated_cost.experiments(study.setup)
    assert [(each.label, each.until) for each in experiments] == [("wild type", 5), ("k = 0.0", 20)]
    assert study.calibrated_cost.stricter(3).costs[1].cost.horizon == 600
