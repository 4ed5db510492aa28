"""Every place where a rate jumps or has a narrow feature, which a solver's long step could pass unseen.

A switch is a formula with whole values. The solver stops wherever one changes. They are chosen so that none
can change and change back between two stops: a sine has one for each quarter, and a turning point has one.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from viaspace.equations.graph import (
    JUMPS,
    RELATIONS,
    Node,
    Value,
    apply,
    at_most,
    clipped,
    dependents,
    folded,
    gradients,
    less,
    ordered,
    select,
    substituted,
)
from viaspace.equations.mathml import TIME
from viaspace.equations.signs import sign_of
from viaspace.equations.system import Equations

STEEP = (
    8.0  # widths from 0 to a sigmoid, or a Hill exponent; the error control sees the tail of a flatter one
)
LEVEL, LEVELS = 3.0, 7  # a tail is crossed in factors of exp(LEVEL), from exp(-LEVEL * LEVELS) of the peak on


@dataclass(frozen=True)
class Switch:
    cell: Node
    on_state: bool
    """Whether it reads a state, so that the solver's noise may flip it."""


@dataclass(frozen=True)
class _Feature:
    cell: Value
    argument: Value
    """What places it."""
    is_pulse: bool = False
    """Whether it can come and go by itself. Otherwise the error control sees it, if it is the only one."""


def find_switches(equations: Equations, constants: Mapping[Node, Value]) -> list[Switch]:
    """The switches of the rates, the triggers and the constraints.

    `constants` serve only to leave out what is not steep. A relation that is a whole trigger is left to
    the solver's search for events.
    """
    triggers = [event.trigger for event in equations.events]
    others = [*equations.rates.values(), *equations.constraints]
    finder = _Finder([*others, *triggers], equations.moving, constants)
    inner = {each for node in finder.nodes for each in node.args}.union(others)
    features = {each.cell: each for each in finder.features()}
    cells: list[Value] = []
    for feature in features.values():
        turns = finder.turns(feature.argument)
        can_pulse = feature.is_pulse or turns or len(features) > 1 or not finder.reads_state(feature.cell)
        if can_pulse and not (feature.cell in triggers and feature.cell not in inner):
            cells.append(feature.cell)
        cells += turns
    return [Switch(cell, finder.reads_state(cell)) for cell in dict.fromkeys(cells) if isinstance(cell, Node)]


class _Finder:
    def __init__(self, roots: list[Value], moving: list[Node], constants: Mapping[Node, Value]) -> None:
        self.nodes, self._moving, self._constants = ordered(roots), set(moving), constants
        self._drifting = dependents(roots, self._moving, JUMPS)
        self._turns: dict[Value, list[Value]] = {}

    def reads_state(self, value: Value) -> bool:
        return any(node in self._moving and node is not TIME for node in ordered([value]))

    def features(self) -> Iterator[_Feature]:
        nodes = [node for node in self.nodes if not self._drifting.isdisjoint(node.args)]
        powers = [node for node in nodes if node.op == "pow" and not self.reads_state(node)]
        has_steep_power = any(self._is_possible(less(STEEP, node.args[1])) for node in powers)
        for node in nodes:
            a, b = node.args[0], node.args[-1]
            if node.op in RELATIONS:
                yield _Feature(node if node.op != "eq" else less(a, b), a - b)
            elif node.op == "floor":
                yield _Feature(node, a, True)
            elif node.op in ("abs", "min", "max"):
                b = 0.0 if node.op == "abs" else b
                if not ({a, b} - {0.0} <= self._moving and 0.0 in (a, b)):  # a mere guard against noise
                    yield _Feature(less(a, b), a - b)
            elif node.op in ("exp", "tanh") or (node.op == "pow" and b in self._drifting):
                exponent = b * apply("log", a) if node.op == "pow" else a * (1.0 + (node.op == "tanh"))
                yield from self._exponential(exponent)
                if has_steep_power and not self.reads_state(node):  # t^n exp(-t) is sqrt(n) wide, at t = n
                    yield _Feature(apply("floor", apply("sqrt", clipped(abs(exponent), 0.0, 1e3))), a, True)
            elif node.op == "atan":
                yield from self._gated(self._is_far(a), 2.0 * apply("log", abs(a)), a)
            elif node.op == "pow" and self._is_possible(steep := less(STEEP / 2, abs(b))) and self._bends(a):
                yield from self._gated(steep, b * apply("log", abs(a)), a, True)
            if node.op == "div" or (node.op == "pow" and self._is_possible(less(b, 0.0))):
                yield from self._denominator(b if node.op == "div" else a)

    def turns(self, argument: Value) -> list[Value]:
        """Cells between whose changes `argument` only rises or only falls."""
        if argument not in self._turns:
            cells: list[Value] = []
            drifting = dependents([argument], self._moving, JUMPS)
            waves = [node for node in ordered([argument]) if node.op in ("sin", "cos") and node in drifting]
            cells += [apply("floor", node.args[0] * (2 / math.pi)) for node in self._fastest(waves)]
            for variable, slope in gradients([argument], self._moving)[0].items():
                is_curved = variable in gradients([slope], [variable])[0]
                if is_curved and math.isnan(sign_of(slope)) and not self._is_one_wave(argument):
                    cells.append(less(slope, 0.0))
            self._turns[argument] = cells
        return self._turns[argument]

    def _fastest(self, waves: list[Node]) -> list[Node]:
        """Of the waves with a known frequency, as in a Fourier series, the fastest stops for them all."""
        frequencies: dict[Node, float] = {}
        for wave, slopes in zip(waves, gradients([w.args[0] for w in waves], self._moving), strict=True):
            if list(slopes) == [TIME]:
                (frequency,) = substituted([slopes[TIME]], self._constants)
                frequencies |= {} if isinstance(frequency, Node) else {wave: abs(frequency)}
        slower = sorted(frequencies, key=frequencies.__getitem__)[:-1]
        return [wave for wave in waves if wave not in slower]

    def _swing(self, value: Value) -> Value:
        """The most by which a sum of waves leaves its mean. It is infinite for anything else that moves."""
        swings: dict[Value, Value] = {}
        for node in filter(self._drifting.__contains__, ordered([value], {"sin", "cos", *JUMPS})):
            moving = [swings[each] for each in node.args if each in swings]
            if node.op in ("sin", "cos"):
                swings[node] = 1.0
            elif node.op in ("add", "sub", "neg"):
                swings[node] = folded("add", moving)
            elif len(moving) == 1 and (node.op == "mul" or (node.op == "div" and node.args[0] in swings)):
                swings[node] = apply(node.op, *(swings.get(each, abs(each)) for each in node.args))
            else:
                return math.inf
        return swings.get(value, 0.0)

    def _is_one_wave(self, value: Value) -> bool:
        """Whether it only scales and shifts a sine, whose quarters then hold all its turns."""
        while isinstance(value, Node) and value.op in ("add", "sub", "mul", "div", "neg"):
            if len(inner := [each for each in value.args if dependents([each], self._moving, JUMPS)]) != 1:
                return False
            value = inner[0]
        return isinstance(value, Node) and value.op in ("sin", "cos") and not self.turns(value.args[0])

    def _bends(self, argument: Value) -> bool:
        """Whether it may rise and fall again, because it is built of a wave, a kink or a difference."""
        nodes = [node for node in ordered([argument], JUMPS) if node in self._drifting]
        if any(node.op in ("sin", "cos", "abs") for node in nodes):
            return True
        differences = [node for node in nodes if node.op in ("add", "sub", "log")]
        return any(map(self._crosses_zero, differences)) and bool(self.turns(argument))

    def _exponential(self, exponent: Value) -> Iterator[_Feature]:
        is_bell = self._bends(exponent)
        gate = less(STEEP / 2, self._swing(exponent)) if is_bell else self._is_far(exponent)
        yield from self._gated(gate, exponent, exponent, is_bell)

    def _denominator(self, value: Value) -> Iterator[_Feature]:
        """A Hill function or a Lorentzian turns where the two terms of its denominator are equal."""
        sums = [node for node in ordered([value], {"add", *JUMPS}) if node.op == "add"]
        for node in filter(self._drifting.__contains__, sums):
            ratio = apply("log", abs(apply("div", *node.args)))
            inside = [each for each in ordered(node.args, {"exp", *JUMPS}) if each in self._drifting]
            roots = [each for each in inside if each.op == "pow" and each.args[1] == 0.5]
            inside = [each for each in inside if each not in ordered(roots)]  # as of Goldbeter and Koshland
            powers = [each for each in inside if each.op == "pow"]
            squares = [each for each in inside if each.op == "mul" and each.args[0] is each.args[1]]
            if any(self._crosses_zero(each.args[0]) for each in powers + squares):
                yield from self._gated(1.0, ratio, node, True)
            else:
                yield from self._gated(
                    folded("or", (less(STEEP, abs(p.args[1])) for p in powers)), ratio, 0.0
                )

    def _crosses_zero(self, value: Value) -> bool:
        return value in self._drifting and math.isnan(sign_of(*substituted([value], self._constants)))

    def _is_far(self, argument: Value) -> Value:
        (at_zero,) = substituted([argument], dict.fromkeys(self._moving, 0.0))
        return apply("not", at_most(abs(at_zero), STEEP))

    def _is_possible(self, condition: Value) -> bool:
        return substituted([condition], self._constants)[0] != 0

    def _gated(
        self, gate: Value, logarithm: Value, argument: Value, is_pulse: bool = False
    ) -> Iterator[_Feature]:
        if self._is_possible(gate):
            # Half a level off, so that a peak at 0 lies on no border.
            level = apply("floor", clipped(logarithm * (1 / LEVEL) + 0.5, -LEVELS, LEVELS))
            yield _Feature(
                select(gate, select(apply("eq", logarithm, logarithm), level, 0.0), 0.0), argument, is_pulse
            )
