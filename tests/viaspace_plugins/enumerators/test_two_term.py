import pytest

from viaspace_plugins.enumerators import TwoTerm


@pytest.mark.parametrize(("order", "count"), [(1, 60), (2, 507)])
def test_the_published_counts(order, count):
    structures = list(TwoTerm(max_order=order).structures())
    assert len(structures) == len({frozenset(each.terms) for each in structures}) == count


def test_each_type_has_its_formula():
    x, y, K = 2.0, 3.0, 5.0
    terms = {t for s in TwoTerm().structures() for t in s.terms if t.r != 1 and t.s != 1}
    X, Y = x**2, y**2
    assert [term(x, y, K) for term in sorted(terms, key=lambda term: term.type)] == pytest.approx(
        [1, X, Y, X * Y] + [n / (K + X) for n in (1, X, Y, X * Y)] + [n / (K + Y) for n in (1, X, Y, X * Y)]
    )


def test_types_restrict_the_terms():
    assert len(list(TwoTerm(max_order=1, types=(1, 2, 3, 4)).structures())) == 5
