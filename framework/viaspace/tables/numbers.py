"""Numbers as they are typed: decimal points or commas, grouped thousands, and the spellings of a gap."""

import math
import re
from collections.abc import Iterable
from typing import Literal

from viaspace.errors import UserError

Decimal = Literal["point", "comma"]

_GAPS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "none", "nd", "n.d.", "missing", "-", "--", "–", "—", ".", "?"}
    | {"#n/a", "#na", "#nv", "#div/0!", "#value!", "#num!", "#null!", "#ref!", "<na>"}
)
_SPACES = " \u00a0\u202f\u2009'’"


def _pattern(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+)"
    return re.compile(rf"[-+−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+−]?\d+)?")


_PATTERNS = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}
_PLAIN = {
    "point": str.maketrans("−", "-", "," + _SPACES),
    "comma": str.maketrans("−,", "-.", "." + _SPACES),
}


def is_gap(cell: str) -> bool:
    return cell.lower() in _GAPS


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return any(pattern.fullmatch(cell) for pattern in _PATTERNS.values())


def to_number(cell: str, decimal: Decimal) -> float | None:
    """Return the cell's finite value, NaN for a gap, and None for anything else."""
    if _PATTERNS[decimal].fullmatch(cell):
        value = float(cell.translate(_PLAIN[decimal]))
        return value if math.isfinite(value) else None
    return math.nan if is_gap(cell) else None


def decimal_mark(cells: Iterable[str], source: str) -> Decimal:
    """Tell the decimal mark from the first number that can be read in only one way."""
    doubtful = None
    for cell in cells:
        if "," not in cell and "." not in cell:
            continue
        point, comma = (bool(pattern.fullmatch(cell)) for pattern in _PATTERNS.values())
        if point != comma:
            return "point" if point else "comma"
        if point and "," in cell:
            doubtful = cell
    if doubtful:
        raise UserError(
            f"In {source}, the comma of '{doubtful}' may mark decimals or thousands. "
            "Give --decimal comma or --decimal point."
        )
    return "point"
