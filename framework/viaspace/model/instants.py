"""Triggers such as `time == 10`, which hold for an instant that a solver never meets."""

import libsbml

from viaspace.model.additions import applied, number, replace_node, the_time
from viaspace.model.formulas import nodes

WIDTH = 1e-9  # of the time


def widen_instants(sbml: libsbml.Model) -> None:
    """Edit each trigger, so that an equality on the time holds for a moment from then on."""
    triggers = [event.getTrigger() for event in sbml.getListOfEvents() if event.isSetTrigger()]
    for node in [node for trigger in triggers for node in nodes(trigger.getMath())][::-1]:
        if node.getType() != libsbml.AST_RELATIONAL_EQ or node.getNumChildren() != 2:
            continue
        fixed, clock = sorted((node.getChild(0), node.getChild(1)), key=lambda side: _is_clock(side, sbml))
        if _is_clock(clock, sbml) and not _is_clock(fixed, sbml):
            moment = applied(libsbml.AST_TIMES, number(WIDTH), the_time())
            end = applied(libsbml.AST_PLUS, fixed.deepCopy(), moment)
            has_come = applied(libsbml.AST_RELATIONAL_GEQ, clock.deepCopy(), fixed.deepCopy())
            lasts = applied(libsbml.AST_RELATIONAL_LEQ, clock.deepCopy(), end)
            replace_node(node, libsbml.AST_LOGICAL_AND, has_come, lasts)


def _is_clock(node: libsbml.ASTNode, sbml: libsbml.Model, depth: int = 20) -> bool:
    """Whether it runs with the time, though it may be shifted or start anew."""
    kind, parts = node.getType(), [node.getChild(index) for index in range(node.getNumChildren())]
    if kind == libsbml.AST_NAME and (rule := sbml.getRule(node.getName())) is not None and rule.isSetMath():
        if rule.isRate():
            return bool(rule.getMath().isNumber() and rule.getMath().getValue() == 1)
        parts = [rule.getMath()]
    elif kind in (libsbml.AST_MINUS, libsbml.AST_FUNCTION_REM) and len(parts) == 2:
        parts = parts[:1]
    elif kind == libsbml.AST_FUNCTION_PIECEWISE:
        return depth > 0 and bool(parts) and all(_is_clock(each, sbml, depth - 1) for each in parts[::2])
    elif kind != libsbml.AST_PLUS:
        return bool(kind == libsbml.AST_NAME_TIME)
    return depth > 0 and any(_is_clock(each, sbml, depth - 1) for each in parts)
