"""Reading between the solver's steps, at many places at once."""

import numpy as np

from viaspace.dynamics.courses import each_row, first_rows, last_rows, only_course
from viaspace.simulation import Steps

STENCIL = 6  # solver steps to interpolate through, which matches the solver's order
UNEVEN = 100  # the ratio of two steps from which an event or a restart lies between them
_AROUND_ROW, _AROUND_STEP = np.arange(-2, 3)[:, None], np.arange(-1, 3)[:, None]


def _within(steps: Steps, runs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`rows`, with one column for each of `runs`, held within that run's own."""
    return np.minimum(np.maximum(rows, steps.starts[runs]), steps.starts[1:][runs] - 1)


def _around(steps: Steps, runs: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times and values of those rows. Clipping alone holds them within a lone run."""
    rows = rows if len(steps.starts) == 2 else _within(steps, runs, rows)
    return steps.times.take(rows, mode="clip"), steps.values.take(rows, mode="clip")


def _parabolas(times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The length, slope and curvature of the inner steps of each column.

    The curvature is the mean of those at the step's two ends. Where they differ much the smaller counts, so
    that the corner of a flat top or an event bends neither of its sides.
    """
    lengths = times[1:] - times[:-1]
    slopes = (values[1:] - values[:-1]) / lengths
    bends = (slopes[1:] - slopes[:-1]) / (lengths[1:] + lengths[:-1])
    before, after = bends[:-1], bends[1:]
    mean, smaller = (
        (before + after) / 2,
        np.fmax(np.fmin(before, after), np.fmin(np.fmax(before, after), 0.0)),
    )
    return lengths[1:-1], slopes[1:-1], np.where(np.abs(mean / smaller) < 2, mean, smaller)


class Vertices:
    """The peaks that lie next to `rows` or, where `signs` has -1, the troughs."""

    @np.errstate(all="ignore")
    def __init__(
        self, steps: Steps, runs: np.ndarray, rows: np.ndarray, signs: np.ndarray | None = None
    ) -> None:
        self._times, values = _around(steps, runs, rows + _AROUND_ROW)
        values = values if signs is None else values * signs
        length, slope, bend = _parabolas(self._times, values)
        self._offset = offset = np.minimum(np.maximum((length - slope / bend) / 2, 0.0), length)
        self._heights = heights = values[1:3] + offset * (slope + bend * (offset - length))
        self._height = np.fmax(np.fmax(heights[0], heights[1]), values[2])
        self.values = self._height if signs is None else self._height * signs

    def times(self) -> np.ndarray:
        is_top = self._heights == self._height
        moments = np.where(is_top, self._times[1:3] + self._offset, self._times[2])
        return np.where(is_top[0], moments[0], moments[1])


def vertex(times: np.ndarray, values: np.ndarray, index: int) -> tuple[float, float]:
    """The time and value of the turn next to row `index`, from a parabola, unless an event made a corner."""
    sign = 1.0 if 2 * values[index] > values[index - 1] + values[index + 1] else -1.0
    turn = Vertices(only_course(times, values), np.array([0]), np.array([index]), np.array([sign]))
    return turn.times().item(), turn.values.item()


def highest(steps: Steps) -> Vertices:
    """Each run's highest point."""
    if len(steps.starts) == 2:  # a lone run needs no search for its own rows
        rows = steps.values.argmax(0, keepdims=True)
    else:
        tops = np.maximum.reduceat(steps.values, steps.starts[:-1])
        rows = first_rows(steps, steps.values == each_row(steps, tops))
    return Vertices(steps, np.arange(len(rows)), rows)


@np.errstate(all="ignore")
def passing_times(steps: Steps, runs: np.ndarray, rows: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """When the values pass `levels`, in the steps that follow `rows`."""
    times, values = _around(steps, runs, rows + _AROUND_STEP)
    (length,), (slope,), (bend,) = _parabolas(times, values)
    offset = (levels - values[1]) / slope
    offset -= bend * offset * (offset - length) / slope
    return times[1] + np.fmin(np.fmax(offset, 0.0), length)


@np.errstate(all="ignore")
def crossings(
    steps: Steps, runs: np.ndarray, rows: np.ndarray, levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """When the first variable passes `levels` in the steps that follow `rows`, and all the variables then."""
    times, values = steps.times, steps.values
    guess = passing_times(steps._replace(values=values[:, 0]), runs, rows, levels)
    near, is_even = _stencils(steps, runs, rows, 1)
    state = np.einsum("ij,ijk->jk", _lagrange(times[near], guess), values[near])
    state, guess = np.where(is_even[:, None], state, values[rows]), np.where(is_even, guess, times[rows])
    chord = values[rows + 1] - values[rows]
    share = (levels - state[:, 0]) / chord[:, 0]
    return guess + share * (times[rows + 1] - times[rows]), state + share[:, None] * chord


@np.errstate(all="ignore")
def lowest_times(steps: Steps, periods: np.ndarray, has_corners: bool) -> np.ndarray:
    """When each run is lowest, to the solver's order.

    Where inputs or events make corners, a flat bottom is lowest at its end, and not where noise has it.
    A corner is taken a little later, safely after the event that made it.
    """
    (times, values, starts), runs = steps, np.arange(len(steps.starts) - 1)
    low, high = np.minimum.reduceat(values, starts[:-1]), np.maximum.reduceat(values, starts[:-1])
    above = values - each_row(steps, low)
    rows = last_rows(steps, above <= 0)
    if has_corners:
        is_low = above <= each_row(steps, 1e-4 * np.abs(low) + 1e-6 * (high - low))
        first, last = first_rows(steps, is_low), last_rows(steps, is_low)
        rows = np.where(times[last] - times[first] > 0.1 * periods, last, rows)
    # Where the steps are short, the solver's noise would show in the slope: span the whole bottom.
    sides = np.concatenate(([-1], (above > each_row(steps, 1e-3 * (high - low))).nonzero()[0], starts[-1:]))
    right = sides.searchsorted(rows)
    reach = np.minimum(
        np.minimum(sides[right], starts[1:]) - rows, rows - np.maximum(sides[right - 1], starts[:-1])
    )
    near, is_even = _stencils(steps, runs, rows, np.maximum(reach // 3, 1))
    time, step = times[rows], (times[near[-1]] - times[near[0]]) / 100
    for _ in range(3):  # Newton's method
        weights = _lagrange(times[near][:, None], time + step * _AROUND_STEP[:3])
        before, at, after = (weights * values[near][:, None]).sum(axis=0)
        time = time - step * (after - before) / (2 * (after - 2 * at + before))
    is_smooth = is_even & (np.abs(time - times[rows]) < 40 * step)
    return np.where(is_smooth, time, times[rows] + 1e-4 * periods * has_corners)


def _stencils(
    steps: Steps, runs: np.ndarray, rows: np.ndarray, stride: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows around each of `rows`, and whether they are even enough for a polynomial."""
    first = np.minimum(rows - 2 * stride, steps.starts[runs + 1] - 1 - (STENCIL - 1) * stride)
    near = _within(steps, runs, np.maximum(first, steps.starts[runs]) + stride * np.arange(STENCIL)[:, None])
    gaps = steps.times[near[1:]] - steps.times[near[:-1]]
    return near, gaps.min(axis=0) * UNEVEN > gaps.max(axis=0)


def _lagrange(nodes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The weight of each node, along the first axis, in the polynomial's value at `times`."""
    ratios, diagonal = (times - nodes) / (nodes[:, None] - nodes), np.arange(STENCIL)
    ratios[diagonal, diagonal] = 1
    return ratios.prod(axis=1)
