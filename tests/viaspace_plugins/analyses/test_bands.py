import numpy as np
import pytest

import viaspace
from viaspace.analyses import bands, findings


@pytest.fixture(scope="module")
def result(sources, tmp_path_factory):
    return viaspace.run(sources, out=tmp_path_factory.mktemp("bands") / "run")


def test_courses_match_the_closed_form_in_both_conditions(result):
    change = {"condition": {"c": 2.0, "X": 5.0}, "factors": {"a": 3.0, "second": 0.5}}
    found = bands(result, variables="X", until=2, times=5, points=300, **change)
    a, b = found.points.T[..., None]
    expected = [(a + b) * found.times, 5 + (3 * a + b / 2 + 2) * found.times]
    np.testing.assert_allclose(found.courses[..., 0], expected, rtol=1e-5, atol=1e-9)
    # On the triangle, a + b has the quantiles 2 - sqrt(1 - q).
    unchanged = found.final.iloc[0]
    np.testing.assert_allclose(
        unchanged[["5%", "median"]].tolist(), 2 * (2 - np.sqrt([0.95, 0.5])), atol=0.12
    )

    other = bands(result, variables="X", until=4, times=5, points=300, **change)
    np.testing.assert_allclose(other.courses[0], 2 * found.courses[0], rtol=1e-5, atol=1e-9)
    assert {"courses", found.settings["name"]} <= set(findings(result.folder))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"variables": ["x"]}, "Did you mean 'X'"), ({"condition": {"d": 1}}, "neither a reaction nor")],
)
def test_unknown_names_are_refused(result, options, message):
    with pytest.raises(viaspace.UserError, match=message):
        bands(result, **options)
