"""Keeps libRoadRunner away from the poles of the rates.

A saturated rate law looks the same beyond its pole, so the error control lets a long step jump it. And
within a tolerance of a pole CVODE takes a Jacobian so large that any later step passes its tests. So here one
rate is infinite from a margin before each pole on. The solver shortens a step that leads there, and fails if
the solution itself does. Unlike an event, that needs no search at each step, and changes no other run.
No formula here may be a piecewise, as libRoadRunner makes that search for each of their conditions.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import libsbml
import numpy as np

from viaspace.equations import (
    Equations,
    Node,
    Value,
    apply,
    dependents,
    folded,
    gradients,
    less,
    ordered,
    substituted,
    symbol,
    to_ast,
)
from viaspace.model.additions import add_parameter, add_rule, applied, named
from viaspace.model.tolerances import Tolerances

MARGIN = 10.0  # tolerances
ARITHMETIC = frozenset({"symbol", "add", "sub", "mul", "div", "neg"})
MOST_NODES = 100  # of a denominator, which is computed a second time
TRACE = 1e-12  # a constant that is added only to avoid 0 / 0
NEWTON_STEPS = 20
APPROACH = (1e-2, 1e-4, 1e-6)


@dataclass
class Poles:
    """The ids of the parameters that were added."""

    margins: list[str] = field(default_factory=list)
    """The least size that each denominator may have, with its present sign."""
    limits: list[str] = field(default_factory=list)
    """The margins at the start of the solver's call, or after the last event that moved them."""
    settings: list[str] = field(default_factory=list)
    """The relative tolerance, and whether a start within a margin fails, as a finer try is still to come."""


def guard_poles(
    sbml: libsbml.Model,
    equations: Equations,
    constants: Mapping[Node, Value],
    tolerances: Tolerances,
    is_solving: str,
) -> Poles:
    if not (denominators := _find_poles(equations, constants)):
        return Poles()
    poles = Poles(settings=[add_parameter(sbml, name, 0.0) for name in ("pole_tolerance", "pole_is_strict")])
    relative, is_strict = map(symbol, poles.settings)
    events = [
        each for each in sbml.getListOfEvents() if each.isSetTrigger() and each.getTrigger().isSetMath()
    ]
    changes = [{symbol(name): new for name, new in each.assignments.items()} for each in equations.events]
    volumes = ordered(equations.volumes.values())
    empty = dict.fromkeys((each for each in equations.moving if each not in volumes), 0.0)
    numbers, crossings = equations.local_values, []
    for index, denominator in enumerate(denominators):
        # Taken at empty states, as the present ones may be far from the pole. There the terms that move
        # add up to the constant one.
        error = tolerances.error(denominator, 0.0) + relative * abs(denominator)
        (error,) = substituted([error], empty)
        usual, half = MARGIN * error, 0.5 * abs(denominator)
        is_near = less(half, usual) * (1.0 - is_strict)
        sign = less(0.0, denominator) - less(denominator, 0.0)
        margin = sign * (is_near * half + (1.0 - is_near) * usual)
        poles.margins.append(name := add_parameter(sbml, f"pole_{index}_margin", is_constant=False))
        poles.limits.append(limit := add_parameter(sbml, f"pole_{index}_limit", 0.0, False))
        add_rule(sbml, name, to_ast(margin, numbers))
        crossings.append(less((denominator - symbol(limit)) * symbol(limit), 0.0))
        for event, changed in zip(events, changes, strict=False):  # the solver's own events come last
            if not changed.keys().isdisjoint(ordered([denominator])):
                assignment = event.createEventAssignment()
                assignment.setVariable(limit)
                assignment.setMath(to_ast(substituted([margin], changed)[0], numbers))
    is_beyond = apply("and", less(0.5, symbol(is_solving)), folded("or", crossings))
    guard = add_parameter(sbml, "pole_guard", is_constant=False)
    add_rule(sbml, guard, to_ast(apply("div", 1.0, 1.0 - is_beyond), numbers))
    rate = _any_rate(sbml, equations)
    rate.setMath(applied(libsbml.AST_TIMES, rate.getMath().deepCopy(), named(guard)))
    return poles


def _any_rate(sbml: libsbml.Model, equations: Equations) -> libsbml.Rule | libsbml.KineticLaw:
    reactions = [name for each in equations.stoichiometry.values() for name in each if each[name] != 0]
    laws = (sbml.getReaction(name).getKineticLaw() for name in reactions)
    rules = (rule for rule in sbml.getListOfRules() if rule.isRate())
    return next(each for each in (*rules, *laws) if each is not None and each.isSetMath())


def _find_poles(equations: Equations, constants: Mapping[Node, Value]) -> list[Node]:
    """The factors of denominators at whose zero a rate grows without bound, so that no solution passes it.

    A branch of a piecewise is left out, as its pole may be passed while another branch holds. So is a
    function such as 1 - exp(x), whose zero is mostly cancelled by the numerator.
    """
    rates, moving = sorted(equations.rates.values(), key=lambda r: len(ordered([r]))), set(equations.moving)
    drifting, rng = dependents(rates, moving), np.random.default_rng(0)
    point = {node: rng.uniform(1, 2) for node in ordered(rates) if node.op == "symbol"} | dict(constants)
    poles: dict[Node, None] = {}
    seen: set[Node] = set()
    for rate in rates:
        for node in ordered([rate], {"select"}):
            if node in seen or node not in drifting:
                continue
            seen.add(node)
            if node.op == "div" or (node.op == "pow" and _at(node.args[1], point) < 0):
                for factor in _factors(node.args[node.op == "div"], drifting, point):
                    if factor not in poles and _is_pole(factor, rate, moving, point):
                        poles[factor] = None
    return list(poles)


def _factors(value: Value, drifting: set[Value], point: Mapping[Node, Value]) -> Iterator[Node]:
    pending = [value]
    while pending:
        if not isinstance(node := pending.pop(), Node) or node not in drifting:
            continue
        if node.op in ("mul", "div", "neg", "pow", "sqrt", "abs"):
            pending += node.args if node.op == "mul" else node.args[:1]
        elif _is_rational(node, drifting, point) and isinstance(top := _numerator(node, drifting), Node):
            yield top


def _is_rational(value: Node, drifting: set[Value], point: Mapping[Node, Value]) -> bool:
    return len(nodes := ordered([value])) <= MOST_NODES and all(
        _at(each.args[1], point).is_integer() if each.op == "pow" else each.op in ARITHMETIC
        for each in nodes
        if each in drifting
    )


def _numerator(value: Node, drifting: set[Value]) -> Value:
    """As one fraction: 1 + K/x also changes its sign at x = 0, where x + K does not."""
    fractions: dict[Value, tuple[Value, Value]] = {}
    for node in ordered([value]):
        if node.op in ("add", "sub", "mul", "div", "neg") and node in drifting:
            (a, b), (c, d) = (fractions.get(each, (each, 1.0)) for each in (node.args[0], node.args[-1]))
            if node.op == "neg":
                fractions[node] = -a, b
            elif node.op == "div" and node.args[1] in drifting:
                fractions[node] = a * d, b * c
            elif node.op in ("mul", "div"):
                fractions[node] = apply(node.op, a, c), b * d
            else:
                fractions[node] = apply(node.op, a * d, c * b), b * d
    return fractions.get(value, (value, 1.0))[0]


def _is_pole(factor: Node, rate: Value, moving: set[Node], point: dict[Node, Value]) -> bool:
    """Tried with numbers, at a `point` that is special in no way."""
    read = [node for node in ordered([factor]) if node in moving]
    others = {node: point[node] for node in ordered([rate]) if node.op == "symbol" and node not in read}
    bottom, rate = substituted([factor, rate], others)
    start = {node: _at(node, point) for node in read}
    if abs(offset := _at(bottom, dict.fromkeys(read, 0.0))) <= (TRACE if len(read) > 1 else 0.0):
        # In a share such as x / (x + y), noise may change all signs at once, and does no harm.
        return all(
            _diverges([_at(rate, {node: scale * near * start[node] for node in read}) for near in APPROACH])
            for scale in ([1.0] if offset else [1.0, 1e-30])  # below any K of 1 / (1 + K/x)
        )
    for variable, slope in gradients([bottom], read)[0].items():
        root = start[variable]
        for _ in range(NEWTON_STEPS):
            step = _at(apply("div", bottom, slope), start | {variable: root})
            root -= step
            if not abs(step) > 1e-12 * abs(root):
                break
        if _diverges([_at(rate, start | {variable: root * (1 + near)}) for near in APPROACH]):
            return True
    return False


def _diverges(values: list[float]) -> bool:
    far, near, nearest = values
    return abs(nearest - near) > 5 * abs(near - far) + 1e-6 * abs(far)


def _at(value: Value, point: Mapping[Node, Value]) -> float:
    (number,) = substituted([value], point)
    return math.nan if isinstance(number, Node) else float(number)
