"""How much work some simulations were, by a count and not by a clock, so that it is the same every time."""

import math
from collections.abc import Callable
from contextvars import ContextVar

import numpy as np

_counted: ContextVar[list[float] | None] = ContextVar("counted", default=None)


def count_work(seconds: Callable[[], float]) -> None:
    """A simulator tells how long a laptop would need for its last runs. It is asked only while measuring."""
    if (counted := _counted.get()) is not None:
        counted.append(seconds())


def work_of(cost: Callable[[np.ndarray], object], point: np.ndarray) -> float:
    """The seconds counted for one evaluation of a cost of rows; infinity if its simulator counts none."""
    counted: list[float] = []
    token = _counted.set(counted)
    try:
        cost(point[None])
    finally:
        _counted.reset(token)
    return sum(counted) if counted else math.inf
