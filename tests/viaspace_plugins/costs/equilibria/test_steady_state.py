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
