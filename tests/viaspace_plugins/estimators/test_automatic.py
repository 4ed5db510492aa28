import math

import pytest

import viaspace

DECAYS = "\n".join(f"A{n} -> ; k{n} * A{n}; A{n} = 1; k{n} = 1" for n in range(4))


def run(**settings):
    study = {"model": DECAYS, "cost": {"use": "time-course", "until": 5}}
    return viaspace.run(study, workers=1, settings=settings)


def test_cheap_evaluations_get_the_bridge_and_dear_ones_agree_with_it():
    cheap, dear = run(), run(**{"simulation.use": "roadrunner", "explore.points": 0})
    assert (cheap.estimator, dear.estimator) == ("bridge", "importance")
    assert cheap.settings["budget"] > dear.settings["budget"] == 2_000_000
    assert cheap.evaluations > 10 * dear.evaluations
    apart = cheap.log_fraction - dear.log_fraction
    assert apart == pytest.approx(0, abs=3 * math.hypot(cheap.rel_error, dear.rel_error))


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
