"""The class of equations of Konopka (2011), Table 1, and its extension to two drivers."""

from collections.abc import Iterator
from itertools import chain, combinations, permutations, product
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
# Production by one driver that another represses, with Z for z^s.
REPRESSED = {13: ("Y/(Ki + Z)", {"Ki": "Z"}), 14: ("Y/(K + Y)/(Ki + Z)", {"K": "Y", "Ki": "Z"})}
DECAYS = (2, 6)  # the types that go with them


class TwoTerm(StructureEnumerator[object, Structure]):
    """Every sum of two mass-action or saturating terms that holds the driver, or each of two drivers."""

    name = "two-term"
    max_order: int = Field(
        2, ge=1, le=3, description="The highest power of a signal: 60 or 507 structures at 1 or 2."
    )
    max_drivers: int = Field(
        1, ge=1, le=2, description="With 2, there are 72 or 964 more structures for each two drivers."
    )
    types: tuple[Annotated[int, Field(ge=1, le=14)], ...] = Field(
        (*TYPES, *REPRESSED), description="The types of term to use."
    )

    def structures(self, subject: object = None) -> Iterator[Structure]:
        for terms in combinations(self._terms("y"), 2):
            if any(term.is_driven for term in terms):
                yield Structure(terms)
        if self.max_drivers == 2:
            driven = ([term for term in self._terms(driver) if term.is_driven] for driver in "yz")
            decays = [term for term in self._terms("y") if term.type in DECAYS]
            yield from map(Structure, chain(product(*driven), product(decays, self._repressed())))

    def _terms(self, driver: str) -> Iterator[Term]:
        orders = range(1, self.max_order + 1)
        for number in sorted(TYPES.keys() & self.types):
            formula, scale = TYPES[number]
            for r, s in product(orders if "X" in formula else [0], orders if "Y" in formula else [0]):
                powers = str.maketrans({"X": _power("x", r), "Y": _power(driver, s)})
                yield Term(formula.translate(powers), scale and scale.translate(powers), number, r, s)

    def _repressed(self) -> Iterator[Term]:
        orders = range(1, self.max_order + 1)
        for number, (y, z), s, t in product(
            sorted(REPRESSED.keys() & self.types), permutations("yz"), orders, orders
        ):
            (formula, scales), powers = (
                REPRESSED[number],
                str.maketrans({"Y": _power(y, s), "Z": _power(z, t)}),
            )
            scales = {name: scale.translate(powers) for name, scale in scales.items()}
            yield Term(formula.translate(powers), scales, number, 0, s)


def _power(signal: str, order: int) -> str:
    return signal if order == 1 else f"{signal}^{order}"
