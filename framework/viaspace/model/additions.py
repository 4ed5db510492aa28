"""Adding to an SBML model of any level, under ids that it does not use."""

from collections.abc import Mapping

import libsbml


def number(value: float) -> libsbml.ASTNode:
    node = libsbml.ASTNode(libsbml.AST_REAL)
    node.setValue(float(value))
    return node


def named(identifier: str) -> libsbml.ASTNode:
    """Built as a node: the formula parser would read ids such as `pi` or `time` as constants."""
    node = libsbml.ASTNode(libsbml.AST_NAME)
    node.setName(identifier)
    return node


def the_time() -> libsbml.ASTNode:
    node = libsbml.ASTNode(libsbml.AST_NAME_TIME)
    node.setName("time")
    return node


def applied(kind: int, *arguments: libsbml.ASTNode) -> libsbml.ASTNode:
    node = libsbml.ASTNode(kind)
    for argument in arguments:
        node.addChild(argument)
    return node


def replace_node(node: libsbml.ASTNode, kind: int, *arguments: libsbml.ASTNode) -> None:
    """Make `node` another operation, where it stands in its formula."""
    while node.getNumChildren():
        node.removeChild(0)
    node.setType(kind)
    for argument in arguments:
        node.addChild(argument)


def unused_id(sbml: libsbml.Model, name: str) -> str:
    while sbml.getElementBySId(name) is not None:
        name += "_"
    return name


def add_parameter(sbml: libsbml.Model, name: str, value: float = 1.0, is_constant: bool = True) -> str:
    name = unused_id(sbml, name)
    parameter = sbml.createParameter()
    parameter.setId(name)
    parameter.setValue(value)
    parameter.setConstant(is_constant)
    return name


def add_initial_assignment(sbml: libsbml.Model, symbol: str, formula: libsbml.ASTNode) -> None:
    assignment = sbml.createInitialAssignment()
    assignment.setSymbol(symbol)
    assignment.setMath(formula)


def add_rule(sbml: libsbml.Model, symbol: str, formula: libsbml.ASTNode) -> None:
    rule = sbml.createAssignmentRule()
    rule.setVariable(symbol)
    rule.setMath(formula)


def add_event(
    sbml: libsbml.Model, when: libsbml.ASTNode, then: Mapping[str, libsbml.ASTNode], at_start: bool = False
) -> None:
    """With `at_start` it also fires if its trigger holds from the start."""
    event = sbml.createEvent()
    event.setUseValuesFromTriggerTime(True)
    trigger = event.createTrigger()
    trigger.setMath(when)
    trigger.setInitialValue(not at_start)
    trigger.setPersistent(True)
    for symbol, formula in then.items():
        assignment = event.createEventAssignment()
        assignment.setVariable(symbol)
        assignment.setMath(formula)
