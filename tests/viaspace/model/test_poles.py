import math

import numpy as np
import pytest
from scipy.special import sici

from viaspace import SimulationFailed
from viaspace.model import Simulator, SolverOptions, load_model

BESIDE = {
    "nothing": "",
    "a delay": "doses = 0; at 0.05 after time > 0.05: doses = doses + 1",
    "a switch": "Z' = piecewise(1, time > 0.1, 0); Z = 0",
}


def by_outputs(run, until):
    return run.sample(np.linspace(0, until, 11), ["A"])[-1, 0]


def by_steps(run, until):
    while not run.has_reached(until):
        run.steps(until, ["A"], 2000)
    return run["A"]


@pytest.mark.parametrize("beside", BESIDE.values(), ids=BESIDE)
@pytest.mark.parametrize("rate", ["-k / A", "-k / A^2", "-k * A^-3", "-k / (A - 0.3)", "k / (A^2 - 4)^2"])
def test_a_run_that_ends_at_a_pole_fails(rate, beside):
    model = load_model(f"A' = {rate}; A = 1; k = 1; {beside}")
    simulator = Simulator(model, ["k"], solver=SolverOptions(max_steps=10_000))
    for k in (0.7, 1, 3.3, 11):
        for read in (by_outputs, by_steps):
            with pytest.raises(SimulationFailed):
                simulator.evaluate([k], lambda run, read=read: read(run, 1000))


@pytest.mark.parametrize("read", [by_outputs, by_steps])
@pytest.mark.parametrize("beside", BESIDE.values(), ids=BESIDE)
def test_a_saturated_removal_stops_at_zero(read, beside):
    simulator = Simulator(load_model(f"A -> ; A / (K + A); A = 1; K = 1; {beside}"), ["K"])
    for k in (1e-5, 1e-7, 1e-10):
        assert simulator.evaluate([k], lambda run: read(run, 1000)) == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("k", [1e-7, 1e-10])
def test_each_dose_is_removed_at_the_saturated_rate(k):
    text = f"A -> B; A / ({k} + A); A = 0; B = 0; at time > 1: A = 1; at time > 10: A = A + 2"
    course = Simulator(load_model(text)).evaluate([], lambda run: run.sample([1.5, 9, 11, 50], ["A", "B"]))
    assert course == pytest.approx(np.array([[0.5, 0.5], [0, 1], [1, 2], [0, 3]]), abs=1e-4)


@pytest.mark.parametrize(
    ("text", "end"),
    [
        ("x' = -1; x = 1.1; A' = sin(x) / x", sici(1.1)[0] + sici(1.9)[0]),
        ("x' = -1; x = 1.1; A' = (x^2 - 0.25) / (x - 0.5)", 0.3),
        ("x' = -1; x = 1.1; A' = piecewise(1 / x, time < 1, 0)", math.log(11)),
        ("x' = x; x = 1; A' = 1 / x; at time > 1: x = -1", math.exp(-2) - math.exp(-1)),
        ("x' = -50 * x; y' = -50 * y; x = 1; y = 1; A' = x * y / (x + y + 1e-30)", 0.01),
    ],
    ids=["removable", "cancelled", "in another branch", "jumped by an event", "a share in the noise"],
)
def test_a_denominator_may_change_its_sign_where_the_rate_stays_finite(text, end):
    simulator = Simulator(load_model(f"{text}; A = 0"))
    assert simulator.evaluate([], lambda run: by_outputs(run, 3)) == pytest.approx(end, rel=1e-3)
