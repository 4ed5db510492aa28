"""A model's equations as a graph, with its rules, reactions and functions written out."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from graphlib import CycleError
from typing import Any

import libsbml

from viaspace.equations.graph import (
    Node,
    Value,
    apply,
    folded,
    gradients,
    ordered,
    resolve,
    substituted,
    symbol,
    truth,
)
from viaspace.equations.mathml import TIME, Untranslatable, from_ast


@dataclass(frozen=True)
class Event:
    trigger: Value
    assignments: dict[str, Value]
    delay: Value | None
    priority: Value | None
    starts_true: bool
    is_persistent: bool
    uses_trigger_time: bool


class Equations:
    """Formulas of `TIME` and of symbols: the ids that no rule computes, each with its meaning in SBML.

    A local parameter is the symbol `reaction.parameter`. It raises `Untranslatable` for what it cannot hold.
    """

    def __init__(self, sbml: libsbml.Model) -> None:
        self.declared: dict[str, Value] = {}
        """What gives each symbol its first value: a number, or a formula."""
        self.local_values: dict[str, float] = {}
        self.volumes: dict[str, Value] = {}
        """For each species that means a concentration, the size of its compartment."""
        self.stoichiometry: dict[str, dict[str, Value]] = {}
        """For each species that reactions may change, its amount for one unit of each of them."""
        self._sbml, self._functions = sbml, dict[str, tuple[list[Node], Value]]()
        self._read_values()
        computed = self._read_reactions()
        rules = [rule for rule in sbml.getListOfRules() if rule.isSetMath()]
        computed |= {rule.getVariable(): self._formula(rule) for rule in rules if rule.isAssignment()}
        self.has_algebraic_rules = any(rule.isAlgebraic() for rule in rules)
        rates = {rule.getVariable(): self._formula(rule) for rule in rules if rule.isRate()}
        for name in rates.keys() & self.volumes.keys():
            size = self.volumes[name]
            rates[name] = rates[name] * size + symbol(name) * self._called(None, size)
        for name, entries in list(self.stoichiometry.items()):
            if name in computed or name in rates:
                del self.stoichiometry[name]
            else:
                rates[name] = folded("add", (count * symbol(reaction) for reaction, count in entries.items()))
        self._computed, self._rates = computed, rates
        self._written: dict[Node, Value] = {}
        self.rates = dict(zip(rates, self._written_out(list(rates.values())), strict=True))
        """Of each state; for a species, of its amount."""
        self.declared = {name: self._written_out([each])[0] for name, each in self.declared.items()}
        self.volumes = {name: self._written_out([each])[0] for name, each in self.volumes.items()}
        for entries in self.stoichiometry.values():
            entries.update(zip(entries, self._written_out(list(entries.values())), strict=True))
        triggered = [each for each in sbml.getListOfEvents() if self._optional(each.getTrigger()) is not None]
        self.events = [self._event(each) for each in triggered]
        constraints = map(self._optional, sbml.getListOfConstraints())
        self.constraints = [truth(each) for each in constraints if each is not None]
        self.values = {name: self._written_out([symbol(name)])[0] for name in {**self.declared, **computed}}
        """What each id means, a reaction's too."""
        self.declared = {name: value for name, value in self.declared.items() if name not in computed}
        holders = (sbml.getListOfSpecies(), sbml.getListOfParameters(), sbml.getListOfCompartments())
        free = [each.getId() for holder in holders for each in holder if not each.getConstant()]
        self.moving = [TIME, *map(symbol, self.rates)]
        """The symbols that change between events."""
        self.moving += [symbol(name) for name in free if self.has_algebraic_rules and name in self.declared]
        self.moving += [symbol(name) for name in self._diluted() if name not in self.rates]
        del self._sbml  # libsbml frees it with its document

    def initial(self, given: dict[str, Value]) -> dict[Node, Value]:
        """Each symbol at time 0, before any event, as a formula of the `given` ones."""
        starts = {symbol(name): value for name, value in self.declared.items() if name not in given}
        known: dict[Node, Value] = {TIME: 0.0} | {symbol(name): value for name, value in given.items()}
        _resolve(list(starts), lambda node: starts.get(node), known)
        return known

    def constants(self, varied: list[str]) -> dict[Node, Value]:
        """The symbols that keep a value that is known without the `varied` ones."""
        changing = {*self.moving, *(symbol(name) for event in self.events for name in event.assignments)}
        changing |= {symbol(name) for name, size in self.volumes.items() if changing & set(ordered([size]))}
        initial = self.initial({name: symbol(name) for name in varied}).items()
        return {node: value for node, value in initial if node not in changing and isinstance(value, float)}

    def _diluted(self) -> list[str]:
        moving = set(self.moving)
        sizes = self.volumes.items()
        return [
            name for name, size in sizes if name in self.declared and not moving.isdisjoint(ordered([size]))
        ]

    def _read_values(self) -> None:
        sbml = self._sbml
        for each in sbml.getListOfCompartments():
            self.declared[each.getId()] = each.getSize() if each.isSetSize() else 1.0
        for each in sbml.getListOfParameters():
            self.declared[each.getId()] = each.getValue() if each.isSetValue() else math.nan
        for each in sbml.getListOfSpecies():
            name, size = each.getId(), symbol(each.getCompartment())
            if is_concentration := means_concentration(each):
                self.volumes[name] = size
            if each.isSetInitialAmount():
                self.declared[name] = apply("div", each.getInitialAmount(), size if is_concentration else 1.0)
            else:
                level = each.getInitialConcentration() if each.isSetInitialConcentration() else math.nan
                self.declared[name] = level * (1.0 if is_concentration else size)
            if not each.getBoundaryCondition() and not each.getConstant():
                self.stoichiometry[name] = {}
        assignments = [each for each in sbml.getListOfInitialAssignments() if each.isSetMath()]
        self.declared |= {each.getSymbol(): self._formula(each) for each in assignments}

    def _read_reactions(self) -> dict[str, Value]:
        sbml, rates = self._sbml, dict[str, Value]()
        for reaction in sbml.getListOfReactions():
            name, law = reaction.getId(), reaction.getKineticLaw()
            own = {each.getId(): each.getValue() for each in (local_parameters(law) if law else ())}
            self.local_values |= {f"{name}.{local}": value for local, value in own.items()}
            scope = {local: symbol(f"{name}.{local}") for local in own}
            rates[name] = self._formula(law, scope) if law and law.isSetMath() else 0.0
            for sign, references in (
                (-1.0, reaction.getListOfReactants()),
                (1.0, reaction.getListOfProducts()),
            ):
                for reference in references:
                    count = self._count(reference)
                    if (entries := self.stoichiometry.get(reference.getSpecies())) is not None:
                        species = sbml.getSpecies(reference.getSpecies())
                        if factor := species.getConversionFactor() or sbml.getConversionFactor():
                            count = count * symbol(factor)
                        entries[name] = entries.get(name, 0.0) + sign * count
        self.declared |= self.local_values
        return rates

    def _count(self, reference: libsbml.SpeciesReference) -> Value:
        if reference.isSetStoichiometryMath():
            return self._formula(reference.getStoichiometryMath())
        count = reference.getStoichiometry() / reference.getDenominator()
        if not reference.isSetId():
            return count
        self.declared.setdefault(reference.getId(), count)
        return symbol(reference.getId())

    def _event(self, event: libsbml.Event) -> Event:
        trigger = event.getTrigger()
        assigned = {each.getVariable(): self._optional(each) for each in event.getListOfEventAssignments()}
        return Event(
            truth(self._written_out([self._formula(trigger)])[0]),
            {name: value for name, value in assigned.items() if value is not None},
            self._optional(event.getDelay()),
            self._optional(event.getPriority()),
            trigger.getInitialValue(),
            trigger.getPersistent(),
            event.getUseValuesFromTriggerTime(),
        )

    def _optional(self, holder: Any) -> Value | None:
        is_set = holder is not None and holder.isSetMath()
        return self._written_out([self._formula(holder)])[0] if is_set else None

    def _formula(self, holder: Any, scope: dict[str, Node] | None = None) -> Value:
        return from_ast(holder.getMath(), partial(_in_scope, scope or {}), self._called)

    def _called(self, name: str | None, *args: Value) -> Value:
        """Without a name it is rateOf, which stands as a symbol until the rates are known."""
        if name is None:
            return symbol(("rate of", args[0]))
        if name not in self._functions:
            if (function := self._sbml.getFunctionDefinition(name)) is None or function.getBody() is None:
                raise Untranslatable(f"the undefined function {name}()")
            ids = [function.getArgument(index).getName() for index in range(function.getNumArguments())]
            scope = {each: symbol((name, each)) for each in ids}
            body = from_ast(function.getBody(), partial(_in_scope, scope), self._called)
            self._functions[name] = list(scope.values()), body
        arguments, body = self._functions[name]
        if len(arguments) != len(args):
            raise Untranslatable(f"{name}() with {len(args)} arguments")
        given: dict[Node, Value] = dict(zip(arguments, args, strict=True))
        rates = [node for node in ordered([body]) if _is_rate(node) and node.name[1] in given]
        return substituted([body], given | {node: self._called(None, given[node.name[1]]) for node in rates})[
            0
        ]

    def _written_out(self, formulas: list[Value]) -> list[Value]:
        _resolve([node for node in ordered(formulas) if node.op == "symbol"], self._definition, self._written)
        return substituted(formulas, self._written)

    def _definition(self, node: Node) -> Value | None:
        if not _is_rate(node):
            return self._computed.get(node.name)
        if (of := node.name[1]) is TIME or not isinstance(of, Node):
            return float(of is TIME)
        if of.op != "symbol" or of.name in self._computed:
            inner = self._computed.get(of.name, of)
            (slopes,) = gradients([inner], {each for each in ordered([inner]) if each.op == "symbol"})
            return folded("add", (slope * self._called(None, each) for each, slope in slopes.items()))
        rate = self._rates.get(of.name, 0.0)
        if of.name in self.volumes:
            size = symbol(self._sbml.getSpecies(of.name).getCompartment())
            return apply("div", rate - of * self._called(None, size), size)
        return rate


def _in_scope(scope: dict[str, Node], name: str) -> Node:
    return scope.get(name) or symbol(name)


def _is_rate(node: Node) -> bool:
    return isinstance(node.name, tuple) and node.name[0] == "rate of"


def _resolve(
    wanted: list[Node], definition: Callable[[Node], Value | None], known: dict[Node, Value]
) -> None:
    try:
        resolve(wanted, definition, known)
    except CycleError as error:
        raise Untranslatable(f"formulas that define '{error.args[1][0].name}' by itself") from None


def local_parameters(law: libsbml.KineticLaw) -> libsbml.ListOf:
    return law.getListOfLocalParameters() if law.getLevel() >= 3 else law.getListOfParameters()


def means_concentration(species: libsbml.Species) -> bool:
    compartment = species.getModel().getCompartment(species.getCompartment())
    has_size = compartment is not None and (
        compartment.isSetSize() or compartment.getSpatialDimensionsAsDouble() != 0
    )
    return has_size and not species.getHasOnlySubstanceUnits()
