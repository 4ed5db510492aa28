"""exp, log, powers and sines as plain arithmetic, as LLVM would call the C library once for each lane.

They are right to about 1e-13.
"""

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

from viaspace.equations import Node, Value, apply, clipped, less, ordered, select

ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which the last bits then hold
LARGEST_EXPONENT = 700.0
LONGEST_PRODUCT = 64


def written_out(formulas: Sequence[Value]) -> list[Value]:
    new: dict[Any, Value] = {}
    for node in ordered(formulas):
        if node.op in _FUNCTIONS or not new.keys().isdisjoint(node.args):
            args = tuple(new.get(each, each) for each in node.args)
            new[node] = _FUNCTIONS[node.op](*args) if node.op in _FUNCTIONS else Node(node.op, args)
    return [new.get(formula, formula) for formula in formulas]


def exp(x: Value) -> Value:
    inside = clipped(x, -LARGEST_EXPONENT, LARGEST_EXPONENT)
    shifted = inside * (1 / math.log(2)) + (ROUNDER + 1023)
    rest = inside - (shifted - (ROUNDER + 1023)) * math.log(2)
    series = _polynomial(rest, [1 / math.factorial(n) for n in range(11)])
    return select(less(x, -LARGEST_EXPONENT), 0.0, series * Node("bits<<", (shifted, 52.0)))


def log(x: Value) -> Value:
    """x is 2^n times a number within a factor of sqrt(2) of 1."""
    lowest = math.sqrt(0.5)
    moved = Node("bits+", (x, _with_bits(_bits(1.0) - _bits(lowest))))
    exponent = Node("bits|", (Node("bits>>", (moved, 52.0)), 2.0**52)) - (2.0**52 + 1023)
    fraction = Node("bits+", (Node("bits&", (moved, _with_bits(2**52 - 1))), lowest))
    ratio = (fraction - 1.0) / (fraction + 1.0)
    value = ratio * _polynomial(ratio * ratio, [2 / n for n in range(1, 17, 2)]) + exponent * math.log(2)
    return select(less(0.0, x), value, select(apply("eq", x, 0.0), -math.inf, math.nan))


def power(base: Value, exponent: Value) -> Value:
    if not isinstance(base, Node):
        return exp(exponent * apply("log", base))
    if isinstance(exponent, Node) or not (2.0 * exponent).is_integer() or abs(exponent) > LONGEST_PRODUCT:
        return exp(exponent * log(base))
    if exponent < 0:
        return apply("div", 1.0, power(base, -exponent))
    if exponent % 1:
        return power(base, exponent - 0.5) * apply("sqrt", base)
    if exponent < 2:
        return base if exponent else 1.0
    half = power(base, exponent // 2)
    return half * half * (base if exponent % 2 else 1.0)


def sin(x: Value) -> Value:
    shifted = x * (1 / math.pi) + ROUNDER
    turns = shifted - ROUNDER
    rest = x - turns * math.pi - turns * math.sin(math.pi)  # which is what math.pi lacks of pi
    series = rest * _polynomial(rest * rest, [(-1) ** n / math.factorial(2 * n + 1) for n in range(10)])
    return Node("bits^", (series, Node("bits<<", (shifted, 63.0))))


def tanh(x: Value) -> Value:
    return select(less(abs(x), 1e-3), x - x * x * x * (1 / 3), 1.0 - 2.0 / (exp(2.0 * x) + 1.0))


def rough_inverse_tenth_root(x: Value) -> Value:
    """A double's bits are nearly its logarithm, and a tenth is nearly 1/16 + 1/32 + 1/128."""
    shifts = (4, 5, 7)
    result: Value = _with_bits(_bits(1.0) + sum(_bits(1.0) >> shift for shift in shifts))
    for shift in shifts:
        result = Node("bits-", (result, Node("bits>>", (abs(x), float(shift)))))
    return result


def _polynomial(x: Value, coefficients: Sequence[Value]) -> Value:
    """By Estrin's scheme, whose steps do not wait for each other."""
    while len(coefficients) > 1:
        pairs = [a + b * x for a, b in zip(coefficients[::2], coefficients[1::2], strict=False)]
        coefficients, x = [*pairs, *coefficients[2 * len(pairs) :]], x * x
    return coefficients[0]


def _bits(number: float) -> int:
    return struct.unpack("q", struct.pack("d", number))[0]


def _with_bits(bits: int) -> float:
    return struct.unpack("d", struct.pack("q", bits))[0]


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "exp": exp,
    "log": log,
    "pow": power,
    "sin": sin,
    "cos": lambda x: sin(x + math.pi / 2),
    "tanh": tanh,
}
