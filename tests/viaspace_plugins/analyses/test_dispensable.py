import numpy as np
import pytest
from scipy import stats

import viaspace
from viaspace_plugins.analyses.dispensable.finding import Dispensable

STUDY = {
    "model": "first: -> P; a\nsecond: -> P; b\nloss: P -> ; 20 * P\nidle: -> Q; a\n"
    "P = 0; Q = 0; a = 1; b = 1",
    "parameters": {"a": {"range": [0, 1], "scale": "linear"}, "b": {"range": [0, 2], "scale": "linear"}},
    "cost": {
        "use": "features",
        "until": 1,
        "features": [{"feature": "final", "variable": "P", "range": [1 / 20, 3 / 20]}],
    },
    "explore": {"sampler": {"use": "uniform", "points": 50}, "estimator": "uniform", "rel_error": 0.02},
    "analyses": {"rule": {"share": 0}},
}


def test_every_run_says_which_reactions_are_dispensable(tmp_path):
    result = viaspace.run(STUDY, workers=1, out=tmp_path / "run")
    plain = viaspace.run(STUDY, workers=1, settings={"analyses.dispensable.share": 0})
    assert plain.summary()["reactions"] is None
    assert result.evaluations == plain.evaluations + 4 * int(0.03 * plain.evaluations / 4)
    assert [row["reaction"] for row in result.summary()["reactions"]] == ["idle", "first", "second", "loss"]
    assert "Needed at all of them: second, loss." in viaspace.open_run(tmp_path / "run").describe()
    assert all((tmp_path / f"run/{name}.csv").exists() for name in ("ranking", "trade_offs", "reactions"))

    # Viable means a + b > 1, an area of 1.5, and b > 1 in an area of 1.
    found = viaspace.dispensable(tmp_path / "run", points=400, workers=1)
    assert found.reactions["works_without"].tolist() == [1, pytest.approx(2 / 3, abs=0.08), 0, 0]
    html = (tmp_path / "run/report.html").read_text("utf-8")
    assert html.index(found.answer()) < html.index("Viable means that")


def test_a_failed_simulation_is_no_verdict():
    found = Dispensable(["a", "b", "c"], np.array([3, 0, 0]), np.array([0, 10, 0]), settings={"points": 10})
    table = found.reactions.set_index("reaction")[["low", "high"]]
    assert table.loc["a"].tolist() == pytest.approx(list(stats.binomtest(3, 10).proportion_ci()))
    assert table.loc["b"].tolist() == [0, 1]
    assert "Needed at all of them: c. Without b, simulations fail" in found.answer()
