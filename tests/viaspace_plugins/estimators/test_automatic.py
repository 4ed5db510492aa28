import math

import numpy as np
import pytest

import viaspace
from viaspace.exploration import ExploreSettings

DECAYS = "\n".join(f"A{n} -> ; k{n} * A{n}; A{n} = 1; k{n} = 1" for n in range(9))


def run(out, settings):
    study = {"model": DECAYS, "cost": {"use": "time-course", "until": 5}}
    return viaspace.run(study, workers=1, out=out, settings=settings)


def test_cheap_evaluations_get_the_bridge_unless_the_budget_is_small(tmp_path):
    rates = 10 ** np.linspace(-1, 1, 20_001)[:, None]
    times = np.append(np.geomspace(0.001, 0.07, 10), np.linspace(0.1, 5, 50))
    each = (np.abs(np.exp(-rates * times) - np.exp(-times)).max(axis=1) < 0.1 * (1 - np.exp(-5))).mean()
    short = run(tmp_path / "run", {"explore.budget": 3000})
    assert (short.estimator, short.ending) == ("importance", "budget")
    result = viaspace.resume(short.folder, workers=1, settings={"explore.budget": 10**6})
    assert (result.estimator, result.ending) == ("bridge", "converged")
    assert result.log_fraction == pytest.approx(9 * math.log(each), abs=3 * result.rel_error)
    assert len(result.points) >= 1000


@pytest.mark.parametrize(
    ("dimension", "work", "name", "budget"),
    [
        (30, 1e-4, "bridge", 5_000_000),
        (30, math.inf, "importance", 200_000),
        (30, 0.01, "importance", 200_000),
        (12, 5e-4, "importance", 200_000),
        (3, 1e-5, "importance", 200_000),
    ],
)
def test_the_work_sets_the_estimator_and_the_budget(dimension, work, name, budget):
    estimator, most = ExploreSettings(effort=10).method(dimension, work)
    assert (estimator.name, most) == (name, budget)


@pytest.mark.parametrize(("vary", "count"), [({}, 30), ({"vary": "all"}, 32), ({"vary": 2}, 2)])
def test_a_model_alone_has_up_to_thirty_constants_varied(vary, count):
    model = "A -> ; (strong + " + " + ".join(f"k{n}" for n in range(31)) + ") * A; A = 1; strong = 5\n"
    study = viaspace.load_study(model + "\n".join(f"k{n} = {0.001 * (n + 1)}" for n in range(31)), vary)
    assert study.box.dimension == count
    assert {"strong", "k30"} <= set(study.box.names)
    assert ("k0" in study.box.names) == (count == 32)


def test_vary_is_refused_beside_named_parameters():
    with pytest.raises(viaspace.UserError, match="names its parameters"):
        viaspace.load_study({"model": DECAYS, "parameters": {"k0": [0.1, 10]}, "vary": "all"})
