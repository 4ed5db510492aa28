import math

import pytest

from viaspace import UserError
from viaspace.model import Simulator, load_model


def at_time(simulator, values, time, name):
    return simulator.evaluate(values, lambda run: run.sample([time], [name])[0, 0])


@pytest.mark.parametrize(
    ("text", "varied", "expected"),
    [
        ("-> n P; 1; n = 2 * a; a = 1; P = 0", "a", lambda a: 2 * a),
        ("m P -> n P; 1; n = 3 * a; m = a; a = 1; P = 0", "a", lambda a: 2 * a),
        ("-> n P; 1; n = 2; P = 0", "n", lambda n: n),
        ("-> n P; 1; n = a; n' = 2; a = 1; P = 0", "a", lambda a: a + 1),
        ("-> n P; 1; n = 2; n' = 2; P = 0", "n", lambda n: n + 1),
        ("A -> ; a * A; A = 3; a = 1; P = -rateOf(A); P -> ; 0", "a", lambda a: 3 * a),
        ("J: A -> ; a * A; A = 3; a = 1; P = J; P -> ; 0", "a", lambda a: 3 * a),
        ("-> P; y; P = 0; var y; y = 0; 0 = y - 2 * a; const a = 1", "a", lambda a: 2 * a),
        (
            "P' = 0; P = 0; a = 1; at a / 10 after time >= 0, t0=false, fromTrigger=false: P = time",
            "a",
            lambda a: a / 10,
        ),
    ],
)
def test_a_value_reaches_all_that_is_computed_from_it(text, varied, expected):
    simulator = Simulator(load_model(text), [varied])
    for value in (5, 2, 7):
        assert at_time(simulator, [value], 1, "P") == pytest.approx(expected(value), rel=1e-5)


def test_what_an_algebraic_rule_gives_cannot_be_set():
    with pytest.raises(UserError, match="algebraic rule"):
        Simulator(load_model("var y; y = 0; 0 = y - 2 * a; const a = 1"), ["y"])


def test_a_stoichiometry_that_a_cost_changes_is_put_back():
    simulator = Simulator(load_model("-> n P; 1; n = 2; P = 0"))
    simulator.evaluate([], lambda run: run.__setitem__("n", 9))
    assert at_time(simulator, [], 1, "P") == pytest.approx(2)


def test_events_at_time_zero_act_once_on_a_carried_state():
    def carried(run):
        run.restart({"A": 5, "on": 1})
        return run.sample([0, 1], ["A", "doses", "on"]).ravel()

    text = "A -> ; k * A; A = 0; k = 3; doses = 0; on = 0; "
    text += "at time >= 0, t0=false: A = A + 2, doses = doses + 1; at A > 99: on = 2"
    simulator = Simulator(load_model(text), ["k"])
    for _ in range(2):
        assert simulator.evaluate([1], carried) == pytest.approx([7, 1, 1, 7 / math.e, 1, 1], rel=1e-4)
    assert at_time(simulator, [1], 0, "A") == 2


@pytest.mark.parametrize(
    ("volume", "changed"), [("c = 1; c' = 0", "c"), ("c := v; v = 1; v' = 0", "v"), ("c = 1", "c")]
)
def test_a_carried_volume_keeps_the_concentrations(volume, changed):
    def carried(run):
        run.restart({"A": 3, changed: 2})
        return [run["c"], run["A"], run["B"]]

    simulator = Simulator(load_model(f"compartment c; {volume}; species A in c = 1, B in c = 4; A -> B; A"))
    assert simulator.evaluate([], carried) == pytest.approx([2, 3, 4])
    assert simulator.evaluate([], lambda run: [run["c"], run["A"], run["B"]]) == pytest.approx([1, 1, 4])


def test_what_is_not_finite_may_be_asked_for():
    simulator = Simulator(load_model("-> A; 1; A = 0; share := A / (2 * A)"))
    assert at_time(simulator, [], 1, "share") == 0.5
    course = simulator.evaluate([], lambda run: run.sample([0, 1], ["share"], finite=False))
    assert course.ravel() == pytest.approx([math.nan, 0.5], nan_ok=True)
