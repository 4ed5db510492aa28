"""The size of each state, on which its absolute tolerance is built, so that units do not matter.

A state's size is its initial amount. One that starts empty is sized by what it reaches in a rough pilot run
at the model's own values. Other values may leave it far smaller; a `Gauge` notices that, and the run is
then made again with the sizes that it showed.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

EMPTY = 1e-60  # no unit makes a real amount this small
TRACE = 1e-25  # of what a state reaches; files hold such amounts in place of 0
SHARE = 0.1  # of what a state reaches in the pilot run, which leaves room for other values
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
    def fading(self) -> np.ndarray:
        """Which states fall back, so that their last amount does not show their size."""
        return (np.abs(self.amounts) < FADED * self.reached).any(axis=0)

    @cached_property
    def half_times(self) -> np.ndarray:
        """For each state that moves within bounds: when it has gone half way, or changed by half."""
        start, distance = np.abs(self.amounts[0]), np.abs(self.amounts - self.amounts[0])
        farthest = distance.max(axis=0)
        goals = np.where(start > EMPTY + FADED * farthest, np.minimum(farthest, start), farthest) / 2
        times = []
        for state in np.flatnonzero(farthest > FADED * self.reached[-1]):
            row = (distance[:, state] >= goals[state]).argmax()
            times.append(
                np.interp(goals[state], distance[row - 1 : row + 1, state], self.times[row - 1 : row + 1])
            )
        return np.array([time for time in times if 0 < time < 1e24])

    @cached_property
    def settled(self) -> float:
        """By when the states that move within bounds have shown their size."""
        return 100 * self.half_times.max(initial=0.0) or math.inf

    def reach(self, until: float) -> np.ndarray:
        """What each state reaches by `until`, or by when all that come to rest have done so."""
        until = min(until, self.settled)
        row = min(max(int(np.searchsorted(self.times, until)), 1), len(self.times) - 1)
        share = min(1.0, until / self.times[row]) if row else 1.0  # one step may span decades
        return np.maximum(self.reached[row - 1], share * self.reached[row])

    def peak_after(self, time: float) -> np.ndarray:
        row = min(int(np.searchsorted(self.times, time)), len(self.times) - 1)
        return np.abs(self.amounts[row:]).max(axis=0)


def sizes_of(start: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each state's size, and whether that is a guess. One that shows none gets the size of the others."""
    sizes = np.abs(start)
    is_guessed = ~((sizes > EMPTY + TRACE * reach) & (sizes < math.inf))
    sizes = np.where(is_guessed, SHARE * reach, sizes)
    if not (is_known := sizes > EMPTY).all():
        sizes[~is_known] = math.exp(np.log(sizes[is_known]).mean()) if is_known.any() else 1.0
    return sizes, is_guessed


class Gauge:
    """Gives the sizes for one evaluation at a time, and notes whether the states live up to them."""

    def __init__(self, states: list[str]) -> None:
        self.pilot = Pilot(states, np.zeros(1), np.zeros((1, len(states))))
        self._reaches: dict[int, np.ndarray] = {}
        self._last: tuple[np.ndarray, int, np.ndarray, np.ndarray] | None = None
        self._ceiling: np.ndarray | None = None
        self.begin()

    def follow(self, pilot: Pilot) -> None:
        self.pilot, self._reaches, self._last = pilot, {}, None

    @property
    def watched(self) -> np.ndarray:
        """Which states must be seen all along, and not just at the end."""
        return self.pilot.fading & (self.pilot.reached[0] <= EMPTY + TRACE * self.pilot.reached[-1])

    def begin(self, ceiling: np.ndarray | None = None) -> None:
        """Start an evaluation, in which no state is taken to reach more than its `ceiling`."""
        if ceiling is not None or self._ceiling is not None:
            self._last = None
        self._ceiling = ceiling
        self.first, self.last = math.inf, 0.0
        """The span of the times at which the states were seen."""
        self.seen: np.ndarray | float = 0.0
        self.least: np.ndarray | None = None
        self.is_in_doubt = False

    def sizes(self, start: np.ndarray, until: float) -> np.ndarray:
        """For a run from these amounts. It is the same array for as long as the sizes are the same."""
        octave = math.frexp(until)[1]
        if self._last is None or self._last[0] is not start or self._last[1] != octave:
            if octave not in self._reaches:
                self._reaches[octave] = self.pilot.reach(math.ldexp(0.5, octave))
            sizes, is_guessed = sizes_of(start, self._reaches[octave])
            if self._ceiling is not None:
                sizes = np.where(is_guessed, np.minimum(sizes, SHARE * self._ceiling), sizes)
            self._last = start, octave, sizes, FAR_BELOW * sizes * is_guessed
        *_, sizes, least = self._last
        if least is not self.least:
            self.least = least if self.least is None else np.maximum(least, self.least)
            self.is_in_doubt = bool((self.seen < self.least).any())
        return sizes

    def note(self, amounts: np.ndarray, first: float, last: float) -> None:
        """Take in the highest amounts that were seen between two times."""
        self.seen = np.maximum(self.seen, amounts)
        self.first, self.last = min(self.first, first), max(self.last, last)
        self.is_in_doubt = bool((self.seen < self.least).any())

    def too_small(self, reach: np.ndarray) -> np.ndarray:
        """Which states have moved, but would be far below their sizes if they reached no more than this."""
        return (reach > EMPTY) & (reach < self.least)

    def has_overrated(self) -> bool:
        """Whether a state was far below its size at times when in the pilot run it was not."""
        if not (self.is_in_doubt and self.last and (small := self.too_small(self.seen)).any()):
            return False
        return bool(
            (small & ~(self.pilot.fading & (self.pilot.peak_after(self.first) < 10 * self.least))).any()
        )
