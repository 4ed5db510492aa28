"""The solver's loop. Each lane carries a run at its own time and step, and takes the next when that ends."""

from viaspace.equations import (
    Node,
    Value,
    apply,
    at_most,
    clipped,
    dependents,
    folded,
    less,
    ordered,
    select,
    substituted,
)
from viaspace_plugins.simulators.vector.elementary import rough_inverse_tenth_root
from viaspace_plugins.simulators.vector.events import Switching
from viaspace_plugins.simulators.vector.layout import Layout, Status
from viaspace_plugins.simulators.vector.logic import both, either, unless, where
from viaspace_plugins.simulators.vector.methods import Methods
from viaspace_plugins.simulators.vector.program import Program, any_lane, count_all, count_before, first_lane

SAFETY, LEAST_CHANGE, MOST_CHANGE = 0.9, 0.2, 10.0  # of the step
SHORTEST_STEP = 4e-16  # of the time
FIRST_STEP = 1000.0  # the tolerances by which the states change in it
STIFF = 4.0  # the `stiffness` from which a run goes on by the stiff method
STABLE, NEAR_STABLE = 3.3, 1.5  # step times eigenvalue, for the explicit method
FOLLOWER_ERROR = 10.0  # the squared error up to which a lane takes the steps of the first
MOST_CHATTER = 100  # stops in a row that hardly move the time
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
        self._accepted, self._stopped, self._is_stale, self._chatter, self._was_rejected = layout.space.slots(
            5
        )
        self._speed, self._last_error, self._last_length, self._put_off = layout.space.slots(4)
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
        layout, program = self._layout, self._program
        fresh = dict.fromkeys((self._chatter, self._was_rejected, self._last_error, self._put_off), 0.0)
        program.assign(where(layout.is_chosen, fresh | {layout.is_busy: 1.0, self._is_stale: 1.0}))
        if self._switching.is_needed:
            program.call("look")
        program.call(layout.on_start)

    def _step(self) -> None:
        layout, program, methods = self._layout, self._program, self._methods
        with program.when(both(self._is_stale, either(layout.is_explicit, at_most(layout.step, 0.0)))):
            self._first_rates()
        is_last = at_most(layout.until, layout.time + 1.05 * layout.step)
        program.assign(
            {layout.end: select(is_last, layout.until, layout.time + layout.step), self._is_stale: 0.0}
        )
        program.assign({layout.length: layout.end - layout.time})
        with program.when(layout.is_explicit):
            program.call("explicit")
        with program.when(apply("not", layout.is_explicit)):
            program.call("stiff")
        self._judge()
        if self._switching.is_needed:
            program.call("classify")
            program.assign(
                dict.fromkeys((self._stopped, layout.is_chosen), both(self._accepted, self._switching.moved))
            )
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

    def _first_rates(self) -> None:
        layout, program, methods = self._layout, self._program, self._methods
        for i in program.each(len(layout.state)):
            program.assign({layout.point[i]: layout.state[i]})
        program.assign({layout.now: layout.time, self._speed: 0.0})
        program.call("rates")
        for i in program.each(len(layout.state)):
            speed = apply("max", self._speed, abs(methods.rates[i]) / methods.tolerance(i))
            program.assign(where(self._is_stale, {methods.first[i]: methods.rates[i]}) | {self._speed: speed})
        step = self._shared(apply("min", FIRST_STEP / self._speed, 1e-2 * (layout.until - layout.time)))
        program.assign(
            where(
                at_most(layout.step, 0.0),
                {layout.step: apply("max", step, 1e3 * SHORTEST_STEP * layout.time)},
            )
        )

    def _judge(self) -> None:
        """Accept or reject the step, and choose the next."""
        layout, program, methods = self._layout, self._program, self._methods
        own = select(
            both(less(methods.error, 1e30), apply("not", self._passes_a_pole())), methods.error, 1e30
        )
        program.assign({methods.error: select(less(own, FOLLOWER_ERROR), self._shared(own), own)})
        error, length = methods.error, layout.length
        eigenvalue = select(layout.is_explicit, self._shared(methods.eigenvalue), 0.0)
        is_accurate = both(layout.is_busy, at_most(error, 1.0), less(0.0, length))
        # Such a step would blow rounding errors up to the tolerance, and a state at rest would tremble.
        accepted = unless(is_accurate, is_unstable := less(STABLE**2, eigenvalue))
        change = SAFETY * rough_inverse_tenth_root(apply("max", error, 1e-30))
        # Where the error grows from step to step, expect it to go on doing so (Gustafsson 1994).
        trend = (
            length
            / self._last_length
            * rough_inverse_tenth_root(apply("max", error, 1e-4) / self._last_error)
        )
        change = change * select(both(accepted, self._last_error), apply("min", trend, 1.0), 1.0)
        step = length * clipped(change, LEAST_CHANGE, select(self._was_rejected, 1.0, MOST_CHANGE))
        is_cut = both(accepted, less(length, layout.step))
        stiffness = apply("max", layout.stiffness + select(less(NEAR_STABLE**2, eigenvalue), 1.0, -0.5), 0.0)
        program.assign(
            {
                self._accepted: accepted,
                self._was_rejected: apply("not", accepted),
                layout.step: select(
                    both(is_cut, at_most(layout.until, layout.end)), apply("max", step, layout.step), step
                ),
                layout.steps_taken: layout.steps_taken + 1.0,
            }
            | where(accepted, {self._last_error: apply("max", error, 1e-4), self._last_length: length})
            | where(
                both(is_accurate, layout.is_explicit),
                {layout.stiffness: select(is_unstable, STIFF, stiffness)},
            )
        )

    def _passes_a_pole(self) -> Value:
        """Whether a denominator changes its sign. A saturated rate law looks the same beyond its pole."""
        layout = self._layout
        denominators = [node.args[1] for node in ordered(layout.rates) if node.op == "div"]
        nodes = ordered(denominators)
        removable = dependents(
            denominators,
            {node for node in nodes if node.op in ("exp", "pow", "sin", "cos", "log", "tanh", "div")},
        )
        moving = dependents(denominators, set(layout.point)) - removable
        sums = [
            each
            for each in dict.fromkeys(denominators)
            if isinstance(each, Node) and each in moving and each.op in ("add", "sub")
        ]
        before = substituted(
            sums, dict(zip(layout.point, layout.state, strict=True)) | {layout.now: layout.time}
        )
        return less(folded("min", (a * b for a, b in zip(before, sums, strict=True))), 0.0)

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
            )
            longest = apply("max", self._put_off, layout.length)
            retry = {
                layout.step: 1.1 * distance,
                self._put_off: longest,
                self._accepted: 0.0,
                self._stopped: 0.0,
            }
            program.assign(where(again, retry))
        for i in program.each(len(layout.state)):
            program.assign(where(self._stopped, {self._methods.result[i]: layout.interpolated(i, share)}))
        longest = apply("max", self._put_off, layout.length)
        chatter = select(less(distance, 1e-6 * longest), self._chatter + 1.0, 0.0)
        step = apply("max", self._put_off, apply("min", layout.step, layout.length))
        after = {self._chatter: chatter, layout.step: step, self._last_error: 0.0, self._put_off: 0.0}
        program.assign(where(self._stopped, after))

    def _finish(self) -> None:
        layout, program, system = self._layout, self._program, self._layout.system
        watched = [i for i, name in enumerate(system.states) if system.stored[name] in system.never_negative]
        noise = -10.0 * layout.relative
        is_lost = either(
            less(layout.most_steps, layout.steps_taken),
            less(MOST_CHATTER, self._chatter),
            unless(less(layout.time, layout.until), less(SHORTEST_STEP * layout.time + 1e-300, layout.step)),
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

    def _shared(self, value: Value) -> Value:
        """The first lane's value where the lanes go in step."""
        return select(both(self._layout.in_step, first_lane(self._layout.is_busy)), first_lane(value), value)
