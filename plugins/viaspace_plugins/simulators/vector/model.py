"""A model on the vector simulator, with libRoadRunner behind it for every run that a lane gives up."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from viaspace import Model, Runs
from viaspace.equations import Equations, Node, substituted, symbol
from viaspace.model import Simulator, SolverOptions
from viaspace.simulation import CompiledModel, Observe, SerialModel, count_work
from viaspace_plugins.simulators.vector.kernel import Kernel
from viaspace_plugins.simulators.vector.layout import Status
from viaspace_plugins.simulators.vector.records import Records
from viaspace_plugins.simulators.vector.runs import NotSettable, VectorRuns
from viaspace_plugins.simulators.vector.system import System

LOOSER = 5.0  # than CVODE's tolerances, for the same error at the end
BATCH = 2**19  # numbers in the records of one batch, which then stay in the cache
PILOT_TOLERANCE, PILOT_STEPS = 1e-3, 1000


@lru_cache(8)
def equations_of(model: Model) -> Equations:
    document = model.document()
    return Equations(document.getModel())


@lru_cache(16)
def _kernel(
    model: Model, varied: tuple[str, ...], fixed: tuple[tuple[str, float], ...], settable: tuple[str, ...]
) -> Kernel:
    return Kernel(System(equations_of(model), varied, dict(fixed), settable))


class VectorModel(CompiledModel):
    def __init__(
        self, model: Model, varied: Sequence[str], fixed: Mapping[str, float], solver: SolverOptions
    ) -> None:
        model.require_runnable([*varied, *fixed])
        self.model, self._solver = model, solver
        self._varied = tuple(model.settable(name).name for name in varied)
        self._fixed = {model.settable(name).name: float(value) for name, value in fixed.items()}
        self._reached: dict[int, np.ndarray] = {}
        self._kernels: dict[tuple[str, ...], Kernel] = {}
        self.handed_over = 0
        """How many runs libRoadRunner has had to make."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.model, self._varied, self._fixed, self._solver)

    def evaluate(
        self,
        values: np.ndarray,
        observe: Observe,
        shape: tuple[int, ...] = (),
        *,
        group: int = 1,
        strict: bool = False,
    ) -> np.ndarray:
        values, settable = np.asarray(values, float), tuple[str, ...]()
        if values.shape[1:] != (len(self._varied),):
            raise ValueError(f"The values must be rows of {len(self._varied)} numbers, not {values.shape}.")
        while True:
            try:
                results, status = self._in_lanes(self._kernel(settable), values, observe, shape, group)
                break
            except NotSettable as error:
                settable += tuple(error.names)
        if not status.any() and not np.isnan(values).any():
            return results
        results[status != Status.RUNNING] = np.nan
        again = (
            (status == Status.GAVE_UP) | (strict & (status == Status.FAILED)) | np.isnan(values).any(axis=1)
        )
        if again.any() and self._solver.retry:
            rows = np.flatnonzero(again.reshape(-1, group).any(axis=1).repeat(group))
            self.handed_over += len(rows)
            results[rows] = self._reference.evaluate(
                values[rows], partial(_as_rows, rows, observe), shape, strict=strict
            )
        return results

    def _in_lanes(
        self, kernel: Kernel, values: np.ndarray, observe: Observe, shape: tuple[int, ...], group: int
    ) -> tuple[np.ndarray, np.ndarray]:
        results, status = np.empty((len(values), *shape)), np.empty(len(values))
        rows = np.arange(len(values)) if group == 1 else _with_leaders(len(values), group, kernel.lanes)
        size = max(BATCH // len(kernel.layout.record) // kernel.lanes, 32) * kernel.lanes
        solver = self._solver
        looser = 1.0 if kernel.system.has_triggers_on_states else LOOSER  # a jump magnifies errors
        relative = min(looser * solver.relative_tolerance, max(solver.relative_tolerance, 1e-4))
        settings = _settings(
            kernel, max(relative, 1e-13), LOOSER * solver.absolute_tolerance, solver.max_steps / 4
        )
        for first in range(0, len(rows), size):
            part = rows[first : first + size]
            records = Records(kernel, len(part), settings, self._expected, in_step=group > 1)
            results[part] = observe(VectorRuns(self.model, records, part, values[part]))
            status[part] = records.outcomes()
            count_work(records.work)
        return results, status

    def _kernel(self, settable: tuple[str, ...] = ()) -> Kernel:
        if settable not in self._kernels:  # more models may be in use than the shared cache holds
            self._kernels[settable] = _kernel(self.model, self._varied, tuple(self._fixed.items()), settable)
        return self._kernels[settable]

    @cached_property
    def _reference(self) -> SerialModel:
        return SerialModel(Simulator(self.model, self._varied, self._fixed, self._solver))

    def _expected(self, until: np.ndarray) -> np.ndarray:
        """What the states reach at the model's own values, by about each time."""
        octaves = np.frexp(until)[1]
        distinct = octaves[:1] if (octaves == octaves[0]).all() else np.unique(octaves)
        for octave in distinct.tolist():
            if octave not in self._reached:
                self._reached[octave] = self._pilot(math.ldexp(0.5, octave))
        reached = np.array([self._reached[octave] for octave in distinct.tolist()])
        return reached if len(distinct) == 1 else reached[np.searchsorted(distinct, octaves)]

    def _pilot(self, until: float) -> np.ndarray:
        kernel = self._kernel()
        settings = _settings(kernel, PILOT_TOLERANCE, PILOT_TOLERANCE**2, PILOT_STEPS)
        records = Records(kernel, 1, settings, lambda _: np.zeros(1), in_step=False)
        VectorRuns(self.model, records, records.places, self._own_values).advance(until)
        return np.nan_to_num(records[kernel.layout.largest][0], nan=0.0, posinf=0.0)

    @cached_property
    def _own_values(self) -> np.ndarray:
        initial = equations_of(self.model).initial(dict(self._fixed))
        own: list[Any] = substituted([symbol(name) for name in self._varied], initial)
        return np.nan_to_num(np.array([own], float), nan=1.0)


def _unpickled(*arguments: Any) -> VectorModel:
    """A worker compiles as it starts, where no time-out runs."""
    model = VectorModel(*arguments)
    model._kernel().solver  # noqa: B018
    return model


def _settings(kernel: Kernel, relative: float, absolute: float, most_steps: float) -> dict[Node, float]:
    layout = kernel.layout
    return {layout.relative: relative, layout.absolute: absolute, layout.most_steps: most_steps}


@lru_cache(32)
def _with_leaders(count: int, group: int, lanes: int) -> np.ndarray:
    """The rows in blocks of `lanes`, each led by the first of its group, which also fills the gaps."""
    members = np.arange(1, 1 + math.ceil((group - 1) / (lanes - 1)) * (lanes - 1)).reshape(-1, lanes - 1)
    blocks = np.pad(np.where(members < group, members, 0), ((0, 0), (1, 0)))
    return (np.arange(0, count, group)[:, None] + blocks.ravel()).ravel()


def _as_rows(rows: np.ndarray, observe: Observe, runs: Runs) -> np.ndarray:
    runs.rows = rows[runs.rows]
    return observe(runs)
