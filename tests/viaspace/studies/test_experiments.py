from dataclasses import replace

import libsbml
import numpy as np
import pytest

import viaspace
from viaspace.model import SolverOptions
from viaspace.studies import Box, CompiledExperiments, Courses, Experiment, Multiple, Setup

K = np.array([[0.5], [2.0]])
TIMES = np.array([0, 1, 4.0])


@pytest.fixture
def setup_of(tmp_path):
    def make(antimony, **fixed):
        (tmp_path / "model.ant").write_text(f"{antimony}; k = 1")
        box = Box.of_table({"k": {"range": [0.1, 10], "scale": "linear"}})
        return Setup(viaspace.load_model(tmp_path / "model.ant"), box, fixed)

    return make


def course(experiment, variable):
    return Courses([experiment], [TIMES], [[variable]])(K)[..., 0]


SUPPLIED = "-> P; u; P -> ; k*P; P = 0; u = 3"
GROWING = "compartment cell; size = 1; size' = k*(4 - size); u = 3"


@pytest.mark.parametrize(
    ("model", "variable", "expected"),
    [
        (SUPPLIED, "P", (3 - 2 * np.exp(-K * TIMES)) / K),
        (SUPPLIED.replace("; u;", "; L;") + "; species $L = u", "P", (3 - 2 * np.exp(-K * TIMES)) / K),
        ("-> P; 1 + late; P -> ; k*P; P = 0; u = 3; late = 0; at time > 50: late = 7", "P", 1 / K),
        ("-> P; 1 + piecewise(7, time > 50, 0); P -> ; k*P; P = 0; u = 3", "P", 1 / K),
        (
            "-> P; 1; P -> ; k*P; P = 0; u = 3; at time >= 0, t0 = false: P = P + 5",
            "P",
            1 / K + 5 * np.exp(-K * TIMES),
        ),
        ("-> P; 1; P -> ; k*P; P = 0; u = 3; seen = 0; at P > 0.4: seen = seen + 1", "seen", 1),
        (GROWING + "; cell := size; species P in cell = 8; P -> ; 0", "P", 2),
        (GROWING.replace("size", "cell") + "; species P in cell = 8; P -> ; 0", "P", 2),
        (GROWING + "; cell := size; species u in cell; u -> ; 0", "u", 3),
        (SUPPLIED + "; u' = 0; at time >= 0, t0 = false: u = u + 2", "u", 5),
    ],
    ids=[
        "a species",
        "an input that is a species",
        "a timed event waits",
        "a timed input waits",
        "a dose adds to the rest",
        "what an event has set",
        "a volume by a rule",
        "a volume by a rate",
        "a concentration that starts anew in a grown volume",
        "a dose acts once on what starts anew",
    ],
)
def test_the_whole_state_goes_on_from_rest(setup_of, model, variable, expected):
    found = course(Experiment.stimulated(setup_of(model), {"u": 1}), variable)
    assert found == pytest.approx(np.broadcast_to(expected, found.shape), rel=1e-4)


@pytest.mark.parametrize("simulator", ["vector", "roadrunner"])
@pytest.mark.parametrize(
    ("event", "level", "expected"),
    [
        ("at P > 0.4, t0 = false", 3, [1, 1]),
        ("at 0.1 after P > 0.4, t0 = false", 3, [1, 1]),
        ("at u > 0, t0 = false", 3, [1, 1]),
        ("at u > 0", 3, [0, 0]),
        ("at u > 2", 3, [1, 1]),
        ("at u > 2", 2, [1, 1]),
        ("at P > 2.5", 2, [0, 1]),
        ("at (P - 1.5)^2 > 0.1, t0 = false", 3, [1, 2]),
        ("at time >= 0, t0 = false", 3, [1, 1]),
    ],
)
def test_an_event_fires_each_time_that_its_trigger_turns_true(setup_of, simulator, event, level, expected):
    """P rises from 0 to rest at 1, and then from there to 3."""
    setup = setup_of(f"-> P; u; P -> ; P; P = 0; u = 3; count = 0; {event}: count = count + 1")
    (document := setup.model.document()).setLevelAndVersion(level, 4 if level == 2 else 1, False)
    model = replace(setup.model, sbml=libsbml.writeSBMLToString(document))
    setup = replace(setup, model=model, solver=SolverOptions(use=simulator))
    found = course(Experiment.stimulated(setup, {"u": 1}), "count")
    assert found[0, [0, 2]].tolist() == expected


def test_a_run_that_never_rests_fails_alone(setup_of):
    experiment = Experiment.stimulated(setup_of("P' = (1 - k)*P + u; P = 0; u = 1"), {})
    costs = experiment.bind(lambda runs: runs.get(["P"])[:, 0])(K)
    assert np.isnan(costs[0])
    assert costs[1] == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize(
    ("condition", "fixed", "rate"),
    [
        ({"u": "twice"}, {}, 2 * K),
        ({"u": "twice"}, {"u": 9}, 2 * K),
        ({"u": "twice"}, {"twice": 0.25}, 0.25),
        ({"u": "twice", "k": 0.1}, {}, 0.2),
        ({"u": "half"}, {}, K / 2),
        ({"u": 0, "v": Multiple(times=3)}, {}, 0),
        ({"u": 1, "v": Multiple(times=0.5)}, {}, 0.5),
    ],
)
def test_a_condition_may_follow_what_the_model_computes(setup_of, condition, fixed, rate):
    model = "P -> ; u*v*P; P = 1; u = 0; twice = 2*k; half := k/2; v = 2*half/k"
    setup = setup_of(model, **fixed).under(condition)
    expected = np.broadcast_to(np.exp(-rate * TIMES), (2, 3))
    assert course(Experiment(setup), "P") == pytest.approx(expected, abs=1e-5)
    single = setup.simulator().evaluate(K[1], lambda simulation: simulation.sample(TIMES, ["P"]))
    assert single[:, 0] == pytest.approx(expected[1], abs=1e-5)


def test_a_condition_that_would_follow_itself_is_refused(setup_of):
    with pytest.raises(viaspace.UserError, match="computed from 'k'"):
        setup_of("P -> ; k*P; P = 1; twice = 2*k").under({"k": "twice"})


def test_conditions_share_one_batch_and_keep_their_own_times(setup_of, monkeypatch):
    compiled, compiled_for = [], Setup.compiled_for
    monkeypatch.setattr(Setup, "compiled_for", lambda *given: compiled.append(1) or compiled_for(*given))
    setup, ends = setup_of(SUPPLIED), np.array([[1.0], [2], [3]])
    conditions = [{}, {"u": 6}, {"k": Multiple(times=2)}]
    found = CompiledExperiments([Experiment(setup.under(each)) for each in conditions]).evaluate(
        K, lambda runs, which: runs.sample(ends[which], ["P"])[:, 0, 0]
    )
    supply, rate = np.c_[[3, 6, 3]], np.c_[[1, 1, 2]] * K.T
    assert found == pytest.approx(supply / rate * (1 - np.exp(-rate * ends)), rel=1e-4)
    assert len(compiled) == 1
