"""Finding where a switch changes within a step, and carrying out the events there."""

import math

from viaspace.equations import Node, Value, apply, at_most, folded, less, select
from viaspace_plugins.machine_code.program import Program
from viaspace_plugins.simulators.vector.layout import Layout, Status
from viaspace_plugins.simulators.vector.logic import both, differ, either, unless, where

MOST_HALVINGS = 62  # enough to reach the last digit of the time
LONGEST_CASCADE = 200
PAST_OF_STEP, PAST_OF_TIME = 1e-10, 2e-14  # beyond a crossing, where the states have moved a few digits


class Switching:
    """Adds the functions `classify`, `look`, `locate` and `fire` to a program. The last three serve the lanes
    that are `is_chosen`.

    `classify` says whether a switch has `moved` by `now`. `look` takes the cells and triggers as they are.
    `locate` puts in `end` the first time at which a switch has moved. `fire` carries out what is due at
    `time`, and says whether an event has `fired`.
    """

    def __init__(self, layout: Layout, program: Program) -> None:
        self._layout, self._program = layout, program
        self.is_needed = bool(layout.switches or layout.system.events) or layout.holds != 1
        space = layout.space
        self._found, self.was_true = space.array(len(layout.cells)), space.array(len(layout.triggers))
        self.moved, self.fired, self._low, self._going, self._count, self._limit = space.slots(6)
        switches = layout.placed(layout.switches)
        self._read = layout.states_read(switches)
        if not self.is_needed:
            return
        with program.function("classify"):
            changes = [differ(new, old) for new, old in zip(switches, layout.cells, strict=True)]
            changes += [at_most(due, layout.now) for due in layout.due]
            program.assign(dict(zip(self._found, switches, strict=True)) | {self.moved: either(*changes)})
        with program.function("look"):
            self._take_cells(layout.is_chosen)
            program.assign(where(layout.is_chosen, dict(zip(self.was_true, layout.triggers, strict=True))))
        with program.function("locate"):
            self._locate()
        with program.function("fire"):
            self._fire()

    def _locate(self) -> None:
        layout, program = self._layout, self._program
        program.assign({self._low: layout.time, self._going: layout.is_chosen, self._count: 0.0})
        program.assign({self._limit: layout.end})
        with program.repeat(both(self._going, less(self._count, MOST_HALVINGS))):
            program.assign({layout.now: 0.5 * (self._low + layout.end)})
            share = (layout.now - layout.time) / layout.length
            program.assign({layout.point[i]: layout.interpolated(i, share) for i in self._read})
            program.call("classify")
            is_inside = both(self._going, less(self._low, layout.now), less(layout.now, layout.end))
            program.assign(
                where(both(is_inside, self.moved), {layout.end: layout.now})
                | where(unless(is_inside, self.moved), {self._low: layout.now})
                | {self._going: is_inside, self._count: self._count + 1.0}
            )
        if layout.system.has_triggers_on_states:
            self._go_past()

    def _go_past(self) -> None:
        """End just after a state's crossing, as CVODE does. Right on it, rounding would decide whether
        `x == 1` holds, and whether `x > 1` does with `x >= 1`. What the time alone decides stays exact."""
        layout, program = self._layout, self._program
        past = layout.end + PAST_OF_STEP * layout.length + PAST_OF_TIME * layout.end
        program.assign({layout.now: apply("min", past, self._limit)})
        pairs = zip(layout.placed(layout.switches), layout.cells, strict=True)
        timed = [differ(new, old) for new, old in pairs if not layout.states_read([new])]
        timed += [at_most(due, layout.now) for due in layout.due]
        program.assign(where(unless(layout.is_chosen, either(*timed)), {layout.end: layout.now}))

    def _fire(self) -> None:
        layout, program = self._layout, self._program
        program.assign({self._going: layout.is_chosen, self._count: 0.0, self.fired: 0.0})
        with program.repeat(self._going):
            self._take_cells(self._going)
            self._schedule()
            self._execute()
            is_endless = both(self._going, less(LONGEST_CASCADE, self._count))
            program.assign(self._giving_up(is_endless) | {self._count: self._count + 1.0})
            program.assign({self._going: unless(self._going, layout.status)})
        program.assign(self._giving_up(unless(layout.is_chosen, layout.holds)))  # it may be only noise

    def _take_cells(self, mask: Value) -> None:
        layout, program = self._layout, self._program
        for i in program.each(len(layout.state)):
            program.assign({layout.point[i]: layout.state[i]})
        program.assign({layout.now: layout.time})
        program.call("classify")
        program.assign(where(mask, dict(zip(layout.cells, self._found, strict=True))))

    def _schedule(self) -> None:
        """An event waits once at a time. One that is triggered again meanwhile is left to libRoadRunner."""
        layout, values, again = self._layout, dict[Node, Value](), []
        for index, event in enumerate(layout.system.events):
            trigger, due = layout.triggers[index], layout.due[index]
            delay, *assigned = layout.placed([event.delay or 0.0, *event.assignments.values()])
            turned = unless(both(self._going, trigger), self.was_true[index])
            again.append(both(turned, either(less(due, math.inf), unless(1.0, at_most(0.0, delay)))))
            waiting = due if event.is_persistent else select(unless(self._going, trigger), math.inf, due)
            values[due] = select(turned, layout.time + delay, waiting)
            values |= where(self._going, {self.was_true[index]: trigger})
            if event.uses_trigger_time:
                values |= where(turned, dict(zip(layout.promised[index], assigned, strict=True)))
        self._program.assign(values | self._giving_up(either(*again)))

    def _execute(self) -> None:
        """The one event that is due with the highest priority. Equal priorities ask for a random choice."""
        layout, system = self._layout, self._layout.system
        are_due = [both(self._going, at_most(due, layout.time)) for due in layout.due]
        priorities = layout.placed([-math.inf if e.priority is None else e.priority for e in system.events])
        ranks = [select(is_due, each, -math.inf) for is_due, each in zip(are_due, priorities, strict=True)]
        highest, slots = folded("max", ranks, -math.inf), dict(zip(system.stored, layout.stored, strict=True))
        values: dict[Node, Value] = {}
        taken: Value = 0.0
        ties = []
        for index, event in enumerate(system.events):
            is_highest = both(are_due[index], apply("eq", ranks[index], highest))
            ties.append(both(is_highest, taken, less(-math.inf, highest)))
            is_next, taken = unless(is_highest, taken), either(taken, is_highest)
            assigned = (
                layout.promised[index]
                if event.uses_trigger_time
                else layout.placed([*event.assignments.values()])
            )
            for name, value in zip(event.assignments, assigned, strict=True):
                (amount,) = layout.placed([system.amount(name, value)])
                values[slots[name]] = select(is_next, amount, values.get(slots[name], slots[name]))
            values |= where(is_next, {layout.due[index]: math.inf})
        values |= {self._going: taken, self.fired: either(self.fired, taken)}
        self._program.assign(values | self._giving_up(either(*ties, unless(either(*are_due), taken))))

    def _giving_up(self, mask: Value) -> dict[Node, Value]:
        return where(mask, {self._layout.status: Status.GAVE_UP})
