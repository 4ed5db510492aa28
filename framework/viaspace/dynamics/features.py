"""Numbers that are read off the courses of one variable, with the solver's noise in mind.

A feature is NaN for a course that has none, such as the time of the peak of one that does not move.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from viaspace.dynamics.courses import cut, each_row, first_rows, last_rows
from viaspace.dynamics.cycles import Cycle, CycleDetector
from viaspace.dynamics.interpolation import Vertices, highest, passing_times
from viaspace.simulation import Steps

NOISE = 10  # the solver's error over a whole course, in its tolerances for one step
RESPONSE = 10  # times the noise; the shape of a smaller one cannot be told
REGULAR = 0.05  # how closely two cycles must agree to have a phase
FLAT_TOP = 0.25  # the least time at the top, as a share of that above half the height
LATE = 0.25  # the last share of a window, in which a course must have settled
SATURATED = 1e-3  # of the whole response to a list of doses; closer to either end, a dose shows no more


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


class Trace:
    """One variable of many runs. `step_error` gives the error that the solver's tolerances allow it."""

    def __init__(self, course: Steps, step_error: Callable[["Trace"], np.ndarray]) -> None:
        self.course, self._step_error = course, step_error

    @cached_property
    def noise(self) -> np.ndarray:
        return NOISE * self._step_error(self)

    @cached_property
    def top(self) -> Vertices:
        return highest(self.course)

    @cached_property
    def bottom(self) -> np.ndarray:
        """The value of the lowest row."""
        return np.minimum.reduceat(self.course.values, self.course.starts[:-1])

    def peak(self) -> np.ndarray:
        return self.top.values

    def trough(self) -> np.ndarray:
        return -highest(self.course._replace(values=-self.course.values)).values

    def amplitude(self) -> np.ndarray:
        swing = self.peak() - self.trough()
        return swing * (swing > self.noise)

    def final(self) -> np.ndarray:
        return self.course.values[self.course.starts[1:] - 1]

    def first(self) -> np.ndarray:
        return self.course.values[self.course.starts[:-1]]

    def mean(self) -> np.ndarray:
        times, values, starts = self.course
        return _integral(self.course, values) / (times[starts[1:] - 1] - times[starts[:-1]])

    def peak_time(self) -> np.ndarray:
        """Noise must not pick a time on a plateau: one at the start peaks there, and any other at its end."""
        course, (times, values, starts), time, top = self.course, self.course, self.top.times(), self.peak()
        if np.count_nonzero(at_top := values >= each_row(course, top - self.noise)):
            is_high = values >= each_row(course, (top + self.bottom) / 2)
            is_flat = _integral(course, 1.0 * at_top) > FLAT_TOP * _integral(course, 1.0 * is_high)
            time = np.where(is_flat | at_top[starts[1:] - 1], times[last_rows(course, at_top)], time)
            time = np.where(at_top[starts[:-1]], times[starts[:-1]], time)
        return np.where(top - self.bottom > RESPONSE * self.noise, time, np.nan)

    def adaptation(self) -> np.ndarray:
        """The share of the largest excursion from the first value that is undone by the end."""
        response = self.excursion(self.first())
        left = np.abs(self.final() - self.first())
        return np.where(response > RESPONSE * self.noise, 1 - left / response, np.nan)

    def excursion(self, level: np.ndarray) -> np.ndarray:
        """The largest distance from each run's `level`."""
        return highest(self._distances(level)).values

    def late_excursion(self, level: np.ndarray) -> np.ndarray:
        """The same towards the end. A course that still swings may pass through `level` at the very end."""
        times, distances, starts = self._distances(level)
        is_late = times >= each_row(self.course, self._late())
        return np.maximum.reduceat(distances * is_late, starts[:-1])

    def relative(self, values: np.ndarray, level: np.ndarray) -> np.ndarray:
        """`values` over `level`. A level within the noise counts as the noise, and two such give no ratio."""
        has_level = np.abs(level) > self.noise
        ratio = values / np.where(has_level, level, self.noise)
        return np.where(has_level | (np.abs(values) > self.noise), ratio, np.nan)

    def settling_time(self, band: float) -> np.ndarray:
        """From when it stays near its last value: within `band` times its largest distance from that."""
        distances = self._distances(self.final())
        response = highest(distances).values
        rows = last_rows(distances, distances.values > each_row(distances, band * response))
        times = passing_times(distances, np.arange(len(rows)), rows, band * response)
        return np.where((response > RESPONSE * self.noise) & (times <= self._late()), times, np.nan)

    def _distances(self, level: np.ndarray) -> Steps:
        return self.course._replace(values=np.abs(self.course.values - each_row(self.course, level)))

    def _late(self) -> np.ndarray:
        times, _, starts = self.course
        return LATE * times[starts[:-1]] + (1 - LATE) * times[starts[1:] - 1]

    def phase(self, reference: Self) -> np.ndarray:
        """By what share of the period the highest peak follows that of the reference, in the last cycles."""
        (times, values, starts), other = self.course, reference.course
        both = Steps(
            np.concatenate((times, other.times)),
            np.concatenate((values, other.values)),
            np.concatenate((starts[:-1], starts[-1] + other.starts)),
        )
        errors = np.concatenate((self.noise, reference.noise)) / NOISE
        (detector := CycleDetector(len(errors))).feed(both)
        cycle = Cycle(*detector.cycles(REGULAR))
        is_regular = (cycle.mismatch <= REGULAR) & cycle.goes_on(both.times[both.starts[1:] - 1])
        # From the middle of one rise to the same a period later, so that no peak lies at an edge.
        peaks = Trace(window(both, cycle.time - cycle.period, cycle.time), lambda _: errors).peak_time()
        own, references = np.where(is_regular, peaks, np.nan).reshape(2, -1)
        return (own - references) / cycle.period[len(own) :] % 1


@np.errstate(all="ignore")
def steepness(doses: np.ndarray, responses: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The effective Hill coefficient, ln 81 / ln(EC90 / EC10), of responses (doses × runs) to rising doses.

    The response is taken from the lowest dose to the highest. Between two doses it is a Hill curve.
    """
    whole, runs = responses[-1] - responses[0], np.arange(responses.shape[1])
    shares = np.clip((responses - responses[0]) / whole, SATURATED, 1 - SATURATED)
    odds, logs, effective = np.log(shares / (1 - shares)), np.log(doses), []
    for level in (-np.log(9), np.log(9)):
        above = np.maximum((odds >= level).argmax(axis=0), 1)
        low, high = odds[above - 1, runs], odds[above, runs]
        effective.append(logs[above - 1] + (logs[above] - logs[above - 1]) * (level - low) / (high - low))
    return np.where(np.abs(whole) > RESPONSE * noise, np.log(81) / (effective[1] - effective[0]), np.nan)


def _integral(course: Steps, values: np.ndarray) -> np.ndarray:
    areas = np.empty(len(values))
    np.multiply(course.times[1:] - course.times[:-1], values[1:] + values[:-1], out=areas[:-1])
    areas[course.starts[1:] - 1] = 0.0
    return np.add.reduceat(areas, course.starts[:-1]) / 2
