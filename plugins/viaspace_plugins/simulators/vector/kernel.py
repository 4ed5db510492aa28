"""A system's machine code, each piece compiled when it is first needed, and the calls of it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from viaspace.equations import Node, Value, less
from viaspace_plugins.simulators.vector.integration import Integration, take_runs
from viaspace_plugins.simulators.vector.layout import Layout
from viaspace_plugins.simulators.vector.outputs import HOOKS, Output
from viaspace_plugins.simulators.vector.program import (
    Array,
    Compiled,
    Program,
    Workspace,
    native_lanes,
    position,
)
from viaspace_plugins.simulators.vector.system import System

LEAST_LANES = 4  # with narrower vectors, a second one fills the waits of the first

Formulas = Callable[[Array], tuple[Sequence[Mapping[Node, Value]], Sequence[Value]]]
"""From the slots of a run's inputs to assignments, one after another, and then to its outputs."""


class _Code(NamedTuple):
    compiled: Compiled
    function: Callable[[int], None]
    slots: int
    settings: dict[Node, float]


class Kernel:
    def __init__(self, system: System) -> None:
        self.system, self.layout, self.lanes = system, Layout(system), max(native_lanes(), LEAST_LANES)
        self._codes: dict[Hashable, _Code] = {}

    def mapped(
        self, key: Hashable, formulas: Formulas, records: np.ndarray, inputs: np.ndarray | None = None
    ) -> np.ndarray:
        """Work out formulas for the runs whose `records` are at these addresses, each at its own time."""
        inputs = np.empty((len(records), 0)) if inputs is None else np.ascontiguousarray(inputs, float)
        if key not in self._codes:
            self._codes[key] = self._mapping(formulas, inputs.shape[1], exactly=key == "start")
        code, layout = self._codes[key], self.layout
        outputs = np.empty((len(records), int(code.settings[layout.most_rows])))
        self._call(code, records, {layout.reference: inputs.ctypes.data, layout.weights: outputs.ctypes.data})
        return outputs

    def begin(self, records: np.ndarray) -> None:
        """Carry out the events at time 0."""
        if self.system.events or self.system.holds != 1:
            self._call(self._solver._replace(function=self._solver.compiled.function("begin")), records, {})

    def integrate(
        self, output: type[Output], names: Sequence[str], records: np.ndarray, settings: Mapping[Node, float]
    ) -> None:
        if (key := (output, *names)) not in self._codes:
            solver, layout = self._solver, self.layout
            program, space = Program(self.lanes), Workspace(solver.slots)
            output(layout, program, space, [self.system.values[name] for name in names])
            compiled = program.compiled()
            hooks = {getattr(layout, hook): float(compiled.address(hook)) for hook in HOOKS}
            self._codes[key] = _Code(compiled, solver.function, space.size, hooks)
        self._call(self._codes[key], records, settings)

    @cached_property
    def _solver(self) -> _Code:
        Integration(self.layout, program := Program(self.lanes))
        compiled = program.compiled()
        return _Code(compiled, compiled.function("integrate"), self.layout.space.size, {})

    def _mapping(self, formulas: Formulas, count: int, exactly: bool) -> _Code:
        from viaspace_plugins.simulators.vector.program import count_before

        layout, program, space = self.layout, Program(self.lanes), Workspace(self.layout.space.size)
        inputs = space.array(count)
        assignments, results = formulas(inputs)
        outputs = space.array(len(results))
        with program.function("map"), program.repeat(less(layout.queue, layout.queue_end)):
            take_runs(layout, program, 1.0)
            for slots, address, copy in (
                (inputs, layout.reference, program.fill),
                (outputs, layout.weights, program.spill),
            ):
                if slots is outputs:
                    for values in assignments:
                        program.assign(
                            {layout.point[i]: layout.state[i] for i in layout.states_read([*values.values()])}
                            | {layout.now: layout.time}
                        )
                        program.assign(values, exactly)
                    program.assign(
                        {layout.point[i]: layout.state[i] for i in layout.states_read(results)}
                        | {layout.now: layout.time}
                    )
                    program.assign(dict(zip(outputs, results, strict=True)))
                row = 8.0 * len(slots)
                program.assign(
                    {layout.cursor: address + row * count_before(1.0), address: address + row * self.lanes}
                )
                copy(slots, layout.cursor, layout.is_chosen)
            if assignments:
                program.spill(layout.record if exactly else layout.changing, layout.address, layout.is_chosen)
        compiled = program.compiled()
        return _Code(compiled, compiled.function("map"), space.size, {layout.most_rows: len(results)})

    def _call(self, code: _Code, queue: np.ndarray, settings: Mapping[Node, float]) -> None:
        lanes, layout, start = self.lanes, self.layout, queue.ctypes.data
        memory = np.zeros((code.slots + 1) * lanes)
        skipped = -(address := memory.ctypes.data) % (8 * lanes) // 8
        work = memory[skipped : skipped + code.slots * lanes].reshape(-1, lanes)
        values = {**code.settings, **settings, layout.queue: start, layout.queue_end: start + queue.nbytes}
        work[[position(slot) for slot in values]] = np.array([*values.values()], float)[:, None]
        code.function(address + 8 * skipped)
