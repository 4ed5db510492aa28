from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viaspace.dynamics.converged import CycleSampler
from viaspace.model import Simulator, load_model
from viaspace.simulation import SerialModel

PHASES = 2 * np.pi * np.arange(50) / 50


def circle(growth, extra="", start=0.3):
    """A rotation at frequency w whose squared radius s changes at the relative rate 2 × growth."""
    return f"""
        x' = ({growth}) * x - w * y; y' = ({growth}) * y + w * x; s := x^2 + y^2
        x = {start}; y = 0; w = 1; a = 1; g = 0.1
        {extra}
    """


@pytest.fixture(scope="module")
def cycle_of(tmp_path_factory):
    simulators = {}

    def find(text, variables, horizon=3000, **values):
        if text not in simulators:
            path = tmp_path_factory.mktemp("model") / "model.ant"
            path.write_text(text)
            simulators[text] = Simulator(load_model(path), list(values))
        sampler = CycleSampler(simulators[text].model, variables, variables[0], 50, horizon)
        (row,) = SerialModel(simulators[text]).evaluate([list(values.values())], sampler, (sampler.width,))
        return None if row[0] == np.inf else SimpleNamespace(period=row[0], values=row[1:].reshape(-1, 50))

    return find


@given(st.floats(0.5, 4), st.floats(0.5, 3), st.floats(0.01, 1))
def test_the_hopf_normal_form_gives_its_circle_from_the_minimum(cycle_of, a, w, g):
    cycle = cycle_of(circle("g * (a - s)"), ["x", "y"], a=a, w=w, g=g)
    assert cycle.period == pytest.approx(2 * np.pi / w, rel=1e-4)
    np.testing.assert_allclose(cycle.values / -np.sqrt(a), [np.cos(PHASES), np.sin(PHASES)], atol=1e-3)


@pytest.mark.parametrize("a", [-1, -0.02])
def test_a_dying_oscillation_is_no_cycle(cycle_of, a):
    assert cycle_of(circle("g * (a - s)"), ["x", "y"], a=a, w=1, g=0.1) is None


@pytest.mark.parametrize(("start", "radius"), [(1.02, 2), (0.98, None)])
def test_a_cycle_that_repels_is_not_returned(cycle_of, start, radius):
    cycle = cycle_of(circle("0.003 * (s - 1) * (4 - s)", start=start), ["x"])
    assert (cycle and -cycle.values[0, 0]) == (radius and pytest.approx(radius, rel=1e-3))


def test_two_peaks_make_one_period_that_starts_at_the_lower_trough(cycle_of):
    cycle = cycle_of(circle("g * (a - s)", "z := 3 + 0.5 * x - (x^2 - y^2)"), ["z"])
    assert cycle.period == pytest.approx(2 * np.pi, rel=1e-4)
    np.testing.assert_allclose(cycle.values[0], 3 - 0.5 * np.cos(PHASES) - np.cos(2 * PHASES), atol=1e-3)


def test_waste_that_piles_up_matters_only_if_it_is_recorded(cycle_of):
    text = circle("g * (a - s)", "waste' = s; waste = 0")
    assert cycle_of(text, ["x"]).period == pytest.approx(2 * np.pi, rel=1e-4)
    assert cycle_of(text, ["x", "waste"], horizon=300) is None


def test_forcing(cycle_of):
    cycle = cycle_of("x' = sin(2 * time) - 0.1 * x; x = 3", ["x"])
    assert cycle.period == pytest.approx(np.pi, rel=1e-4)
    np.testing.assert_allclose(cycle.values[0], -np.cos(PHASES) / np.hypot(2, 0.1), atol=1e-3)


def test_a_cycle_of_events_starts_just_after_the_reset(cycle_of):
    cycle = cycle_of("m' = 0.1 * m; m = 1.3; at m > 2: m = m / 2", ["m"])
    assert cycle.period == pytest.approx(10 * np.log(2), rel=1e-3)
    np.testing.assert_allclose(cycle.values[0], 2 ** (np.arange(50) / 50), rtol=2e-3)
