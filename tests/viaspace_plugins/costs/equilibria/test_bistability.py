import numpy as np
import pytest

BISTABLE = {"use": "bistability"}
TOGGLE = "-> u; a/(1 + v^2)\nu -> ; u\n-> v; b/(1 + u^2)\nv -> ; v\nu = 0; v = 0; a = 1; b = 1"


def positive_roots(coefficients):
    roots = np.roots(coefficients)
    return np.sort(roots.real[(np.abs(roots.imag) < 1e-9) & (roots.real > 0)])


def toggle_states(a, b):
    """u ((1 + u²)² + b²) = a (1 + u²)²"""
    return positive_roots([1, -a, 2, -2 * a, 1 + b**2, -a])


def test_the_toggle_switch_is_bistable_where_it_has_three_steady_states(study_of, verdicts):
    study = study_of(TOGGLE, BISTABLE, a=(0.5, 10), b=(0.5, 10))
    points, viable = verdicts(study, 80)
    assert viable.tolist() == [len(toggle_states(*point)) == 3 for point in points]
    assert 10 < viable.sum() < 70
    assert study.cost([5, 5]) < 1  # its own start runs into the saddle


def test_one_steady_state_gives_a_slope_towards_two(study_of):
    study = study_of(TOGGLE, BISTABLE, a=(0.5, 10), b=(0.5, 10))
    costs = [study.cost([8, b]) for b in (2, 2.5, 3, 3.5)]
    assert costs == sorted(costs, reverse=True)
    assert costs[-1] > 1


def test_the_states_must_be_as_far_apart_as_asked(study_of):
    low, _, high = toggle_states(4, 4)
    for factor, expected in ((0.95, True), (1.05, False)):
        cost = BISTABLE | {"variable": "u", "separation": factor * high / low}
        assert (study_of(TOGGLE, cost, a=(1, 9), b=(1, 9)).cost([4, 4]) < 1) == expected


def test_both_states_share_the_conserved_total(study_of, verdicts):
    model = "A -> B; (0.02 + B^2)*A\nB -> A; off*B\nA = total; B = 0; total = 1; off = 1"
    points, viable = verdicts(study_of(model, BISTABLE, total=(0.5, 4), off=(0.2, 3)), 60)
    expected = [len(positive_roots([-1, total, -0.02 - off, 0.02 * total])) == 3 for total, off in points]
    assert viable.tolist() == expected
    assert 5 < viable.sum() < 55


def test_a_state_past_an_implicit_total_does_not_count(study_of, verdicts):
    model = "-> X; on*(1 - X)/(0.05 + 1 - X)\nX -> ; off*X/(0.05 + X)\nX = 0; on = 1; off = 1"
    _, viable = verdicts(study_of(model, BISTABLE, on=(0.2, 2), off=(0.2, 2)), 25)
    assert not viable.any()


@pytest.mark.parametrize("unit", [1e-12, 1e-9, 1, 1e12])
def test_a_switch_that_starts_empty_is_found_in_any_unit(study_of, verdicts, unit):
    model = f"-> x; s*0.001 + s*k*x^2/(s^2 + x^2)\nx -> ; x\nx = 0; s = {unit}; k = 3"
    points, viable = verdicts(study_of(model, BISTABLE, k=(1, 10)), 25)
    assert viable.tolist() == [len(positive_roots([-1, k + 0.001, -1, 0.001])) == 3 for k in points[:, 0]]


def test_a_switch_that_is_driven_for_ever_has_no_steady_states(study_of):
    model = TOGGLE + "\n-> u; piecewise(depth, sin(time/50) > 0.9, 0); depth = 0"
    study = study_of(model, BISTABLE, a=(1, 9), b=(1, 9), depth=(0, 1))
    assert study.cost([5, 4, 0]) < 1 <= study.cost([5, 4, 0.1])
