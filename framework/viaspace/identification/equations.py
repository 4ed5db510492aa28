"""Terms and structures: the right-hand sides of dx/dt, for a primary signal x and its drivers."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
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


DRIVERS = ("y", "z", *(f"y{number}" for number in range(3, 100)))
"""What a formula calls the first driver, the second, and so on."""
_WORD = r"\b[A-Za-z]\w*"


@dataclass(frozen=True)
class Term:
    """A formula in x, the drivers y, z, y3, ... and positive constants. A rate constant k multiplies it."""

    formula: str
    """Such as "y^2/(K + y^2)", from + - * / ^, exp, ln, sqrt and tanh."""
    scale: Any = None
    """What the constant K is compared with, such as "y^2". Its values over the data say where K is sought.

    For other or several constants, a dictionary by their names, such as {"Ka": "y", "Ki": "z"}.
    """
    type: int | None = None
    """The number of the term's type, by which users restrict it; 1 to 12 are those of Konopka (2011)."""
    r: int = 0
    """The order in x."""
    s: int = 0
    """The order in its first driver."""
    limits: tuple[tuple[str, float, float], ...] = ()
    """Coefficients by name, each with its lowest and highest value."""

    def __post_init__(self) -> None:
        if not isinstance(self.scale, str | None):
            object.__setattr__(self, "scale", tuple(dict(self.scale).items()) or None)
        object.__setattr__(self, "limits", tuple(map(tuple, self.limits)))
        variables = {"x", *DRIVERS, *_FUNCTIONS}
        if _names(self.formula) - variables != set(self.scales):
            raise UserError(
                f"The term '{self.formula}' needs a `scale` for exactly the constants that it holds. "
                "Its signals are called x, y, z, y3, y4 and so on."
            )
        for name, scale in self.scales.items():
            if name == "k" or name[-1].isdigit() or not variables.issuperset(_names(scale)):
                raise UserError(
                    f"In the term '{self.formula}', give '{name}' a scale that holds only signals, and a "
                    "name that is not k and ends in no digit."
                )

    @cached_property
    def scales(self) -> dict[str, str]:
        """The scale of each constant."""
        return {"K": self.scale} if isinstance(self.scale, str) else dict(self.scale or ())

    @property
    def coefficients(self) -> tuple[str, ...]:
        return ("k", *self.scales)

    @property
    def has_constant(self) -> bool:
        return self.scale is not None

    @cached_property
    def drivers(self) -> tuple[int, ...]:
        """The places of the drivers that it holds: 0 for y, 1 for z."""
        return tuple(place for place, name in enumerate(DRIVERS) if name in _names(self.formula))

    @property
    def is_driven(self) -> bool:
        return bool(self.drivers)

    def limit(self, name: str) -> tuple[float, float]:
        """The lowest and highest value of one of its `coefficients`."""
        given = [(low, high) for each, low, high in self.limits if each == name]
        return given[0] if given else (-np.inf if name == "k" else 0.0, np.inf)

    def __call__(self, x: ArrayLike, y: Any, K: Any = np.nan) -> Any:
        """The formula's value, in the shape of the arguments that it uses.

        Several drivers are a tuple, and so are several constants.
        """
        ys = _several(y)
        return self.function(len(ys))(x, *ys, *_several(K)[: len(self.scales)])

    def function(self, drivers: int) -> Callable[..., Any]:
        """The formula as a function of x, of so many drivers, and of each constant."""
        return _function(self.formula, ("x", *DRIVERS[:drivers], *self.scales))

    def scale_of(self, x: ArrayLike, y: Any, name: str | None = None) -> Any:
        """That of the first constant, or of the one that is named."""
        scale, ys = self.scales[name] if name else next(iter(self.scales.values()), "1"), _several(y)
        return _function(scale, ("x", *DRIVERS[: len(ys)]))(x, *ys)

    def written(self, k: str, names: Mapping[str, str]) -> str:
        """The term as text after its rate constant, with its signals and constants renamed."""
        text = re.sub(_WORD, lambda match: names.get(match[0], match[0]), self.formula)
        body = ast.parse(self.formula.replace("^", "**"), mode="eval").body
        if isinstance(body, ast.UnaryOp) or isinstance(getattr(body, "op", None), ast.Add | ast.Sub):
            return f"{k}*({text})"
        return k + text[1:] if self.formula == "1" or self.formula.startswith("1/") else f"{k}*{text}"


@dataclass(frozen=True)
class Structure:
    """dx/dt as a sum of terms."""

    terms: tuple[Term, ...]

    @property
    def coefficients(self) -> dict[str, tuple[int, int]]:
        """Each name, such as k1 or K2, with the place of its term and its place among that term's."""
        return {
            f"{name}{i + 1}": (i, place)
            for i, term in enumerate(self.terms)
            for place, name in enumerate(term.coefficients)
        }

    @property
    def parameter_count(self) -> int:
        return sum(1 + len(term.scales) for term in self.terms)

    @property
    def driver_count(self) -> int:
        return 1 + max((place for term in self.terms for place in term.drivers), default=0)

    def rate(self, x: ArrayLike, y: Any, k: Any, K: Any) -> Any:
        """dx/dt, for one k and one K for each term. Several drivers, or a term's constants, are a tuple."""
        return sum(k[i] * term(x, y, K[i]) for i, term in enumerate(self.terms))

    def __str__(self) -> str:
        return " + ".join(
            term.written(f"k{i}", {name: f"{name}{i}" for name in term.scales})
            for i, term in enumerate(self.terms, 1)
        )


def _several(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


@cache
def _function(formula: str, names: tuple[str, ...]) -> Callable[..., Any]:
    arguments = ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])
    tree = ast.fix_missing_locations(ast.Expression(ast.Lambda(arguments, _parsed(formula).body)))
    return eval(compile(tree, "<term>", "eval"), {"__builtins__": {}, **_FUNCTIONS})


@cache
def _names(formula: str) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(_parsed(formula)) if isinstance(node, ast.Name))


def _parsed(formula: str) -> ast.Expression:
    """Parse arithmetic and refuse all else, since formulas are also read from run folders."""
    try:
        tree = ast.parse(formula[:500].replace("^", "**"), mode="eval")
    except (SyntaxError, ValueError):
        tree = None
    if tree is None or len(formula) > 500 or not all(map(_is_arithmetic, ast.walk(tree))):
        raise UserError(
            f"The term '{formula[:80]}' is not a formula in signals and constants. "
            f"Use numbers, + - * / ^ and the functions {', '.join(_FUNCTIONS)}."
        )
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant):
            node.value = float(node.value)  # type: ignore[arg-type]  # a tower of integer powers never ends
    return tree


def _is_arithmetic(node: ast.AST) -> bool:
    if isinstance(node, ast.Name):
        return bool(re.fullmatch(_WORD, node.id))
    if isinstance(node, ast.Constant):
        return type(node.value) in (int, float)
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", None) in _FUNCTIONS and len(node.args) == 1
    return isinstance(node, _NODES)
