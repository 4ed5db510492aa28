import numpy as np
import pytest

from viaspace import UserError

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
