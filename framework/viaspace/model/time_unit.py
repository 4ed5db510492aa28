"""Lets the solver count time in a unit of its own, which can change from call to call.

libRoadRunner has absolute limits on time. It drops the third of some events that follow each other within
its relative tolerance, taken as a time, and it gives no row for a step below 4e-16.
"""

import math
from typing import NamedTuple

import libsbml

from viaspace.model.additions import add_parameter, applied, named, replace_node
from viaspace.model.formulas import formulas, nodes


class TimeUnit(NamedTuple):
    """The ids of parameters. The first two hold the solver's unit, and are 1 in the model's own time."""

    length: str
    pace: str
    """It multiplies the rates, so an event ends a run by making it NaN."""
    is_solving: str


def add_time_unit(sbml: libsbml.Model) -> TimeUnit:
    return TimeUnit(
        add_parameter(sbml, "solver_time_unit"),
        add_parameter(sbml, "solver_pace", 1.0, False),
        add_parameter(sbml, "is_solving", 0.0),
    )


def count_in(unit: TimeUnit, sbml: libsbml.Model) -> None:
    """Edit the model so that its time is the solver's. Every formula keeps its value, but for the rates."""
    reactions = {reaction.getId() for reaction in sbml.getListOfReactions()}
    bodies = [(function.getBody(), dict[str, str]()) for function in sbml.getListOfFunctionDefinitions()]
    for formula, local in (*bodies, *formulas(sbml)):
        is_global = not any(formula is body for body, _ in bodies)
        for node in [*nodes(formula)][::-1]:
            kind = node.getType()
            if kind == libsbml.AST_NAME_TIME:
                replace_node(node, libsbml.AST_TIMES, node.deepCopy(), named(unit.length))
            elif kind == libsbml.AST_FUNCTION_RATE_OF or (
                kind == libsbml.AST_NAME
                and is_global
                and node.getName() in reactions
                and node.getName() not in local
            ):
                replace_node(node, libsbml.AST_DIVIDE, node.deepCopy(), named(unit.length))
    rates = [reaction.getKineticLaw() for reaction in sbml.getListOfReactions()]
    for rate in (*rates, *(rule for rule in sbml.getListOfRules() if rule.isRate())):
        if rate is not None and rate.isSetMath():
            rate.setMath(applied(libsbml.AST_TIMES, rate.getMath().deepCopy(), named(unit.pace)))
    for event in sbml.getListOfEvents():
        if (delay := event.getDelay()) is not None and delay.isSetMath():
            delay.setMath(applied(libsbml.AST_DIVIDE, delay.getMath().deepCopy(), named(unit.length)))


def power_of_two(time: float) -> float:
    """The largest that is no larger. With it as the unit, no time is rounded."""
    return math.ldexp(0.5, math.frexp(time)[1])
