"""Reading between the solver's steps, at many places at once."""

import numpy as np

from viaspace.dynamics.courses import each_row, first_rows, only_course
from viaspace.simulation import Steps

_AROUND_ROW, _AROUND_STEP = np.arange(-2, 3)[:, None], np.arange(-1, 3)[:, None]


def rows_around(steps: Steps, runs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`rows`, with one column for each of `runs`, held within that run's own."""
    return np.minimum(np.maximum(rows, steps.starts[runs]), steps.starts[runs + 1] - 1)


def _parabolas(times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The length, slope and curvature of the inner steps of each column.

    Of the curvatures at a step's two ends the smaller counts (Harten et al. 1987), so that the corner of a
    flat top or an event bends neither of its sides.
    """
    lengths = times[1:] - times[:-1]
    slopes = (values[1:] - values[:-1]) / lengths
    bends = (slopes[1:] - slopes[:-1]) / (lengths[1:] + lengths[:-1])
    before, after = bends[:-1], bends[1:]
    return lengths[1:-1], slopes[1:-1], np.fmax(np.fmin(before, after), np.fmin(np.fmax(before, after), 0.0))


@np.errstate(all="ignore")
def vertices(
    steps: Steps, runs: np.ndarray, rows: np.ndarray, signs: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """The times and values of the peaks (sign 1) or troughs (sign -1) that lie next to `rows`."""
    near = rows_around(steps, runs, rows + _AROUND_ROW)
    times, values = steps.times[near], steps.values[near] * signs
    length, slope, bend = _parabolas(times, values)
    offset = np.minimum(np.maximum((length - slope / bend) / 2, 0.0), length)
    heights = values[1:3] + offset * (slope + bend * (offset - length))
    height = np.fmax(np.fmax(heights[0], heights[1]), values[2])
    moments = np.where(heights == height, times[1:3] + offset, times[2])
    return np.where(heights[0] == height, moments[0], moments[1]), height * signs


def vertex(times: np.ndarray, values: np.ndarray, index: int) -> tuple[float, float]:
    """The time and value of the turn next to row `index`, from a parabola, unless an event made a corner."""
    sign = 1.0 if 2 * values[index] > values[index - 1] + values[index + 1] else -1.0
    time, value = vertices(only_course(times, values), np.array([0]), np.array([index]), sign)
    return time.item(), value.item()


def highest(steps: Steps) -> tuple[np.ndarray, np.ndarray]:
    """The time and value of each run's highest point."""
    tops = np.maximum.reduceat(steps.values, steps.starts[:-1])
    rows = first_rows(steps, steps.values == each_row(steps, tops))
    return vertices(steps, np.arange(len(rows)), rows, 1.0)


@np.errstate(all="ignore")
def passing_times(steps: Steps, runs: np.ndarray, rows: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """When the values pass `levels`, in the steps that follow `rows`."""
    near = rows_around(steps, runs, rows + _AROUND_STEP)
    times, values = steps.times[near], steps.values[near]
    (length,), (slope,), (bend,) = _parabolas(times, values)
    offset = (levels - values[1]) / slope
    offset -= bend * offset * (offset - length) / slope
    return times[1] + np.fmin(np.fmax(offset, 0.0), length)
