"""The records of some runs, and taking them through the kernel's solver."""

import copy
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from viaspace.equations import Node, ordered
from viaspace_plugins.machine_code.program import Array, position
from viaspace_plugins.simulators.vector.control import STIFF
from viaspace_plugins.simulators.vector.kernel import Kernel
from viaspace_plugins.simulators.vector.layout import Status
from viaspace_plugins.simulators.vector.outputs import Output

EMPTY = 1e-60  # no unit makes a real amount this small
OVERFLOWING = 1e140  # nor this large; the product of two such amounts is about to overflow
SINGULAR = 1e-13  # a step, as a share of the time
SHARE = 0.1  # of what a state reaches in one run, which leaves room for others
FAR_BELOW = 1e-4  # of its expected size, where the default tolerances leave a state four digits
RESIZINGS = 4
OPERATIONS_A_STATE, OPERATION_SECONDS = 20, 5e-10  # in a step, beside those of the rates

Expectation = Callable[[np.ndarray], np.ndarray]
"""From each run's end time to what each state may reach by then, or 0."""


class Records:
    """One row for each run, read and written by the layout's slots. What is read may be a view.

    With `in_step`, each `kernel.lanes` consecutive runs take the steps of the first.
    """

    def __init__(
        self, kernel: Kernel, count: int, settings: Mapping[Node, float], expect: Expectation, in_step: bool
    ) -> None:
        self.kernel, self._layout, self._expect, self._in_step = kernel, kernel.layout, expect, in_step
        self._settings = {**settings, kernel.layout.in_step: in_step, kernel.layout.most_rows: math.inf}
        self._all = np.empty((count, len(kernel.layout.record)))
        self.places = np.arange(count)
        """Of these runs among all that were made together."""
        self.queue = row_addresses(self._all)
        self._rows: slice | np.ndarray = slice(None)

    def __getitem__(self, slots: Node | Array) -> np.ndarray:
        return self._all[self._rows, _columns(slots)]

    def __setitem__(self, slots: Node | Array, values: ArrayLike) -> None:
        self._all[self._rows, _columns(slots)] = values

    def keep(self, which: np.ndarray | slice) -> Self:
        kept = copy.copy(self)
        kept.places = kept._rows = self.places[which]
        kept.queue = self.queue[which]
        return kept

    def mark(self, which: np.ndarray, status: Status) -> None:
        """A run keeps the status of its first failure."""
        before = self[self._layout.status]
        self[self._layout.status] = np.where(which & (before == Status.RUNNING), status, before)

    def fail_stalled(self, which: np.ndarray) -> None:
        """Of these runs, those that were given up as their steps vanished or ran out fail for good."""
        layout = self._layout
        is_singular = self[layout.step] < SINGULAR * self[layout.time]
        is_endless = self[layout.steps_taken] > self._settings[layout.most_steps]
        self[layout.status] = self._failed_for_good(which & (is_singular | is_endless))

    def outcomes(self) -> np.ndarray:
        """Each run's status. No solver would finish a run that was given up as its numbers overflowed."""
        status = self[self._layout.status]
        if not status.any():
            return status
        return self._failed_for_good(np.asarray((self[self._layout.largest] > OVERFLOWING).any(axis=1)))

    def _failed_for_good(self, which: np.ndarray) -> np.ndarray:
        """The statuses, if those of these runs that were given up get no other solver."""
        status = self[self._layout.status]
        return np.where(which & (status == Status.GAVE_UP), Status.FAILED, status)

    def work(self) -> float:
        """Roughly the seconds that these runs took, from their steps and the size of the equations."""
        layout = self._layout
        operations = len(ordered(layout.rates)) + OPERATIONS_A_STATE * len(layout.state)
        return float(self[layout.steps_taken].sum()) * operations * OPERATION_SECONDS

    def sizes(self) -> np.ndarray:
        layout = self._layout
        return _completed(
            np.maximum(np.maximum(self[layout.largest], self[layout.expected]), abs(self[layout.state]))
        )

    def integrate(
        self,
        output: type[Output],
        names: Sequence[str],
        settings: Mapping[Node, float],
        everyone: bool = False,
    ) -> None:
        """Go on to each run's `until`. With `everyone`, those that are there already give their output too.

        Where a state stays far below what was expected of it, the run is made again with finer tolerances.
        """
        layout, records, settings = self._layout, self, {**self._settings, **settings}
        self[layout.largest] = largest = np.maximum(self[layout.largest], np.abs(self[layout.state]))
        if len(layout.factors):
            self[layout.factors] = np.array(layout.system.factors)
        if (is_empty := largest < EMPTY).any():
            sizes = _completed(np.where(is_empty, SHARE * self._expect(self[layout.until]), largest))
            self[layout.expected] = np.where(is_empty, sizes, self[layout.expected])
        before = self[layout.changing].copy()
        for attempt in itertools.count():
            records._solve(output, names, settings, everyone)
            largest, expected = records[layout.largest], records[layout.expected]
            if not (too_small := (largest > EMPTY) & (largest < FAR_BELOW * expected)).any():
                break
            again = too_small.any(axis=1)
            if attempt == RESIZINGS:
                records.mark(again, Status.GAVE_UP)
                break
            if self._in_step:
                blocks = records.places // self.kernel.lanes
                again = np.isin(blocks, blocks[again])
            expected = np.where(too_small, SHARE * largest, expected)[again]
            records, before = records.keep(again), before[again]
            records[layout.changing], records[layout.expected] = before, expected

    def _solve(
        self, output: type[Output], names: Sequence[str], settings: dict[Node, float], everyone: bool
    ) -> None:
        """By the explicit method while that pays, and then by the stiff one."""
        layout = self._layout
        going = (self[layout.status] == Status.RUNNING) & (everyone or self[layout.time] < self[layout.until])
        if (explicit := going & (self[layout.stiffness] < STIFF)).any():
            self.kernel.integrate(self._queued(explicit), output, names, settings | {layout.is_explicit: 1.0})
            is_left = (self[layout.time] < self[layout.until]) & (self[layout.status] == Status.RUNNING)
            going = np.where(explicit, is_left & (self[layout.rows] < settings[layout.most_rows]), going)
        if going.any():
            self.kernel.integrate(self._queued(going), output, names, settings)

    def _queued(self, going: np.ndarray) -> np.ndarray:
        if not self._in_step:
            return self.queue[going]
        blocks = np.zeros((len(self._all) // self.kernel.lanes, self.kernel.lanes))
        blocks.reshape(-1)[self.places] = self.queue * going
        return blocks[blocks.any(axis=1)]


def row_addresses(array: np.ndarray) -> np.ndarray:
    return np.arange(len(array), dtype=float) * array.strides[0] + array.ctypes.data


def _columns(slots: Node | Array) -> int | slice:
    return position(slots) if isinstance(slots, Node) else slice(slots.start, slots.start + slots.size)


def _completed(sizes: np.ndarray) -> np.ndarray:
    """A state without a size gets that of the largest, which is put right once the state has moved."""
    if (is_known := sizes >= EMPTY).all():
        return sizes
    largest = np.where(is_known, sizes, 0.0).max(axis=1, keepdims=True)
    return np.where(is_known, sizes, np.where(largest > 0, largest, 1.0))
