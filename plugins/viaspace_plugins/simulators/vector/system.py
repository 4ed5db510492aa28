"""A model as the solver needs it: what a run stores, and formulas of that."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from viaspace.equations import (
    JUMPS,
    TIME,
    Equations,
    Event,
    Node,
    Value,
    apply,
    dependents,
    find_switches,
    folded,
    less,
    ordered,
    resolve,
    select,
    substituted,
    symbol,
    tolerance_factors,
)
from viaspace_plugins.simulators.vector.factoring import with_roots_of_noise


def declined(equations: Equations) -> str | None:
    """What the solver does not do, in words."""
    if equations.has_algebraic_rules:
        return "an algebraic rule"
    triggers = [event.trigger for event in equations.events]
    drifting = dependents(triggers, {TIME}, JUMPS)
    if any(node.op == "eq" and not drifting.isdisjoint(node.args) for node in ordered(triggers)):
        return "an event that waits for the time to equal something exactly"
    for event in equations.events:
        sizes = [equations.volumes[name] for name in event.assignments if name in equations.volumes]
        if dependents(sizes, set(map(symbol, event.assignments))):
            return "an event that sets both a concentration and its volume"
    return None


class System:
    """Formulas of `TIME`, of the `parameters`, and of the `stored` values: states, and what events set.

    A species is stored as its amount. All other constants are numbers, unless they are `settable`.
    """

    def __init__(
        self, equations: Equations, varied: Sequence[str], fixed: Mapping[str, float], settable: Sequence[str]
    ) -> None:
        self._equations = equations
        self.parameters = [symbol(("parameter", index)) for index in range(len(varied))]
        initial = equations.initial({**fixed, **dict(zip(varied, self.parameters, strict=True))})
        assigned = [name for event in equations.events for name in event.assignments]
        self.states = list(equations.rates)
        self.stored = {name: symbol(("stored", name)) for name in (*self.states, *assigned, *settable)}
        sizes = dict(zip(equations.volumes, substituted([*equations.volumes.values()], initial), strict=True))
        amounts = {name: initial[symbol(name)] * sizes.get(name, 1.0) for name in equations.declared}
        self.initial = [amounts[name] for name in self.stored]

        changing = dependents(equations.volumes.values(), {TIME, *map(symbol, self.stored)})
        self.diluted = [name for name in equations.declared if equations.volumes.get(name) in changing]
        """The concentrations whose volume changes."""
        definitions = {node: value for node, value in initial.items() if node is not TIME}
        for name in equations.declared:
            if name in self.stored or name in self.diluted:
                amount = self.stored.get(name, amounts[name])
                definitions[symbol(name)] = apply("div", amount, equations.volumes.get(name, 1.0))
        self._meanings: dict[Node, Value] = {}
        resolve(list(definitions), definitions.get, self._meanings)

        formulas = [*equations.rates.values(), *equations.values.values()]
        formulas, self.never_negative = with_roots_of_noise(self._meant(formulas))
        self.rates = formulas[: len(self.states)]
        self.values = dict(zip(equations.values, formulas[len(self.states) :], strict=True))
        self.events = [self._event(each) for each in equations.events]
        triggers, states = [each.trigger for each in self.events], {self.stored[name] for name in self.states}
        self.has_triggers_on_states = bool(dependents(triggers, states))
        (self.holds,) = self._meant([folded("and", equations.constraints, 1.0)])
        """Whether every constraint does."""
        constants = {node: value for node, value in self._meanings.items() if not isinstance(value, Node)}
        factors = tolerance_factors(equations, constants)
        self.factors = [factors.get(name, 1.0) for name in self.states] if factors else []
        """On each state's absolute tolerance; none if all are 1."""
        stops = self._meant([switch.cell for switch in find_switches(equations, constants)])
        formulas = _with_kinks_as_jumps([*self.rates, *stops], stops)
        self.rates, self.stops = formulas[: len(self.rates)], formulas[len(self.rates) :]

    def amount(self, name: str, value: Value) -> Value:
        """What is stored when `name` is set to `value`."""
        return value * self._meant([self._equations.volumes.get(name, 1.0)])[0]

    @cached_property
    def stoichiometry(self) -> list[dict[str, Value]] | None:
        """For each state, its entries by reaction; None unless they all are numbers."""
        rows = [self._equations.stoichiometry.get(name) for name in self.states]
        rows = [row and dict(zip(row, self._meant([*row.values()]), strict=True)) for row in rows]
        is_plain = all(row is not None and not ordered(row.values()) for row in rows)
        return rows if is_plain else None  # type: ignore[return-value]

    def _event(self, event: Event) -> Event:
        trigger, delay, priority = self._meant([event.trigger, event.delay or 0.0, event.priority or 0.0])
        values = dict(zip(event.assignments, self._meant([*event.assignments.values()]), strict=True))
        priority_or_none = None if event.priority is None else priority
        return replace(event, trigger=trigger, assignments=values, delay=delay, priority=priority_or_none)

    def _meant(self, formulas: list[Value]) -> list[Value]:
        return substituted(formulas, self._meanings)


def _with_kinks_as_jumps(formulas: list[Value], stops: list[Value]) -> list[Value]:
    """Where the solver stops at a kink, it keeps to one side of it within a step, as it does for a jump."""
    new: dict[Any, Value] = {}
    for node in ordered(formulas):
        args = [new.get(each, each) for each in node.args]
        if node.op == "abs" and less(node.args[0], 0.0) in stops:
            new[node] = select(less(args[0], 0.0), -args[0], args[0])
        elif node.op in ("min", "max") and less(*node.args) in stops:
            new[node] = select(less(*args), *(args if node.op == "min" else args[::-1]))
        elif not new.keys().isdisjoint(node.args):
            new[node] = apply(node.op, *args)
    return [new.get(formula, formula) for formula in formulas]
