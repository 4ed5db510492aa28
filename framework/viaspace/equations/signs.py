"""What the form of a formula shows: its sign, and the states that grow only from themselves."""

import math
from collections.abc import Mapping

from viaspace.equations.graph import Node, Value, ordered, substituted, symbol
from viaspace.equations.system import Equations

REGROWING = 1e-60  # of its tolerance, for a state that can grow back; finer ones make CVODE stall


def tolerance_factors(equations: Equations, constants: Mapping[Node, Value]) -> dict[str, float]:
    """A factor on the absolute tolerance of each state that is made only in proportion to itself.

    A tumour or an infection can fall by many decades and return, and when it does depends on how far it fell.
    """
    rates = zip(equations.rates, substituted([*equations.rates.values()], constants), strict=True)
    return {name: REGROWING for name, rate in rates if _vanishes(rate, symbol(name)) and sign_of(rate) != -1}


def _vanishes(value: Value, state: Node) -> bool:
    """Whether it reads the state, and is 0 wherever that is."""
    zeros: set[Value] = {0.0, state}
    for node in (nodes := ordered([value])):
        are_zero = [each in zeros for each in node.args]
        if node.op in ("mul", "add", "sub", "min", "max", "select"):
            is_zero = any(are_zero) if node.op == "mul" else all(are_zero[-2:])
        else:
            is_zero = node.op in ("div", "neg", "pow", "abs", "sqrt", "tanh") and are_zero[0]
        if is_zero:
            zeros.add(node)
    return state in nodes and value in zeros


def sign_of(value: Value) -> float:
    """1 or -1 if its form shows that it never passes 0, given that symbols are positive; or else NaN."""
    signs: dict[Value, float] = {}

    def sign(each: Value) -> float:
        return signs[each] if isinstance(each, Node) else math.copysign(1.0, each)

    for node in ordered([value]):
        parts = [sign(each) for each in node.args]
        if node.op in ("mul", "div"):
            signs[node] = 1.0 if node.args[0] is node.args[1] else math.prod(parts)
        elif node.op in ("add", "sub"):
            signs[node] = parts[0] if parts[0] == parts[1] * (1 if node.op == "add" else -1) else math.nan
        elif node.op in ("neg", "tanh", "atan"):
            signs[node] = -parts[0] if node.op == "neg" else parts[0]
        elif node.op == "pow":
            signs[node] = 1.0 if parts[0] > 0 or node.args[1] == 2 else math.nan
        else:
            signs[node] = 1.0 if node.op in ("symbol", "exp", "abs", "sqrt") else math.nan
    return sign(value)
