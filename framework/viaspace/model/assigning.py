"""A model in which one quantity is given another value: at the start, or at a later time."""

from dataclasses import replace

import libsbml

from viaspace.errors import UserError
from viaspace.model.additions import add_event, applied, named, number, the_time
from viaspace.model.formulas import Dependencies, names_in
from viaspace.model.model import Model


def with_assignment(model: Model, name: str, source: str, factor: float) -> Model:
    """A `source` that is `name` itself stands for the initial assignment that it has."""
    document = model.document()
    sbml = document.getModel()
    reads = Dependencies(sbml)
    reads.of_values |= {
        each.getSymbol(): names_in(each.getMath()) for each in sbml.getListOfInitialAssignments()
    }
    is_local = model.quantities[name].kind == "local parameter"
    if is_local or (source != name and name in reads.behind([source])):
        reason = f"'{name}' is local to a reaction" if is_local else f"that is computed from '{name}'"
        raise UserError(f"A condition cannot set '{name}' from '{source}', as {reason}. Give a number.")
    value = sbml.getInitialAssignment(name).getMath().deepCopy() if source == name else named(source)
    assignment = sbml.getInitialAssignment(name) or sbml.createInitialAssignment()
    assignment.setSymbol(name)
    assignment.setMath(applied(libsbml.AST_TIMES, number(factor), value))
    return replace(model, sbml=libsbml.writeSBMLToString(document))


def with_change_at(model: Model, name: str, time: float, value: float) -> Model:
    """An event sets `name` to `value` at `time`."""
    quantity = model.settable(name)
    if quantity.kind == "local parameter":
        raise UserError(f"'{name}' is local to a reaction, so it cannot change in time. Make it global.")
    document = model.document()
    sbml = document.getModel()
    element = sbml.getElementBySId(quantity.name)
    if quantity.kind == "species" and element.getConstant():
        element.setBoundaryCondition(True)
    element.setConstant(False)
    add_event(
        sbml, applied(libsbml.AST_RELATIONAL_GEQ, the_time(), number(time)), {quantity.name: number(value)}
    )
    return replace(model, sbml=libsbml.writeSBMLToString(document))
