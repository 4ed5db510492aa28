"""The class of equations of Konopka (2011), Table 1."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import Annotated

from pydantic import Field

from viaspace.identification import Structure, StructureEnumerator, Term

# Each type's formula and the scale of its K, with X for x^r and Y for y^s.
TYPES = {
    1: ("1", None),
    2: ("X", None),
    3: ("Y", None),
    4: ("X*Y", None),
    5: ("1/(K + X)", "X"),
    6: ("X/(K + X)", "X"),
    7: ("Y/(K + X)", "X"),
    8: ("X*Y/(K + X)", "X"),
    9: ("1/(K + Y)", "Y"),
    10: ("X/(K + Y)", "Y"),
    11: ("Y/(K + Y)", "Y"),
    12: ("X*Y/(K + Y)", "Y"),
}


class TwoTerm(StructureEnumerator[object, Structure]):
    """Every sum of two mass-action or saturating terms that holds the driver."""

    name = "two-term"
    max_order: int = Field(
        2, ge=1, le=3, description="The highest power of a signal: 60 or 507 structures at 1 or 2."
    )
    types: tuple[Annotated[int, Field(ge=1, le=12)], ...] = Field(
        tuple(TYPES), description="The types of term to use."
    )

    def structures(self, subject: object = None) -> Iterator[Structure]:
        for terms in combinations(self._terms(), 2):
            if any(term.is_driven for term in terms):
                yield Structure(terms)

    def _terms(self) -> Iterator[Term]:
        orders = range(1, self.max_order + 1)
        for number in sorted(set(self.types)):
            formula, scale = TYPES[number]
            for r, s in product(orders if "X" in formula else [0], orders if "Y" in formula else [0]):
                powers = str.maketrans({"X": "x" if r == 1 else f"x^{r}", "Y": "y" if s == 1 else f"y^{s}"})
                yield Term(formula.translate(powers), scale and scale.translate(powers), number, r, s)
