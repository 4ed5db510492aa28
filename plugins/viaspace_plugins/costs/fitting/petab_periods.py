"""The experiments of PEtab format 2 as conditions on one model, whose events make the later changes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import libsbml
import sympy
from petab.v2.math import petab_math_str

from viaspace import UserError

Changes = Mapping[str, sympy.Basic]
EXPERIMENT, START = "_petab_experiment", "_petab_start"
EARLY = 1e-9  # of its time: a change precedes the model's own events, and any measurement, at that time


@dataclass
class Protocol:
    """An experiment in the terms of `Experiment`. The model's clock counts from its `start`."""

    start: float = 0.0
    before: dict[str, float | str] | None = None
    during: dict[str, float | str] = field(default_factory=dict)
    anew: frozenset[str] = frozenset()


class Editor:
    """Adds to a model what some experiments need."""

    def __init__(self, model: libsbml.Model, estimable: set[str], has_starts: bool) -> None:
        self._model, self._estimable, self._has_starts = model, estimable, has_starts
        self._derived: dict[sympy.Basic, str] = {}
        self._experiments = 0
        self._read_at_start = {
            node.getName()
            for each in model.getListOfInitialAssignments()
            if model.getSpecies(each.getSymbol()) is None
            for node in _nodes(each.getMath())
        }
        if has_starts:
            self._shift_clock()

    def protocol(self, periods: Sequence[tuple[float, Changes]]) -> Protocol:
        """From the changes at each time, ascending from any pre-equilibration at minus infinity."""
        periods, protocol = list(periods), Protocol()
        if periods and periods[0][0] == -math.inf:
            protocol.before = self._condition(periods.pop(0)[1])
            protocol.during = dict(protocol.before)
        protocol.start = periods[0][0] if periods else 0.0
        if periods and (protocol.before is None or self._is_plain(periods[0][1])):
            protocol.anew = frozenset(periods[0][1])
            protocol.during |= self._condition(periods.pop(0)[1])
        if self._has_starts:
            protocol.during[START] = protocol.start
        if periods := [each for each in periods if each[1]]:
            self._experiments += 1
            protocol.during[self._parameter(EXPERIMENT)] = self._experiments
        for time, changes in periods:
            self._add_event((time - protocol.start) * (1 - EARLY), changes)
        return protocol

    def _is_plain(self, changes: Changes) -> bool:
        """Whether changes after a rest come to the same as starting the model with them."""
        read = {symbol.name for value in changes.values() for symbol in value.free_symbols}
        is_felt = any(self._model.getCompartment(name) or name in self._read_at_start for name in changes)
        return read <= self._estimable and not is_felt

    def _condition(self, changes: Changes) -> dict[str, float | str]:
        condition: dict[str, float | str] = {}
        for target, value in changes.items():
            if not value.free_symbols:
                condition[target] = float(value)
            elif value.is_Symbol:
                condition[target] = value.name
            else:
                if value not in self._derived:
                    self._derived[value] = self._parameter(f"_petab_value_{len(self._derived) + 1}")
                    assignment = self._model.createInitialAssignment()
                    assignment.setSymbol(self._derived[value])
                    assignment.setMath(self._math(petab_math_str(value)))
                condition[target] = self._derived[value]
        return condition

    def _add_event(self, time: float, changes: Changes) -> None:
        """In PEtab a concentration stays when its compartment changes size, but in SBML the amount does.

        So the new values are put aside, the sizes change, and only then do the species get theirs.
        """
        model, formulas = self._model, {name: petab_math_str(value) for name, value in changes.items()}
        sizes = {name: formulas.pop(name) for name in changes if model.getCompartment(name)}
        for each in model.getListOfSpecies():
            is_free = not each.getHasOnlySubstanceUnits() and not model.getAssignmentRule(each.getId())
            if each.getCompartment() in sizes and is_free:
                formulas.setdefault(each.getId(), each.getId())
        trigger = f"{EXPERIMENT} == {self._experiments} && time >= {time!r}"
        if sizes:
            kept = {name: self._parameter(f"_petab_next_{name}") for name in formulas}
            done = self._parameter(f"_petab_resized_{model.getNumEvents()}")
            self._event(trigger, sizes | {kept[name]: each for name, each in formulas.items()} | {done: "1"})
            trigger, formulas = f"{done} > 0.5", kept
        if formulas:
            self._event(trigger, formulas)

    def _event(self, trigger: str, formulas: Mapping[str, str]) -> None:
        event = self._model.createEvent()
        event.setId(f"_petab_change_{self._model.getNumEvents()}")
        event.setUseValuesFromTriggerTime(True)
        condition = event.createTrigger()
        condition.setInitialValue(False)
        condition.setPersistent(True)
        condition.setMath(self._math(trigger))
        for name, formula in formulas.items():
            self._assign(event, name, formula)

    def _assign(self, event: libsbml.Event, name: str, formula: str) -> None:
        target = self._model.getElementBySId(name)
        if target.getTypeCode() == libsbml.SBML_SPECIES and target.getConstant():
            target.setBoundaryCondition(True)
        target.setConstant(False)
        assignment = event.createEventAssignment()
        assignment.setVariable(name)
        assignment.setMath(self._math(formula, is_shifted=self._has_starts))

    def _shift_clock(self) -> None:
        self._parameter(START)
        for element in self._model.getListOfAllElements():
            if hasattr(element, "getMath") and element.getMath() is not None:
                element.setMath(_shifted(element.getMath()))

    def _parameter(self, name: str) -> str:
        if self._model.getParameter(name) is None:
            parameter = self._model.createParameter()
            parameter.setId(name)
            parameter.setConstant(True)
            parameter.setValue(0.0)
        return name

    def _math(self, formula: str, is_shifted: bool = False) -> libsbml.ASTNode:
        settings = libsbml.L3ParserSettings()
        settings.setModel(self._model)
        settings.setParseLog(libsbml.L3P_PARSE_LOG_AS_LN)
        if (parsed := libsbml.parseL3FormulaWithSettings(formula, settings)) is None:
            raise UserError(f"A condition's value '{formula}' has no equivalent in SBML. Simplify it.")
        return _shifted(parsed) if is_shifted else parsed


def _nodes(node: libsbml.ASTNode | None) -> list[libsbml.ASTNode]:
    if node is None:
        return []
    return [node, *(each for index in range(node.getNumChildren()) for each in _nodes(node.getChild(index)))]


def _shifted(formula: libsbml.ASTNode) -> libsbml.ASTNode:
    """A copy in which the time counts from the experiment's own 0."""
    copy = formula.deepCopy()
    for node in _nodes(copy):
        if node.getType() == libsbml.AST_NAME_TIME:
            node.setType(libsbml.AST_NAME)
            node.setName("_petab_time")
    total = libsbml.parseL3Formula(f"time + {START}")
    if copy.isName() and copy.getName() == "_petab_time":
        return total
    copy.replaceArgument("_petab_time", total)
    return copy
