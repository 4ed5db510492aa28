"""The batch contract on a kernel."""

from __future__ import annotations

import copy
import itertools
import math
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from viaspace import Model, Runs
from viaspace.equations import Node
from viaspace.simulation import Steps
from viaspace_plugins.simulators.vector.integration import STIFF
from viaspace_plugins.simulators.vector.kernel import Kernel
from viaspace_plugins.simulators.vector.layout import Status
from viaspace_plugins.simulators.vector.outputs import ROWS_PER_STEP, Deviation, Output, Rows, Samples
from viaspace_plugins.simulators.vector.program import Array, position

SCRATCH = 2**23  # numbers that the rows of one call's steps may take
EMPTY = 1e-60  # no unit makes a real amount this small
SHARE = 0.1  # of what a state reaches in one run, which leaves room for others
FAR_BELOW = 1e-4  # of its expected size, where the default tolerances leave a state four digits
RESIZINGS = 4

Expectation = Callable[[np.ndarray], np.ndarray]
"""From each run's end time to what each state may reach by then, or 0."""


class NotSettable(Exception):
    """These constants were compiled in as numbers."""

    def __init__(self, names: list[str]) -> None:
        self.names = names


class VectorRuns(Runs):
    """Each run is a record, which a lane loads and stores again. With `in_step`, each `kernel.lanes`
    consecutive runs take the steps of the first."""

    def __init__(
        self,
        model: Model,
        kernel: Kernel,
        settings: Mapping[Node, float],
        rows: np.ndarray,
        values: np.ndarray,
        expect: Expectation,
        in_step: bool = False,
    ) -> None:
        self.model, self.rows = model, rows
        self._kernel, self._layout, self._expect, self._in_step = kernel, kernel.layout, expect, in_step
        self._settings = {**settings, self._layout.in_step: in_step, self._layout.most_rows: math.inf}
        self._records = np.empty((len(rows), len(self._layout.record)))
        self._which, self._values = np.arange(len(rows)), values
        self._addresses = self._records.ctypes.data + self._records.strides[0] * self._which.astype(float)
        self.restart()

    @property
    def time(self) -> np.ndarray:
        return self._field(self._layout.time)

    @property
    def failed(self) -> np.ndarray:
        return self.status != Status.RUNNING

    @property
    def status(self) -> np.ndarray:
        return self._field(self._layout.status)

    @property
    def states(self) -> list[str]:
        return self._kernel.system.states

    def keep(self, which: np.ndarray) -> Self:
        kept = copy.copy(self)
        kept.rows, kept._which, kept._addresses = self.rows[which], self._which[which], self._addresses[which]
        return kept

    def fail(self, which: np.ndarray, reason: str) -> None:
        self._mark(which, Status.FAILED)

    def restart(self) -> None:
        self._kernel.start(self._addresses, self._values[self._which])
        self._kernel.begin(self._addresses)

    def start_from(self, names: Sequence[str], values: np.ndarray) -> None:
        self._kernel.start(self._addresses, self._values[self._which])
        # What has decayed to noise since keeps the scale that it was declared with.
        self._records[self._which, self._columns(self._layout.largest)] = np.abs(self.amounts())
        if others := [name for name in self._kernel.system.diluted if name not in names]:
            names, values = [*names, *others], np.hstack([values, self.get(others)])
        order = np.argsort([self.model.quantities[name].is_concentration for name in names], kind="stable")
        self.set([names[index] for index in order], values[:, order])
        self._kernel.begin(self._addresses)

    def sample(self, times: ArrayLike, variables: Sequence[str], *, finite: bool = True) -> np.ndarray:
        times = np.asarray(times, float)
        course = np.empty((len(self), times.shape[-1], len(variables)))
        self._sampled(
            Samples, times, variables, course.ctypes.data + course.strides[0] * np.arange(len(self)), {}
        )
        if finite and not np.isfinite(course.sum()):
            self._mark(~np.isfinite(course).all(axis=(1, 2)), Status.GAVE_UP)
        course[self.failed] = np.nan
        return course

    def deviation(
        self, times: np.ndarray, variables: Sequence[str], reference: np.ndarray, allowed: np.ndarray
    ) -> np.ndarray:
        layout, reference, weights = self._layout, np.ascontiguousarray(reference, float), 1 / allowed
        self._put(layout.deviation, 0.0)
        self._sampled(Deviation, times, variables, reference.ctypes.data, {layout.table: weights.ctypes.data})
        return np.where(self.failed, np.nan, self._field(layout.deviation))

    def steps(self, until: ArrayLike, variables: Sequence[str], most: int) -> Steps:
        layout, shape = self._layout, (most + ROWS_PER_STEP + 2, 1 + len(variables))
        self._put(layout.until, until)
        self._put(layout.rows, 0.0)
        size = min(max(SCRATCH // math.prod(shape) // self._kernel.lanes, 4) * self._kernel.lanes, len(self))
        scratch, times, values = _scratch((size, *shape)), [], []
        for first in range(0, len(self), size):
            part = self.keep(np.arange(first, min(first + size, len(self))))
            part._put(layout.output, scratch.ctypes.data + scratch.strides[0] * np.arange(len(part)))
            part._integrate(Rows, variables, {layout.most_rows: max(most, 2)})
            counts = part._field(layout.rows).astype(int)
            if len(bare := np.flatnonzero((counts == 0) | part.failed)):
                scratch[bare, 0] = np.column_stack([part.time[bare], part.keep(bare).get(variables)])
                counts[bare] = 1
                part._put(layout.rows, counts)
            courses = [rows[:count] for rows, count in zip(scratch, counts.tolist(), strict=False)]
            times.append(np.concatenate([rows[:, 0] for rows in courses]))
            values.append(np.concatenate([rows[:, 1:] for rows in courses]))
        starts = np.append(0, np.cumsum(self._field(layout.rows).astype(int)))
        return Steps(_joined(times), _joined(values), starts)

    def advance(self, until: ArrayLike) -> None:
        self._put(self._layout.until, until)
        self._integrate(Output, (), {})

    def get(self, names: Sequence[str]) -> np.ndarray:
        values = self._kernel.get(self._addresses, self._known(names))
        self._mark(~np.isfinite(values).all(axis=1), Status.GAVE_UP)
        values[self.failed] = np.nan
        return values

    def set(self, names: Sequence[str], values: np.ndarray) -> None:
        if missing := [name for name in self._known(names) if name not in self._kernel.system.stored]:
            raise NotSettable([self.model.settable(name).name for name in missing])
        self._kernel.set(self._addresses, names, values)
        self._put(self._layout.step, 0.0)

    def amounts(self) -> np.ndarray:
        return self._block(self._layout.state)

    def place(self, amounts: np.ndarray) -> None:
        self._records[self._which, self._columns(self._layout.state)] = amounts
        self._put(self._layout.step, 0.0)

    def scales(self) -> np.ndarray:
        sizes = np.maximum(self.largest(), self._block(self._layout.expected))
        return completed(np.maximum(sizes, np.abs(self.amounts())))

    def largest(self) -> np.ndarray:
        """Runs × states: the highest amounts so far."""
        return self._block(self._layout.largest)

    def rates(self) -> np.ndarray:
        return self._kernel.rates(self._addresses)

    def jacobian(self, differences: np.ndarray) -> np.ndarray:
        count = len(self.states)
        matrix = np.zeros((len(self), count * count))
        places = [row * count + column for row, column in self._kernel.entries]
        matrix[:, places] = self._kernel.slopes(self._addresses)
        return matrix.reshape(len(self), count, count)

    def stoichiometry(self) -> np.ndarray | None:
        rows, reactions = self._kernel.system.stoichiometry, self.model.reactions
        return (
            np.array([[row.get(name, 0.0) for name in reactions] for row in rows])
            if rows and reactions
            else None
        )

    def _sampled(
        self,
        output: type[Output],
        times: np.ndarray,
        variables: Sequence[str],
        at: ArrayLike,
        settings: dict[Node, float],
    ) -> None:
        layout = self._layout
        times = np.atleast_2d(times)
        if (times[:, 0] < self.time).any():
            raise ValueError("A time to sample is past already.")
        ended = np.column_stack([times, np.full(len(times), np.inf)])
        self._put(layout.times, ended.ctypes.data + ended.strides[0] * np.arange(len(ended)))
        self._put(layout.output, at)
        self._put(layout.until, times[:, -1])
        self._integrate(output, variables, settings, arrived=True)

    def _integrate(
        self,
        output: type[Output],
        variables: Sequence[str],
        settings: dict[Node, float],
        arrived: bool = False,
    ) -> None:
        """Where a state stays far below what was expected, the run is made again with finer tolerances."""
        layout, variables = self._layout, self._known(variables)
        self._size_empty_states()
        before = self._records[self._which]
        self._solve(output, variables, settings, arrived)
        runs, expected = self, self._columns(layout.expected)
        for attempt in itertools.count():
            largest = runs.largest()
            too_small = (largest > 0) & (largest < FAR_BELOW * before[:, expected])
            if not too_small.any():
                break
            again = too_small.any(axis=1)
            if attempt == RESIZINGS:
                runs._mark(again, Status.GAVE_UP)
                break
            if self._in_step:
                blocks = runs._which // self._kernel.lanes
                again = np.isin(blocks, blocks[again])
            runs, before = runs.keep(again), before[again]
            before[:, expected] = np.where(too_small[again], SHARE * largest[again], before[:, expected])
            self._records[runs._which] = before
            runs._solve(output, variables, settings, arrived)

    def _size_empty_states(self) -> None:
        layout, records = self._layout, self._records
        largest = np.maximum(self.largest(), np.abs(self.amounts()))
        records[self._which, self._columns(layout.largest)] = largest
        if (is_empty := largest < EMPTY).any():
            expected = completed(np.where(is_empty, SHARE * self._expect(self._field(layout.until)), largest))
            columns = self._columns(layout.expected)
            records[self._which, columns] = np.where(is_empty, expected, records[self._which, columns])

    def _solve(
        self, output: type[Output], variables: Sequence[str], settings: dict[Node, float], arrived: bool
    ) -> None:
        """By the explicit method while that pays, then by the stiff one. `arrived` adds runs at their end."""
        layout, lanes = self._layout, self._kernel.lanes
        settings = self._settings | settings
        fields = [
            position(x) for x in (layout.time, layout.until, layout.status, layout.stiffness, layout.rows)
        ]
        for is_explicit in (True, False):
            time, until, status, stiffness, rows = self._records[self._which[:, None], fields].T
            if is_explicit:
                was_stiff = stiffness >= STIFF
            going = (status == 0) & ((time < until) | (arrived & (is_explicit | was_stiff)))
            going &= ((stiffness < STIFF) == is_explicit) & (rows < settings[layout.most_rows])
            if not going.any():
                continue
            queue = self._addresses[going]
            if self._in_step:
                blocks = np.zeros((len(self._records) // lanes, lanes))
                blocks.flat[self._which[going]] = queue
                queue = blocks[blocks.any(axis=1)]
            self._kernel.integrate(queue, output, variables, settings | {layout.is_explicit: is_explicit})

    def _known(self, names: Sequence[str]) -> Sequence[str]:
        for name in names:
            self.model.selection(name)
        return names

    def _mark(self, which: np.ndarray, status: Status) -> None:
        self._records[self._which[which & ~self.failed], position(self._layout.status)] = status

    def _field(self, slot: Node) -> np.ndarray:
        return self._records[self._which, position(slot)]

    def _block(self, slots: Array) -> np.ndarray:
        return self._records[self._which, self._columns(slots)]

    def _put(self, slot: Node, values: ArrayLike) -> None:
        self._records[self._which, position(slot)] = values

    @staticmethod
    def _columns(slots: Array) -> slice:
        return slice(slots.start, slots.start + len(slots))


def _scratch(shape: tuple[int, ...]) -> np.ndarray:
    """Memory that this thread has used before, as fresh pages cost more than the rows in them."""
    size = math.prod(shape)
    return (_kept(threading.get_ident())[:size] if size <= SCRATCH else np.empty(size)).reshape(shape)


@lru_cache(16)
def _kept(thread: int) -> np.ndarray:
    return np.empty(SCRATCH)


def _joined(pieces: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(pieces) if len(pieces) > 1 else pieces[0]


def completed(sizes: np.ndarray) -> np.ndarray:
    """A state without a size gets that of the largest, which is put right once the state has moved."""
    if (is_known := sizes >= EMPTY).all():
        return sizes
    largest = np.where(is_known, sizes, 0.0).max(axis=1, keepdims=True)
    return np.where(is_known, sizes, np.where(largest > 0, largest, 1.0))
