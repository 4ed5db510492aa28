import numpy as np
import pytest

import viaspace

# It cycles for b > 1 + a², which holds in about half of a box of a factor 2 around these values.
BRUSSELATOR = """
species x, y; x' = a - (b + 1) * x + x^n * y; y' = b * x - x^n * y
x = 1; y = 1; a = 1; b = 2.4; n = 2; idle = 1
"""


def test_a_model_alone_is_swept_where_it_keeps_cycling(here):
    swept = viaspace.sweep(BRUSSELATOR, settings={"sweep.runs": 128, "sweep.points": 40}, executor=here)
    assert swept.box.names == ["a", "b"]
    np.testing.assert_allclose(10 ** ((swept.box.low + swept.box.high) / 2), [1, 2.4], rtol=1e-5)
    assert swept.kept_share > 0.6
    assert len(swept.training.points) == pytest.approx(128, rel=0.15)
    assert viaspace.metamodel(swept).mean_r2("classical") > 0.95


def test_a_chosen_range_can_be_amended_and_a_fixed_constant_stays_out(here):
    settings = {"parameters.k.range": [1, 5], "fixed.d": 2, "sweep.runs": 8}
    swept = viaspace.sweep(
        "-> P; k * g; P -> ; d * P; P = 0; k = 2; d = 1; g = 1", settings=settings, executor=here
    )
    assert {name: each.range for name, each in swept.box.parameters.items()} == {"k": (1, 5), "g": (0.5, 2)}


def test_vary_keeps_the_most_influential(here):
    study = {"model": "-> P; a + b; P -> ; P; P = 0; a = 1; b = 9", "vary": 1, "sweep": {"runs": 8}}
    assert viaspace.sweep(study, executor=here).box.names == ["b"]


def test_the_ranges_narrow_until_the_runs_can_be_predicted(here):
    """The rate swings a thousand times within a factor of 2, but only outside a factor of 1.3."""
    model = "x' = -x * (k + piecewise(0, abs(ln(k)) < ln(1.3), 0.5 * sin(5000 * k))); x = 1; k = 1"
    swept = viaspace.sweep(model, settings={"sweep.runs": 64, "sweep.until": 3}, executor=here)
    assert swept.box.parameters["k"].range == (0.8, 1.25)
