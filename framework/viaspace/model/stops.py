"""Makes libRoadRunner stop at every switch of a model, and wherever a constraint breaks.

Each switch has a stored copy. One event fires when any differs from its copy, and stores them all anew.
"""

import math
from collections import Counter
from dataclasses import dataclass, field

import libsbml

from viaspace.equations import (
    TIME,
    TRUTHS,
    Equations,
    Node,
    Untranslatable,
    Value,
    apply,
    at_most,
    dependents,
    find_switches,
    folded,
    less,
    ordered,
    symbol,
    to_ast,
    tolerance_factors,
)
from viaspace.model.additions import add_event, add_initial_assignment, add_parameter, add_rule, named
from viaspace.model.holding import add_inputs
from viaspace.model.poles import Poles, guard_poles
from viaspace.model.time_unit import TimeUnit
from viaspace.model.tolerances import Tolerances

MOST_FLIPS = 1000  # of a switch on a state, in one call; noise would go on flipping it, so it then rests
ROUNDING = 1e-14  # a product minus its stored copy need not be 0, as the processor fuses the two steps
NOISE = 100.0  # tolerances by which the solver may seem to break a constraint that holds


@dataclass
class Stops:
    """The ids of the parameters that were added."""

    cells: list[str] = field(default_factory=list)
    stored: list[str] = field(default_factory=list)
    held: list[int] = field(default_factory=list)
    """The switches whose stored copies the rates read."""
    counters: list[str] = field(default_factory=list)
    """The first counts all stops."""
    constraints: dict[str, str] = field(default_factory=dict)
    """What is 1 while a constraint is broken, with that constraint in words."""
    broken_at: list[str] = field(default_factory=list)
    noise: dict[str, str] = field(default_factory=dict)
    """What holds the absolute tolerance of each state that a constraint or a pole reads."""
    factors: dict[str, float] = field(default_factory=dict)
    """On the absolute tolerances of some states."""
    poles: Poles = field(default_factory=Poles)


def add_stops(sbml: libsbml.Model, handles: list[str], unit: TimeUnit, relative: float, most: int) -> Stops:
    """`relative` is the solver's relative tolerance. After `most` stops in one call the solver fails."""
    stops, inputs = Stops(), add_inputs(sbml)
    try:
        equations = Equations(sbml)
    except Untranslatable:  # libRoadRunner refuses these too, and says why
        return stops
    tolerances = Tolerances(sbml, equations)
    stops.noise = tolerances.absolute
    equations.constraints = [_Slack(tolerances, relative).loosened(each) for each in equations.constraints]
    stops.factors = tolerance_factors(equations, constants := equations.constants(handles))
    cells = {each.cell: each.on_state for each in find_switches(equations, constants)}
    # libRoadRunner stops at these by itself, and for ever if a state slides along one.
    cells |= dict.fromkeys(_conditions_on_states(equations), False)
    steps = [each.steps(equations) for each in inputs]
    cells |= dict.fromkeys((each for each in steps if each is not None), False)
    if cells:
        _stop_at(cells, sbml, equations, stops, unit, most)
    for each, formula in zip(inputs, steps, strict=True):
        if formula is None:
            each.discard(sbml)
        else:
            stops.held.append(index := [*cells].index(formula))
            each.hold(sbml, stops.cells[index], stops.stored[index], unit.is_solving)
    # It replaces a formula, so it must wait until the inputs, which point into them, are done with.
    stops.poles = guard_poles(sbml, equations, constants, tolerances, unit.is_solving)
    stated = [each for each in sbml.getListOfConstraints() if each.isSetMath()]
    for constraint, holds in zip(stated, equations.constraints, strict=True):
        is_broken = add_parameter(sbml, "constraint_broken", is_constant=False)
        add_rule(sbml, is_broken, to_ast(1.0 - holds, equations.local_values))
        stops.constraints[is_broken] = libsbml.formulaToL3String(constraint.getMath())
        stops.broken_at.append(when := add_parameter(sbml, f"{is_broken}_at", math.inf, False))
        add_event(
            sbml,
            to_ast(less(0.5, symbol(is_broken)), {}),
            {when: to_ast(apply("min", symbol(when), TIME), {})},
        )
    return stops


def _stop_at(
    cells: dict[Node, bool],
    sbml: libsbml.Model,
    equations: Equations,
    stops: Stops,
    unit: TimeUnit,
    most: int,
) -> None:
    stops.counters.append(total := add_parameter(sbml, "solver_stops", 0.0, False))
    then: dict[str, Value] = {total: symbol(total) + 1.0}
    changes: list[Value] = []
    shortened = _with_shared_parts_named([*cells], sbml, equations)
    for index, (formula, may_rest) in enumerate(zip(shortened, cells.values(), strict=True)):
        stops.cells.append(cell := add_parameter(sbml, f"switch_{index}", is_constant=False))
        stops.stored.append(stored := add_parameter(sbml, f"{cell}_stored", is_constant=False))
        add_rule(sbml, cell, to_ast(formula, equations.local_values))
        add_initial_assignment(sbml, stored, named(cell))
        then[stored] = symbol(cell)
        has_changed = less(ROUNDING * abs(symbol(stored)), abs(symbol(cell) - symbol(stored)))
        if may_rest:
            stops.counters.append(flips := add_parameter(sbml, f"{cell}_flips", 0.0, False))
            then[flips] = symbol(flips) + has_changed
            has_changed = has_changed * less(symbol(flips), float(MOST_FLIPS))
        changes.append(has_changed)
    add_event(
        sbml, to_ast(less(0.5, folded("add", changes)), {}), {n: to_ast(v, {}) for n, v in then.items()}
    )
    add_event(sbml, to_ast(less(float(most), symbol(total)), {}), {unit.pace: to_ast(math.nan, {})})


def _with_shared_parts_named(formulas: list[Node], sbml: libsbml.Model, equations: Equations) -> list[Value]:
    """SBML holds trees, which would repeat such a part, and libRoadRunner would compute it each time."""
    nodes = [node for node in ordered(formulas) if node.args]
    uses = Counter(each for node in nodes for each in node.args * (1 + (node.op in ("min", "max"))))
    short: dict[Value, Value] = {}
    for node in nodes:
        short[node] = apply(node.op, *(short.get(each, each) for each in node.args))
        if uses[node] > 1 and node.op not in TRUTHS:
            name = add_parameter(sbml, f"switch_part_{len(short)}", is_constant=False)
            add_rule(sbml, name, to_ast(short[node], equations.local_values))
            short[node] = symbol(name)
    return [short.get(each, each) for each in formulas]


def _conditions_on_states(equations: Equations) -> list[Node]:
    rates = list(equations.rates.values())
    conditions = ordered(node.args[0] for node in ordered(rates) if node.op == "select")
    on_states = dependents(rates, set(equations.moving) - {TIME})
    return [node for node in conditions if node.op in ("lt", "le") and node in on_states]


@dataclass(frozen=True)
class _Slack:
    """Loosens a constraint by the solver's error, as a decaying species may dip a trace below 0."""

    tolerances: Tolerances
    relative: float

    def loosened(self, condition: Value, sign: float = 1.0) -> Value:
        if not isinstance(condition, Node):
            return condition
        if condition.op in ("and", "or", "not"):
            inner = -sign if condition.op == "not" else sign
            return apply(condition.op, *(self.loosened(each, inner) for each in condition.args))
        if condition.op in ("lt", "le"):
            gap = condition.args[0] - condition.args[1]
            return apply(condition.op, gap, sign * self._error(gap))
        if condition.op == "eq" and sign > 0:
            gap = condition.args[0] - condition.args[1]
            return at_most(abs(gap), self._error(gap))
        return condition

    def _error(self, value: Value) -> Value:
        return NOISE * self.tolerances.error(value, self.relative)
