"""Holds each timed input at its value from one stop to the next.

The solver finds a stop only after a step across it. If the rates jump there, its error control shrinks
that step many times over, and for an empty state no step may be short enough.
"""

from dataclasses import dataclass

import libsbml

from viaspace.equations import JUMPS, TIME, Equations, Node, dependents, ordered
from viaspace.equations.system import local_parameters
from viaspace.model.additions import add_parameter, add_rule, applied, named, number, replace_node
from viaspace.model.formulas import RATE_OF, Dependencies, nodes, read_by
from viaspace.model.formulas import TIME as TIME_ID

_STEPS = (libsbml.AST_FUNCTION, libsbml.AST_FUNCTION_FLOOR, libsbml.AST_FUNCTION_CEILING)


@dataclass(frozen=True)
class Input:
    """A part of a formula that reads the time, with a new parameter that a rule sets to it."""

    part: libsbml.ASTNode
    name: str
    is_truth: bool

    def steps(self, equations: Equations) -> Node | None:
        """Its formula, if that reads no state and changes only in jumps."""
        value = equations.values[self.name]
        if not isinstance(value, Node) or value in dependents([value], [TIME], JUMPS):
            return None
        return value if set(ordered([value])).intersection(equations.moving) == {TIME} else None

    def hold(self, sbml: libsbml.Model, cell: str, stored: str, is_solving: str) -> None:
        when = applied(libsbml.AST_RELATIONAL_GT, named(is_solving), number(0.5))
        held = applied(libsbml.AST_FUNCTION_PIECEWISE, named(stored), when, named(cell))
        sbml.getRule(self.name).setMath(held)
        if self.is_truth:
            replace_node(self.part, libsbml.AST_RELATIONAL_GT, named(self.name), number(0.5))
        else:
            replace_node(self.part, libsbml.AST_TIMES, named(self.name), number(1.0))

    def discard(self, sbml: libsbml.Model) -> None:
        sbml.removeRule(self.name)
        sbml.removeParameter(self.name)


def add_inputs(sbml: libsbml.Model) -> list[Input]:
    """The parts of the rates that may be timed inputs, inner ones first.

    What an event reads is left alone, as it must be up to date at the very stop.
    """
    reads = Dependencies(sbml)
    driving = reads.behind(set().union(*reads.of_rates.values()))
    if TIME_ID not in driving or RATE_OF in (checked := reads.behind(reads.of_events)):
        return []
    free = driving - checked
    holders = [
        (rule, set[str]()) for rule in sbml.getListOfRules() if rule.isRate() or rule.getVariable() in free
    ]
    laws = [each.getKineticLaw() for each in sbml.getListOfReactions() if each.getId() in free]
    holders += [(law, {each.getId() for each in local_parameters(law)}) for law in laws]
    inputs: list[Input] = []
    for holder, local in holders:
        for part in [*nodes(holder.getMath())][::-1]:
            if not (part.isRelational() or part.getType() in _STEPS):
                continue
            if TIME_ID in reads.behind(read := read_by(part)) and read.isdisjoint(local):
                function = sbml.getFunctionDefinition(part.getName() or "")
                is_truth = part.isRelational() or (function is not None and part.returnsBoolean(sbml))
                add_rule(sbml, name := add_parameter(sbml, f"input_{len(inputs)}", is_constant=False), part)
                inputs.append(Input(part, name, is_truth))
    return inputs
