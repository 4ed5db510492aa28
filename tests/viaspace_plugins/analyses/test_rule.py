import numpy as np
import pytest

import viaspace
from viaspace.analyses import check_rule
from viaspace_plugins.analyses.rule.misses import priority_sample


@pytest.mark.parametrize(("factor", "exact"), [(3, (1 - 1 / 18) / 0.5 - 1), (2 / 3, 0.125 / 0.5 - 1), (1, 0)])
def test_the_shift_matches_the_areas(sources, factor, exact):
    """a + b > 1 / horizon in the unit square."""
    result = viaspace.run(sources)
    found = check_rule(result, points=500, horizon_factor=factor)
    assert abs(found.shift - exact) < 3.5 * found.error < 0.35
    assert bool(found.warnings) == (factor != 1)


def test_every_run_states_the_shift_and_counts_its_evaluations(sources, tmp_path):
    plain = viaspace.run(sources)
    checked = viaspace.run(sources, settings={"analyses.rule.share": 0.03}, out=tmp_path / "run")
    assert plain.rule_shift is None
    assert checked.volume == plain.volume
    assert checked.evaluations == plain.evaluations + checked.rule_shift["evaluations"] > plain.evaluations
    assert "3 times the horizon" in viaspace.open_run(tmp_path / "run").describe()
    assert checked.rule_shift["sentence"] in (tmp_path / "run/report.html").read_text("utf-8")
    assert check_rule(tmp_path / "run", points=400).shift == pytest.approx(8 / 9, abs=0.3)

    tight = {"analyses.rule.share": 0.03, "explore.budget": plain.evaluations + 1}
    assert viaspace.run(sources, settings=tight).evaluations == plain.evaluations


def test_a_mistake_in_the_table_is_refused_before_the_run(sources, tmp_path):
    with pytest.raises(viaspace.UserError, match=r"analyses\.rule\.shar'"):
        viaspace.run(sources, settings={"analyses.rule.shar": 0.1}, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_subsample_gives_unbiased_sums():
    rng = np.random.default_rng(0)
    weights, priority, marked = rng.lognormal(size=300), rng.lognormal(size=300), rng.random(300) < 0.3
    sums = [
        more @ marked[kept]
        for kept, more in (priority_sample(weights, priority, 40, rng) for _ in range(3000))
    ]
    assert abs(np.mean(sums) - weights @ marked) < 3.5 * np.std(sums) / np.sqrt(3000)


def test_a_function_has_no_rule_to_check(measured):
    with pytest.raises(viaspace.UserError, match="simulates no model"):
        check_rule(measured(lambda p: p[..., 0], [(0, 2)]))


@pytest.mark.parametrize(("lowest", "failing"), [(0.05, 1 / 3), (0.4, 1)])
def test_a_failure_under_the_stricter_rule_is_no_loss(tmp_path, lowest, failing):
    """X blows up at t = 1 / g: never within the horizon of 1, but within 3 where g > 1/3."""
    (tmp_path / "calm.py").write_text(
        "def cost(run, horizon): return 0 * run.sample([horizon], ['X']).item()"
    )
    study = {
        "model": "species X = 1; -> X; g * X^2; g = 0.1",
        "parameters": {"g": {"range": [lowest, 0.475], "scale": "linear"}},
        "cost": {"use": "python", "file": str(tmp_path / "calm.py"), "options": {"horizon": 1}},
        "explore": {"sampler": {"use": "uniform", "points": 20}, "estimator": "uniform"},
        "analyses": {"rule": {"share": 0}},
    }
    found = check_rule(viaspace.run(study), points=60)
    assert (found.lost, found.failed) == (0, pytest.approx(failing, abs=3.5 * np.sqrt(2 / 9 / 60)))
    assert "fails" in found.answer() and np.isnan(found.shift) == (failing == 1)
