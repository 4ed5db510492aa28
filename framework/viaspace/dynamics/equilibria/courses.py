"""Following many runs piece by piece, and what a piece shows of each one's way to rest."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from viaspace.dynamics.equilibria.flow import STEP
from viaspace.simulation import Runs

if TYPE_CHECKING:
    from viaspace.model import Model

PIECES = (1000, 2000, *(4000,) * 14)  # their most rows
MOST_NUMBERS = 2**23  # in one array
RETURNS = 9  # across its mean, by a state that rings
NOISE = 1e-12  # of its scale: a state that stays below has had no amount
FLOOR = 1e-4  # of a state's size; a smaller amount is judged as if it were this
UNBOUNDED = 1e24  # times the first amounts; a sink that fills at a steady rate stays below it
FURTHER = 1e3  # how much longer a run is followed that still moves at its end
STIFFNESS = 1e3  # the most that a run's time scale exceeds its shortest one; the first step must find that


def most_at_once(runs: Runs) -> int:
    """How many runs to settle together, so that their courses and Jacobians take bounded memory."""
    states = len(runs.states)
    return max(MOST_NUMBERS // (states * (max(PIECES) + 2 * states)), 1)


def time_scales(runs: Runs) -> np.ndarray:
    """For each run, a time in which a typical state relaxes from where it stands."""
    sizes = np.maximum(np.abs(runs.amounts()), runs.scales())
    with np.errstate(all="ignore"):
        jacobian = runs.jacobian(STEP * sizes)
        times = _typical_time(np.abs(jacobian.diagonal(0, 1, 2)))
        if np.count_nonzero(np.isnan(times)):  # no state acts on itself
            speeds = (np.abs(runs.rates()) + np.abs(jacobian * sizes[:, None, :]).sum(axis=2)) / sizes
            times = np.where(np.isnan(times), np.nan_to_num(_typical_time(speeds), nan=1.0), times)
    return times


def _typical_time(speeds: np.ndarray) -> np.ndarray:
    """From the geometric mean of the speeds that are positive and finite; NaN if none is."""
    logs = np.log(speeds)
    logs[~(counts := np.isfinite(logs))] = np.nan
    mean = np.add.reduce(logs, axis=1, where=counts) / np.add.reduce(counts, axis=1)
    return np.exp(-np.maximum(mean, np.fmax.reduce(logs, axis=1) - math.log(STIFFNESS)))


class Course(NamedTuple):
    """The amounts of some runs at the solver's steps, end to end: each run has `counts` rows from `first`."""

    times: np.ndarray
    amounts: np.ndarray
    first: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, runs: Runs, until: np.ndarray, most: int) -> Course:
        """Follow the runs. One that fails has NaN."""
        names, species, volumes = _columns(runs.model, tuple(runs.states))
        times, values, starts = runs.steps(until, names, most)
        amounts = values[:, : len(runs.states)].copy()
        if len(species):
            amounts[:, species] *= values.take(volumes, axis=1)
        return cls(times, amounts, starts[:-1], starts[1:] - starts[:-1])

    def keep(self, which: np.ndarray) -> Course:
        if which.all():
            return self
        rows, counts = self.spread(which), self.counts[which]
        return Course(self.times[rows], self.amounts[rows], counts.cumsum() - counts, counts)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Each run's value for each of its rows."""
        return values.repeat(self.counts, axis=0)

    def end(self) -> np.ndarray:
        return self.amounts.take(self.first + self.counts - 1, axis=0)

    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each state's lowest amount, and its highest."""
        return np.minimum.reduceat(self.amounts, self.first), np.maximum.reduceat(self.amounts, self.first)

    def late_change(self, has_arrived: np.ndarray) -> np.ndarray:
        """How far each state has been from its end since a tenth of the time.

        Where the rows ran out, it is also over half of them: a quiet phase between two doses takes few.
        """
        last = self.first + self.counts - 1
        is_late = self.times >= self.spread(self.times[last] / 10)
        is_late[:-1] |= is_late[1:] & (self.times[1:] >= self.times[:-1])
        if np.count_nonzero(has_arrived) < len(last):
            halves = np.where(has_arrived, last, self.first + self.counts // 2)
            is_late |= np.arange(len(is_late)) > self.spread(halves)
        away = np.abs(self.amounts - self.spread(self.amounts.take(last, axis=0)))
        return np.maximum.reduceat(away * is_late[:, None], self.first)

    def returns(self, sizes: np.ndarray) -> np.ndarray:
        """How often each state crosses its mean again, after the first time."""
        away = self.amounts - self.spread(np.add.reduceat(self.amounts, self.first) / self.counts[:, None])
        crosses = away > 0
        crosses[1:] ^= crosses[:-1]
        crosses[self.first] = False
        is_large = np.maximum.reduceat(np.abs(away), self.first) > 1e-6 * sizes
        return np.maximum(np.add.reduceat(crosses, self.first, dtype=int) - 1, 0) * is_large

    def centre(self) -> np.ndarray:
        """The mean over time, without the first rows, in which a run is on its way there."""
        is_later = np.arange(len(self.times)) > self.spread(
            self.first + np.minimum(self.counts, PIECES[0]) // 2
        )
        weights = (np.diff(self.times, prepend=0.0) * is_later)[:, None]
        return np.add.reduceat(self.amounts * weights, self.first) / np.add.reduceat(weights, self.first)


class Way:
    """Runs on their way to `until`, and what their latest piece shows. Arrays have the runs as first axis."""

    def __init__(self, runs: Runs, until: np.ndarray) -> None:
        self.runs, self.until, self._scales = runs, until, runs.scales()
        self.rows, self.extensions = np.arange(len(runs)), np.zeros(len(runs), int)
        self._start = self._lowest = self._largest = runs.amounts()
        self._bound = UNBOUNDED * np.maximum(np.abs(self._start), self._scales)
        self._returns = np.zeros(self._start.shape, int)

    def follow(self, most: int) -> Course:
        course = Course.of(self.runs, self.until, most)
        self.end, self.has_arrived = course.end(), self.runs.has_reached(self.until)
        lowest, highest = course.extremes()
        self._lowest = np.minimum(self._lowest, lowest)
        self._largest = np.maximum(self._largest, np.maximum(highest, -lowest))
        self.runs_away = (self._largest > self._bound).any(axis=1)
        if np.count_nonzero(self.runs_away):  # only its start says anything of a steady state
            for each in (self.end, self._lowest, self._largest):
                each[self.runs_away] = self._start[self.runs_away]
        self.sizes = np.where(self._largest > NOISE * self._scales, self._largest, self._scales)
        self.is_signed = self._lowest < -1e-4 * self.sizes
        self.scale = np.abs(self.end) + FLOOR * self.sizes
        self.change = course.late_change(self.has_arrived) / self.scale
        return course

    def rings(self, course: Course) -> np.ndarray:
        """Whether a state keeps crossing its mean. A long cycle takes several pieces to show that."""
        if self.has_arrived.all():
            return ~self.has_arrived
        returns = self._returns + course.returns(self.sizes)
        rings = (returns >= RETURNS).any(axis=1) & ~self.has_arrived
        self._returns = returns * ~rings[:, None]
        return rings

    def extend(self, which: np.ndarray) -> None:
        """Put off the end of the runs in a mask."""
        self.until, self.extensions = (
            np.where(which, FURTHER * self.until, self.until),
            self.extensions + which,
        )

    def keep(self, which: np.ndarray) -> None:
        """Drop all but the runs in a mask."""
        if not which.all():
            for name, each in vars(self).items():
                setattr(self, name, each.keep(which) if isinstance(each, Runs) else each[which])


def volumes(runs: Runs) -> np.ndarray:
    """Runs × states: the amount that one unit of each state stands for."""
    names, species, columns = _columns(runs.model, tuple(runs.states))
    units = np.ones((len(runs), len(runs.states)))
    if len(species):
        units[:, species] = runs.get(names)[:, columns]
    return units


@lru_cache(16)
def has_events(model: Model) -> bool:
    document = model.document()
    return document.getModel().getNumEvents() > 0


@lru_cache(16)
def _columns(model: Model, states: tuple[str, ...]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """What to read, which of the states are concentrations, and the columns of their compartments."""
    document = model.document()
    homes = {
        index: document.getModel().getSpecies(name).getCompartment()
        for index, name in enumerate(states)
        if model.quantities[name].is_concentration
    }
    names = list(dict.fromkeys([*states, *homes.values()]))
    return names, np.array([*homes], int), np.array([names.index(home) for home in homes.values()], int)
