"""Rewrites rate laws so that what depends only on parameters is worked out once for each run."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from viaspace.equations import JUMPS, Node, Value, apply, dependents, ordered, substituted


class _Product(NamedTuple):
    number: float
    constant: Value
    """Of parameters."""
    variable: Value

    def value(self) -> Value:
        product = self.constant * abs(self.number) * self.variable
        return -product if self.number < 0 else product


def factored(formulas: Sequence[Value], parameters: Collection[Node]) -> list[Value]:
    """With the constant factors of each product gathered, and with one division for each denominator.

    What decides a jump keeps its rounding.
    """
    changing = _changing(formulas, parameters)
    products: dict[Value, _Product] = {}

    def product(value: Value) -> _Product:
        return products[value] if isinstance(value, Node) else _Product(value, 1.0, 1.0)

    for node in ordered(formulas, JUMPS):
        if node not in changing:
            products[node] = _Product(1.0, node, 1.0)
        elif node.op == "symbol" or node.op in JUMPS:
            products[node] = _Product(1.0, 1.0, node)
        elif node.op in ("mul", "div", "neg"):
            a, b = product(node.args[0]), product(-1.0 if node.op == "neg" else node.args[1])
            if node.op == "div":
                b = _Product(*(apply("div", 1.0, each) for each in b))  # type: ignore[arg-type]
            products[node] = _Product(a.number * b.number, a.constant * b.constant, a.variable * b.variable)
        else:
            products[node] = _Product(1.0, 1.0, apply(node.op, *(product(x).value() for x in node.args)))
    return [product(formula).value() for formula in formulas]


def invariants(formulas: Sequence[Value], parameters: Collection[Node]) -> list[Node]:
    """The largest parts that depend only on parameters."""
    changing = _changing(formulas, parameters)
    parts = [*(each for node in ordered(formulas) if node in changing for each in node.args), *formulas]
    return [each for each in dict.fromkeys(parts) if isinstance(each, Node) and each not in changing]


def with_roots_of_noise(formulas: Sequence[Value]) -> tuple[list[Value], list[Node]]:
    """Formulas in which a broken power of a sum or product of symbols is 0 where that is negative.

    A solver's stages dip below 0 where a species has run out. Also gives those symbols, which have to be
    watched instead.
    """
    signed: set[Value] = set()
    bases: list[Value] = []
    powers: dict[Node, Value] = {}
    for node in ordered(formulas):
        numbers = [each for each in node.args if not isinstance(each, Node)]
        is_plain = node.op in ("symbol", "add", "mul", "div", "pow") and min(numbers, default=0.0) >= 0
        if node.op != "exp" and not (is_plain and signed.isdisjoint(node.args)):
            signed.add(node)
        if node.op == "pow" and node.args[0] not in signed and not _is_whole(node.args[1]):
            bases.append(node.args[0])
            base, exponent = substituted(node.args, powers)
            powers[node] = apply("pow", apply("max", base, 0.0) if isinstance(base, Node) else base, exponent)
    return substituted(formulas, powers), [node for node in ordered(bases, {"exp"}) if node.op == "symbol"]


def _is_whole(value: Value) -> bool:
    return not isinstance(value, Node) and float(value).is_integer()


def _changing(formulas: Sequence[Value], parameters: Collection[Node]) -> set[Value]:
    others = {node for node in ordered(formulas) if node.op == "symbol" and node not in parameters}
    return dependents(formulas, others)
