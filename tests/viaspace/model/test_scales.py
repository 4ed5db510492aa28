import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import viaspace
from viaspace.model import Simulator, load_model

POWERS = st.sampled_from([1e-12, 1e-6, 1.0, 1e12])
CHAIN = """compartment c = {volume}; species A in c = 0, B in c = 0; other' = -other / {time}; other = 300
-> A; c * v / {time}; A -> B; c * A / {time}; B -> ; c * B / {time}; v = {level}"""


def chain(times):
    return np.column_stack([1 - np.exp(-times), 1 - np.exp(-times) * (1 + times)])


@given(level=POWERS, volume=POWERS, time=POWERS)
def test_no_unit_changes_a_course_that_starts_at_zero(level, volume, time):
    simulator, times = (
        Simulator(load_model(CHAIN.format(level=level, volume=volume, time=time))),
        np.array([1.0, 3]),
    )
    course = simulator.evaluate([], lambda run: run.sample(times * time, ["A", "B"]))
    assert course / level == pytest.approx(chain(times), rel=3e-5)
    assert 0.3 < simulator.time_scale() / time < 3


def test_a_varied_parameter_may_move_the_scale_by_many_decades_in_any_order():
    simulator, times = (
        Simulator(load_model(CHAIN.format(level=1, volume=1, time=1)), ["v"]),
        np.array([1.0, 3]),
    )
    levels = [1e-20, 1e12, 1e-7, 1, 1e-12]
    courses = {v: simulator.evaluate([v], lambda run: run.sample(times, ["A", "B"])) for v in levels}
    for level in sorted(levels):
        again = simulator.evaluate([level], lambda run: run.sample(times, ["A", "B"]))
        assert again.tolist() == courses[level].tolist()
        assert again / level == pytest.approx(chain(times), rel=3e-4)


def test_a_state_that_is_idle_at_the_models_own_values_is_sized_once_it_moves():
    def dosed(run):
        run["dose"] = 1e-13
        return run.sample([3], ["A"])[0, 0]

    simulator = Simulator(load_model("-> A; dose; A -> ; A; A = 0; dose = 0"))
    assert simulator.evaluate([], dosed) / 1e-13 == pytest.approx(1 - math.exp(-3), rel=1e-4)


def test_a_passing_intermediate_is_sized_by_its_peak():
    simulator = Simulator(load_model("-> B; a * exp(-time); B -> ; B; B = 0; a = 1"), ["a"])
    course = simulator.evaluate([1e-12], lambda run: run.sample([2, 80], ["B"]))
    assert course[0, 0] / 1e-12 == pytest.approx(2 * math.exp(-2), rel=1e-4)


@pytest.mark.parametrize("growth", ["x * (1 - x)", "y * (1 - x); y' = 1e4 * (x - y); y = 0"])
def test_a_small_inflow_that_feedback_amplifies_takes_off_on_time(growth):
    simulator = Simulator(load_model(f"x = 0; leak = 0.01; x' = leak + {growth}"), ["leak"])
    for leak in (1e-7, 1e-13):
        half_way = simulator.evaluate([leak], lambda run: run.sample([-math.log(run["leak"])], ["x"]))
        assert half_way == pytest.approx(0.5, abs=2e-3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x' = x; x = 1", math.exp(60)),
        ("x' = 1 + x; x = 0", math.exp(60)),
        ("x' = y + x; x = 0; y' = 1; y = 0", math.exp(60)),
        ("x' = 1 + x * (1 - x / 1e24); x = 0", 1e24 / (1 + 1e24 * math.exp(-60))),
    ],
)
def test_growth_is_followed_from_its_start_however_far_it_goes(text, expected):
    simulator = Simulator(load_model(text))
    assert simulator.evaluate([], lambda run: run.sample([60], ["x"])) == pytest.approx(expected, rel=2e-3)
    rows = simulator.evaluate([], lambda run: run.steps(1e9, ["x"], 300))
    assert rows[-1, 0] < 100
    assert 0.8 < rows[-1, 1] / math.exp(rows[-1, 0]) < 1.01


def test_a_small_state_that_is_not_read_is_sized_if_it_drives_one_that_is():
    simulator = Simulator(load_model("-> A; v; A -> ; A; A = 0; v = 1; out' = A / v; out = 1"), ["v"])
    assert simulator.evaluate([1e-13], lambda run: run.sample([3], ["out"])) == pytest.approx(
        3 + math.exp(-3), rel=1e-4
    )


@pytest.mark.parametrize("use", ["roadrunner", "vector"])
@pytest.mark.parametrize("dose", [20, 40, 140])
def test_a_state_that_falls_by_many_decades_grows_back_on_time(use, dose):
    """The logarithm of the tumour changes at the rate 1 - drug, and the drug decays."""
    text = "-> T; T; T -> ; drug * T; drug -> ; drug; T = 3e10; drug = 0"
    course = viaspace.simulate(text, dose, 2, {"drug": dose}, settings={"simulation.use": use})
    assert course["T"].iloc[-1] == pytest.approx(3e10, rel=5e-3)
