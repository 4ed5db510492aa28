"""The batch contract on the records of a kernel."""

import copy
import math
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from viaspace import Model, Runs
from viaspace.equations import Node
from viaspace.simulation import Steps, count_work
from viaspace_plugins.simulators.vector.layout import Status
from viaspace_plugins.simulators.vector.outputs import ROWS_PER_STEP, Deviation, Output, Rows, Samples
from viaspace_plugins.simulators.vector.records import Records, row_addresses

SCRATCH = 2**23  # numbers that the rows of one call's steps may take
READING_SECONDS = 2e-7  # that a cost spends on a row of steps; a run costs it as much as a hundred


class NotSettable(Exception):
    """These constants were compiled in as numbers."""

    def __init__(self, names: list[str]) -> None:
        self.names = names


class VectorRuns(Runs):
    def __init__(self, model: Model, records: Records, rows: np.ndarray, values: np.ndarray) -> None:
        self.model, self.rows, self._records, self._values = model, rows, records, values
        self._kernel, self._layout = records.kernel, records.kernel.layout
        self.restart()

    @property
    def time(self) -> np.ndarray:
        return self._records[self._layout.time].copy()

    @property
    def failed(self) -> np.ndarray:
        return self._records[self._layout.status] != 0

    @property
    def states(self) -> list[str]:
        return self._kernel.system.states

    def keep(self, which: np.ndarray) -> Self:
        kept = copy.copy(self)
        kept.rows, kept._records = self.rows[which], self._records.keep(which)
        return kept

    def fail(self, which: np.ndarray, reason: str) -> None:
        self._records.mark(which, Status.FAILED)

    def restart(self) -> None:
        self._kernel.start(self._records.queue, self._values[self._records.places])
        self._kernel.begin(self._records.queue)

    def start_from(self, names: Sequence[str], values: np.ndarray) -> None:
        records = self._records
        self._kernel.start(records.queue, self._values[records.places])
        # What has decayed to noise since keeps the scale that it was declared with.
        records[self._layout.largest] = np.abs(records[self._layout.state])
        if others := [name for name in self._kernel.system.diluted if name not in names]:
            names, values = [*names, *others], np.hstack([values, self.get(others)])
        quantities = self.model.quantities
        order = sorted(range(len(names)), key=lambda index: quantities[names[index]].is_concentration)
        self.set([names[index] for index in order], values[:, order])
        self._kernel.begin(records.queue)

    def sample(self, times: ArrayLike, variables: Sequence[str], *, finite: bool = True) -> np.ndarray:
        times = np.atleast_2d(np.asarray(times, float))
        course = np.empty((len(self), times.shape[1], len(variables)))
        self._sampled(Samples, times, variables, row_addresses(course), {})
        if finite and not np.isfinite(course.sum()):
            self._records.mark(np.asarray(~np.isfinite(course).all(axis=(1, 2))), Status.GAVE_UP)
        course[self.failed] = np.nan
        return course

    def deviation(
        self,
        times: np.ndarray,
        variables: Sequence[str],
        reference: np.ndarray,
        allowed: np.ndarray,
        hopeless: float = np.inf,
    ) -> np.ndarray:
        layout, weights = self._layout, 1 / np.broadcast_to(allowed, len(variables)).astype(float)
        reference = np.ascontiguousarray(np.broadcast_to(reference, (len(times), len(variables))), float)
        self._records[layout.deviation] = 0.0
        settings: dict[Node, float] = {layout.table: weights.ctypes.data}
        self._sampled(Deviation, times[None], variables, reference.ctypes.data, settings)
        if self.failed.any():
            self._records.fail_stalled(self._records[layout.deviation] > hopeless)
        return np.where(self.failed, np.nan, self._records[layout.deviation])

    def steps(self, until: ArrayLike, variables: Sequence[str], most: int) -> Steps:
        layout, lanes, most = self._layout, self._kernel.lanes, max(most, 2)
        shape = (most + ROWS_PER_STEP + 2, 1 + len(variables))
        self._records[layout.until], self._records[layout.rows] = until, 0.0
        size = min(max(SCRATCH // math.prod(shape) // lanes, 4) * lanes, len(self))
        scratch, times, values, lengths = _scratch((size, *shape)), [], [], [0]
        for first in range(0, len(self), size):
            part = self.keep(np.arange(first, min(first + size, len(self))))
            part._records[layout.output] = row_addresses(scratch[: len(part)])
            part._records.integrate(Rows, self._known(variables), {layout.most_rows: most})
            counts = part._records[layout.rows].astype(int)
            if len(bare := np.flatnonzero((counts == 0) | part.failed)):
                scratch[bare, 0] = np.column_stack([part.time[bare], part.keep(bare).get(variables)])
                counts[bare] = 1
            courses = [rows[:count] for rows, count in zip(scratch, counts.tolist(), strict=False)]
            times.append(np.concatenate([rows[:, 0] for rows in courses]))
            values.append(np.concatenate([rows[:, 1:] for rows in courses]))
            lengths += counts.tolist()
        count_work(lambda: READING_SECONDS * (sum(lengths) + 100 * len(self)))
        return Steps(_joined(times), _joined(values), np.cumsum(lengths))

    def advance(self, until: ArrayLike) -> None:
        self._records[self._layout.until] = until
        self._records.integrate(Output, (), {})

    def get(self, names: Sequence[str]) -> np.ndarray:
        values = self._kernel.get(self._records.queue, self._known(names))
        if not np.isfinite(values).all():
            self._records.mark(~np.isfinite(values).all(axis=1), Status.GAVE_UP)
        values[self.failed] = np.nan
        return values

    def set(self, names: Sequence[str], values: np.ndarray) -> None:
        if missing := [name for name in names if name not in self._kernel.system.stored]:
            raise NotSettable([self.model.settable(name).name for name in self._known(missing)])
        self._kernel.set(self._records.queue, names, np.broadcast_to(values, (len(self), len(names))))
        self._records[self._layout.step] = 0.0

    def amounts(self) -> np.ndarray:
        return self._records[self._layout.state].copy()

    def place(self, amounts: np.ndarray) -> None:
        self._records[self._layout.state], self._records[self._layout.step] = amounts, 0.0

    def scales(self) -> np.ndarray:
        return self._records.sizes()

    def rates(self) -> np.ndarray:
        return self._kernel.rates(self._records.queue)

    def jacobian(self, differences: np.ndarray) -> np.ndarray:
        count = len(self.states)
        matrix = np.zeros((len(self), count * count))
        places = [row * count + column for row, column in self._kernel.entries]
        matrix[:, places] = self._kernel.slopes(self._records.queue)
        return matrix.reshape(len(self), count, count)

    def stoichiometry(self) -> np.ndarray | None:
        rows, reactions = self._kernel.system.stoichiometry, self.model.reactions
        if not rows or not reactions:
            return None
        return np.array([[row.get(name, 0.0) for name in reactions] for row in rows])

    def _sampled(
        self,
        output: type[Output],
        times: np.ndarray,
        variables: Sequence[str],
        addresses: ArrayLike,
        settings: dict[Node, float],
    ) -> None:
        layout, records = self._layout, self._records
        if not (times[:, 0] >= records[layout.time]).all() or not (times < np.inf).all():
            raise ValueError("A time to sample is past already, or not finite.")
        ended = np.full((len(times), times.shape[1] + 1), np.inf)
        ended[:, :-1] = times
        records[layout.times], records[layout.output] = row_addresses(ended), addresses
        records[layout.until] = times[:, -1]
        records.integrate(output, self._known(variables), settings, everyone=True)

    def _known(self, names: Sequence[str]) -> Sequence[str]:
        for name in names:
            self.model.selection(name)
        return names


def _scratch(shape: tuple[int, ...]) -> np.ndarray:
    """Memory that this thread has used before, as fresh pages cost more than the rows in them."""
    size = math.prod(shape)
    return (_kept(threading.get_ident())[:size] if size <= SCRATCH else np.empty(size)).reshape(shape)


@lru_cache(16)
def _kept(thread: int) -> np.ndarray:
    return np.empty(SCRATCH)


def _joined(pieces: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(pieces) if len(pieces) > 1 else pieces[0]
