import numpy as np
import pytest

from viaspace_plugins.metamodels import ClassicalLocalRidge, kernels

DIRECTION = np.array([1, -2, 1, 0.5, 0, 1])


def ridge(inputs):
    """It changes along one oblique direction only."""
    return np.sin(2 * inputs @ DIRECTION)[:, None]


def test_the_active_direction_is_found():
    inputs = np.random.default_rng(0).random((300, 6))
    longest = kernels.active_directions(ridge, inputs)[:, -1]
    assert abs(longest @ DIRECTION) / np.linalg.norm(longest) == pytest.approx(
        np.linalg.norm(DIRECTION), 1e-3
    )


@pytest.mark.parametrize("patch", [400, 100])
def test_left_out_predictions_match_those_of_fresh_points(monkeypatch, patch):
    monkeypatch.setattr(kernels, "PATCH", patch)
    rng = np.random.default_rng(0)
    inputs, fresh = rng.random((2, 400, 6)) * [1, 1, 1, 0, 0, 0]
    models, left_out = kernels.KernelModels.fit(inputs, ridge(inputs), np.eye(6), rng)
    errors = np.abs(left_out - ridge(inputs)), np.abs(models.predict(fresh) - ridge(fresh))
    assert np.median(errors[0]) == pytest.approx(np.median(errors[1]), rel=0.4)
    assert np.median(errors[1]) < 0.02


def test_the_default_takes_kernels_where_they_are_better():
    inputs, fresh = np.random.default_rng(0).random((2, 400, 6))
    fitted = ClassicalLocalRidge().fit(inputs, ridge(inputs))
    assert fitted.settings_["kernel"]
    assert fitted.score(fresh, ridge(fresh)) > 0.98
