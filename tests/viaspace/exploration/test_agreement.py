import pytest

import viaspace
from viaspace.model import Simulator
from viaspace.simulation import CompiledModel, SerialModel

# x(1) = exp(-k), so k from 0.5 to 1.5 is viable.
STUDY = {
    "model": "x' = -k * x; x = 1; k = 1",
    "parameters": {"k": {"range": [0, 4], "scale": "linear"}},
    "cost": {
        "use": "features",
        "until": 1,
        "features": [{"feature": "final", "variable": "x", "range": [0.2231302, 0.6065307]}],
    },
    "explore": {"rel_error": 0.05, "estimator": "uniform"},
}


class Stretched(CompiledModel):
    def __init__(self, simulator, factor):
        self.model, self.inner, self.factor = simulator.model, SerialModel(simulator), factor

    def evaluate(self, values, *arguments, **options):
        return self.inner.evaluate(values * self.factor, *arguments, **options)


class TooFast(viaspace.BatchSimulator):
    """Wrong at any tolerance."""

    name = "too-fast"

    def compile(self, model, varied, fixed, solver):
        return Stretched(Simulator(model, varied, fixed), 1.4)


class TooSlow(viaspace.BatchSimulator):
    """Wrong by an amount that shrinks with the tolerance."""

    name = "too-slow"

    def compile(self, model, varied, fixed, solver):
        return Stretched(Simulator(model, varied, fixed), 1 - 3e5 * solver.relative_tolerance)


@pytest.mark.parametrize(
    ("use", "finally_used"), [("auto", "vector"), ("too-slow", "too-slow"), ("too-fast", "roadrunner")]
)
def test_a_run_mends_a_simulator_that_libroadrunner_contradicts(use, finally_used, tmp_path, register):
    register(TooFast, TooSlow)
    result = viaspace.run(STUDY, settings={"simulation.use": use}, seed=1, workers=1, out=tmp_path / "run")
    assert result.volume == pytest.approx(1, abs=3 * result.volume_error)
    stored = viaspace.open_run(tmp_path / "run")
    assert stored.summary()["simulator"] == finally_used
    assert ("libRoadRunner agreed" in stored.describe()) == (finally_used != "roadrunner")
    again = viaspace.run(tmp_path / "run" / "study.toml", workers=1)
    assert again.volume == result.volume
