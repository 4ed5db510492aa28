"""The user's own function of a simulation."""

from __future__ import annotations

import hashlib
import linecache
import math
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import decode_source
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, field_serializer

import viaspace
from viaspace.errors import suggestion
from viaspace.studies import Setup, as_inputs


class PythonFunction(viaspace.Cost):
    """Your own Python function of a simulation, from a file or a notebook.

    It is given a `Simulation` at time 0 and returns the cost, or True for viable and False for not.
    """

    name = "python"
    file: str | None = Field(None, description="The Python file, relative to the study. It is run.")
    function: str | Callable[..., Any] = Field(
        "cost", description="The function's name in that file or, from Python, the function itself."
    )
    options: dict[str, Any] = Field({}, description="Further keyword arguments for the function.")

    @field_serializer("function")
    def _by_name(self, function: str | Callable[..., Any]) -> str:
        return function if isinstance(function, str) else getattr(function, "__name__", "cost")

    def bind(self, setup: Setup) -> Callable[[np.ndarray], float]:
        function = self.function
        if isinstance(function, str):
            if self.file is None:
                raise viaspace.UserError(
                    f"The function '{function}' is in no file. Name one as cost.file, or give the function "
                    "from Python: viaspace.run(STUDY, cost=FUNCTION), or "
                    'viaspace.resume(RUN, settings={"cost.function": FUNCTION}).'
                )
            function = _InFile(_content(path := setup.base / self.file), str(path), function)
            function.found()
        return partial(setup.simulator().evaluate, observe=partial(self._cost, function))

    def resolved(self, setup: Setup) -> Self:
        return self if isinstance(self.function, str) else self.model_copy(update={"file": None})

    def stricter(self, horizon_factor: float) -> Self:
        if not isinstance(horizon := self.options.get("horizon"), int | float):
            return self
        return self.model_copy(update={"options": self.options | {"horizon": horizon * horizon_factor}})

    def packed(self, base: Path) -> tuple[Self, dict[str, bytes]]:
        if self.file is None:
            return self, {}
        files = as_inputs({Path(self.file).name: _content(base / self.file)})
        return self.model_copy(update={"file": next(iter(files))}), files

    def rule(self) -> str:
        place = f" of {Path(self.file).name}" if self.file else ""
        return f"the function {self._by_name(self.function)}{place} is below {self.threshold:g}"

    def _cost(self, function: Callable[..., Any], simulation: viaspace.Simulation) -> float:
        cost = function(simulation, **self.options)
        if cost is None or np.size(cost) != 1:
            raise viaspace.UserError(f"The cost function returned {cost!r:.60}. Make it return one number.")
        if isinstance(cost := np.ravel(cost)[0], np.bool_):
            return min(self.threshold - 1, math.nextafter(self.threshold, -math.inf)) if cost else math.inf
        return float(cost)


@dataclass(frozen=True)
class _InFile:
    """It carries the file's content, as a worker may not see the disk."""

    content: bytes
    file: str
    name: str

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.found()(*arguments, **options)

    def found(self) -> Callable[..., Any]:
        defined = {
            key: each for key, each in vars(_module(self.content, self.file)).items() if callable(each)
        }
        if self.name not in defined:
            raise viaspace.UserError(
                f"'{self.file}' has no function '{self.name}'. {suggestion(self.name, defined)}"
            )
        return defined[self.name]


@cache
def _module(content: bytes, file: str) -> types.ModuleType:
    try:
        code = compile(content, file, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        raise viaspace.UserError(f"'{file}' is not valid Python: {error}. Correct that line.") from None
    name = f"viaspace_cost_{hashlib.sha256(content).hexdigest()[:12]}"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = file
    linecache.cache[file] = (
        len(content),
        None,
        decode_source(content).splitlines(True),
        file,
    )  # for tracebacks
    exec(code, vars(module))
    return module


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise viaspace.UserError(f"'{path}' cannot be read: {error.strerror}. Check cost.file.") from None
