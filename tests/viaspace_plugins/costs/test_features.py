import math

import numpy as np
import pytest

from viaspace import UserError

PULSE = "A -> B; k*A\nB -> ; 2*B\nA = 1; B = 0; k = 1"  # B = exp(-t) - exp(-2t)
WAVES = "x' = -k*y\ny' = k*x\nx = 1; y = 0; k = 1"
SNIFFER = "x' = S - x\ny' = S - k*x*y\nx = 5; y = 5; S = 2; k = 1"


@pytest.mark.parametrize(
    ("model", "feature", "expected"),
    [
        (PULSE, {"feature": "peak", "variable": "B"}, 0.25),
        (PULSE, {"feature": "peak-time", "variable": "B"}, math.log(2)),
        (PULSE, {"feature": "final", "variable": "A + 2*B", "until": 1}, 3 / math.e - 2 / math.e**2),
        (PULSE, {"feature": "mean", "variable": "A", "until": 1}, 1 - 1 / math.e),
        (PULSE, {"feature": "adaptation", "variable": "B", "until": 2}, 1 - 4 * (math.e**-2 - math.e**-4)),
        (WAVES, {"feature": "amplitude", "variable": "x", "after": 20}, 2),
        (WAVES, {"feature": "trough", "variable": "y"}, -1),
        (WAVES, {"feature": "phase", "variable": "y", "reference": "x"}, 0.25),
        (WAVES, {"feature": "phase", "variable": "x", "reference": "y"}, -0.25),
    ],
)
def test_each_feature_has_its_closed_form(study_of, model, feature, expected):
    def cost(low, high):
        ranged = feature | {"range": [expected + low * abs(expected), expected + high * abs(expected)]}
        return study_of(model, {"use": "features", "until": 40, "features": [ranged]}, k=(0.5, 1.5)).cost([1])

    assert cost(-0.003, 0.003) < 1 < cost(0.01, 0.02) < cost(0.2, 0.21) < math.inf


def test_adaptation_is_measured_from_rest(study_of):
    features = [
        {"feature": "adaptation", "variable": "y", "range": [0.999, math.inf]},
        {"feature": "trough", "variable": "x", "range": [0.499, 0.501]},
    ]
    cost = {"use": "features", "until": 50, "features": features}
    assert study_of(SNIFFER, cost | {"preequilibrate": {"S": 0.5}}, k=(0.5, 2)).cost([1]) < 1
    assert study_of(SNIFFER, cost, k=(0.5, 2)).cost([1]) > 1


def test_a_dose_at_time_zero_is_given_after_the_rest(study_of):
    model = "-> S; 1\nS -> ; k*S\nS = 0; k = 1; dose = 3\nat (time >= 0), t0=false: S = S + dose"
    features = [{"feature": "peak", "variable": "S", "range": [3.99, 4.01]}]
    cost = {"use": "features", "until": 5, "features": features, "preequilibrate": {"dose": 0}}
    assert study_of(model, cost, k=(0.5, 2)).cost([1]) < 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"variable": "b"}, "Did you mean 'B'"),
        ({"range": [2, 1]}, "reversed"),
        ({"feature": "phase"}, "reference"),
        ({"after": 50}, "later than"),
    ],
)
def test_mistakes_are_named(study_of, change, message):
    feature = {"feature": "peak", "variable": "B", "range": [0, 1]} | change
    with pytest.raises(UserError, match=message):
        study_of(PULSE, {"use": "features", "until": 10, "features": [feature]}, k=(0.5, 2))


STIFF = "A -> B; k*A\nB -> A; 1000*B\nB -> C; B\nC -> B; 3*C\nA = 0.3; B = 0.7; C = 0.1; k = 1; S = 2\n"


@pytest.mark.parametrize("variable", ["y", "total", "A + B + C - 1.1", "trace", "shown"])
@pytest.mark.parametrize(
    "feature",
    [
        {"feature": "adaptation", "range": [-math.inf, math.inf]},
        {"feature": "peak-time", "range": [0, math.inf]},
        {"feature": "amplitude", "range": [1e-30, math.inf]},
    ],
)
def test_a_response_within_the_noise_of_the_solver_is_none(study_of, variable, feature):
    model = STIFF + (
        "total := A + B + C; x' = S - x; x = 0; y' = 1 - y + 1e-7 * (S - x); y = 1\n"
        "trace' = (S - x - 0.5) * trace; trace = 1; shown := 5 * trace"
    )
    cost = {"use": "features", "until": 50, "features": [feature | {"variable": variable}]}
    assert study_of(model, cost | {"preequilibrate": {"S": 1}}, k=(0.5, 2)).cost([1]) > 1


@pytest.mark.parametrize(
    ("model", "time"),
    [
        ("x' = k * (1 - x); x = 0", 100),
        ("x' = k * (piecewise(1, time < 40, 0) - x); x = 0", 40),
        ("x' = k * (piecewise(1, time < 40, 0) - x); x = 1", 0),
    ],
)
def test_noise_does_not_pick_the_time_of_a_flat_peak(study_of, model, time):
    features = [{"feature": "peak-time", "variable": "x", "range": [time - 0.1, time + 0.1]}]
    study = study_of(model + "; k = 1", {"use": "features", "until": 100, "features": features}, k=(1, 50))
    assert (study.costs([[1], [3], [10], [50]]) < 1).all()


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_zero_is_the_same_bound_in_any_unit(study_of, unit):
    features = [{"feature": "trough", "variable": "x", "range": [0, math.inf]}]
    cost = {"use": "features", "until": 1000, "features": features}
    study = study_of(f"x' = k * {unit} - x; x = {unit}; k = 0", cost, k=(-1, 1))
    assert (study.costs([[-0.001], [0], [0.001]]) < 1).tolist() == [False, True, True]


# From rest at I = 1, a step to I = 1.5 gives y = 1 + (exp(-t) - exp(-2t)) / 2 and z = 1.5 - exp(-t) / 2.
RESPONDS = "z' = k * (I - z); y' = I - z + 2 * (1 - y); z = 7; y = 0; I = 3; k = 1; twice := 2 * I + z"
STEP = {"input": "I", "before": 1, "dose": 1.5}


@pytest.mark.parametrize("simulator", ["vector", "roadrunner"])
@pytest.mark.parametrize(
    ("feature", "stimulus", "expected"),
    [
        ({"feature": "baseline", "variable": "twice"}, STEP, 3),
        ({"feature": "fold-change", "variable": "twice", "after": 5}, STEP, 1.5),
        ({"feature": "fold-change", "variable": "y", "of": "peak"}, STEP | {"wait": 100}, 1.125),
        ({"feature": "sensitivity", "variable": "y"}, STEP, 0.25),
        ({"feature": "sensitivity", "variable": "y"}, STEP | {"dose": [0.5, 2, 4]}, 0.25),
        ({"feature": "precision", "variable": "z + 3"}, STEP, 4),
        ({"feature": "settling-time", "variable": "z"}, STEP, math.log(20)),
        ({"feature": "settling-time", "variable": "z", "band": 0.5}, STEP, math.log(2)),
        ({"feature": "peak", "variable": "z"}, STEP | {"duration": 2}, 1.5 - math.exp(-2) / 2),
        ({"feature": "final", "variable": "z"}, STEP | {"duration": 2}, 1),
        ({"feature": "steepness", "variable": "z^3 / (8 + z^3)"}, STEP | {"dose": [0.01, 0.5, 3, 8, 99]}, 3),
        ({"feature": "steepness", "variable": "1 / (1 + z)"}, STEP | {"dose": [1e-5, 0.05, 3, 20, 1e5]}, 1),
    ],
)
def test_each_response_has_its_closed_form(study_of, simulator, feature, stimulus, expected):
    def cost(low, high):
        features = [feature | {"range": [expected * low, expected * high]}]
        table = {"use": "features", "until": 40, "stimulus": stimulus, "features": features}
        return study_of(RESPONDS, table, {"simulation.use": simulator}, k=(0.5, 1.5)).cost([1])

    assert cost(0.997, 1.003) < 1 < cost(1.01, 1.02) < math.inf


@pytest.mark.parametrize("simulator", ["vector", "roadrunner"])
def test_a_model_that_does_not_rest_in_time_is_not_viable_and_no_failure(study_of, simulator):
    """It rings for ever at k = 0, and is at rest after 20 / k."""
    features = [{"feature": "baseline", "variable": "x", "range": [0.99, 1.01]}]
    cost = {"use": "features", "until": 1, "stimulus": STEP | {"wait": 1e4}, "features": features}
    model = "x' = y + k * (I - x); y' = I - x - k * y; x = 0; y = 1; I = 1; k = 1"
    study = study_of(model, cost, {"simulation.use": simulator}, k=(0, 1))
    ringing, resting = study.point_cost.of_points(np.array([[0.0], [0.5]]))
    assert resting < 1 and ringing == math.inf


def test_a_variable_that_keeps_swinging_is_neither_precise_nor_settled(study_of):
    """At the end, after five whole periods, it is back at its baseline."""
    model = "x' = k * y; y' = k * (I - x); x = 1; y = 0; I = 1; k = 1"
    for name, bounds in (("precision", [1, math.inf]), ("settling-time", [0, math.inf])):
        features = [{"feature": name, "variable": "x", "range": bounds}]
        cost = {"use": "features", "until": 10 * math.pi, "stimulus": STEP, "features": features}
        assert study_of(model, cost, k=(0.5, 2)).cost([1]) > 1


@pytest.mark.parametrize(
    ("feature", "stimulus", "message"),
    [
        ("sensitivity", STEP | {"before": 0}, "neither 0 nor a dose"),
        ("precision", None, "Give a `stimulus`"),
        ("steepness", STEP, "4 or more positive doses"),
        ("peak", STEP | {"dose": [2, 1]}, "must rise"),
        ("peak", STEP | {"input": "i"}, "Did you mean 'I'"),
    ],
)
def test_mistakes_in_a_stimulus_are_named(study_of, feature, stimulus, message):
    features = [{"feature": feature, "variable": "y", "range": [0, 1]}]
    with pytest.raises(UserError, match=message):
        study_of(RESPONDS, {"use": "features", "stimulus": stimulus, "features": features}, k=(0.5, 2))
