import numpy as np
import pytest

import viaspace
from viaspace.model import Formula

A, B, TIME = np.array([1.0, 4.0]), np.array([2.0, 3.0]), np.array([0.5, 2.0])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    file = tmp_path_factory.mktemp("formulas") / "m.ant"
    file.write_text("J: A -> B; A\nA = 1; B = 0")
    return viaspace.load_model(file)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A - B - 1/2", A - B - 0.5),
        ("-A^2 + B**3 / A / 1e1", -(A**2) + B**3 / A / 10),
        ("sqrt(A) * ln(B) + log10(A) + log(2, B)", np.sqrt(A) * np.log(B) + np.log10(A) + np.log2(B)),
        ("max(A, B, 2.5) * exp(-time) + pi", np.array([2.5, 4]) * np.exp(-TIME) + np.pi),
    ],
)
def test_a_formula_is_its_arithmetic(model, text, expected):
    assert Formula(text, model)({"A": A, "B": B, "time": TIME}) == pytest.approx(expected)


@pytest.mark.parametrize("text", ["__import__('os')", "open(A)", "A +", "log(A)", "C", "A > B", "", "min(A)"])
def test_anything_else_is_refused(model, text):
    with pytest.raises(viaspace.UserError):
        Formula(text, model)
