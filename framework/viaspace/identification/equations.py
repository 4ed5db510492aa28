"""Terms and structures: the right-hand sides of dx/dt, for a primary signal x and a driver y."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from types import CodeType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from viaspace.errors import UserError

_FUNCTIONS = {"exp": np.exp, "ln": np.log, "sqrt": np.sqrt, "tanh": np.tanh}
_NODES = (
    ast.Expression,
    ast.BinOp,
    ast.UnaryOp,
    ast.Load,
    ast.Add,
    ast.Sub,
    ast.Mult,
    ast.Div,
    ast.Pow,
    ast.USub,
)


@dataclass(frozen=True)
class Term:
    """A formula in x, y and at most one positive constant K. A rate constant k multiplies it."""

    formula: str
    """Such as "y^2/(K + y^2)", from + - * / ^, exp, ln, sqrt and tanh."""
    scale: str | None = None
    """What K is compared with, such as "y^2". Its values over the data say where K is sought."""
    type: int | None = None
    """The number of the term's type, by which users restrict it; 1 to 12 are those of Konopka (2011)."""
    r: int = 0
    """The order in x."""
    s: int = 0
    """The order in y."""

    def __post_init__(self) -> None:
        if ("K" in _compiled(self.formula).co_names) != (self.scale is not None):
            raise UserError(f"The term '{self.formula}' needs a `scale` exactly if it holds K.")

    @property
    def has_constant(self) -> bool:
        return self.scale is not None

    @property
    def is_driven(self) -> bool:
        return "y" in _compiled(self.formula).co_names

    def __call__(self, x: ArrayLike, y: ArrayLike, K: ArrayLike = np.nan) -> Any:
        """The formula's value. It has the shape of the arguments that the formula uses."""
        return _evaluate(self.formula, x, y, K)

    def scale_of(self, x: ArrayLike, y: ArrayLike) -> Any:
        return _evaluate(self.scale or "1", x, y, np.nan)

    def written(self, k: str, names: Mapping[str, str]) -> str:
        """The term as text after its rate constant, with x, y and K renamed."""
        text = re.sub(r"\b[xyK]\b", lambda match: names.get(match[0], match[0]), self.formula)
        body = ast.parse(self.formula.replace("^", "**"), mode="eval").body
        if isinstance(body, ast.UnaryOp) or isinstance(getattr(body, "op", None), ast.Add | ast.Sub):
            return f"{k}*({text})"
        return k + text[1:] if self.formula == "1" or self.formula.startswith("1/") else f"{k}*{text}"


@dataclass(frozen=True)
class Structure:
    """dx/dt as a sum of terms."""

    terms: tuple[Term, ...]

    @property
    def parameter_count(self) -> int:
        return sum(1 + term.has_constant for term in self.terms)

    def rate(self, x: ArrayLike, y: ArrayLike, k: Any, K: Any) -> Any:
        """dx/dt, for one k and one K for each term."""
        return sum(k[i] * term(x, y, K[i]) for i, term in enumerate(self.terms))

    def __str__(self) -> str:
        return " + ".join(t.written(f"k{i}", {"K": f"K{i}"}) for i, t in enumerate(self.terms, 1))


def _evaluate(formula: str, x: ArrayLike, y: ArrayLike, K: ArrayLike) -> Any:
    return eval(_compiled(formula), _NAMESPACE, {"x": x, "y": y, "K": K})


_NAMESPACE = {"__builtins__": {}, **_FUNCTIONS}


@cache
def _compiled(formula: str) -> CodeType:
    """Compile arithmetic and refuse all else, since formulas are also read from run folders."""
    try:
        tree = ast.parse(formula[:500].replace("^", "**"), mode="eval")
    except (SyntaxError, ValueError):
        tree = None
    if tree is None or len(formula) > 500 or not all(map(_is_arithmetic, ast.walk(tree))):
        raise UserError(
            f"The term '{formula[:80]}' is not a formula in x, y and K. "
            f"Use numbers, + - * / ^ and the functions {', '.join(_FUNCTIONS)}."
        )
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant):
            node.value = float(node.value)  # type: ignore[arg-type]  # a tower of integer powers never ends
    return compile(tree, "<term>", "eval")


def _is_arithmetic(node: ast.AST) -> bool:
    if isinstance(node, ast.Name):
        return node.id in ("x", "y", "K", *_FUNCTIONS)
    if isinstance(node, ast.Constant):
        return type(node.value) in (int, float)
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", None) in _FUNCTIONS and len(node.args) == 1
    return isinstance(node, _NODES)
