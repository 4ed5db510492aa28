"""The size of each state, on which its absolute tolerance is built, so that units do not matter.

A state's size is its initial amount. One that starts empty is sized by what it reaches in a rough pilot run
at the model's own values, or by its first inflow if that is far less. Other values may leave it far smaller;
a `Gauge` notices that, and if it matters the run is made again with the sizes that it showed.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

EMPTY = 1e-50  # no unit makes a real amount this small, but files hold such in place of 0
TRACE = 1e-25  # of what a state reaches; nothing less is followed
SEED = 1e3  # times its first inflow; feedback may amplify a small one, and its error with it
RUNAWAY = 100.0  # a state's growth while the time doubles
FAR_BELOW = 1e-5  # of its size, where the default tolerances leave a state four digits
FADED = 1e-3  # of a state's highest amount so far


@dataclass(frozen=True)
class Pilot:
    """A rough course of the states."""

    states: list[str]
    times: np.ndarray
    amounts: np.ndarray

    @cached_property
    def reached(self) -> np.ndarray:
        """Times × states: the highest amount so far."""
        return np.maximum.accumulate(np.abs(self.amounts))

    @cached_property
    def bounds(self) -> np.ndarray:
        """What each state reaches or, if it runs away in the end, had reached when that began."""
        before = self.reached[np.searchsorted(self.times, self.times / 2)]
        is_steady = (self.reached <= RUNAWAY * before) | (before == 0)
        rows = len(self.times) - 1 - is_steady[::-1].argmax(axis=0)
        return self.reached[rows, np.arange(len(rows))]

    @cached_property
    def fading(self) -> np.ndarray:
        """Which states fall back, so that their last amount does not show their size."""
        return (np.abs(self.amounts) < FADED * self.reached).any(axis=0)

    @cached_property
    def half_times(self) -> np.ndarray:
        """For each state that moves within bounds: when it has gone half way, or changed by half."""
        start, distance = np.abs(self.amounts[0]), np.abs(self.amounts - self.amounts[0])
        farthest = np.minimum(distance.max(axis=0), self.bounds)
        goals = np.where(start > EMPTY + FADED * farthest, np.minimum(farthest, start), farthest) / 2
        times = []
        for state in np.flatnonzero(farthest > FADED * self.bounds):
            row = (distance[:, state] >= goals[state]).argmax()
            times.append(
                np.interp(goals[state], distance[row - 1 : row + 1, state], self.times[row - 1 : row + 1])
            )
        return np.array([time for time in times if 0 < time < 1e24])

    @cached_property
    def time_scale(self) -> float | None:
        return float(np.median(self.half_times)) if len(self.half_times) else None

    @cached_property
    def settled(self) -> float:
        """By when the states that move within bounds have shown their size."""
        return 100 * self.half_times.max(initial=0.0) or math.inf

    def reach(self, until: float) -> np.ndarray:
        """What each state reaches by `until`, or by when all that come to rest have done so."""
        until = min(until, self.settled)
        row = min(max(int(np.searchsorted(self.times, until)), 1), len(self.times) - 1)
        share = min(1.0, until / self.times[row]) if row else 1.0  # one step may span decades
        return np.minimum(np.maximum(self.reached[row - 1], share * self.reached[row]), self.bounds)

    def peak_after(self, time: float) -> np.ndarray:
        return self._peaks_to_come[min(int(self.times.searchsorted(time)), len(self.times) - 1)]

    @cached_property
    def _peaks_to_come(self) -> np.ndarray:
        return np.maximum.accumulate(np.abs(self.amounts[::-1]))[::-1]


def sizes_of(start: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each state's size, and whether that is a guess. One that shows none gets the size of the others."""
    sizes = np.abs(start)
    is_guessed = ~((sizes > EMPTY) & (sizes < math.inf))
    sizes = np.where(is_guessed, reach, sizes)
    if not (is_known := sizes > EMPTY).all():
        sizes[~is_known] = math.exp(np.log(sizes[is_known]).mean()) if is_known.any() else 1.0
    return sizes, is_guessed


class _Sizing(NamedTuple):
    start: np.ndarray
    octave: int
    """The binary exponent of the time that the run goes to."""
    sizes: np.ndarray
    least: np.ndarray
    """What each state must reach for its size to be right; 0 if that is no guess."""
    guessed: list[int]


class Gauge:
    """Gives the sizes for one evaluation at a time, and notes whether the states live up to them."""

    def __init__(self, states: list[str]) -> None:
        self.follow(Pilot(states, np.zeros(1), np.zeros((1, len(states)))))
        self.begin()

    def follow(self, pilot: Pilot) -> None:
        self.pilot = pilot
        self._reaches: dict[int, np.ndarray] = {}
        self._usual: dict[int, _Sizing] = {}
        self.watched = np.flatnonzero(pilot.fading & (pilot.reached[0] <= EMPTY))
        """The states that must be seen all along, and not just at the end."""

    def begin(self, ceiling: np.ndarray | None = None, inflow: np.ndarray | None = None) -> None:
        """Start an evaluation. No state will pass its `ceiling`, and `inflow` are the first rates."""
        self._ceiling, self._inflow = ceiling, None if inflow is None else inflow.tolist()
        self._present: _Sizing | None = None
        self.first, self.last = math.inf, 0.0
        """The span of the times at which the states were seen."""
        self.seen: np.ndarray | float = 0.0
        self.least: np.ndarray | float = 0.0
        """What each state must reach for its tolerance to have been right."""
        self.is_in_doubt = False

    def sizes(self, start: np.ndarray, until: float) -> np.ndarray:
        """For a run from these amounts. It is the same array for as long as the sizes are the same."""
        octave, present = math.frexp(min(until, 2 * self.pilot.settled))[1], self._present
        if present and present.start is start and present.octave == octave:
            return present.sizes
        if not ((usual := self._usual.get(octave)) and usual.start is start):
            if octave not in self._reaches:
                self._reaches[octave] = self.pilot.reach(math.ldexp(0.5, octave))
            sizes, is_guessed = sizes_of(start, self._reaches[octave])
            least, guessed = FAR_BELOW * sizes * is_guessed, is_guessed.nonzero()[0].tolist()
            usual = self._usual[octave] = _Sizing(start, octave, sizes, least, guessed)
        self._present = present = self._lowered(usual)
        if present.guessed:
            self.least = np.maximum(self.least, present.least) if self.last else present.least
            self.is_in_doubt = self.last == 0 or bool(np.count_nonzero(self.seen < self.least))
        return present.sizes

    def note(self, amounts: np.ndarray, first: float, last: float) -> None:
        """Take in the highest amounts that were seen between two times."""
        self.seen = np.maximum(self.seen, amounts) if self.last else amounts
        self.first, self.last = min(self.first, first), max(self.last, last)
        self.is_in_doubt = bool(np.count_nonzero(self.seen < self.least))

    def overrated(self) -> np.ndarray | None:
        """Which states have moved but stayed far below their sizes, if any.

        Those are left out that had faded by then in the pilot run too.
        """
        if not (self.is_in_doubt and self.last):
            return None
        small = np.logical_and(self.seen > EMPTY, self.seen < self.least)
        if len(self.watched):
            small &= ~self.pilot.fading | (self.pilot.peak_after(self.first) >= 10 * self.least)
        return small if np.count_nonzero(small) else None

    def ceiling(self, small: np.ndarray) -> np.ndarray:
        """Sizes for another run. What was seen far below the last tolerance may be noise."""
        return np.where(small, np.maximum(self.seen, 1e-8 * self.least), math.inf)

    def _lowered(self, usual: _Sizing) -> _Sizing:
        """On plain numbers, as this is done for every run and seldom lowers anything."""
        sizes, least = usual.sizes, usual.least
        seeding = SEED * min(math.ldexp(1.0, usual.octave), self.pilot.time_scale or math.inf)
        for state in usual.guessed:
            size = sizes.item(state) if self._ceiling is None else min(sizes[state], self._ceiling[state])
            if self._inflow and 0 < (seed := abs(self._inflow[state]) * seeding) < size:
                size = max(seed, TRACE * size)
            if size < sizes.item(state):
                if sizes is usual.sizes:
                    sizes, least = sizes.copy(), least.copy()
                sizes[state], least[state] = size, FAR_BELOW * size
        return usual if sizes is usual.sizes else usual._replace(sizes=sizes, least=least)
