import numpy as np
import pytest

STABLE = {"use": "steady-state"}
BRUSSELATOR = "-> X; a\nX -> Y; b*X\n2 X + Y -> 3 X; X^2*Y\nX -> ; X\nX = 1; Y = 1; a = 1; b = 1"
AS_RATE_RULES = "x' = a - (b + 1)*x + x^2*y\ny' = b*x - x^2*y\nx = 1; y = 1; a = 1; b = 1"
CYCLE = "compartment c = 3; species A in c = 2, B in c = 0\nA -> B; c*on*A\nB -> A; c*off*B\non = 1; off = 1"


@pytest.mark.parametrize("model", [BRUSSELATOR, AS_RATE_RULES])
def test_stability_ends_at_the_hopf_boundary(study_of, verdicts, model):
    study = study_of(model, STABLE, a=(0.2, 2), b=(0.2, 6))
    points, viable = verdicts(study, 60)
    assert viable.tolist() == (points[:, 1] < 1 + points[:, 0] ** 2).tolist()
    assert study.cost([1, 1.999]) < 1 < study.cost([1, 2.001]) < study.cost([1, 2.5]) < study.cost([1, 3])


@pytest.mark.parametrize(
    "model", [CYCLE, "A' = off*B - on*A\nB' = on*A - off*B\nA = 2; B = 0; on = 1; off = 1"]
)
def test_a_conserved_total_is_no_instability(study_of, verdicts, model):
    study = study_of(model, STABLE | {"variable": "B", "range": [0.5, 1.2]}, on=(0.1, 5), off=(0.1, 5))
    points, viable = verdicts(study, 60)
    level = 2 * points[:, 0] / points.sum(axis=1)
    assert viable.tolist() == ((level > 0.5) & (level < 1.2)).tolist()
    assert 1 < study.cost([1, 4]) < study.cost([0.1, 5]) < np.inf


def test_a_knock_out_may_add_a_conservation_law(study_of):
    cost = STABLE | {"ranges": {"A + B": [1.9, 2.1]}}
    assert study_of(CYCLE + "\nA -> ; leak*A; leak = 0", cost, on=(0.1, 5)).cost([1]) < 1


def test_a_sink_may_fill_but_what_is_asked_for_may_not(study_of):
    model = "-> A; k\nA -> W; A\nA = 0; W = 0; k = 1"
    assert study_of(model, STABLE | {"ranges": {"A": [1, 3]}}, k=(0, 5)).cost([2]) < 1e-6
    assert study_of(model, STABLE | {"ranges": {"W": [0, np.inf]}}, k=(0, 5)).cost([2]) >= 1


def test_a_species_that_runs_out_is_in_a_range_from_zero(study_of):
    assert study_of("A -> ; k*A\nA = 1; k = 1", STABLE | {"ranges": {"A": [0, 0.1]}}, k=(1, 5)).cost([2]) < 1


def test_growth_is_unstable(study_of):
    study = study_of("x' = k*x\nx = 1; k = 1", STABLE, k=(-1, 1))
    assert study.cost([-0.5]) < 1 <= study.cost([0.5]) < np.inf


@pytest.mark.parametrize(
    "forcing", ["input := 1 + sin(time)", "input = 1; next = 1\nat (time > next): A = A + 1, next = next + 1"]
)
def test_a_forced_model_has_no_steady_state(study_of, forcing):
    assert study_of(f"-> A; input\nA -> ; k*A\nA = 1; k = 1\n{forcing}", STABLE, k=(0.5, 2)).cost([1]) >= 1


def test_a_late_event_decides_the_steady_state(study_of):
    model = "-> A; input\nA -> ; k*A\nA = 1; k = 1; input = 1\nat (time > 5000): input = 4"
    assert study_of(model, STABLE | {"ranges": {"A": [3.9, 4.1]}}, k=(0.5, 2)).cost([1]) < 1e-3


def test_an_epidemic_that_has_ended_is_at_rest(study_of):
    model = "S -> I; k*S*I\nI -> ; I\nS = 1; I = 1e-6; k = 2"
    study = study_of(model, STABLE | {"ranges": {"S": [0.2031, 0.2033]}}, k=(1, 3))  # S = exp(2 (S - 1))
    assert study.cost([2]) < 1


def test_a_centre_is_not_stable(study_of, verdicts):
    model = "x' = x*(k - y)\ny' = y*(x - 1)\nx = 2; y = 1; k = 1"
    assert not verdicts(study_of(model, STABLE, k=(0.5, 2)), 10)[1].any()


@pytest.mark.parametrize("stable", [True, False])
@pytest.mark.parametrize(
    "forcing",
    [
        "input := 1 + piecewise(1, time - 24*floor(time/24) > 20, 0)",
        "input := 1 + piecewise(1, sin(2*pi*time/24) > 0, 0)",
        "input := 1 + piecewise(1, rem(time, 1000) > 999.5, 0)",
        "input := 1 + 0.01*sin(time/1e4)",
        "input := 1 + 1e-3*time",
        "input := ln(2 + time)",
        "input := 1 + piecewise(1, sin(clock) > 0.9, 0); clock' = 1; clock = 0",
        "input := 2 + sin(clock); clock' = 1; clock = 0",
        "input = 1\nat (sin(time/10) > 0.5): A = 2*A",
        "input = 3\nat (A > 1.2): A = 0",
        "input = 3\nat (A > 1.2): input = 0\nat (A < 0.5): input = 3",
    ],
)
def test_what_is_driven_for_ever_has_no_steady_state(study_of, forcing, stable):
    model = f"-> A; input\nA -> ; k*A\nA = 1; k = 1\n{forcing}"
    study = study_of(model, STABLE | {"stable": stable}, k=(0.5, 2))
    assert min(study.cost([k]) for k in (0.6, 1.1, 1.9)) >= 1


@pytest.mark.parametrize(
    "forcing",
    [
        "input := piecewise(1, time < 50, 4)",
        "input := piecewise(1, clock < 50, 4); clock' = 1; clock = 0",
        "input := 4 + exp(-time/300)",
        "input := 4*time/(10 + time)",
        "input := piecewise(2 + sin(time), time < 1000, 4)",
        "input := 4 + depth*sin(time); depth = 0",
        "input := 4 + piecewise(depth, sin(time) > 0, 0); depth = 0",
        "input = 4; doses = 0\nat (time > 10*(doses + 1) && doses < 100): A = A + 5, doses = doses + 1",
    ],
)
def test_there_is_one_once_the_inputs_have_ended(study_of, forcing):
    model = f"-> A; input\nA -> ; k*A\nA = 1; k = 1\n{forcing}"
    assert study_of(model, STABLE | {"ranges": {"k*A": [3.9, 4.1]}}, k=(0.5, 2)).cost([0.8]) < 0.01


def test_an_oscillation_may_be_switched_off_late(study_of):
    model = AS_RATE_RULES.replace("b = 1", "b := piecewise(3, time < 1e5, 1)")
    assert study_of(model, STABLE | {"ranges": {"y": [0.99, 1.01]}}, a=(0.5, 1.5)).cost([1]) < 0.01


@pytest.mark.parametrize("slow", [1e-6, 1e-11, 1e-17])
def test_a_slow_variable_is_followed_to_its_own_steady_state(study_of, slow):
    model = "x' = y - x\ny' = k*(y - y^3)\nx = 0; y = 0.1; k = 1"
    assert study_of(model, STABLE | {"ranges": {"x": [0.99, 1.01]}}, k=(0, 1)).cost([slow]) < 0.01


def test_a_run_that_escapes_has_not_the_stable_state_that_it_leaves(study_of):
    study = study_of("x' = (x - 1)*(x - 2)/(1 + x)\nx = 1", STABLE, x=(0, 9))
    assert study.cost([1.9]) < 1 <= study.cost([2.1])


def test_the_state_inside_a_long_spiky_cycle_is_found(study_of):
    """Van der Pol's oscillator around x = 3, where a single cycle takes the solver about 1,000 steps."""
    model = "x' = y - 5\ny' = k*(1 - (x - 3)^2)*(y - 5) - (x - 3)\nx = 4; y = 5; k = 1"
    cost = STABLE | {"stable": False, "ranges": {"x": [2.9, 3.1]}}
    assert study_of(model, cost, k=(100, 1000)).cost([500]) < 0.01


def test_a_state_that_is_approached_ever_more_slowly_counts(study_of):
    model = "3 A -> ; k*A^3\nA = 1; k = 1"
    assert study_of(model, STABLE | {"ranges": {"A": [0, 1e-3]}}, k=(0.5, 2)).cost([1]) < 1


def test_the_cost_of_a_driven_model_falls_with_the_drive(study_of):
    study = study_of("x' = 1 + depth*sin(time) - x\nx = 1; depth = 1", STABLE, depth=(0, 1))
    assert study.cost([0]) < 1 < study.cost([0.01]) < study.cost([0.1]) < study.cost([1]) < np.inf
