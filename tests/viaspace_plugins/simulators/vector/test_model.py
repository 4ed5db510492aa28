import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import viaspace
from viaspace_plugins.simulators.vector import kernel, model

ROBERTSON = "A -> B; k*A; 2 B -> B + C; 3e7*B^2; B + C -> A + C; 1e4*B*C; A = 1; B = 0; C = 0; k = 0.04"
EVENTS = {
    "delayed": "x' = -k*x; x = 1; y = 0; at 0.7 after (x < 0.5): x = x + 1, y = y + time",
    "values when it fires": "x' = k; x = 0; y = 0; at 1 after (time > 1), fromTrigger=false: y = x",
    "withdrawn": "x' = k; x = 0; y = 0; at 2 after (x > 1 && x < 2), persistent=false: y = 1",
    "priorities": "x = 1; y = 0; at (time > k), priority=1, fromTrigger=false: x = x + 1\n"
    "at (time > k), priority=2, fromTrigger=false: x = 5 * x",
    "cascade": "x' = k; x = 0; y = 0; at (x > 1): y = 1; at (y > 0.5): x = -3",
    "at the start": "x' = -x; x = 0; y = 0; at (time >= 0), t0=false: x = k",
    "volume": "compartment y = 1; species x in y = 2; x -> ; y*k*x; at (time > 1.1): y = 3",
}


def test_a_stiff_system_agrees_with_radau_over_ten_decades_of_time(course):
    def rates(_, y, k):
        flows = k * y[0], 3e7 * y[1] ** 2, 1e4 * y[1] * y[2]
        return [flows[2] - flows[0], flows[0] - flows[1] - flows[2], flows[1]]

    times, constants = np.geomspace(1e-4, 1e6, 11), [0.004, 0.04, 0.4]
    for k, found in zip(constants, course(ROBERTSON, times, ["A", "B", "C"], k=constants), strict=True):
        truth = solve_ivp(rates, (0, 1e6), [1, 0, 0], "Radau", times, args=(k,), rtol=1e-9, atol=1e-16).y.T
        assert (np.abs(found - truth) < 1e-4 * truth.max(axis=0)).all()


def test_a_fast_state_follows_its_input_between_the_steps_too(course):
    times = np.linspace(1, 30, 200)
    found = course("x' = k * (sin(time) - x); x = 0; k = 1", times, ["x"], k=[1e8])
    assert found[0, :, 0] == pytest.approx(np.sin(times), abs=1e-4)


def test_a_saturated_removal_does_not_jump_its_pole(course):
    found = course("x -> ; x / (K + x); x = 1; K = 1", [0.5, 2, 50], ["x"], K=[1e-4, 1e-6, 1e-8])
    assert found[:, :, 0] == pytest.approx(np.tile([0.5, 0, 0], (3, 1)), abs=1e-4)


def test_a_state_that_stays_far_below_its_usual_size_keeps_its_digits(course):
    text = "a' = v - a; b' = a - b; a = 0; b = 0; v = 1"
    found = course(text, [3], ["b"], v=[1, 1e-9, 1e-18])
    assert found.ravel() / [1, 1e-9, 1e-18] == pytest.approx(1 - 4 * math.exp(-3), rel=1e-4)


@pytest.mark.parametrize("text", EVENTS.values(), ids=EVENTS)
def test_events_act_as_on_libroadrunner(course, text):
    arguments = f"{text}\nk = 1", np.linspace(0, 5, 14), ["x", "y"]
    constants = [0.45, 1.31, 2.1]  # no sample falls on a crossing, where either side would be right
    found, truth = (course(*arguments, use=use, k=constants) for use in ("vector", "roadrunner"))
    assert found == pytest.approx(truth, abs=2e-4)


@pytest.mark.parametrize(
    ("rate", "area"),
    [
        ("exp(-((time - c) / 0.01)^2)", 0.01 * math.sqrt(math.pi)),
        ("exp(-((clock - c) / 0.01)^2)", 0.01 * math.sqrt(math.pi)),
        ("1 / (1 + ((time - c) * 100)^2)", math.pi / 100),
        ("max(0, 1 - 10 * abs(time - c))", 0.1),
        ("(time > c) * (time < c + 0.1)", 0.1),
        ("(tanh(50 * (time - c)) - tanh(50 * (time - c - 1))) / 2", 1),
        ("piecewise(1, cos(2 * pi * (time - c) / 100) > cos(pi / 1000), 0)", 1),
    ],
)
@pytest.mark.parametrize("use", ["vector", "roadrunner"])
def test_no_pulse_is_stepped_over(course, rate, area, use):
    found = course(
        f"P' = {rate}; P = 1; clock' = 1; clock = 0; c = 50", [1000], ["P"], use=use, c=[3.3, 50, 91.7]
    )
    assert found.ravel() - 1 == pytest.approx(area, rel=3e-3)


def test_libroadrunner_gets_the_runs_that_a_lane_gives_up(course):
    """With k = 4 the event is triggered again while it waits; with k = 0.5 it is not."""
    text = (
        "x' = k; x = 0; n = 0; k = 1; at (x > 1): x = 0; at 0.6 after (x > 0.5), fromTrigger=false: n = n + 1"
    )
    assert course(text, [4.9], ["n"], handed_over=1, k=[0.5, 4]).ravel().tolist() == [2, 17]


def test_a_state_that_starts_on_its_trigger_gets_past_it(course):
    text = "x' = k; x = 12.03; y' = 3; y = 0; n = 0; k = 1; at (x > 12.03): n = n + 1"
    assert (course(text, [800], ["n"], k=np.geomspace(0.1, 20, 40)) == 1).all()


def test_rounding_does_not_decide_which_triggers_on_one_value_fire(course):
    text = "x' = k * (2 - x); x = 0; k = 1; n = 0; m = 0; at (x >= 1): x = 0; at (x > 1): n = n + 1; "
    constants = np.linspace(1, 2, 12)
    found = course(text + "at (x == 1): m = m + 1", [10], ["n", "m"], k=constants)[:, 0]
    assert found[:, 0].tolist() == np.floor(10 * constants / math.log(2)).tolist()
    assert not found[:, 1].any()


@pytest.mark.parametrize("off, repeated", [(0.0, 1), (5.0, 0)])
def test_a_run_that_is_out_of_steps_is_repeated_unless_it_is_hopeless(compiled, off, repeated):
    model = compiled("x' = y; y' = -x; x = 1; y = 0; z' = 0; z = 0", ["z"], max_steps=2000)
    times, reference = np.array([1.0, 1e4]), np.zeros((2, 1))
    model.evaluate(np.array([[off]]), lambda runs: runs.deviation(times, ["z"], reference, np.ones(1), 2.0))
    assert model.handed_over == repeated


def test_a_constant_that_was_compiled_in_can_still_be_set(compiled):
    def observe(runs):
        runs.advance(1)
        runs.set(["k"], np.full((len(runs), 1), 3.0))
        return runs.sample([2], ["x"])[:, 0, 0]

    found = compiled("x' = -k * x; x = 1; k = 1", ["x"]).evaluate(np.array([[1.0], [2.0]]), observe)
    assert found == pytest.approx(np.array([1, 2]) * math.exp(-4), rel=1e-4)


def test_difference_quotients_in_a_group_hold_no_solver_noise(compiled):
    """The differences are a hundred times below the solver's tolerance."""
    simulated = compiled("x' = -k * x + y; y' = -50 * y; x = 1; y = 0; k = 1", ["k"])
    changes = 1e-7 * np.arange(10)
    found = simulated.evaluate(
        2 + changes[:, None], lambda runs: runs.sample([1.5], ["x"])[:, 0, 0], group=10
    )
    assert (found[1:] - found[0]) / changes[1:] == pytest.approx(-1.5 * math.exp(-3), rel=1e-3)


@pytest.mark.parametrize("lanes", [2, 8])
def test_the_width_of_the_vectors_changes_no_result(course, monkeypatch, lanes):
    arguments = f"{ROBERTSON}; at (A < 0.9): A = 1", [0.1, 10, 40], ["A", "B"]
    constants = np.geomspace(0.01, 0.1, 19)
    usual = course(*arguments, k=constants)
    monkeypatch.setattr(kernel, "native_lanes", lambda: lanes)
    monkeypatch.setattr(kernel, "LEAST_LANES", lanes)
    monkeypatch.setattr(model, "_kernel", model._kernel.__wrapped__)
    assert course(*arguments, k=constants) == pytest.approx(usual, rel=1e-6)


def test_a_declined_model_is_refused_by_name_or_left_to_libroadrunner():
    study = {
        "model": "x' = -k * y; 0 = y - 2 * x; x = 1; y = 2; k = 1; var y",
        "parameters": {"k": [0.1, 10]},
        "cost": {"use": "time-course", "until": 1},
    }
    assert viaspace.load_study(study).simulator_name == "roadrunner"
    with pytest.raises(viaspace.UserError, match="algebraic rule"):
        viaspace.load_study(study, {"simulation.use": "vector"})


def test_a_jump_in_a_rate_does_not_magnify_the_error_of_an_events_time():
    """The square of the amount grows at the rate 2, and from 2.1 on at 200."""
    text = "compartment C = 1; species S in C = 1; -> S; C / S; at S > 2.1: C = 10"
    course = viaspace.simulate(text, 3, 301, settings={"simulation.use": "vector"}).query("time > 1.705")
    exact = np.sqrt(2.1**2 + 200 * (course["time"].to_numpy() - 1.705)) / 10
    assert course["S"].to_numpy() == pytest.approx(exact, abs=1e-4, rel=1e-4)


def test_a_run_that_overflows_fails_without_libroadrunner(course):
    found = course("x' = k * x; x = 1; k = 1", [10], ["x"], k=[1, 100]).ravel()
    assert found == pytest.approx([np.exp(10), np.nan], rel=1e-4, nan_ok=True)
