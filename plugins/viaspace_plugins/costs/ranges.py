"""Requirements that a number lies in a range, as costs that are below 1 exactly when they are met."""

import math
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, Field

import viaspace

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


class Requirement(viaspace.Cost):
    """A cost whose options alone say what is viable."""

    threshold: float = Field(1.0, ge=1, le=1, description="Always 1: the other options say what is viable.")


def distance(value: float, bounds: Range) -> float:
    """0 in the middle of the range and 1 at its ends; outside, it grows with the logarithm."""
    low, high = bounds
    width = high - low
    unit = width if width < math.inf else min(abs(low), abs(high)) or 1.0
    noise = 1e-9 * min(unit, 1e300)  # a species that has run out may be a little below 0
    if low - noise * (low == 0) <= value <= high + noise * (high == 0):
        return min(abs(2 * value - low - high) / width, JUST_VIABLE) if width < math.inf else 0.0
    if value > high > 0:
        return 1 + math.log(value / high)
    if value < low and low > 0:
        return 1 + math.log(low / max(value, low * 10.0**-DECADES)) + math.asinh(max(-value, 0) / unit)
    return 1 + math.asinh(max(low - value, value - high) / unit)


def together(costs: Iterable[float]) -> float:
    """Below 1 if all are. Otherwise every unmet one adds to it, so that each keeps its slope."""
    worst, excess = -math.inf, 0.0
    for cost in costs:
        if not cost < math.inf:
            return cost
        worst, excess = max(worst, cost), excess + math.log(max(cost, 1.0))
    return worst if worst < 1 else 1 + excess


def in_words(bounds: Range) -> str:
    low, high = bounds
    if math.isinf(low) != math.isinf(high):
        return f"at most {high:g}" if math.isinf(low) else f"at least {low:g}"
    return f"in [{low:g}, {high:g}]"
