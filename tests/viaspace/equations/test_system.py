import math

import libsbml
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viaspace import load_model
from viaspace.equations import TIME, Equations, find_switches, gradients, substituted, symbol, to_ast

X, Y = symbol("x"), symbol("y")
FORMULAS = {
    "x^y / (1 + x) - root(3, x * y)": lambda x, y: x**y / (1 + x) - (x * y) ** (1 / 3),
    "log(2, x) * exp(-y) + ln(x + y)": lambda x, y: math.log2(x) * math.exp(-y) + math.log(x + y),
    "tan(x / 3) + arcsin(y / 4) * cosh(x)": lambda x, y: math.tan(x / 3) + math.asin(y / 4) * math.cosh(x),
    "tanh(x - y) + arctan(x * y) + arcsinh(-x)": lambda x, y: (
        math.tanh(x - y) + math.atan(x * y) + math.asinh(-x)
    ),
    "rem(-7 * x, 100) + ceil(y / 10) * max(x, y + 5, 2)": lambda x, y: -7 * x + y + 5,
    "piecewise(x^2, 0 < x < 9 && !(y > 9), abs(y))": lambda x, y: x * x,
}


def equations(text):
    document = load_model(text).document()
    return Equations(document.getModel())


def at(formula, x, y):
    return substituted([formula], {X: x, Y: y})[0]


@pytest.mark.parametrize("text", FORMULAS)
def test_formulas_and_their_slopes_are_those_of_python(text):
    formula, truth = equations(f"z := {text}; x = 1; y = 1").values["z"], FORMULAS[text]
    written = libsbml.formulaToL3String(to_ast(formula, {}))
    again = equations(f"z := {written}; x = 1; y = 1").values["z"]
    slopes = gradients([formula], {X, Y})[0]

    @given(st.floats(0.1, 3), st.floats(0.1, 3))
    def check(x, y):
        h = 1e-6
        assert [at(formula, x, y), at(again, x, y)] == pytest.approx([truth(x, y)] * 2, abs=1e-11)
        expected = [truth(x + h, y) - truth(x - h, y), truth(x, y + h) - truth(x, y - h)]
        found = [2 * h * at(slopes[each], x, y) for each in (X, Y)]
        assert found == pytest.approx(expected, rel=1e-5, abs=1e-12)

    check()


def test_the_rate_of_a_concentration_allows_for_its_growing_compartment():
    read = equations("compartment c = 2; c' = 3; species x in c = 5; -> x; 7; z := rateOf(x)")
    assert substituted([read.values["z"]], read.initial({})) == [(7 - 5 * 3) / 2]


def switches(rate, more=""):
    read = equations(f"P' = {rate}; P = 0; x' = 1 - x; x = 0; K = 2; {more}")
    return [each.cell for each in find_switches(read, read.constants([]))]


@pytest.mark.parametrize(
    "rate",
    [
        "x^4 / (K^4 + x^4)",
        "exp(-K * time)",
        "1 + sin(time)",
        "max(x, 0)",
        "x / (K + x + sqrt((K - x)^2 + x))",
    ],
)
def test_a_smooth_or_plain_rate_has_no_switch(rate):
    assert switches(rate) == []


def test_a_fourier_series_has_few_switches():
    series = " + ".join(f"cos({n} * time + {n}) / {n}" for n in range(1, 31))
    assert switches(f"exp({series})") == []
    assert 0 < len(switches(f"exp(10 * ({series}))")) == len(switches(f"max(1, {series})")) <= 3


def test_a_timed_event_needs_no_switch():
    assert switches("x", "at (time > 3): P = 1") == []


@pytest.mark.parametrize(
    "rate",
    [
        "exp(-((time - 50) / 0.01)^2)",
        "1 / (1 + ((time - 50) * 1000)^2)",
        "piecewise(1, time^2 - 100 * time + 2499.99 < 0, 0)",
        "max(0, 1 - 100 * abs(time - 50))",
        "cos(pi * (time - 50) / 200)^1e8",
    ],
)
def test_some_switch_differs_on_the_two_sides_of_a_pulse(rate):
    cells = switches(rate)
    before, after = (substituted(cells, {TIME: time, symbol("K"): 2.0}) for time in (10.0, 90.0))
    assert before != after
