"""A run's result is the same alone and among any others."""

import numpy as np
import pytest

from viaspace import dynamics
from viaspace.dynamics import courses, oscillation
from viaspace.dynamics.converged import CycleSampler
from viaspace.model import load_model

# A cycle of radius sqrt(mu) and period 1/f. With b > 0 the run fails at the time 1/b.
HOPF = """
x' = (mu - r2) * (x - 2) - 2 * pi * f * y; y' = (mu - r2) * y + 2 * pi * f * (x - 2); z' = b * z^2
r2 := (x - 2)^2 + y^2; u := x + 2 * (x - 2) * y
x = 2.5; y = 0; z = 1; mu = 1; f = 1; b = 0
"""
ROWS = [
    [1, 1, 0],
    [1, 1, 0.2],
    [-0.05, 1, 0],
    [-50, 1, 0],
    [0.02, 0.95, 0],
    [1, 7, 0],
    [1, 1, 50],
    [2, 0.3, 0],
]


@pytest.fixture(scope="module")
def agree(batch_of, tmp_path_factory):
    (path := tmp_path_factory.mktemp("model") / "hopf.ant").write_text(HOPF)
    model = load_model(path)

    def check(observe):
        def seen(rows):
            runs = batch_of(model, ["mu", "f", "b"], rows)
            return observe(runs)[~runs.failed]

        together = seen(ROWS)
        np.testing.assert_allclose(
            together, np.concatenate([seen([row]) for row in ROWS]), rtol=1e-9, atol=1e-12
        )
        return together

    return check


@pytest.mark.parametrize("wanted", [None, (0.9, 1.1)])
@pytest.mark.parametrize("variable", ["x", "u"])
def test_cycles(agree, variable, wanted, monkeypatch):
    monkeypatch.setattr(oscillation, "MOST_RUNS", 5)

    def observe(runs):
        cycle, accepted = dynamics.find_cycles(runs, variable, dynamics.CycleRule(60), wanted)
        return np.column_stack([cycle.period, cycle.mismatch, accepted])

    periods, _, accepted = agree(observe).T
    assert periods[accepted > 0] == pytest.approx([1, 1 / 7, 1 / 0.3], rel=1e-4)


def test_converged_cycles(agree):
    periods = agree(lambda runs: CycleSampler(runs.model, ["x", "u"], "x", 20, 300)(runs))[:, 0]
    assert periods[periods < np.inf][-3:] == pytest.approx([1 / 0.95, 1 / 7, 1 / 0.3], rel=1e-4)


@pytest.mark.parametrize(
    "feature", ["peak", "trough", "amplitude", "final", "mean", "peak_time", "adaptation", "phase"]
)
def test_features_of_runs_that_are_read_a_few_at_a_time(agree, feature, monkeypatch):
    monkeypatch.setattr(courses, "MOST_VALUES", 50_000)

    @np.errstate(all="ignore")
    def observe(runs):
        found = []
        for _, steps in dynamics.whole_courses(runs, [3, 12], ["x", "y"]):
            shown = [dynamics.window(steps._replace(values=each), 3, 12) for each in steps.values.T]
            x, y = (dynamics.Trace(each, lambda trace: np.full(len(trace.bottom), 1e-6)) for each in shown)
            found.append(x.phase(y) if feature == "phase" else getattr(x, feature)())
        return np.concatenate(found)

    assert np.isfinite(agree(observe)).sum() >= 3
