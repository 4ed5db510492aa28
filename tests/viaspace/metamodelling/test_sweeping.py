import numpy as np
import pytest

import viaspace
from viaspace.driver import Driver


def test_time_courses_equal_the_closed_form(decay):
    for points, curves in (decay.training, decay.test):
        log_k, dose = points.T[:2, :, None]
        np.testing.assert_allclose(curves.values[:, 0], dose * np.exp(-(10**log_k) * curves.times), atol=2e-5)
    assert decay.training.curves.values.shape == (256, 3, 41)


def test_runs_without_a_cycle_are_counted_and_left_out(ring):
    table = ring.table()
    assert (table.outcome[table.a < 0] == "no_cycle").all()
    assert (table.outcome[table.a > 0.02] == "ok").all()
    assert ring.outcomes["no_cycle"] == len(table) - len(ring.training.points) - len(ring.test.points) > 20
    (a, w), curves = ring.training.points.T, ring.training.curves
    np.testing.assert_allclose(curves.periods, 2 * np.pi / w, rtol=1e-3)
    expected = 3 - np.sqrt(a[:, None]) * np.cos(2 * np.pi * curves.times)
    np.testing.assert_allclose(curves.values[:, 0], expected, atol=3e-3)


def test_failed_runs_are_counted_and_left_out(tmp_path, here):
    (tmp_path / "m.ant").write_text("species x; x' = k * x^2; x = 1; k = 0.6")  # infinite at time 1 / k
    settings = {
        "parameters": {"k": {"range": [0.5, 2]}},
        "sweep.until": 1,
        "sweep.runs": 8,
        "sweep.test_runs": 4,
    }
    table = viaspace.sweep(tmp_path / "m.ant", settings=settings, executor=here).table()
    assert (table.outcome == np.where(table.k > 1, "solver_failure", "ok")).all()


def test_a_test_design_shares_no_point_with_training_and_adds_calibration_runs(decay_study, here):
    levels = {"use": "random-levels", "levels": 3}
    settings = {"sweep.design": levels, "sweep.test_design": levels, "sweep.runs": 40, "sweep.test_runs": 40}
    result = viaspace.sweep(decay_study, settings=settings, executor=here)
    assert len(np.unique(result.tried, axis=0)) == len(result.tried)
    assert len(np.unique(result.calibration.points[:, 0])) == 40
    assert "anywhere in the box" in viaspace.metamodel(result, settings={"metamodel.method": "npls"}).answer()


def test_an_interrupted_sweep_resumes_to_the_same_result(
    decay, decay_study, here, tmp_path, monkeypatch, no_report
):
    evaluate = Driver._evaluate

    def interrupted(driver, rows, result, blocks):
        evaluate(driver, rows, result, blocks[:1])
        if len(blocks) > 1:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Driver, "_evaluate", interrupted)
        viaspace.sweep(decay_study, executor=here, out=tmp_path / "run")
    with pytest.raises(viaspace.UserError, match="viaspace resume"):
        viaspace.metamodel(tmp_path / "run")
    study = tmp_path / "run/study.toml"
    original = study.read_text()
    study.write_text(original.replace("until = 4", "until = 5"))
    with pytest.raises(viaspace.UserError, match="was changed"):
        viaspace.resume(tmp_path / "run", executor=here)
    study.write_text(original)
    viaspace.resume(tmp_path / "run", executor=here)
    np.testing.assert_array_equal(
        viaspace.open_run(tmp_path / "run").test.curves.values, decay.test.curves.values
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sweep.variables": "a"}, "Did you mean 'A'"),
        ({"sweep.design": "sobel"}, "sobol"),
        ({"sweep.record": "cycle"}, "belongs to a time course"),
        ({"sweep": {"record": "cycle"}}, "oscillates neither"),
        ({"sweep.runs": 2_000_000, "sweep.points": 1000}, "the limit is"),
        ({"metamodel.nois": 1}, "Did you mean 'noise'"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(decay_study, tmp_path, settings, message):
    with pytest.raises(viaspace.UserError, match=message):
        viaspace.sweep(decay_study, settings=settings, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
