"""A user's formula of a model's variables, such as an observable, evaluated on arrays."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import libsbml
import numpy as np

from viaspace.errors import SimulationFailed, UserError, listing
from viaspace.model.model import Model

TIME = "time"
MOST_CHARACTERS = 10_000
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power, "power": np.power,
    "exp": np.exp, "ln": np.log, "log": lambda base, x: np.log(x) / np.log(base),
    "root": lambda degree, x: np.power(x, 1 / degree), "abs": np.abs, "min": np.minimum, "max": np.maximum,
    "sin": np.sin, "cos": np.cos, "tanh": np.tanh,
}  # fmt: skip
_OFFERED = ("exp", "ln", "log10", "sqrt", "abs", "min", "max", "sin", "cos", "tanh")
_CONSTANTS = {libsbml.AST_CONSTANT_PI: np.pi, libsbml.AST_CONSTANT_E: np.e}


class Formula:
    """Arithmetic on species, parameters, compartments, reaction rates and `time`. It can run no code."""

    def __init__(self, text: str, model: Model) -> None:
        self.text = text
        self._steps: list[float | str | tuple[str, int]] = [text]  # in postfix order
        if text not in model.quantities:
            self._steps = _postfix(text, model)
        names = dict.fromkeys(step for step in self._steps if isinstance(step, str))
        self.names = [name for name in names if name != TIME or TIME in model.quantities]
        """What it reads from the model."""
        for name in self.names:
            model.selection(name)

    def __call__(self, values: Mapping[str, Any]) -> Any:
        """Its value, from those of its `names` and of `time`."""
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self._steps:
                if not isinstance(step, tuple):
                    stack.append(values[step] if isinstance(step, str) else step)
                    continue
                function, arguments = _FUNCTIONS[step[0]], stack[-step[1] :]
                if step[1] > 1:
                    result = reduce(function, arguments)
                else:
                    result = np.negative(arguments[0]) if step[0] == "-" else function(arguments[0])
                stack[-step[1] :] = [result]
        return stack[0]

    def finite(self, values: Mapping[str, Any]) -> Any:
        if not np.isfinite(result := self(values)).all():
            raise SimulationFailed(f"'{self.text}' is not a finite number.")
        return result


def _postfix(text: str, model: Model) -> list[float | str | tuple[str, int]]:
    if len(text) > MOST_CHARACTERS:
        raise UserError(f"A formula is beyond the limit of {MOST_CHARACTERS:,} characters. Shorten it.")
    document, settings = model.document(), libsbml.L3ParserSettings()
    settings.setModel(document.getModel())  # the model's own names win over constants such as pi
    settings.setParseLog(libsbml.L3P_PARSE_LOG_AS_ERROR)  # tools disagree on its base
    root = libsbml.parseL3FormulaWithSettings(text.replace("**", "^"), settings)
    if root is None:
        raise UserError(f"The formula '{text}' cannot be read. {libsbml.getLastParseL3Error()}")
    steps: list[float | str | tuple[str, int]] = []
    pending = [root]
    while pending:
        node = pending.pop()
        pending += [node.getChild(index) for index in range(node.getNumChildren())]
        steps.append(_step(node, text))
    return steps[::-1]


def _step(node: libsbml.ASTNode, text: str) -> float | str | tuple[str, int]:
    if node.isNumber():
        return float(node.getValue())
    if node.getType() in _CONSTANTS:
        return _CONSTANTS[node.getType()]
    if node.getType() in (libsbml.AST_NAME, libsbml.AST_NAME_TIME):
        return node.getName() if node.getType() == libsbml.AST_NAME else TIME
    name, count = node.getCharacter() if node.isOperator() else node.getName(), node.getNumChildren()
    name = {libsbml.AST_FUNCTION_ROOT: "root", libsbml.AST_FUNCTION_POWER: "power"}.get(node.getType(), name)
    name = "log" if node.getType() == libsbml.AST_FUNCTION_LOG else name
    if name not in _FUNCTIONS or (count < 2 and name in ("+", "*", "min", "max", "log", "root")):
        raise UserError(
            f"The formula '{text}' cannot use '{name}' so. Use + - * / ^ and {listing(_OFFERED)}."
        )
    return name, count
