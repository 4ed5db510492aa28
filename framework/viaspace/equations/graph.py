"""Arithmetic as a graph. Formulas are written with ordinary operators, and equal ones are one node.

Numbers stay Python floats and are worked out at once. True is 1 and false is 0.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import numpy as np

OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "neg": np.negative,
    "pow": np.power, "exp": np.exp, "log": np.log, "sqrt": np.sqrt, "abs": np.abs, "floor": np.floor,
    "sin": np.sin, "cos": np.cos, "tanh": np.tanh, "atan": np.arctan, "min": np.minimum, "max": np.maximum,
    "lt": np.less, "le": np.less_equal, "eq": np.equal, "and": np.logical_and, "or": np.logical_or,
    "not": np.logical_not, "select": np.where,
}  # fmt: skip
RELATIONS = frozenset({"lt", "le", "eq"})
JUMPS = RELATIONS | {"floor"}
TRUTHS = RELATIONS | {"and", "or", "not"}


class Node:
    """An operation on `args`, or a leaf: the operation "symbol" with a `name`."""

    __slots__ = ("__weakref__", "args", "name", "op")
    _made: ClassVar[WeakValueDictionary[tuple[Any, ...], Node]] = WeakValueDictionary()
    __array_ufunc__ = None  # so that a NumPy number leaves the operator to the node
    op: str
    args: tuple[Value, ...]
    name: Any

    def __new__(cls, op: str, args: tuple[Value, ...] = (), name: Hashable = None) -> Node:
        if (node := cls._made.get(key := (op, args, name))) is None:
            node = cls._made[key] = object.__new__(cls)
            node.op, node.args, node.name = op, args, name
        return node

    def __repr__(self) -> str:
        return str(self.name) if self.op == "symbol" else f"{self.op}{self.args}"

    def __add__(self, other: Value) -> Value:
        return apply("add", self, other)

    def __sub__(self, other: Value) -> Value:
        return apply("sub", self, other)

    def __rsub__(self, other: Value) -> Value:
        return apply("sub", other, self)

    def __mul__(self, other: Value) -> Value:
        return apply("mul", self, other)

    def __truediv__(self, other: Value) -> Value:
        return apply("div", self, other)

    def __rtruediv__(self, other: Value) -> Value:
        return apply("div", other, self)

    def __neg__(self) -> Value:
        return apply("neg", self)

    def __abs__(self) -> Value:
        return apply("abs", self)

    __radd__, __rmul__ = __add__, __mul__


Value = Node | float


def symbol(name: Hashable) -> Node:
    return Node("symbol", (), name)


def apply(op: str, *args: Value) -> Value:
    """The operation on these values, simplified where the answer is plain."""
    a, b = args[0], args[-1]
    if op == "select":
        if not isinstance(a, Node):
            return args[1] if a else b
        return b if args[1] == b else Node(op, args)
    if not isinstance(a, Node) and not isinstance(b, Node):
        with np.errstate(all="ignore"):
            return float(OPERATIONS[op](*np.array(args, float)))
    if op in ("add", "mul", "and", "or") and not isinstance(a, Node):
        a, b = args = b, a
    if not isinstance(b, Node):
        if (b == 0 and op in ("add", "sub", "or")) or (b == 1 and op in ("mul", "div", "pow", "and")):
            return a
        if (b == 0 and op in ("mul", "and", "pow")) or (b == 1 and op == "or"):
            return float(op in ("pow", "or"))
        if b == -1 and op == "mul":
            return -a
    elif b.op == "neg" and op in ("add", "sub", "neg"):
        return b.args[0] if op == "neg" else apply("sub" if op == "add" else "add", a, b.args[0])
    elif op == "add" and isinstance(a, Node) and a.op == "neg":
        return apply("sub", b, a.args[0])
    elif a == 0 and op == "sub":
        return -b
    return Node(op, args)


def select(condition: Value, then: Value, otherwise: Value) -> Value:
    return apply("select", condition, then, otherwise)


def less(a: Value, b: Value) -> Value:
    return apply("lt", a, b)


def at_most(a: Value, b: Value) -> Value:
    return apply("le", a, b)


def truth(value: Value) -> Value:
    """1 for anything but 0."""
    is_truth = isinstance(value, Node) and value.op in TRUTHS
    return value if is_truth else apply("not", apply("eq", value, 0.0))


def clipped(value: Value, low: Value, high: Value) -> Value:
    return apply("min", apply("max", value, low), high)


def folded(op: str, values: Iterable[Value], empty: float = 0.0) -> Value:
    """Many values joined by one operation, in pairs, so that a long sum is no long chain."""
    values = list(values) or [empty]
    while len(values) > 1:
        pairs = [apply(op, a, b) for a, b in zip(values[::2], values[1::2], strict=False)]
        values = pairs + values[2 * len(pairs) :]
    return values[0]


def ordered(roots: Iterable[Value], opaque: Collection[str] = ()) -> list[Node]:
    """Every node, each after its arguments. Those of an `opaque` operation are left out."""
    done: dict[Node, None] = {}
    pending = [root for root in roots if isinstance(root, Node)][::-1]
    while pending:
        node = pending[-1]
        args = () if node in done or node.op in opaque else node.args
        if waiting := [each for each in args[::-1] if isinstance(each, Node) and each not in done]:
            pending += waiting
        else:
            done[pending.pop()] = None
    return list(done)


def dependents(roots: Iterable[Value], leaves: Collection[Value], opaque: Collection[str] = ()) -> set[Value]:
    """The nodes that read any of `leaves`, other than through an `opaque` operation."""
    found: set[Value] = set()
    for node in ordered(roots):
        if node in leaves or (node.op not in opaque and not found.isdisjoint(node.args)):
            found.add(node)
    return found


def substituted(roots: Sequence[Value], values: Mapping[Node, Value]) -> list[Value]:
    """The formulas with these nodes replaced."""
    new: dict[Any, Value] = {}
    for node in ordered(roots):
        if node in values:
            new[node] = values[node]
        elif not new.keys().isdisjoint(node.args):
            new[node] = apply(node.op, *(new.get(each, each) for each in node.args))
    return [new.get(root, root) for root in roots]


def resolve(wanted: list[Node], definition: Callable[[Node], Value | None], known: dict[Node, Value]) -> None:
    """Enter in `known` the wanted symbols' definitions, with those of the symbols in them written out.

    It raises `graphlib.CycleError` if a symbol is defined by itself.
    """
    formulas: dict[Node, Value] = {}
    needs: dict[Node, list[Node]] = {}
    while wanted:
        node = wanted.pop()
        if node not in known and node not in formulas and (formula := definition(node)) is not None:
            formulas[node] = formula
            needs[node] = [each for each in ordered([formula]) if each.op == "symbol"]
            wanted += needs[node]
    for node in TopologicalSorter(needs).static_order():
        if node in formulas:
            known[node] = substituted([formulas[node]], known)[0]


def gradients(roots: Sequence[Value], variables: Collection[Node]) -> list[dict[Node, Value]]:
    """Each formula's derivatives by the variables that it reads. A jump has none."""
    found: dict[Value, dict[Node, Value]] = {}
    for node in ordered(roots, JUMPS):
        if node in variables:
            found[node] = {node: 1.0}
        elif node.op not in JUMPS and not found.keys().isdisjoint(node.args):
            inner = [found.get(each, {}) for each in node.args]
            if node.op in ("add", "sub") and inner[0].keys().isdisjoint(inner[1]):
                found[node] = inner[0] | {v: d if node.op == "add" else -d for v, d in inner[1].items()}
            else:
                read = dict.fromkeys(variable for each in inner for variable in each)
                found[node] = {v: _chained(node, [each.get(v, 0.0) for each in inner]) for v in read}
    return [found.get(root, {}) for root in roots]


def _chained(node: Node, slopes: list[Value]) -> Value:
    """The node's derivative from those of its arguments."""
    a, b, da, db = node.args[0], node.args[-1], slopes[0], slopes[-1]
    match node.op:
        case "add" | "sub":
            return apply(node.op, da, db)
        case "neg":
            return -da
        case "mul":
            return da * (a + a) if a is b else da * b + a * db
        case "div":
            return (da - node * db) * (node if a == 1 else apply("div", 1.0, b))
        case "pow" if not isinstance(b, Node) and float(b).is_integer():
            return da * (b * apply("pow", a, b - 1))
        case "pow":  # the tiny number keeps it 0, not NaN, at a base of 0
            by_exponent = db * apply("log", apply("max", a, 1e-300))
            return node * by_exponent + da * (b * node * apply("div", 1.0, a + 1e-300))
        case "exp":
            return node * da
        case "log":
            return da * apply("div", 1.0, a)
        case "sqrt":
            return da * select(less(0.0, a), 0.5 / node, 0.0)
        case "abs":
            return select(less(a, 0.0), -da, da)
        case "sin":
            return da * apply("cos", a)
        case "cos":
            return -da * apply("sin", a)
        case "tanh":
            return da * (1.0 - node * node)
        case "atan":
            return da * apply("div", 1.0, 1.0 + a * a)
        case "min" | "max":
            return select(at_most(a, b) if node.op == "min" else at_most(b, a), da, db)
        case "select":
            return select(a, slopes[1], db)
    return 0.0
