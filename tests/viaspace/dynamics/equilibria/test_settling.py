import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import viaspace
from viaspace.dynamics import come_to_rest
from viaspace.model import Simulator, SolverOptions
from viaspace.simulation import SerialModel

TIGHT = SolverOptions(relative_tolerance=1e-9, absolute_tolerance=1e-14)


@pytest.fixture(scope="module")
def resting(tmp_path_factory):
    """From Antimony to a function that gives the values at rest, or NaN, for values of the `varied`."""

    def make(antimony, names, varied=(), solver=None):
        (path := tmp_path_factory.mktemp("rest") / "m.ant").write_text(antimony)
        compiled = SerialModel(Simulator(viaspace.load_model(path), varied, solver=solver))

        def observe(runs):
            come_to_rest(runs)
            return runs.get(names)

        return lambda *values: compiled.evaluate(np.array([values], float), observe, (len(names),))[0]

    return make


@pytest.fixture(scope="module")
def binding(resting):
    model = "A + B -> C; r*A*B/s\nC -> A + B; r*k*C\nA = s; B = s; C = 0; r = 1; s = 1; k = 1"
    return resting(model, ["A", "C"], ["r", "s", "k"])


@given(st.integers(-12, 12), st.integers(-12, 12), st.floats(0.01, 100))
def test_a_binding_equilibrium_is_found_in_any_units(binding, speed, amount, k):
    free = (np.sqrt(k * k + 4 * k) - k) / 2
    assert binding(10.0**speed, 10.0**amount, k) / 10.0**amount == pytest.approx([free, 1 - free], rel=1e-4)


@pytest.mark.parametrize("solver", [None, TIGHT])
@pytest.mark.parametrize("slow", [1e-3, 1e-8, 1e-12, 1e-18])
def test_a_slow_variable_is_waited_for(resting, slow, solver):
    at_rest = resting("x' = y - x\ny' = k*(2 - y)\nx = 0; y = 1; k = 1", ["x", "y"], ["k"], solver)
    assert at_rest(slow) == pytest.approx([2, 2], rel=1e-4)


@pytest.mark.parametrize("solver", [None, TIGHT])
@pytest.mark.parametrize("slow", [1e-6, 1e-9, 1e-12])
def test_a_slow_leak_behind_fast_exchange_is_waited_for(resting, slow, solver):
    model = "A -> B; 3.1*A\nB -> A; 0.7*B\n-> A; k\nB -> ; k*B\nA = 1; B = 1; k = 1"
    assert resting(model, ["B"], ["k"], solver)(slow) == pytest.approx([1], rel=1e-4)


def test_a_slow_switch_stays_in_its_basin(resting):
    at_rest = resting("x' = y - x\ny' = 1e-13*(y - y^3)\nx = 0; y = 0.1", ["y"])
    assert at_rest() == pytest.approx([1], rel=1e-4)


def test_a_late_input_is_waited_for(resting):
    at_rest = resting("x' = u - x\nx = 1; u = 1\nat (time > 3e7): u = 4", ["x"])
    assert at_rest() == pytest.approx([4], rel=1e-4)


def test_a_run_may_rest_on_an_unstable_state_or_among_a_continuum(resting):
    at_rest = resting("S -> I; 2*S*I\nI -> R; I\nS = 1; I = 0; R = 0", ["S", "I"], ["I"])
    assert at_rest(0).tolist() == [1, 0]
    assert at_rest(1e-7) == pytest.approx([0.203188, 0], abs=1e-4)  # S = exp(2 (S - 1))


@pytest.mark.parametrize(
    "model",
    [
        "x' = 1\nx = 0",
        "x' = x\nx = 1",
        "-> x; 1\nx -> w; x\nx = 0; w = 0",
        "x' = y\ny' = -x\nx = 1; y = 0",
        "x' = 1e-6*time - x\nx = 1",
        "x' = 1 + 0.01*sin(time) - x\nx = 1",
        "x' = 1 - x\nx = 1; next = 1e4\nat (time > next): x = 2, next = next + 1e4",
    ],
)
def test_a_run_that_does_not_rest_fails(resting, model):
    assert np.isnan(resting(model, ["x"])()).all()
