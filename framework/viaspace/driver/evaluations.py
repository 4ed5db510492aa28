"""What a task is, and what evaluating it gives."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from viaspace.errors import SimulationFailed, UserError


class Status(IntEnum):
    """How an evaluation ended."""

    OK = 0
    SOLVER_FAILURE = 1
    TIME_OUT = 2
    CRASH = 3


PENDING = 255
"""In place of a status, while a row waits for its evaluation."""


@dataclass(frozen=True)
class Evaluations:
    """One row of `values` and one `status` for each row asked. A row that is not OK holds NaN."""

    values: np.ndarray
    status: np.ndarray

    @property
    def ok(self) -> np.ndarray:
        return self.status == Status.OK

    def __getitem__(self, rows: slice | np.ndarray) -> "Evaluations":
        return Evaluations(self.values[rows], self.status[rows])

    def __setitem__(self, rows: slice | np.ndarray, other: "Evaluations") -> None:
        self.values[rows], self.status[rows] = other.values, other.status

    @classmethod
    def filled(cls, rows: int, width: int, status: int) -> "Evaluations":
        return cls(np.full((rows, width), np.nan), np.full(rows, status, np.uint8))

    @classmethod
    def joined(cls, parts: Sequence["Evaluations"]) -> "Evaluations":
        return cls(np.concatenate([p.values for p in parts]), np.concatenate([p.status for p in parts]))


class Answer(NamedTuple):
    """The evaluations of a chunk of rows."""

    first: int
    """Where the chunk begins among the rows that were asked for."""
    evaluations: Evaluations
    seconds: float | None
    """How long the task took, unless it hung or crashed."""
    is_first_call: bool = False
    """A task's first call in a process also imports and compiles, so its time is not that of its rows."""


@dataclass(frozen=True)
class Task:
    """A function from one row of numbers to `width` numbers; any that cloudpickle can carry.

    It reports a failure by raising `SimulationFailed` or by giving nothing but NaN. Any other exception
    is a bug, and stops the run. A `vectorized` function takes many rows at once, and a row's answer must not
    depend on the others. The exception is a `group`: so many consecutive rows always reach the function in
    one call, and they time out or crash together.
    """

    function: Callable[[np.ndarray], ArrayLike]
    width: int = 1
    vectorized: bool = False
    group: int = 1

    def evaluate(self, rows: np.ndarray) -> Evaluations:
        result = Evaluations.filled(len(rows), self.width, Status.OK)
        rows = rows.copy()  # a function may write into its argument
        if self.vectorized:
            result.values[:] = np.reshape(self.function(rows), result.values.shape)
        else:
            for index, row in enumerate(rows):
                try:
                    answer = self.function(row)
                except SimulationFailed:
                    continue
                if answer is None:  # numpy would store NaN, and the bug would pass for a solver failure
                    raise UserError("The function returned None. Make it return its number.")
                result.values[index] = answer
        result.status[np.isnan(result.values).all(axis=1)] = Status.SOLVER_FAILURE
        return result

    def timed(self, rows: np.ndarray) -> tuple[Evaluations, float]:
        began = time.perf_counter()
        return self.evaluate(rows), time.perf_counter() - began
