"""An enumerator yields the equations dx/dt that `identify` tries, for a primary x and a driver y."""

from collections.abc import Iterator

from pydantic import Field, PositiveInt

import viaspace
from viaspace.identification import Structure, Term


class Example(viaspace.StructureEnumerator[object, Structure]):
    """Hill activation or repression, with linear decay."""

    name = "example"
    steepest: PositiveInt = Field(4, description="The highest Hill coefficient.")

    def structures(self, subject: object) -> Iterator[Structure]:
        decay = Term("x", r=1)  # each term is multiplied by a fitted rate constant, of either sign
        for n in range(1, self.steepest + 1):
            for numerator in (f"y^{n}", "1"):
                yield Structure((Term(f"{numerator}/(K + y^{n})", scale=f"y^{n}", s=n), decay))
