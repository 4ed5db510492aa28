"""What the solver gives out on its way: small programs, each for one list of variables."""

import math
from collections.abc import Sequence

from viaspace.equations import Node, Value, apply, folded, less
from viaspace_plugins.machine_code.program import Array, Program, Workspace
from viaspace_plugins.simulators.vector.layout import Layout, Status
from viaspace_plugins.simulators.vector.logic import both, unless, where

ROWS_PER_STEP = 4  # a step is about four of CVODE's, whose rows suit a parabola through three
HOOKS = ("on_start", "on_step", "on_event", "on_end")


class Output:
    """Adds the solver's `HOOKS` to a program, for the lanes that are `is_chosen`. These give nothing."""

    def __init__(
        self, layout: Layout, program: Program, space: Workspace, variables: Sequence[Value]
    ) -> None:
        self._layout, self._program, self._variables = layout, program, layout.readings(variables)
        self._read = layout.states_read(self._variables)
        self._row = space.array(1 + len(variables))
        self._values = Array(self._row.start + 1, len(variables))
        self._is_due, self._next, self._count = space.slots(3)
        self._other = space.array(len(variables))
        self._weights = space.array(len(variables))
        with program.function("write"):
            self._write()
        for hook in HOOKS:
            with program.function(hook):
                getattr(self, f"_{hook}")()

    def _write(self) -> None:
        """Give out the variables at `point`, in the lanes where a row `_is_due`."""

    _on_start = _on_step = _on_event = _on_end = _write

    def _within_step(self, time: Value) -> None:
        layout = self._layout
        share = (time - layout.time) / layout.length
        self._program.assign(
            {layout.point[i]: layout.interpolated(i, share) for i in self._read} | {layout.now: time}
        )

    def _at_rest(self) -> None:
        layout = self._layout
        self._program.assign(
            {layout.point[i]: layout.state[i] for i in self._read} | {layout.now: layout.time}
        )

    def _checked(self, total: Value) -> dict[Node, Value]:
        return where(unless(self._is_due, less(total, math.inf)), {self._layout.status: Status.GAVE_UP})


class Samples(Output):
    """The variables at a run's `times`, which end with infinity."""

    def _on_start(self) -> None:
        self._program.fill(self._next, self._layout.times, self._layout.is_chosen)

    def _on_step(self) -> None:
        layout, program = self._layout, self._program
        with program.repeat(is_due := both(layout.is_chosen, less(self._next, layout.end))):
            program.assign({self._is_due: is_due})
            self._within_step(self._next)
            self._go_on()

    def _on_end(self) -> None:
        self._at_rest()
        with self._program.repeat(is_due := both(self._layout.is_chosen, less(self._next, math.inf))):
            self._program.assign({self._is_due: is_due})
            self._go_on()

    def _go_on(self) -> None:
        layout, program = self._layout, self._program
        program.call("write")
        output = layout.output + 8.0 * len(self._variables)
        program.assign(where(self._is_due, {layout.times: layout.times + 8.0, layout.output: output}))
        program.fill(self._next, layout.times, self._is_due)

    def _write(self) -> None:
        self._program.assign(dict(zip(self._values, self._variables, strict=True)))
        self._program.spill(self._values, self._layout.output, self._is_due)


class Deviation(Samples):
    """The largest distance of those samples from the rows at `output`, times the weights at `table`."""

    def _on_start(self) -> None:
        super()._on_start()
        self._program.fill(self._weights, self._layout.table, self._layout.is_chosen)

    def _write(self) -> None:
        layout = self._layout
        self._program.fill(self._other, layout.output, self._is_due)
        distances = [
            abs(x - y) * z for x, y, z in zip(self._variables, self._other, self._weights, strict=True)
        ]
        largest = apply("max", layout.deviation, folded("max", distances))
        self._program.assign(
            where(self._is_due, {layout.deviation: largest}) | self._checked(folded("add", distances))
        )


class Rows(Output):
    """The time and the variables at the start, along each step, and after each event."""

    def _on_start(self) -> None:
        self._one_row(unless(self._layout.is_chosen, self._layout.rows))

    def _on_step(self) -> None:
        layout, program = self._layout, self._program
        program.assign({self._is_due: layout.is_chosen, self._count: ROWS_PER_STEP - 1.0})
        with program.repeat(less(-1.0, self._count)):
            self._within_step(layout.end - (layout.end - layout.time) * (self._count * (1 / ROWS_PER_STEP)))
            program.call("write")
            program.assign({self._count: self._count - 1.0})

    def _on_event(self) -> None:
        self._one_row(self._layout.is_chosen)

    def _one_row(self, mask: Value) -> None:
        self._program.assign({self._is_due: mask})
        self._at_rest()
        self._program.call("write")

    def _write(self) -> None:
        layout, program = self._layout, self._program
        values = dict(zip(self._row, [layout.now, *self._variables], strict=True))
        program.assign(values | self._checked(folded("add", map(abs, self._variables))))
        program.spill(self._row, layout.output, self._is_due)
        moved = {layout.output: layout.output + 8.0 * len(self._row), layout.rows: layout.rows + 1.0}
        program.assign(where(self._is_due, moved))
