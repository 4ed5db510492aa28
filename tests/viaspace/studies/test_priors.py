import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import viaspace
from viaspace.studies import Box

PRIORS = [
    ({"mean": 2, "sd": 3}, stats.norm(2, 3)),
    ({"median": 0.5, "factor": 3}, stats.lognorm(np.log(3), scale=0.5)),
    ("uniform", stats.uniform(0, 99)),
    ("log-uniform", stats.loguniform(1e-3, 99)),
    ({"distribution": "log-laplace", "median": 2, "factor": 3}, stats.loglaplace(1 / np.log(3), scale=2)),
    ({"distribution": "gamma", "mean": 6, "sd": 3}, stats.gamma(4, scale=1.5)),
    ({"distribution": "cauchy", "median": 1, "width": 2}, stats.cauchy(1, 2)),
]


def study(entry):
    cost = {"use": "time-course", "until": 1}
    return viaspace.load_study(
        {"model": "A -> ; k*A; A = 1; k = 1", "parameters": {"k": entry}, "cost": cost}
    )


@given(st.sampled_from(PRIORS), st.sampled_from(["log", "linear"]), st.floats(0, 1))
def test_the_cube_holds_the_quantiles_within_the_range(prior, scale, quantile):
    flat = Box.of_table(
        {"k": {"range": [0.1, 10], "scale": scale, "prior": prior[0]}, "j": {"range": [1, 100]}}
    )
    box, (low, high) = Box.of_table(flat.table()).under_priors(), prior[1].cdf([0.1, 10])
    point = box.from_cube([quantile, 0.5])
    assert box.values_of(point) == pytest.approx([prior[1].ppf(low + quantile * (high - low)), 10])
    assert box.to_cube(point) == pytest.approx([quantile, 0.5], abs=1e-9)
    assert box.log_volume == flat.log_volume


def test_a_prior_is_stored_with_its_study():
    stored = tomllib.loads(
        study({"relative": [0.1, 10], "prior": {"median": 2, "factor": 3}}).files()["study.toml"]
    )
    assert stored["parameters"]["k"]["prior"] == {"distribution": "log-normal", "median": 2, "factor": 3}


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"mean": 100, "sd": 1}, r"parameters.k.*outside the range \[0.1, 10\]: 100.0% of it is above"),
        ({"mean": -3, "sd": 0.5}, "below.*not their logarithms"),
        ({"median": -1, "factor": 2}, "must be positive"),
        ({"median": 1, "sd": 2}, "takes median and factor"),
        ({"median": 1, "factor": 0.5}, "greater than 1"),
        ("gaussian", "'normal'"),
    ],
)
def test_a_faulty_prior_is_named(prior, message):
    with pytest.raises(viaspace.UserError, match=message):
        study({"range": [0.1, 10], "prior": prior})


def test_a_volume_stays_a_volume_and_the_fraction_is_a_probability(inline, tmp_path, no_report):
    keys = {
        "model": "-> P; k; P -> ; P; P = 0; k = 2",
        "parameters": {"k": {"range": [0.01, 100], "prior": {"median": 2, "factor": 2}}},
        "cost": {"use": "steady-state", "variable": "P", "range": [1, 10]},
        "analyses": {"rule": {"share": 0}},
    }
    viaspace.run(keys, out=tmp_path / "run")
    found = viaspace.open_run(tmp_path / "run")
    assert abs(found.volume - 1) < 4 * found.volume_error
    assert abs(found.fraction - np.diff(stats.norm.cdf(np.log2([0.5, 5])))[0]) < 4 * found.fraction_error
    assert found.points["k"].mean() == pytest.approx(0.5, abs=0.04)
    assert "under the priors" in found.answer()
