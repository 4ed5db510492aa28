"""Whether a point stays viable without a part, if need be with a constant rate in the part's place."""

from collections.abc import Callable

import numpy as np

GRID = 8  # trial values, evenly spaced in the logarithm
REFINEMENTS = 4  # halvings of that spacing around the lowest cost
FINEST = 0.004  # rates closer than this share are not told apart
WIDEST = 1e6  # the ratio of the highest trial value to the lowest


def survives(
    costs_of: Callable[[np.ndarray], np.ndarray],
    rows: np.ndarray,
    threshold: float,
    column: int | None = None,
    highest: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which rows are viable, at which an evaluation failed, and the stand-in's value where it helped.

    A row that is not viable as it is has its `column` raised towards `highest`, until a value is viable.
    """
    best = costs_of(rows)
    failed, best, raised = np.isnan(best), np.fmin(best, np.inf), np.full(len(rows), np.nan)
    if column is None or highest is None:
        return best < threshold, failed, raised
    with np.errstate(divide="ignore", invalid="ignore"):
        span = np.nan_to_num(np.log(highest / np.maximum(rows[:, column], highest / WIDEST)))
    span[highest <= np.maximum(rows[:, column], 0)] = 0
    at = np.zeros(len(rows))  # where the cost was lowest, from 0 (as it is) to 1 (the highest value)

    def attempt(position: np.ndarray, spacing: float) -> None:
        wanted = (best >= threshold) & (position > 0) & (position <= 1)
        chosen = np.flatnonzero(wanted & (span * spacing > (FINEST if spacing < 1 else 0)))
        if len(chosen):
            trial = rows[chosen]
            trial[:, column] = highest[chosen] * np.exp(span[chosen] * (position[chosen] - 1))
            costs = costs_of(trial)
            failed[chosen] |= np.isnan(costs)
            better = costs < best[chosen]
            best[chosen[better]], at[chosen[better]] = costs[better], position[chosen[better]]
            raised[chosen[costs < threshold]] = trial[costs < threshold, column]

    for step in sorted(range(GRID, 0, -1), key=lambda step: -np.gcd(step, GRID)):
        attempt(np.full(len(rows), step / GRID), np.gcd(step, GRID) / GRID)
    for halving in range(1, REFINEMENTS + 1):
        centre, spacing = np.where(np.isfinite(best), at, np.nan), 0.5**halving / GRID
        attempt(centre + spacing, spacing)
        attempt(centre - spacing, spacing)
    return best < threshold, failed, raised
