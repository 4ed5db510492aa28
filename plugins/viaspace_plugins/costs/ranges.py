"""Requirements that a number lies in a range, as costs that are below 1 exactly when they are met."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field

from viaspace.studies import BatchCost

JUST_VIABLE = 1 - 1e-9
DECADES = 30  # below a positive range, the logarithm gives the slope for so many


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if not bounds[0] < bounds[1]:
        raise ValueError(
            f"the bounds [{bounds[0]:g}, {bounds[1]:g}] are reversed or equal. Put the lower first."
        )
    return bounds


Range = Annotated[tuple[float, float], AfterValidator(_ascending)]
"""Both ends belong to it, and either may be infinite."""


class Requirement(BatchCost):
    """A cost whose options alone say what is viable."""

    threshold: float = Field(1.0, ge=1, le=1, description="Always 1: the other options say what is viable.")


@np.errstate(all="ignore")
def distance(values: ArrayLike, bounds: Range, noise: ArrayLike = 0.0) -> np.ndarray:
    """0 in the middle of the range and 1 at its ends; outside, it grows with the logarithm. NaN stays NaN.

    A species that has run out may be a little below 0, so an end at 0 gives way by the solver's `noise`.
    """
    values, (low, high) = np.asarray(values, float), bounds
    width = high - low
    unit = width if width < math.inf else min(abs(low), abs(high))
    slack = np.maximum(noise, 1e-9 * unit) if 0 in bounds else 0.0
    if width < math.inf:
        costs = np.minimum(np.abs(values - (low + high) / 2) / (width / 2), JUST_VIABLE)
    else:
        costs = np.minimum(np.abs(values), 0.0)
    scale = unit or np.where(slack > 0, slack, 1.0)  # it sets the slope, and no verdict
    if np.count_nonzero(is_above := values > (high or slack)):
        above = np.log(values / high) if high > 0 else np.arcsinh((values - high) / scale)
        costs = np.where(is_above, 1 + above, costs)
    if np.count_nonzero(is_below := values < (low or -slack)):
        below = np.arcsinh((min(low, 0.0) - np.minimum(values, 0.0)) / scale)
        if low > 0:
            below += np.log(low / np.maximum(values, low * 10.0**-DECADES))
        costs = np.where(is_below, 1 + below, costs)
    return costs


def together(costs: Sequence[np.ndarray]) -> np.ndarray:
    """Below 1 where all are. Elsewhere every unmet one adds to it, so that each keeps its slope."""
    worst = reduce(np.maximum, costs)
    return np.minimum(worst, 1.0) + reduce(np.add, [np.log(np.maximum(each, 1.0)) for each in costs])


def in_words(bounds: Range) -> str:
    low, high = bounds
    if math.isinf(low) != math.isinf(high):
        return f"at most {high:g}" if math.isinf(low) else f"at least {low:g}"
    return f"in [{low:g}, {high:g}]"
