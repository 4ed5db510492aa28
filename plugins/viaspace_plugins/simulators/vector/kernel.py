"""A system's machine code, each piece compiled when it is first needed, and the calls of it.

Every call takes a queue: the addresses of the records of the runs that it is for.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from viaspace.equations import Node, Value, folded, less, substituted
from viaspace_plugins.machine_code.program import (
    Array,
    Compiled,
    Program,
    Workspace,
    count_before,
    native_lanes,
)
from viaspace_plugins.simulators.vector.integration import Integration, take_runs
from viaspace_plugins.simulators.vector.layout import Layout
from viaspace_plugins.simulators.vector.outputs import HOOKS, Output
from viaspace_plugins.simulators.vector.system import System

LEAST_LANES = 4  # with narrower vectors, a second one fills the waits of the first

Assignments = list[dict[Node, Value]]


@dataclass(frozen=True)
class _Code:
    compiled: Compiled
    function: Callable[[int], None]
    slots: int
    settings: dict[Node, float] = field(default_factory=dict)


class Kernel:
    def __init__(self, system: System) -> None:
        self.system, self.layout, self.lanes = system, Layout(system), max(native_lanes(), LEAST_LANES)
        self.entries = [entry for entry in self.layout.slopes if entry[1] >= 0]
        """The rows and columns of what `slopes` gives."""
        self._codes: dict[Hashable, _Code] = {}

    @cached_property
    def solver(self) -> _Code:
        Integration(self.layout, program := Program(self.lanes))
        compiled = program.compiled()
        return _Code(compiled, compiled.function("integrate"), self.layout.space.size)

    def start(self, queue: np.ndarray, values: np.ndarray) -> None:
        """Write the records anew, for these values of the parameters."""
        self._mapped("start", queue, self._initial, inputs=values)

    def begin(self, queue: np.ndarray) -> None:
        """Carry out the events at time 0."""
        if self.system.events or self.system.holds != 1:
            compiled = self.solver.compiled
            self._call(_Code(compiled, compiled.function("begin"), self.solver.slots), queue, {})

    def integrate(
        self, queue: np.ndarray, output: type[Output], names: Sequence[str], settings: Mapping[Node, float]
    ) -> None:
        if (key := (output, *names)) not in self._codes:
            program, space = Program(self.lanes), Workspace(self.solver.slots)
            output(self.layout, program, space, [self.system.values[name] for name in names])
            compiled = program.compiled()
            hooks = {getattr(self.layout, hook): float(compiled.address(hook)) for hook in HOOKS}
            self._codes[key] = _Code(compiled, self.solver.function, space.size, hooks)
        self._call(self._codes[key], queue, settings)

    def get(self, queue: np.ndarray, names: Sequence[str]) -> np.ndarray:
        formulas = [self.system.values[name] for name in names]
        return self._mapped(("get", *names), queue, lambda row: [self._read(row, formulas)], len(names))

    def set(self, queue: np.ndarray, names: Sequence[str], values: np.ndarray) -> None:
        def assignments(inputs: Array) -> Assignments:
            slots = dict(zip(self.system.stored, self.layout.stored, strict=True))
            amounts = self.layout.placed([*map(self.system.amount, names, inputs)])
            return [{slots[name]: amount} for name, amount in zip(names, amounts, strict=True)]

        self._mapped(("set", *names), queue, assignments, inputs=values)

    def rates(self, queue: np.ndarray) -> np.ndarray:
        rates = self.system.rates
        return self._mapped("rates", queue, lambda row: [self._read(row, rates)], len(rates))

    def slopes(self, queue: np.ndarray) -> np.ndarray:
        def assignments(outputs: Array) -> Assignments:
            layout = self.layout
            cells = dict(zip(layout.cells, layout.placed(layout.jumps), strict=False))
            return [cells, dict(zip(outputs, map(layout.slopes.__getitem__, self.entries), strict=True))]

        return self._mapped("slopes", queue, assignments, len(self.entries))

    def _read(self, outputs: Array, formulas: Sequence[Value]) -> dict[Node, Value]:
        return dict(zip(outputs, self.layout.readings(formulas), strict=True))

    def _initial(self, inputs: Array) -> Assignments:
        system, layout = self.system, self.layout
        given: dict[Node, Value] = dict(zip(system.parameters, inputs, strict=True))
        values: dict[Node, Value] = dict.fromkeys(layout.changing, 0.0)
        values |= dict.fromkeys(layout.due, math.inf)
        starts = substituted([*system.initial, *layout.invariants], given)
        values |= zip([*layout.stored, *layout.constants], starts, strict=True)
        is_negative = folded("or", (less(given[x], 0.0) for x in system.never_negative if x in given))
        return [values | {layout.status: is_negative}]

    def _mapped(
        self,
        key: Hashable,
        queue: np.ndarray,
        assignments: Callable[[Array], Assignments],
        width: int = 0,
        inputs: np.ndarray | None = None,
    ) -> np.ndarray:
        """Carry out assignments for each run, which read its row of `inputs` or give its `width` outputs."""
        layout, outputs = self.layout, np.empty((len(queue), width))
        given = outputs if inputs is None else np.ascontiguousarray(inputs, float)
        if key not in self._codes:
            program, space = Program(self.lanes), Workspace(layout.space.size)
            row = space.array(given.shape[1])
            with program.function("map"), program.repeat(less(layout.queue, layout.queue_end)):
                take_runs(layout, program, 1.0)
                size = 8.0 * len(row)
                cursor, following = layout.table + size * count_before(1.0), layout.table + size * self.lanes
                program.assign({layout.cursor: cursor, layout.table: following, layout.now: layout.time})
                if inputs is not None:
                    program.fill(row, layout.cursor, layout.is_chosen)
                for values in assignments(row):
                    program.assign(
                        {layout.point[i]: layout.state[i] for i in layout.states_read([*values.values()])}
                    )
                    program.assign(values, exactly=key == "start")
                written = (row, layout.cursor) if inputs is None else (layout.record, layout.address)
                program.spill(*written, layout.is_chosen)
            compiled = program.compiled()
            self._codes[key] = _Code(compiled, compiled.function("map"), space.size)
        self._call(self._codes[key], queue, {layout.table: given.ctypes.data})
        return outputs

    def _call(self, code: _Code, queue: np.ndarray, settings: Mapping[Node, float]) -> None:
        ends = {self.layout.queue: queue.ctypes.data, self.layout.queue_end: queue.ctypes.data + queue.nbytes}
        code.compiled.run(code.function, code.slots, {**code.settings, **settings, **ends})
