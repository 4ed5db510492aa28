"""Between libsbml's formulas and the graph."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import libsbml

from viaspace.equations.graph import Node, Value, apply, folded, less, ordered, select, symbol, truth

TIME = symbol("(time)")  # no id can be spelled so
MOST_FACTORS = 20  # of a factorial that changes


class Untranslatable(Exception):
    """Its message names what the graph cannot express."""


def _over(value: Value) -> Value:
    return apply("div", 1.0, value)


def _sinh(x: Value) -> Value:
    return (apply("exp", x) - apply("exp", -x)) * 0.5


def _cosh(x: Value) -> Value:
    return (apply("exp", x) + apply("exp", -x)) * 0.5


def _asin(x: Value) -> Value:
    return apply("atan", apply("div", x, apply("sqrt", 1.0 - x * x)))


def _asinh(x: Value) -> Value:
    return select(less(x, 0.0), -1.0, 1.0) * apply("log", abs(x) + apply("sqrt", x * x + 1.0))


def _acosh(x: Value) -> Value:
    return apply("log", x + apply("sqrt", x * x - 1.0))


def _atanh(x: Value) -> Value:
    return 0.5 * apply("log", apply("div", 1.0 + x, 1.0 - x))


def _quotient(a: Value, b: Value) -> Value:
    ratio = apply("div", a, b)
    return select(less(ratio, 0.0), -apply("floor", -ratio), apply("floor", ratio))


def _factorial(x: Value) -> Value:
    whole = apply("floor", x)
    product = folded("mul", (select(less(whole, n), 1.0, float(n)) for n in range(2, MOST_FACTORS + 1)))
    return select(less(MOST_FACTORS, whole), math.nan, product)


def _piecewise(*parts: Value) -> Value:
    result = parts[-1] if len(parts) % 2 else math.nan
    for value, condition in list(zip(parts[::2], parts[1::2], strict=False))[::-1]:
        result = select(truth(condition), value, result)
    return result


def _chain(op: str, is_reversed: bool, *parts: Value) -> Value:
    return folded("and", (apply(op, *pair) for pair in pairwise(parts[::-1] if is_reversed else parts)), 1.0)


def _odd(*parts: Value) -> Value:
    result: Value = 0.0
    for part in parts:
        result = apply("not", apply("eq", result, truth(part)))
    return result


def _power(base: Value, exponent: Value) -> Value:
    return apply("exp", exponent) if base == math.e else apply("pow", base, exponent)


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "PLUS": lambda *parts: sum(parts, 0.0),
    "TIMES": lambda *parts: math.prod(parts, start=1.0),
    "MINUS": lambda a, b=None: -a if b is None else a - b,
    "DIVIDE": partial(apply, "div"),
    "POWER": _power,
    "FUNCTION_POWER": _power,
    "FUNCTION_ROOT": lambda *parts: apply("pow", parts[-1], _over(parts[0]) if parts[1:] else 0.5),
    "FUNCTION_LN": partial(apply, "log"),
    "FUNCTION_LOG": lambda *parts: apply(
        "div", apply("log", parts[-1]), apply("log", parts[0] if parts[1:] else 10.0)
    ),
    **{f"FUNCTION_{op.upper()}": partial(apply, op) for op in ("exp", "abs", "floor", "sin", "cos", "tanh")},
    "FUNCTION_CEILING": lambda x: -apply("floor", -x),
    "FUNCTION_FACTORIAL": _factorial,
    "FUNCTION_QUOTIENT": _quotient,
    "FUNCTION_REM": lambda a, b: a - b * _quotient(a, b),
    "FUNCTION_MIN": lambda *parts: folded("min", parts, math.inf),
    "FUNCTION_MAX": lambda *parts: folded("max", parts, -math.inf),
    "FUNCTION_PIECEWISE": _piecewise,
    "FUNCTION_TAN": lambda x: apply("div", apply("sin", x), apply("cos", x)),
    "FUNCTION_COT": lambda x: apply("div", apply("cos", x), apply("sin", x)),
    "FUNCTION_SEC": lambda x: _over(apply("cos", x)),
    "FUNCTION_CSC": lambda x: _over(apply("sin", x)),
    "FUNCTION_SINH": _sinh,
    "FUNCTION_COSH": _cosh,
    "FUNCTION_SECH": lambda x: _over(_cosh(x)),
    "FUNCTION_CSCH": lambda x: _over(_sinh(x)),
    "FUNCTION_COTH": lambda x: _over(apply("tanh", x)),
    "FUNCTION_ARCSIN": _asin,
    "FUNCTION_ARCCOS": lambda x: math.pi / 2 - _asin(x),
    "FUNCTION_ARCTAN": partial(apply, "atan"),
    "FUNCTION_ARCCSC": lambda x: _asin(_over(x)),
    "FUNCTION_ARCSEC": lambda x: math.pi / 2 - _asin(_over(x)),
    "FUNCTION_ARCCOT": lambda x: apply("atan", _over(x)),
    "FUNCTION_ARCSINH": _asinh,
    "FUNCTION_ARCCOSH": _acosh,
    "FUNCTION_ARCTANH": _atanh,
    "FUNCTION_ARCCSCH": lambda x: _asinh(_over(x)),
    "FUNCTION_ARCSECH": lambda x: _acosh(_over(x)),
    "FUNCTION_ARCCOTH": lambda x: _atanh(_over(x)),
    "RELATIONAL_LT": partial(_chain, "lt", False),
    "RELATIONAL_LEQ": partial(_chain, "le", False),
    "RELATIONAL_GT": partial(_chain, "lt", True),
    "RELATIONAL_GEQ": partial(_chain, "le", True),
    "RELATIONAL_EQ": partial(_chain, "eq", False),
    "RELATIONAL_NEQ": lambda a, b: apply("not", apply("eq", a, b)),
    "LOGICAL_AND": lambda *parts: folded("and", map(truth, parts), 1.0),
    "LOGICAL_OR": lambda *parts: folded("or", map(truth, parts)),
    "LOGICAL_XOR": _odd,
    "LOGICAL_NOT": lambda x: apply("not", truth(x)),
    "LOGICAL_IMPLIES": lambda a, b: apply("or", apply("not", truth(a)), truth(b)),
    "CONSTANT_TRUE": lambda: 1.0,
    "CONSTANT_FALSE": lambda: 0.0,
    "CONSTANT_PI": lambda: math.pi,
    "CONSTANT_E": lambda: math.e,
    "NAME_TIME": lambda: TIME,
}
_BY_TYPE = {getattr(libsbml, f"AST_{name}"): function for name, function in _FUNCTIONS.items()}
_TYPES = {
    "add": "PLUS", "sub": "MINUS", "neg": "MINUS", "mul": "TIMES", "div": "DIVIDE", "pow": "FUNCTION_POWER",
    "log": "FUNCTION_LN", "atan": "FUNCTION_ARCTAN", "lt": "RELATIONAL_LT", "le": "RELATIONAL_LEQ",
    "eq": "RELATIONAL_EQ", "and": "LOGICAL_AND", "or": "LOGICAL_OR", "not": "LOGICAL_NOT",
    "select": "FUNCTION_PIECEWISE",
}  # fmt: skip


def from_ast(formula: libsbml.ASTNode, meaning: Callable[[str], Value], call: Callable[..., Value]) -> Value:
    """`meaning` gives the value of a name, and `call` that of a function of the model's, or of rateOf."""
    nodes, pending = [], [formula]
    while pending:
        nodes.append((node := pending.pop(), count := node.getNumChildren()))
        pending += [node.getChild(index) for index in range(count)]
    stack: list[Value] = []
    for node, count in nodes[::-1]:
        kind, args = node.getType(), stack[len(stack) - count :]
        if kind == libsbml.AST_NAME:
            value = meaning(node.getName())
        elif kind in _BY_TYPE:
            try:
                value = _BY_TYPE[kind](*args)
            except (TypeError, IndexError):
                raise Untranslatable(f"'{node.getName()}' with {count} arguments") from None
        elif node.isNumber() or kind == libsbml.AST_NAME_AVOGADRO:
            value = float(node.getValue())
        elif kind in (libsbml.AST_FUNCTION, libsbml.AST_FUNCTION_RATE_OF):
            value = call(node.getName() if kind == libsbml.AST_FUNCTION else None, *args)
        else:
            raise Untranslatable(f"the function {node.getName()}()")
        stack[len(stack) - count :] = [value]
    return stack[0]


def to_ast(value: Value, numbers: Mapping[str, float]) -> libsbml.ASTNode:
    """For any level of SBML. The symbols in `numbers`, such as local parameters, become those numbers."""
    made: dict[Node, libsbml.ASTNode] = {}

    def copy(each: Value) -> libsbml.ASTNode:
        return made[each].deepCopy() if isinstance(each, Node) else _number(each)

    for node in ordered([value]):
        a = node.args
        if node is TIME:
            made[node] = _ast("NAME_TIME", name="time")
        elif node.op == "symbol":
            made[node] = _number(numbers[node.name]) if node.name in numbers else _ast("NAME", name=node.name)
        elif node.op in ("min", "max"):
            test = _ast("RELATIONAL_LT" if node.op == "min" else "RELATIONAL_GT", [copy(a[0]), copy(a[1])])
            made[node] = _ast("FUNCTION_PIECEWISE", [copy(a[0]), test, copy(a[1])])
        else:
            args = (a[1], a[0], a[2]) if node.op == "select" else (a[0], 0.5) if node.op == "sqrt" else a
            kind = _TYPES.get("pow" if node.op == "sqrt" else node.op, f"FUNCTION_{node.op.upper()}")
            made[node] = _ast(kind, [copy(each) for each in args])
    return copy(value)


def _number(value: float) -> libsbml.ASTNode:
    (node := _ast("REAL")).setValue(float(value))
    return node


def _ast(kind: str, children: Sequence[Any] = (), name: str | None = None) -> libsbml.ASTNode:
    node = libsbml.ASTNode(getattr(libsbml, f"AST_{kind}"))
    if name is not None:
        node.setName(name)
    for child in children:
        node.addChild(child)
    return node
