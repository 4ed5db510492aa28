"""Reading between the solver's steps. `rows` hold the time, and then the variables."""

import math
from itertools import pairwise

import numpy as np

STENCIL = 6  # solver steps to interpolate through, which matches the solver's order


def vertex(times: np.ndarray, values: np.ndarray, index: int) -> tuple[float, float]:
    """The time and value of a turn, from the parabola through three steps, unless an event made a corner."""
    (t0, t1, t2), (y0, y1, y2) = times[index - 1 : index + 2].tolist(), values[index - 1 : index + 2].tolist()
    before, after = t1 - t0, t2 - t1
    if min(before, after) * 12 <= max(before, after):
        return t1, y1
    curvature = ((y2 - y1) / after - (y1 - y0) / before) / (before + after)
    slope = (y1 - y0) / before + curvature * before
    return (t1 - slope / (2 * curvature), y1 - slope * slope / (4 * curvature)) if curvature else (t1, y1)


def crossing(rows: np.ndarray, index: int, level: float) -> np.ndarray:
    """The row at which the first variable passes `level`, after row `index`."""
    near = _around(rows, index)
    values = near[:, 1].tolist()
    if not (_is_regular(values) and _is_regular(near[:, 0].tolist())):
        near = rows[index : index + 2]
        values = near[:, 1].tolist()
    # While the variable rises, every column is a function of it. Plain floats are quicker at this size.
    weights = [math.prod((level - b) / (a - b) for b in values if b != a) for a in values]
    return weights @ near


def trough_time(rows: np.ndarray, period: float, is_smooth: bool) -> float:
    """When the first variable is lowest, which is between the solver's steps."""
    index = int(rows[:, 1].argmin())
    near = _around(rows, index)[:, :2]
    if not is_smooth and not _is_regular(near[:, 0].tolist()):
        return rows[index, 0] + 1e-4 * period  # safely after the event that made this corner
    middle, lowest = rows[index, :2]
    # Where the steps are short, the solver's noise would show in the slope: fit the whole bottom.
    above = np.flatnonzero(rows[:, 1] - lowest > 1e-3 * min(abs(lowest), np.ptp(rows[:, 1])))
    first, last = above[above < index].max(initial=0), above[above > index].min(initial=len(rows) - 1)
    near = rows[first : last + 1, :2] if last - first > STENCIL else near
    unit = np.abs(near[:, 0] - middle).max()
    polynomial = np.linalg.lstsq(np.vander((near[:, 0] - middle) / unit, STENCIL), near[:, 1])[0]
    turns = np.roots(np.polyder(polynomial))
    place = np.real(turns[np.abs(turns).argmin()]) if len(turns) else 0.0
    return middle + unit * (place if abs(place) <= 1 else 0.0)


def interpolated(rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The rows at `times`, by Lagrange's formula through the nearest steps."""
    first = np.clip(np.searchsorted(rows[:, 0], times) - STENCIL // 2, 0, len(rows) - STENCIL)
    near = first + np.arange(STENCIL)[:, None]
    nodes, diagonal = rows[near, 0], np.arange(STENCIL)
    gaps = nodes[:, None] - nodes
    gaps[diagonal, diagonal] = 1
    ratios = (times - nodes) / gaps
    ratios[diagonal, diagonal] = 1
    return (ratios.prod(axis=1).T[:, None, :] @ rows.take(near.T, axis=0))[:, 0]


def evened(rows: np.ndarray) -> np.ndarray:
    """Without the minute steps that the solver takes at each restart, which would magnify its noise."""
    gaps = np.diff(rows[:, 0])
    around = np.convolve(gaps, np.ones(9) / 9)[4:-4]
    return rows[np.append(True, gaps * 50 > around)]


def _around(rows: np.ndarray, index: int) -> np.ndarray:
    first = max(min(index - STENCIL // 2 + 1, len(rows) - STENCIL), 0)
    return rows[first : first + STENCIL]


def _is_regular(nodes: list[float]) -> bool:
    """Whether the nodes ascend evenly enough for a polynomial. An event's two rows do not."""
    gaps = [after - before for before, after in pairwise(nodes)]
    return min(gaps) * 100 > max(gaps) > 0
