"""The formulas of a PEtab problem as functions of arrays. Workers need neither petab nor sympy for those."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import sympy

from viaspace_plugins.costs.fitting.observation import Applied


def replaced(expression: sympy.Basic, meanings: Mapping[str, sympy.Basic]) -> sympy.Basic:
    """By name, as the library's symbols differ in their assumptions."""
    found = {each: meanings[each.name] for each in _symbols(expression) if each.name in meanings}
    return expression.xreplace(found) if found else expression


def applied(expression: sympy.Basic, given: Mapping[str, Any]) -> Applied:
    """With what is `given` in place of some names: numbers, other names, or formulas."""
    formulas = {name: each for name, each in given.items() if getattr(each, "args", None)}
    function, names = _compiled(replaced(expression, formulas))
    arguments = [each if each in formulas else given.get(each, each) for each in names]
    return Applied(function, tuple(each if isinstance(each, str) else _plain(each) for each in arguments))


def _plain(cell: Any) -> str | float:
    return cell.name if isinstance(cell, sympy.Symbol) else float(cell)


@cache
def _symbols(expression: sympy.Basic) -> list[sympy.Symbol]:
    return list(dict.fromkeys(each for each in sympy.preorder_traversal(expression) if each.is_Symbol))


@cache
def _compiled(expression: sympy.Basic) -> tuple[Any, list[Any]]:
    if expression.is_Number:
        return _function(sympy.Symbol("x0", real=True), 1), [float(expression)]
    symbols = _symbols(expression)
    plain = sympy.symbols(f"x:{len(symbols)}", real=True)  # no name of the user's reaches the code
    renamed = expression.xreplace(dict(zip(symbols, plain, strict=True)))
    return _function(renamed, len(plain)), [symbol.name for symbol in symbols]


@cache
def _function(expression: sympy.Expr, arguments: int) -> Any:
    """Formulas of one form share a function, and so are worked out together."""
    return sympy.lambdify(sympy.symbols(f"x:{arguments}", real=True), expression, "numpy")
