import math

import numpy as np
import pytest

import viaspace

pytestmark = pytest.mark.usefixtures("no_report")

DECAY = "A -> ; k*A\nA = 1; k = 1"
QUICK = {
    "explore.sampler": "uniform",
    "explore.sampler.points": 100,
    "explore.estimator": "uniform",
    "analyses.rule.share": 0,
}
SOURCE = "def left(simulation, at):\n    return simulation.sample([at], ['A'])[0, 0]\n"
IN_FILE = {"use": "python", "file": "mine.py", "function": "left", "options": {"at": 1}, "threshold": 0.2}


def test_a_file_is_copied_into_the_run(study_of, tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    viaspace.run(study_of(DECAY, IN_FILE, QUICK, k=(0, 4)), workers=1, out=tmp_path / "run")
    (tmp_path / "mine.py").unlink()
    result = viaspace.resume(tmp_path / "run", workers=1, settings={"explore.rel_error": 0.02})
    assert abs(result.volume - (4 - math.log(5))) < 3 * result.volume_error


def test_a_notebook_function_is_handed_to_resume_again(study_of, tmp_path):
    def halved(simulation):
        return simulation.sample([1])[0, 0] < 0.5

    study, run = study_of(DECAY, {}, QUICK, k=(0, 4)), tmp_path / "run"
    viaspace.run(study, cost=halved, workers=1, out=run)
    finer = {"explore.rel_error": 0.01}
    with pytest.raises(viaspace.UserError, match="in no file"):
        viaspace.resume(run, settings=finer)
    with pytest.raises(viaspace.UserError, match="other costs"):
        viaspace.resume(run, settings=finer | {"cost.function": lambda simulation: 0.5})
    result = viaspace.resume(run, workers=1, settings=finer | {"cost.function": halved})
    assert abs(result.volume - (4 - math.log(2))) < 3 * result.volume_error


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def lefts(s): ...", "Did you mean 'lefts'"),
        ("def left(:", "not valid Python"),
        (None, "cannot be read"),
    ],
)
def test_mistakes_are_named(study_of, tmp_path, source, message):
    if source:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(viaspace.UserError, match=message):
        study_of(DECAY, IN_FILE, k=(0, 4))


def test_a_bug_is_shown_and_not_counted_as_a_failure(study_of):
    with pytest.raises(ZeroDivisionError):
        study_of(DECAY, {"use": "python", "function": lambda simulation: 1 / 0}, k=(0, 4)).cost([1])


@pytest.mark.parametrize("threshold", [1, 0, 0.5, 1e30])
@pytest.mark.parametrize("form", [bool, np.bool_, np.array, np.atleast_2d])
def test_true_is_viable_in_any_form_and_at_any_threshold(study_of, form, threshold):
    cost = {"use": "python", "function": lambda simulation: form(simulation["k"] > 2), "threshold": threshold}
    assert (study_of(DECAY, cost, k=(0, 4)).costs([[1], [3]]) < threshold).tolist() == [False, True]
