"""Numbers that are read off the courses of one variable, given the solver's noise in each.

A feature is NaN for a course that has none, such as the time of the peak of one that does not move.
"""

from collections.abc import Callable

import numpy as np

from viaspace.dynamics.courses import cut, each_row, first_rows, last_rows
from viaspace.dynamics.cycles import Cycle, CycleDetector
from viaspace.dynamics.interpolation import highest
from viaspace.simulation import Steps

RESPONSE = 10  # times the noise; the shape of a smaller one cannot be told
REGULAR = 0.05  # how closely two cycles must agree to have a phase
FLAT_TOP = 0.25  # the least time at the top, as a share of that above half the height


def window(course: Steps, after: float | np.ndarray, until: float | np.ndarray) -> Steps:
    """The rows between two times, which may be each run's own. A run without any keeps one row."""
    starts, times = course.starts, course.times
    after, until = after * (1 - 1e-12), until * (1 + 1e-12)
    if not np.count_nonzero((times[starts[:-1]] < after) | (times[starts[1:] - 1] > until)):
        return course
    after, until = (
        each_row(course, each) if isinstance(each, np.ndarray) else each for each in (after, until)
    )
    first = first_rows(course, times >= after)
    return cut(course, first, np.maximum(last_rows(course, times <= until), first) + 1)


def peak(course: Steps, noise: np.ndarray) -> np.ndarray:
    return highest(course)[1]


def trough(course: Steps, noise: np.ndarray) -> np.ndarray:
    return -highest(course._replace(values=-course.values))[1]


def amplitude(course: Steps, noise: np.ndarray) -> np.ndarray:
    swing = peak(course, noise) - trough(course, noise)
    return swing * (swing > noise)


def final(course: Steps, noise: np.ndarray) -> np.ndarray:
    return course.values[course.starts[1:] - 1]


def mean(course: Steps, noise: np.ndarray) -> np.ndarray:
    times, starts = course.times, course.starts
    return _integral(course, course.values) / (times[starts[1:] - 1] - times[starts[:-1]])


def peak_time(course: Steps, noise: np.ndarray) -> np.ndarray:
    """Noise must not pick a time on a plateau: one at the start peaks there, and any other at its end."""
    times, values, first = course.times, course.values, course.starts[:-1]
    (time, top), bottom = highest(course), np.minimum.reduceat(values, first)
    at_top = values >= each_row(course, top - noise)
    if np.count_nonzero(at_top):
        is_high = values >= each_row(course, (top + bottom) / 2)
        is_flat = _integral(course, 1.0 * at_top) > FLAT_TOP * _integral(course, 1.0 * is_high)
        time = np.where(is_flat | at_top[course.starts[1:] - 1], times[last_rows(course, at_top)], time)
        time = np.where(at_top[first], times[first], time)
    return np.where(top - bottom > RESPONSE * noise, time, np.nan)


def adaptation(course: Steps, noise: np.ndarray) -> np.ndarray:
    """The share of the largest excursion from the first value that is undone by the end."""
    away = course._replace(values=np.abs(course.values - each_row(course, course.values[course.starts[:-1]])))
    response = peak(away, noise)
    return np.where(response > RESPONSE * noise, 1 - final(away, noise) / response, np.nan)


def phase(course: Steps, reference: Steps, noise: np.ndarray, reference_noise: np.ndarray) -> np.ndarray:
    """By what share of the period the highest peak follows that of the reference, in the last cycles."""
    both = Steps(
        np.concatenate((course.times, reference.times)),
        np.concatenate((course.values, reference.values)),
        np.concatenate((course.starts[:-1], course.starts[-1] + reference.starts)),
    )
    (detector := CycleDetector(2 * len(noise))).feed(both)
    cycle = Cycle(*detector.cycles(REGULAR))
    is_regular = (cycle.mismatch <= REGULAR) & cycle.goes_on(both.times[both.starts[1:] - 1])
    # From the middle of one rise to the same a period later, so that no peak lies at an edge.
    times = peak_time(
        window(both, cycle.time - cycle.period, cycle.time), np.concatenate((noise, reference_noise))
    )
    own, references = np.where(is_regular, times, np.nan).reshape(2, -1)
    return (own - references) / cycle.period[len(noise) :] % 1


def _integral(course: Steps, values: np.ndarray) -> np.ndarray:
    areas = np.empty(len(values))
    np.multiply(course.times[1:] - course.times[:-1], values[1:] + values[:-1], out=areas[:-1])
    areas[course.starts[1:] - 1] = 0.0
    return np.add.reduceat(areas, course.starts[:-1]) / 2


FEATURES: dict[str, Callable[..., np.ndarray]] = {
    "amplitude": amplitude,
    "peak": peak,
    "trough": trough,
    "peak-time": peak_time,
    "final": final,
    "mean": mean,
    "adaptation": adaptation,
    "phase": phase,
}
