"""A component on trial, with the study that it is tried on, and the checks that hold for every kind."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import tomlkit

from viaspace.driver import Driver, Execution, Task
from viaspace.plugins import Component, register

if TYPE_CHECKING:
    from viaspace.studies import Study

StudySource = str | os.PathLike[str] | None
MODEL = Path(__file__).with_name("brusselator.ant")
PARAMETERS = {"a": {"range": [0.5, 2]}, "b": {"range": [1, 5]}, "c": {"range": [0.5, 2]}}


@dataclass(frozen=True)
class Trial:
    component: Any
    source: StudySource = None

    @cached_property
    def study(self) -> Study:
        """The given study, or else one of a small oscillator; with the component, if that is a cost."""
        from viaspace.studies import load_study

        keys: dict[str, Any] = {} if self.source else {"parameters": PARAMETERS}
        if self.component.kind == "cost":
            if not self.source and "parameters" in self.component.supplies(Path.cwd()):
                keys = {"model": None}
            register(type(self.component))
            keys["cost"] = {"use": self.component.name, **dict(self.component)}
        return load_study(self.source or MODEL, keys)


Check = Callable[[Trial], None]
"""Raises if the contract is broken. Its docstring says what it asks for."""


def require(holds: Any, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)


def require_repeatable(compute: Callable[[], np.ndarray], source: str) -> None:
    require(
        np.array_equal(compute(), compute(), equal_nan=True),
        f"Two tries with one seed differ. Take all randomness from {source}, and keep no state.",
    )


def require_same_in_worker(task: Task, rows: np.ndarray) -> None:
    with Driver(task, Execution(1), label="Checking") as driver:
        there, here = driver.map(rows), task.evaluate(rows)
    require(
        np.allclose(here.values, there.values, rtol=1e-9, atol=0, equal_nan=True),
        "A worker process gives other numbers. Depend on the options alone, not on the state of a process.",
    )


def documented(trial: Trial) -> None:
    """It has a docstring, and each option has a description."""
    component: type[Component] = type(trial.component)
    require(component.purpose(), "Give the class a docstring; its first line appears in `plugins list`.")
    bare = [name for name, field in component.model_fields.items() if not field.description]
    require(not bare, f"Declare {', '.join(bare)} with Field(..., description=...).")


def storable(trial: Trial) -> None:
    """Its options survive a run folder's study, so that a run can be resumed."""
    table = trial.component.table()
    options = tomllib.loads(tomlkit.dumps(table))
    del options["use"]
    again = type(trial.component).parse(options)
    require(again.table() == table, f"Stored as {table}, it is read back as {again.table()}.")
