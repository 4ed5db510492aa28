import numpy as np
import pytest

from viaspace import UserError, load_study

RAMP = "-> A; k\nA = 0; B = 0; k = 2"


def test_the_cost_is_the_largest_deviation_in_tolerances(study_of):
    study = study_of(RAMP, {"use": "time-course", "until": 3}, k=(1, 3))
    assert [study.cost([k]) for k in (2, 2.1, 1.6)] == pytest.approx([0, 0.5, 2], abs=1e-4)


def test_a_variable_that_stays_at_zero_gives_no_tolerance(study_of):
    with pytest.raises(UserError, match="B stays at 0"):
        study_of(RAMP, {"use": "time-course", "until": 3, "variables": ["A", "B"]}, k=(1, 3))


def test_a_pinned_cost_compares_another_model_with_the_first(study_of):
    pinned = study_of(RAMP, {"use": "time-course", "until": 3}, k=(1, 3)).calibrated_cost.pinned().table()
    study = study_of(RAMP.replace("; k\n", "; k/2\n"), pinned, k=(1, 5))
    assert [study.cost([2]), study.cost([4])] == pytest.approx([5, 0], abs=1e-4)


def test_the_residuals_are_the_deviations_in_tolerances(study_of):
    study = study_of(RAMP, {"use": "time-course", "until": 3}, k=(1, 3))
    residuals = study.calibrated_cost.bind_residuals(study.setup)
    terms = residuals.terms(np.array([[2.1], [1.6]]), 1)
    assert terms[:, -1] == pytest.approx([0.5, -2], abs=1e-4)
    assert residuals.costs(terms) == pytest.approx([0.5, 2], abs=1e-4)


def test_a_large_voltage_does_not_hide_small_concentrations(study_of):
    model = "-> A; 1e-15 * k\nA = 0; k = 2; V' = -V; V = 70"
    assert study_of(model, {"use": "time-course", "until": 3}, k=(1, 3)).cost([1.6]) == pytest.approx(
        2, abs=1e-3
    )


def test_a_singularity_goes_to_libroadrunner_only_while_the_run_may_be_viable():
    """x = 1 / (1 - k t) meets its pole before the first compared time, after many, or never."""
    cost = {"use": "time-course", "until": 1}
    model = "x' = k * x^2; x = 1; k = 0.5"
    study = load_study({"model": model, "parameters": {"k": [0.1, 1e5]}, "cost": cost})
    compiled = study.point_cost.of_values.func.__self__
    assert study.costs(np.log10([[2], [0.5]])) == pytest.approx([np.inf, 0], abs=1e-3)
    assert compiled.handed_over == 0
    assert study.cost([5]) == np.inf
    assert compiled.handed_over == 1
