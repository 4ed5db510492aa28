"""The limits on a model's size and nesting, checked before libsbml or Antimony sees it.

Both parse by recursion in C++, where too much of either ends the process instead of raising.
"""

import re
from itertools import accumulate
from typing import BinaryIO
from xml.parsers import expat

from viaspace.errors import UserError

MAX_BYTES = 50_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_ELEMENTS = 500_000
MAX_DEPTH = 1000
MAX_TERMS = 1000  # compiling a sum of 2,000 takes 2 GB
MAX_SUMMED_DEPTH = 8_000_000  # libsbml copies an element once for each level above it


def read_limited(stream: BinaryIO, name: object) -> bytes:
    """Stop at the limit, whatever size a header claims."""
    if len(content := stream.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise beyond(name, f"{MAX_BYTES // 10**6} MB")
    return content


def beyond(name: object, limit: str) -> UserError:
    return UserError(f"'{name}' is beyond the limit of {limit}. Check that it is the file you meant.")


def xml_root(text: str, name: object) -> str:
    """The name of the root element of well-formed XML within the limits."""
    if re.search(r"<(!doctype\s+html|html)[\s>]", text[:2000].partition("<sbml")[0], re.IGNORECASE):
        raise UserError(f"'{name}' is an HTML page, not a model. Download the SBML file itself.")
    scan = _Scan(name)
    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = scan.open, scan.close
    parser.EntityDeclHandler = parser.AttlistDeclHandler = scan.refuse_declaration
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise UserError(
            f"'{name}' is broken XML (line {error.lineno}: {expat.ErrorString(error.code)}). "
            "Repair it, or export it again."
        ) from None
    return scan.root


def check_antimony(text: str, name: object) -> None:
    code = re.sub(r'(#|//).*|"[^"\n]*"', "", text)
    nesting = max(accumulate(1 if mark == "(" else -1 for mark in re.findall("[()]", code)), default=0)
    operators = max(len(re.findall(r"[-+*/^,!&|]", statement)) for statement in re.split("[;\n]", code))
    if nesting > MAX_DEPTH or operators > 2 * MAX_TERMS:
        raise beyond(name, f"{MAX_DEPTH:,} levels of nesting or {MAX_TERMS:,} terms in a formula")


class _Scan:
    def __init__(self, name: object) -> None:
        self.name, self.root, self.elements, self.summed_depth = name, "", 0, 0
        self.terms: list[int] = []
        """For each open element: how many terms it has so far if it applies an operator, or else -1."""

    def open(self, tag: str, attributes: object) -> None:
        tag = tag.rpartition(":")[2]
        self.root = self.root or tag
        if self.terms and self.terms[-1] >= 0:  # libsbml nests a long sum pair by pair
            self.terms[-1] += 1
            self._require(self.terms[-1] - 1, MAX_TERMS, "terms in a formula")
            self.summed_depth += self.terms[-1]
        self.terms.append(0 if tag == "apply" else -1)
        self.elements, self.summed_depth = self.elements + 1, self.summed_depth + len(self.terms)
        self._require(self.elements, MAX_ELEMENTS, "XML elements")
        self._require(len(self.terms), MAX_DEPTH, "levels of nesting")
        self._require(self.summed_depth, MAX_SUMMED_DEPTH, "levels of nesting, summed over its elements")

    def close(self, tag: str) -> None:
        self.terms.pop()

    def _require(self, count: int, limit: int, unit: str) -> None:
        if count > limit:
            raise beyond(self.name, f"{limit:,} {unit}")

    def refuse_declaration(self, *declaration: object) -> None:
        raise UserError(
            f"'{self.name}' declares XML entities or default attributes, which can expand without limit "
            "and which SBML never needs. Remove its DOCTYPE."
        )
