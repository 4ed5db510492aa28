import math

import numpy as np
import pandas as pd
import pytest

import viaspace

# The normal form of a Hopf bifurcation: a cycle of radius sqrt(mu) and period 1/f, around x = 2.
HOPF = """
x' = (mu - r2) * (x - 2) - 2 * pi * f * y
y' = (mu - r2) * y + 2 * pi * f * (x - 2)
r2 := (x - 2)^2 + y^2
x = 2.5; y = 0; mu = 1; f = 1
"""
STUDY = """
model = "model.ant"
[parameters]
mu = { range = [-2, 2], scale = "linear" }
f = { range = [0.1, 30], scale = "linear" }
[cost]
use = "period"
variable = "x"
range = [0.9, 1.1]
"""


@pytest.fixture
def study(tmp_path):
    def load(model=HOPF, **cost):
        (tmp_path / "model.ant").write_text(model)
        (tmp_path / "study.toml").write_text(STUDY)
        return viaspace.load_study(
            tmp_path / "study.toml", {f"cost.{key}": value for key, value in cost.items()}
        )

    return load


@pytest.mark.parametrize("early_exits", [True, False])
@pytest.mark.parametrize("period", [0.3, 0.89, 0.95, 1.09, 1.11, 4])
def test_a_settled_cycle_costs_equation_20(study, period, early_exits):
    cost = study(early_exits=early_exits).cost([1, 1 / period])
    assert cost == pytest.approx(((period - 1) / 0.1) ** 2, rel=2e-3)


def test_damped_ringing_is_not_viable_but_has_a_slope(study):
    costs = [study().cost([mu, 1]) for mu in (-0.01, -0.1, -1)]
    assert 1 < costs[0] < costs[1] < costs[2] < math.inf


def test_the_keys_decide_what_counts_as_oscillating(study):
    slow = [0.01, 1]  # needs about 230 time units to settle, on an amplitude of 9.5% of the peak
    assert study().cost(slow) > 1
    assert study(horizon=400).cost(slow) < 1
    assert study(settling_tolerance=0.01).cost(slow) < 1
    assert study(horizon=400, amplitude_floor=0.2).cost(slow) > 1
    assert "t = 400" in study(horizon=400).calibrated_cost.rule()


def test_a_start_on_a_repelling_cycle_is_not_taken_for_the_outcome(study):
    repelling = HOPF.replace("(mu - r2)", "0.3 * (r2 - mu) / (1 + r2)").replace("x = 2.5", "x = 2.99999")
    assert study(repelling).cost([1, 1]) > 1


def test_a_burst_has_its_own_period_and_not_that_of_its_spikes(study):
    burst = (
        "x' = 60 * (1 + (1.2 + sin(2 * pi * time)) * sin(2 * pi * f * time) * mu - x); x = 1; mu = 1; f = 1"
    )
    assert study(burst).cost([0.3, 8]) == pytest.approx(0, abs=1e-3)


def test_an_oscillation_that_has_stopped_is_not_viable(study):
    stopping = HOPF + "at (time > 3): mu = -50"
    assert study(stopping, early_exits=False).cost([1, 1]) > 1


def test_the_labels_of_an_independent_solver(shared):
    study = viaspace.load_study("two-loop-oscillator")
    for name, is_viable in (("viable", True), ("near_misses", False)):
        points = pd.read_csv(shared / "data" / "oscillator" / f"{name}.csv")[study.box.names].to_numpy()[:400]
        assert np.mean([(study.cost(point) < study.threshold) == is_viable for point in points]) >= 0.99
