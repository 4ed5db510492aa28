"""Whether a point stays viable without a part, if need be with a constant rate in the part's place."""

from collections.abc import Generator

import numpy as np

GRID = 8  # trial values, evenly spaced in the logarithm
REFINEMENTS = 4  # halvings of that spacing around the lowest cost
FINEST = 0.004  # rates closer than this share are not told apart
WIDEST = 1e6  # the ratio of the highest trial value to the lowest


def survives(
    rows: np.ndarray, threshold: float, column: int | None = None, highest: np.ndarray | None = None
) -> Generator[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """Yields rows and is sent their costs. Gives which are viable, and the stand-in's value where it helped.

    A row that fails as it is has its `column` raised towards `highest`, until a value is viable.
    """
    best = np.array((yield rows))
    raised = np.full(len(rows), np.nan)
    if column is None or highest is None:
        return best < threshold, raised
    with np.errstate(divide="ignore", invalid="ignore"):
        span = np.nan_to_num(np.log(highest / np.maximum(rows[:, column], highest / WIDEST)))
    span[highest <= np.maximum(rows[:, column], 0)] = 0
    at = np.zeros(len(rows))  # where the cost was lowest, from 0 (as it is) to 1 (the highest value)

    def attempt(position: np.ndarray, spacing: float) -> Generator[np.ndarray, np.ndarray, None]:
        wanted = (best >= threshold) & (position > 0) & (position <= 1)
        chosen = np.flatnonzero(wanted & (span * spacing > (FINEST if spacing < 1 else 0)))
        if len(chosen):
            trial = rows[chosen]
            trial[:, column] = highest[chosen] * np.exp(span[chosen] * (position[chosen] - 1))
            costs = yield trial
            better = costs < best[chosen]
            best[chosen[better]], at[chosen[better]] = costs[better], position[chosen[better]]
            raised[chosen[costs < threshold]] = trial[costs < threshold, column]

    for step in sorted(range(GRID, 0, -1), key=lambda step: -np.gcd(step, GRID)):
        yield from attempt(np.full(len(rows), step / GRID), np.gcd(step, GRID) / GRID)
    for halving in range(1, REFINEMENTS + 1):
        centre, spacing = np.where(np.isfinite(best), at, np.nan), 0.5**halving / GRID
        yield from attempt(centre + spacing, spacing)
        yield from attempt(centre - spacing, spacing)
    return best < threshold, raised
