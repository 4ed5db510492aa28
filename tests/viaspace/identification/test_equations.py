import numpy as np
import pytest

from viaspace import UserError
from viaspace.identification import Structure, Term
from viaspace.identification.equivalence import families
from viaspace_plugins.enumerators import TwoTerm


@pytest.mark.parametrize("formula", ["__import__('os')", "x.real", "_x", "exp(x, y)", "[x]", "'x'", "x +"])
def test_a_formula_is_arithmetic_and_nothing_else(formula):
    with pytest.raises(UserError, match="not a formula"):
        Term(formula)


@pytest.mark.parametrize(
    ("formula", "scale"),
    [("y/(K + y)", None), ("y", "y"), ("w", None), ("y/(Ka + z)", "z"), ("k*y", {"k": "y"})],
)
def test_a_constant_needs_its_scale(formula, scale):
    with pytest.raises(UserError, match="scale"):
        Term(formula, scale)


def test_coefficients_have_names_and_there_may_be_several_drivers():
    structure = Structure((Term("x"), Term("y^n/(Ki + z*y3)", {"n": "1", "Ki": "z*y3"})))
    assert str(structure) == "k1*x + k2*y^n2/(Ki2 + z*y3)"
    assert (list(structure.coefficients), structure.driver_count) == (["k1", "k2", "n2", "Ki2"], 3)
    assert structure.rate(1.0, (2.0, 3.0, 4.0), [-1, 5], [np.nan, (3.0, 8.0)]) == pytest.approx(1)


@pytest.mark.parametrize("formula", ["1", "1/(K + y)", "x - y", "-x", "x*y^2/(K + y^2)", "1/x + y"])
def test_the_written_term_has_the_terms_value(formula):
    term = Term(formula, "y" if "K" in formula else None)
    text = term.written("7", {"x": "2", "y": "3", "K": "5"})
    assert eval(text.replace("^", "**")) == pytest.approx(7 * term(2.0, 3.0, 5.0))


def test_equivalent_structures_are_those_of_the_algebra():
    structures = list(TwoTerm(max_order=1).structures())
    types = [tuple(term.type for term in each.terms) for each in structures]

    def equivalent(with_background):
        return {(types[j], types[i]) for i, j in enumerate(families(structures, with_background)) if i != j}

    assert equivalent(False) == {((1, 9), (1, 11)), ((2, 10), (2, 12)), ((3, 7), (3, 8))}
    assert ((2, 9), (2, 11)) in equivalent(True)
