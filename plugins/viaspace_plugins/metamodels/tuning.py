"""Choosing settings by climbing along each one's values in turn."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

Settings = dict[str, Any]
Ladders = dict[str, tuple[Sequence[Any], Any]]
"""For each setting its values in order, and the one to start from."""


def merit(r2: np.ndarray) -> float:
    """The mean R², but above 0.99 each halving of a variable's error still counts, as much as 0.007."""
    left = 1 - r2[~np.isnan(r2)]
    return (
        1 - float(np.mean(np.where(left > 0.01, left, 0.01 + 0.01 * np.log(100 * left + 0.01))))
        if len(left)
        else 1.0
    )


def climb(ladders: Ladders, score: Callable[[Settings], float], least_gain: float) -> Settings:
    """Move one setting at a time along its ladder for as long as the score rises by `least_gain`."""

    @cache
    def height(steps: tuple[int, ...]) -> float:
        return score(at(steps))

    def at(steps: tuple[int, ...]) -> Settings:
        return {name: values[step] for (name, (values, _)), step in zip(ladders.items(), steps, strict=True)}

    best = tuple(values.index(start) for values, start in ladders.values())
    for axis, (values, _) in enumerate(ladders.values()):
        start = best
        for direction in (1, -1):
            while 0 <= best[axis] + direction < len(values):
                trial = (*best[:axis], best[axis] + direction, *best[axis + 1 :])
                if not height(best) + least_gain < height(trial):
                    break
                best = trial
            if best != start:
                break
    return at(best)
