import numpy as np
import pytest

import viaspace
from viaspace_plugins.simulators.vector.model import VectorModel

STUDY = {
    "model": "A -> ; k * A; A = 1; k = 1",
    "parameters": {"k": [0.1, 2]},
    "sweep": {"runs": 16, "until": 2, "points": 5},
}


def test_a_sweep_says_that_libroadrunner_agrees(decay):
    assert (decay.simulator, decay.agreement) == ("vector", {"checked": 32, "differing": 0})
    assert "libRoadRunner agrees on 32 of 32" in decay.describe()


@pytest.mark.parametrize("error", [1.05, np.nan])
def test_a_simulator_that_is_wrong_is_replaced(here, tmp_path, monkeypatch, no_report, error):
    evaluate = VectorModel.evaluate
    monkeypatch.setattr(VectorModel, "evaluate", lambda *given, **more: evaluate(*given, **more) * error)
    viaspace.sweep(STUDY, executor=here, out=tmp_path / "run")
    swept = viaspace.open_run(tmp_path / "run")
    assert swept.summary()["simulator"] == "roadrunner"
    assert 'use = "roadrunner"' in (tmp_path / "run/study.toml").read_text()
    points, curves = swept.training
    np.testing.assert_allclose(curves.values[:, 0], np.exp(-(10**points) * curves.times), atol=1e-4)
