"""Where a run's numbers are: in its record in memory and, while it is in a lane, in the workspace."""

from collections.abc import Sequence
from enum import IntEnum

from viaspace.equations import (
    JUMPS,
    TIME,
    Node,
    Value,
    apply,
    dependents,
    gradients,
    ordered,
    substituted,
    symbol,
)
from viaspace_plugins.machine_code.program import Array, Workspace
from viaspace_plugins.simulators.vector.factoring import factored, invariants
from viaspace_plugins.simulators.vector.system import System


class Status(IntEnum):
    RUNNING = 0
    GAVE_UP = 1
    """The solver did, so libRoadRunner gets the run."""
    FAILED = 2
    """For a reason that no other solver would change."""


class Layout:
    """The slots that a kernel's programs share, and the system's formulas in terms of them.

    Formulas read the states at `point` and the time at `now`. Within a step the rates are smooth: each jump
    in them is held at the value in `cells`, until the solver finds where that changes.
    """

    def __init__(self, system: System) -> None:
        self.system, count = system, len(system.states)
        states = [system.stored[name] for name in system.states]
        conditions = [*(event.trigger for event in system.events), system.holds]
        roots = [*system.rates, *conditions]
        drifting = dependents(roots, {TIME, *states}, JUMPS)
        self.jumps = [
            node for node in ordered(roots) if node.op in JUMPS and not drifting.isdisjoint(node.args)
        ]
        self.switches = list(dict.fromkeys([*self.jumps, *(x for x in system.stops if isinstance(x, Node))]))
        held = {node: symbol(("cell", index)) for index, node in enumerate(self.jumps)}
        rates = factored(substituted(system.rates, held), system.parameters)
        slopes = gradients(rates, {TIME, *states})
        columns = {TIME: -1} | {state: index for index, state in enumerate(states)}
        entries = {(row, columns[x]): slope for row, each in enumerate(slopes) for x, slope in each.items()}
        both = factored([*rates, *entries.values()], system.parameters)
        self.invariants = list(
            dict.fromkeys([*system.parameters, *invariants([*both, *self.switches], system.parameters)])
        )

        space = self.space = Workspace()
        self.time, self.step, self.status, self.steps_taken, self.stiffness = space.slots(5)
        self.until, self.output, self.times, self.rows, self.deviation = space.slots(5)
        self.stored = space.array(len(system.stored))
        self.state = Array(self.stored.start, count)
        self.largest, self.expected = space.array(count), space.array(count)
        """The most that each state has been and, for one that starts empty, the size that it may reach."""
        self.due = space.array(len(system.events))
        self.promised = [space.array(len(event.assignments)) for event in system.events]
        self.changing = Array(0, space.size)
        self.constants = space.array(len(self.invariants))
        self.factors = space.array(len(system.factors))
        self.record = Array(0, space.size)

        self.queue, self.queue_end, self.address, self.is_busy, self.cursor = space.slots(5)
        self.relative, self.absolute, self.most_steps, self.is_explicit, self.in_step = space.slots(5)
        self.most_rows, self.table = space.slots(2)
        self.on_start, self.on_step, self.on_event, self.on_end = space.slots(4)
        self.now, self.end, self.length, self.is_chosen = space.slots(4)
        self.point, self.cells = space.array(count), space.array(len(self.switches))
        self.polynomial = [space.array(count) for _ in range(4)]
        """The course within the last step; see `interpolated`."""

        self._slots: dict[Node, Value] = {TIME: self.now}
        self._slots |= dict(zip(system.stored.values(), self.stored, strict=True))
        self._slots |= dict(zip(states, self.point, strict=True))
        self._slots |= dict(zip(self.invariants, self.constants, strict=True))
        self._slots |= dict(zip(held.values(), self.cells, strict=False))
        both = self.placed(both)
        self.rates, self.slopes = both[:count], dict(zip(entries, both[count:], strict=True))
        """By row and column, where the column -1 is the time."""
        *self.triggers, self.holds = self.placed(substituted(conditions, held))

    def placed(self, formulas: Sequence[Value]) -> list[Value]:
        return substituted(formulas, self._slots)

    def readings(self, formulas: Sequence[Value]) -> list[Value]:
        """The same for formulas whose last digit does not matter."""
        return self.placed(factored(formulas, self.system.parameters))

    def interpolated(self, index: int | str, share: Value) -> Value:
        """A state when this share of the last step has passed."""
        a, b, c, d = (array[index] for array in self.polynomial)
        return self.state[index] + share * (a + (1.0 - share) * (b + share * (c + share * d)))

    def scale(self, index: int | str) -> Value:
        return apply("max", self.largest[index], self.expected[index])

    def states_read(self, formulas: Sequence[Value]) -> list[int]:
        read = set(ordered(formulas))
        return [index for index, slot in enumerate(self.point) if slot in read]
