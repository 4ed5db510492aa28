import math
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from scipy.special import i0e

from viaspace import SimulationFailed
from viaspace.model import ConstraintBroken, Simulator, load_model


def by_outputs(run, until):
    return run.sample([until / 2, until], ["P"])[-1, 0]


def by_steps(run, until):
    while not run.has_reached(until):
        run.steps(until, ["P"], 50)
    return run["P"]


@pytest.mark.parametrize("read", [by_outputs, by_steps])
@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize(
    ("pulse", "area"),
    [
        ("exp(-((t - when) / 0.2)^2)", 0.2 * math.sqrt(math.pi)),
        ("(tanh(20 * (t - when)) - tanh(20 * (t - when - 3))) / 2", 3),
        ("(t > when) * (t < when + 2)", 2),
        ("piecewise(1, t > when && t < when + 0.01, 0)", 0.01),
        ("ceil(0.5 * sin(2 * pi * (t - when) / 20))", 100),
        ("floor(t / 10) - 2 * floor(t / 20)", 100),
        ("exp(4 * (cos(pi * (t - when) / 50) - 1))", 200 * i0e(4)),
        ("exp(900 * (cos(pi * (t - when) / 50) - 1))", 200 * i0e(900)),
        ("piecewise(1, cos(pi * t / 50) + cos(pi * t / 10) > 1.9999, 0)", 0.176568),
        ("scaled(piecewise(10.1, t % 20 < 8, 0), share)", 80 * 10.1 * 0.0568),
        ("max(0, 1 - 4 * abs(t - when))", 0.25),
        ("exp(-((ramp - when) / 0.2)^2)", 0.2 * math.sqrt(math.pi)),
    ],
)
def test_no_pulse_is_stepped_over_wherever_a_parameter_puts_it(pulse, area, unit, read):
    text = f"-> P; ({pulse}) / u; P = 0; t := time / u; u = {unit}; when = 1; ramp' = 1 / u; ramp = 0"
    text = f"function scaled(a, b) a * b end\n{text}; share = 0.0568"
    simulator = Simulator(load_model(text), ["when"])
    for when in (37.3, 141):
        assert simulator.evaluate([when], lambda run: read(run, 200 * unit)) == pytest.approx(area, rel=1e-3)


@pytest.mark.parametrize("read", [by_outputs, by_steps])
@pytest.mark.parametrize("unit", [1e-12, 1e-6, 1, 1e12])
@pytest.mark.parametrize(
    ("events", "count"),
    [
        ("at x > 0.1: x = 0, P = P + 1", 10),
        ("at 0.03 * u after x > 0.1: x = 0, P = P + 1", 8),
        ("at time > 0.5 * u && time < 0.501 * u: P = P + 1", 1),
        ("at time == 0.3 * u: P = P + 1", 1),
        ("at 0.7 * u == time && x > 0.5: P = P + 1; at time == 0.3 * u && x > 0.5: P = P + 5", 1),
        ("at rem(time, 0.25 * u) == 0: P = P + 1", 4),
        ("t := time; at t % (0.25 * u) == 0.1 * u: P = P + 1", 4),
        ("at sin(20 * time / u) > 0.999: P = P + 1", 4),
        ("at 0.5 * u after time >= 0, t0=false, fromTrigger=false: P = time / u", 0.5),
    ],
)
def test_events_fire_in_any_unit_of_time(events, count, unit, read):
    simulator = Simulator(load_model(f"x' = 1 / u; x = 0; P = 0; u = {unit}; {events}"))
    assert simulator.evaluate([], lambda run: read(run, 1.05 * unit)) == pytest.approx(count)


def test_a_switch_is_found_after_a_value_was_set_across_it():
    def moved(run):
        run.sample([1], ["P"])
        run["x"] = 50.5
        return run.sample([100], ["P"])[0, 0]

    simulator = Simulator(load_model("x' = 1; x = 0; -> P; (x > 20) * (x > 90) * (x < 91); P = 0"))
    assert simulator.evaluate([], moved) == pytest.approx(1, rel=1e-4)


def test_a_state_that_slides_along_a_switch_fails_and_does_not_hang():
    simulator = Simulator(load_model("x' = piecewise(-0.5, x > 0, 0.5); x = 0.2"))
    simulator = Simulator(simulator.model, solver=simulator.solver.model_copy(update={"max_steps": 5000}))
    with pytest.raises(SimulationFailed):
        simulator.evaluate([], lambda run: run.sample([1]))


def test_the_runner_and_the_rates_keep_the_models_unit_of_time():
    def look(run):
        rate = run.sample([2], ["J"])[0, 0]
        return [rate, run["J"], run["seen"], run.runner.model.getTime(), *run.runner.getRatesOfChange()]

    simulator = Simulator(load_model("J: -> P; 3 * time; P = 0; seen := J + rateOf(P)"))
    assert simulator.evaluate([], look) == pytest.approx([6, 6, 12, 2, 6])


def test_a_constraint_that_breaks_between_outputs_fails_the_run():
    simulator = Simulator(load_model("x' = a * cos(time); x = 0; a = 1; constraint c: x < 2"), ["a"])
    for a in (1.9, 4, 1.9):
        if a < 2:
            assert simulator.evaluate([a], lambda run: run.sample([np.pi])) == pytest.approx(0, abs=1e-4)
            continue
        with pytest.raises(ConstraintBroken, match=r"x < 2 is broken at time 0\.523"):
            simulator.evaluate([a], lambda run: run.sample([np.pi]))


def test_a_constraint_is_checked_at_the_start_and_is_not_broken_by_solver_noise():
    simulator = Simulator(load_model("A -> B; 50 * A; A = 1; B = 0; constraint c: A >= 0 && B <= 1"), ["A"])
    assert simulator.evaluate([1], lambda run: run.sample([1, 1e4], ["B"])) == pytest.approx(1)
    with pytest.raises(ConstraintBroken, match="time 0"):
        simulator.evaluate([-1], lambda run: run.sample([0]))


@pytest.mark.parametrize("jump", ["piecewise(0, time < 1e6, 1)", "floor(t / 1e6)", "past(t, 1e6)", "on"])
def test_a_late_and_violent_jump_into_an_empty_state_is_crossed(jump):
    text = f"""function past(a, b) piecewise(3, a >= b, 0) / 3 end
    J: -> A; 1e8 * {jump}; A -> ; 1e8 * A; A = 0; t := time; on := t >= 1e6"""
    simulator = Simulator(load_model(text))
    course = simulator.evaluate([], lambda run: run.sample([9e5, 1e6, 1.5e6], ["J", "A"]))
    assert course[:, 0] == pytest.approx([0, 1e8, 1e8])
    assert course[-1, 1] == pytest.approx(1)


def test_an_event_reads_an_input_that_switches_with_it():
    text = "light := piecewise(2, time >= 3, 0); A' = light; A = 0; seen = 0; at time >= 3: seen = light"
    course = Simulator(load_model(text)).evaluate([], lambda run: run.sample([4], ["A", "seen"]))
    assert course[0] == pytest.approx([2, 2], rel=1e-5)


@pytest.mark.parametrize(
    ("rate", "area"),
    [
        ("sqrt(900 - time)", (900**1.5 - 500**1.5) / 1.5),
        ("sqrt(900 - ramp)", (900**1.5 - 500**1.5) / 1.5),
        ("time^20 / (50^20 + time^20)", 400 - 50 * (math.pi / 20) / math.sin(math.pi / 20)),
        ("(time / 100)^20 * exp(20 - time / 5)", 5 * math.factorial(20) * math.exp(20) / 20**20),
    ],
)
def test_a_rate_may_cease_to_be_a_number_after_the_end(cli, tmp_path, rate, area):
    """In a process of its own, as the solver could hang where no signal reaches it."""
    (tmp_path / "m.ant").write_text(f"-> P; {rate}; P = 0; ramp' = 1; ramp = 0")
    printed = cli("simulate", "m.ant", "--until", 400, "--points", 2, "--variable", "P").stdout
    assert float(printed.rpartition(",")[2]) == pytest.approx(area, rel=1e-4)


EVENTS = {
    "an event": "at time > 0.1: doses = doses + 1",
    "a delay": "at 0.05 after time > 0.05: doses = doses + 1",
    "a switch": "Z' = piecewise(1, time > 0.1, 0); Z = 0",
}
READ_TO_THE_END = """
import sys
from viaspace import SimulationFailed
from viaspace.model import Simulator, SolverOptions, load_model
def to_the_end(run):
    while run.time < 999:
        run.steps(1000, ["A"], 2000)
for text in sys.argv[1:]:
    try:
        Simulator(load_model(text), solver=SolverOptions(max_steps=10_000)).evaluate([], to_the_end)
    except SimulationFailed:
        print("failed")
"""


def test_a_pole_does_not_stall_a_run_with_events():
    """In a process of its own, as the solver could hang where no signal reaches it."""
    cases = [("-1 / A", EVENTS["an event"]), *product(("A^2", "sqrt(2 - time)"), EVENTS.values())]
    models = [f"A' = {rate}; A = 1; doses = 0; {event}" for rate, event in cases]
    printed = subprocess.check_output([sys.executable, "-c", READ_TO_THE_END, *models], text=True, timeout=60)
    assert printed.split() == ["failed"] * len(models)


@pytest.mark.parametrize("event", [EVENTS["an event"], EVENTS["a delay"]])
def test_an_event_acts_once_where_a_quick_start_is_solved_again(event):
    """The dose needs steps that would not move the clock at the end."""
    text = f"A -> B; 1e3 * A; A = 0; B = 0; c = 2; A in c; doses = 0; {event}, c = 2 * c; at doses > 0: A = 1"
    simulator = Simulator(load_model(text))
    rows = simulator.evaluate([], lambda run: run.steps(1e13, ["doses", "c", "B"]))
    assert rows[-1] == pytest.approx([1e13, 1, 4, 4], rel=1e-5)
    assert (np.diff(rows[:, 0]) >= 0).all()
