"""The solver's loop. Each lane carries a run at its own time and step, and takes the next when that ends."""

from viaspace.equations import Value, apply, at_most, less, select
from viaspace_plugins.machine_code.program import Program, any_lane, count_all, count_before
from viaspace_plugins.simulators.vector.control import SHORTEST_STEP, STIFF, StepControl
from viaspace_plugins.simulators.vector.events import Switching
from viaspace_plugins.simulators.vector.layout import Layout, Status
from viaspace_plugins.simulators.vector.logic import both, either, unless, where
from viaspace_plugins.simulators.vector.methods import Methods

MOST_CHATTER = 100  # stops in a row that hardly move the time
# Steps up to a switch that were made again lately. A state within rounding of it would never get there.
MOST_REMADE, FADING = 5.0, 0.97
TRANSIENT = 2000  # steps, after which none may be lost in the rounding of the end time
VANISHED = 1e-120  # of its scale: a smaller state is 0, as subnormal numbers are slow


def take_runs(layout: Layout, program: Program, free: Value) -> None:
    """Load runs from the queue into the `free` lanes, and leave in `is_chosen` where one came.

    The queue holds the addresses of records, or 0 for a lane that is to stay empty.
    """
    place = layout.queue + 8.0 * count_before(free)
    program.assign(
        {
            layout.cursor: place,
            layout.is_chosen: both(free, less(place, layout.queue_end)),
            layout.queue: layout.queue + 8.0 * count_all(free),
        }
    )
    program.fill(layout.address, layout.cursor, layout.is_chosen)
    program.assign({layout.is_chosen: both(layout.is_chosen, layout.address)})
    program.fill(layout.record, layout.address, layout.is_chosen)


class Integration:
    """Adds the functions `integrate`, and `begin` for the events at time 0, to a program.

    Output is left to the functions at the addresses `on_start`, `on_step`, `on_event` and `on_end`.
    """

    def __init__(self, layout: Layout, program: Program) -> None:
        self._layout, self._program = layout, program
        self._methods, self._switching = Methods(layout, program), Switching(layout, program)
        self._control = StepControl(layout, program, self._methods)
        self._accepted = self._control.accepted
        self._stopped, self._is_stale, self._chatter, self._put_off, self._remade = layout.space.slots(5)
        is_waiting = less(layout.queue, layout.queue_end)
        with program.function("integrate"), program.repeat(either(layout.is_busy, is_waiting)):
            free = unless(is_waiting, either(layout.is_busy, both(layout.in_step, any_lane(layout.is_busy))))
            with program.when(free):
                take_runs(layout, program, free)
                self._start()
            self._step()
            self._finish()
        with program.function("begin"):
            if self._switching.is_needed:
                with program.repeat(is_waiting):
                    take_runs(layout, program, 1.0)
                    starts = [float(event.starts_true) for event in layout.system.events]
                    program.assign(dict(zip(self._switching.was_true, starts, strict=True)))
                    program.call("fire")
                    program.spill(layout.changing, layout.address, layout.is_chosen)

    def _start(self) -> None:
        layout, program, control = self._layout, self._program, self._control
        memory = self._chatter, self._put_off, self._remade, control.was_rejected, control.last_error
        fresh = dict.fromkeys(memory, 0.0)
        program.assign(where(layout.is_chosen, fresh | {layout.is_busy: 1.0, self._is_stale: 1.0}))
        if self._switching.is_needed:
            program.call("look")
        program.call(layout.on_start)

    def _step(self) -> None:
        layout, program, methods = self._layout, self._program, self._methods
        with program.when(both(self._is_stale, either(layout.is_explicit, at_most(layout.step, 0.0)))):
            self._control.begin(self._is_stale)
        is_last = at_most(layout.until, layout.time + 1.05 * layout.step)
        end = select(is_last, layout.until, layout.time + layout.step)
        program.assign({layout.end: end, self._is_stale: 0.0})
        program.assign({layout.length: layout.end - layout.time})
        with program.when(layout.is_explicit):
            program.call("explicit")
        with program.when(apply("not", layout.is_explicit)):
            program.call("stiff")
        self._control.judge()
        if self._switching.is_needed:
            program.call("classify")
            program.assign({self._remade: FADING * self._remade})
            has_switched = both(self._accepted, self._switching.moved)
            program.assign({self._stopped: has_switched, layout.is_chosen: has_switched})
            with program.when(self._stopped):
                self._cut_short()
        program.assign({layout.is_chosen: self._accepted})
        program.call(layout.on_step)
        for i in program.each(len(layout.state)):
            result = self._methods.result[i]
            values = {layout.state[i]: select(less(abs(result), VANISHED * layout.largest[i]), 0.0, result)}
            values |= {
                layout.largest[i]: apply("max", layout.largest[i], abs(result)),
                methods.first[i]: methods.rates[i],
            }
            program.assign(where(self._accepted, values))
        program.assign(where(self._accepted, {layout.time: layout.end}))
        if self._switching.is_needed:
            with program.when(self._stopped):
                program.assign({layout.is_chosen: self._stopped, self._is_stale: self._stopped})
                program.call("fire")
                program.assign({layout.is_chosen: self._switching.fired})
                program.call(layout.on_event)

    def _cut_short(self) -> None:
        """End the step at the switch. Only a jump in time is sure to leave the part before it right, so for
        any other a step that went far beyond is first made again."""
        layout, program = self._layout, self._program
        program.call("locate")
        share = (distance := layout.end - layout.time) / layout.length
        if len(layout.switches) > len(layout.jumps) or layout.states_read(layout.placed(layout.switches)):
            again = both(
                self._stopped,
                less(share, 0.8),
                less(1e3 * SHORTEST_STEP * layout.time + 1e-15 * layout.length, distance),
                less(self._remade, MOST_REMADE),
            )
            longest = apply("max", self._put_off, layout.length)
            retry = {
                layout.step: 1.1 * distance,
                self._put_off: longest,
                self._remade: self._remade + 1.0,
                self._accepted: 0.0,
                self._stopped: 0.0,
            }
            program.assign(where(again, retry))
        for i in program.each(len(layout.state)):
            program.assign(where(self._stopped, {self._methods.result[i]: layout.interpolated(i, share)}))
        longest = apply("max", self._put_off, layout.length)
        chatter = select(less(distance, 1e-6 * longest), self._chatter + 1.0, 0.0)
        step = apply("max", self._put_off, apply("min", layout.step, layout.length))
        after = {self._chatter: chatter, layout.step: step, self._control.last_error: 0.0, self._put_off: 0.0}
        program.assign(where(self._stopped, after | {self._remade: 0.0}))

    def _finish(self) -> None:
        layout, program, system = self._layout, self._program, self._layout.system
        watched = [i for i, name in enumerate(system.states) if system.stored[name] in system.never_negative]
        noise = -10.0 * layout.relative
        # It grows with the steps, as a run at a pole can go on for good with steps just above it.
        shortest = SHORTEST_STEP * layout.time * (1.0 + 0.01 * layout.steps_taken) + 1e-300
        shortest = shortest + select(less(TRANSIENT, layout.steps_taken), SHORTEST_STEP * layout.until, 0.0)
        is_lost = either(
            less(layout.most_steps, layout.steps_taken),
            less(MOST_CHATTER, self._chatter),
            unless(less(layout.time, layout.until), less(shortest, layout.step)),
            *(less(layout.state[i], noise * layout.scale(i)) for i in watched),
        )
        program.assign(where(unless(is_lost, layout.status), {layout.status: Status.GAVE_UP}))
        has_arrived = at_most(layout.until, layout.time)
        leaves = either(
            at_most(layout.most_rows, layout.rows), both(layout.is_explicit, at_most(STIFF, layout.stiffness))
        )
        program.assign({self._stopped: both(layout.is_busy, either(has_arrived, layout.status, leaves))})
        with program.when(self._stopped):
            program.assign({layout.is_chosen: unless(both(self._stopped, has_arrived), layout.status)})
            program.call(layout.on_end)
            program.spill(layout.changing, layout.address, self._stopped)
            program.assign(where(self._stopped, {layout.is_busy: 0.0}))
