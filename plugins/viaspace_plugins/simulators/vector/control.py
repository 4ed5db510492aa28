"""The length of the solver's steps: the first, whether one is accepted, and the next."""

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
from viaspace_plugins.machine_code.elementary import rough_inverse_tenth_root
from viaspace_plugins.machine_code.program import Program, first_lane
from viaspace_plugins.simulators.vector.layout import Layout
from viaspace_plugins.simulators.vector.logic import both, unless, where
from viaspace_plugins.simulators.vector.methods import Methods

SAFETY, LEAST_CHANGE, MOST_CHANGE = 0.9, 0.2, 10.0  # of the step
SHORTEST_STEP = 4e-16  # of the time
FIRST_STEP = 1000.0  # the tolerances by which the states change in it
STIFF = 4.0  # the `stiffness` from which a run goes on by the stiff method
STABLE, NEAR_STABLE = 3.3, 1.5  # step times eigenvalue, for the explicit method
FOLLOWER_ERROR = 10.0  # the squared error up to which a lane takes the steps of the first
HUGE_ERROR, SMALL_ERROR = 1e30, 1e-4  # squared
REMOVABLE = ("exp", "pow", "sin", "cos", "log", "tanh", "div")  # as in x / (1 - exp(x)), which has no pole


class StepControl:
    def __init__(self, layout: Layout, program: Program, methods: Methods) -> None:
        self._layout, self._program, self._methods = layout, program, methods
        self.accepted, self.was_rejected, self.last_error = layout.space.slots(3)
        self._last_length, self._speed = layout.space.slots(2)

    def begin(self, is_stale: Value) -> None:
        """Work out the rates anew where they are stale, and give a first step to each run that has none."""
        layout, program, methods = self._layout, self._program, self._methods
        for i in program.each(len(layout.state)):
            program.assign({layout.point[i]: layout.state[i]})
        program.assign({layout.now: layout.time, self._speed: 0.0})
        program.call("rates")
        for i in program.each(len(layout.state)):
            speed = apply("max", self._speed, abs(methods.rates[i]) / methods.tolerance(i))
            program.assign(where(is_stale, {methods.first[i]: methods.rates[i]}) | {self._speed: speed})
        step = self._shared(apply("min", FIRST_STEP / self._speed, 1e-2 * (layout.until - layout.time)))
        step = apply("max", step, 1e3 * SHORTEST_STEP * layout.time)
        program.assign(where(at_most(layout.step, 0.0), {layout.step: step}))

    def judge(self) -> None:
        """Accept or reject the trial step, and choose the next."""
        layout, program, error = self._layout, self._program, self._methods.error
        own = select(unless(less(error, HUGE_ERROR), self._passes_a_pole()), error, HUGE_ERROR)
        program.assign({error: select(less(own, FOLLOWER_ERROR), self._shared(own), own)})
        eigenvalue = select(layout.is_explicit, self._shared(self._methods.eigenvalue), 0.0)
        is_accurate = both(layout.is_busy, at_most(error, 1.0), less(0.0, layout.length))
        # Such a step would blow rounding errors up to the tolerance, and a state at rest would tremble.
        is_unstable = less(STABLE**2, eigenvalue)
        accepted = unless(is_accurate, is_unstable)
        stiffness = apply("max", layout.stiffness + select(less(NEAR_STABLE**2, eigenvalue), 1.0, -0.5), 0.0)
        stiffness = select(is_unstable, STIFF, stiffness)
        values = {self.accepted: accepted, self.was_rejected: apply("not", accepted)}
        values |= {layout.step: self._next_step(accepted), layout.steps_taken: layout.steps_taken + 1.0}
        last = {self.last_error: apply("max", error, SMALL_ERROR), self._last_length: layout.length}
        values |= where(accepted, last)
        program.assign(values | where(both(is_accurate, layout.is_explicit), {layout.stiffness: stiffness}))

    def _next_step(self, accepted: Value) -> Value:
        layout, error, length = self._layout, self._methods.error, self._layout.length
        change = SAFETY * rough_inverse_tenth_root(apply("max", error, 1 / HUGE_ERROR))
        # Where the error grows from step to step, expect it to go on doing so (Gustafsson 1994).
        easing = rough_inverse_tenth_root(apply("max", error, SMALL_ERROR) / self.last_error)
        trend = length / self._last_length * easing
        change = change * select(both(accepted, self.last_error), apply("min", trend, 1.0), 1.0)
        step = length * clipped(change, LEAST_CHANGE, select(self.was_rejected, 1.0, MOST_CHANGE))
        was_cut_by_the_end = both(accepted, less(length, layout.step), at_most(layout.until, layout.end))
        return select(was_cut_by_the_end, apply("max", step, layout.step), step)

    def _passes_a_pole(self) -> Value:
        """Whether a denominator changes its sign. A saturated rate law looks the same beyond its pole."""
        layout = self._layout
        denominators = [node.args[1] for node in ordered(layout.rates) if node.op == "div"]
        removable = dependents(denominators, {node for node in ordered(denominators) if node.op in REMOVABLE})
        moving = dependents(denominators, set(layout.point)) - removable
        sums = [
            each
            for each in dict.fromkeys(denominators)
            if isinstance(each, Node) and each in moving and each.op in ("add", "sub")
        ]
        at_start = dict(zip(layout.point, layout.state, strict=True)) | {layout.now: layout.time}
        products = (a * b for a, b in zip(substituted(sums, at_start), sums, strict=True))
        return less(folded("min", products), 0.0)

    def _shared(self, value: Value) -> Value:
        """The first lane's value where the lanes go in step."""
        return select(both(self._layout.in_step, first_lane(self._layout.is_busy)), first_lane(value), value)
