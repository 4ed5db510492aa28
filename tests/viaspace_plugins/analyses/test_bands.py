import numpy as np
import pytest

import viaspace
from viaspace.analyses import bands, findings


@pytest.fixture(scope="module")
def result(sources, tmp_path_factory):
    return viaspace.run(sources, out=tmp_path_factory.mktemp("bands") / "run")


def test_courses_match_the_closed_form_in_both_conditions(result):
    change = {"condition": {"c": 2.0, "X": 5.0}, "factors": {"a": 3.0, "second": 0.5}}
    found = bands(result, variables="X", until=2, times=5, points=300, **change)
    a, b = found.points.T[..., None]
    expected = [(a + b) * found.times, 5 + (3 * a + b / 2 + 2) * found.times]
    np.testing.assert_allclose(found.courses[..., 0], expected, rtol=1e-5, atol=1e-9)
    # On the triangle, a + b has the quantiles 2 - sqrt(1 - q).
    unchanged = found.final.iloc[0]
    np.testing.assert_allclose(
        unchanged[["5%", "median"]].tolist(), 2 * (2 - np.sqrt([0.95, 0.5])), atol=0.12
    )

    other = bands(result, variables="X", until=4, times=5, points=300, **change)
    np.testing.assert_allclose(other.courses[0], 2 * found.courses[0], rtol=1e-5, atol=1e-9)
    assert {"courses", found.settings["name"]} <= set(findings(result.folder))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"variables": ["x"]}, "Did you mean 'X'"), ({"condition": {"d": 1}}, "neither a reaction nor")],
)
def test_unknown_names_are_refused(result, options, message):
    with pytest.raises(viaspace.UserError, match=message):
        bands(result, **options)


LEVEL = "species A = 0; make: -> A; dose * s; loss: A -> ; k * A; dose = 1; s = 1; k = 1"
QUICK = {"sampler": {"use": "uniform", "points": 50}, "estimator": "uniform", "rel_error": 0.2}


def relaxed(found, before, after, k=1.0):
    """A goes from one resting level to another. Gives points × times."""
    return found.points * (after + (before - after) * np.exp(-k * found.times)) / k


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Twice A is measured after rest at a dose of 1, under doses of 3 and 0, in units that are fitted."""
    folder = tmp_path_factory.mktemp("fitted")
    rows = [
        f"{name},{time},{2 * (dose + (1 - dose) * np.exp(-time))}"
        for name, dose in (("high", 3), ("none", 0))
        for time in (0, 0.37, 1, 4)
    ]
    (folder / "data.csv").write_text("\n".join(["condition,time,signal", *rows]))
    cost = {
        "use": "data",
        "file": str(folder / "data.csv"),
        "observables": {"signal": "2 * A"},
        "noise": 0.2,
        "condition_columns": ["condition"],
        "conditions": {"high": {"dose": 3}, "none": {"dose": 0}},
        "preequilibrate": {"dose": 1},
        "starts": 2,
    }
    ranges = {"s": {"range": [0.8, 1.2], "scale": "linear"}}
    study = {"model": LEVEL, "parameters": ranges, "cost": cost, "explore": QUICK}
    return viaspace.run(study, out=folder / "run")


def test_bands_and_the_report_show_the_studys_own_experiments(fitted):
    for found in (bands(fitted, points=10), findings(fitted.folder)["courses"]):
        assert (found.variables, found.conditions, found.times[-1]) == (["signal"], ["high", "none"], 4)
        assert 0.37 in found.times and len(found.measurements) == 8
        expected = [2 * relaxed(found, 1, 3), 2 * relaxed(found, 1, 0)]
        np.testing.assert_allclose(found.courses[..., 0], expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"condition": {"dose": 5}}, (1, 5)),
        ({"factors": {"dose": 2}}, (1, 6)),
        ({"factors": {"loss": 2}}, (1, 3, 2)),
    ],
)
def test_a_change_reaches_the_condition_and_a_mutation_also_the_rest_before_it(fitted, change, expected):
    found = bands(fitted, ["A^2", "A"], experiments="high", points=5, **change)
    np.testing.assert_allclose(
        found.courses[..., 1], [relaxed(found, 1, 3), relaxed(found, *expected)], rtol=1e-3
    )
    np.testing.assert_allclose(found.courses[..., 0], found.courses[..., 1] ** 2)
    with pytest.raises(viaspace.UserError, match="Did you mean 'high'"):
        bands(fitted, experiments="hihg")


def test_features_are_shown_after_their_preequilibration():
    feature = {"feature": "final", "variable": "A", "range": [0.9, 1.1]}
    cost = {"use": "features", "until": 7, "preequilibrate": {"dose": 0.25}, "features": [feature]}
    ranges = {"s": {"range": [0.8, 1.2], "scale": "linear"}}
    found = bands(
        viaspace.run({"model": LEVEL, "parameters": ranges, "cost": cost, "explore": QUICK}), points=5
    )
    assert found.times[-1] == 7
    np.testing.assert_allclose(found.courses[0, ..., 0], relaxed(found, 0.25, 1), rtol=1e-3)


@pytest.mark.parametrize(("until", "words"), [(1.25, "that ran"), (4, "is not known"), (20, "is not known")])
def test_failed_simulations_are_part_of_the_answer(until, words):
    """X blows up at t = 1 / g."""
    ranges = {"g": {"range": [0.1, 1], "scale": "linear"}}
    study = {"model": "species X = 1; -> X; g * X^2; g = 0.5", "parameters": ranges, "explore": QUICK}
    found = bands(viaspace.run(study, cost=lambda simulation: 0.0), until=until, points=40)
    failing = (found.points * until >= 1).sum()
    assert found.failures == found.final["failed_points"].item() == failing > 0
    assert words in found.answer() and f"{failing} in 'unchanged' failed" in found.answer()
    found.figure()


@pytest.mark.parametrize(("change", "dose"), [({"condition": {"dose": 5}}, 5), ({"factors": {"dose": 2}}, 6)])
def test_a_change_reaches_a_condition_that_follows_a_computed_value(tmp_path, change, dose):
    (tmp_path / "data.csv").write_text("condition,time,A\nhigh,1,1.9\nhigh,4,2.95")
    cost = {"use": "data", "file": str(tmp_path / "data.csv"), "noise": 0.2, "starts": 2}
    cost |= {"condition_columns": ["condition"], "conditions": {"high": {"dose": "stock"}}}
    ranges = {"s": {"range": [0.8, 1.2], "scale": "linear"}}
    study = {"model": f"{LEVEL}; stock = 3 * k", "parameters": ranges, "cost": cost, "explore": QUICK}
    found = bands(viaspace.run(study), points=5, **change)
    np.testing.assert_allclose(
        found.courses[..., 0], [relaxed(found, 0, 3), relaxed(found, 0, dose)], 1e-3, 1e-6
    )
