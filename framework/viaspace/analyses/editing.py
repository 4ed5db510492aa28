"""Edits of a model's SBML that take an element out."""

import re
from collections.abc import Sequence
from dataclasses import replace

import libsbml

from viaspace.errors import UserError, suggestion
from viaspace.model import Model, Quantity
from viaspace.model.additions import add_initial_assignment, add_parameter, applied, named, number
from viaspace.model.formulas import local_parameters


def full_name(model: Model, name: str) -> str:
    """A reaction's id, or the full name of a quantity that can be set."""
    if name in model.reactions:
        return name
    if not model.has(name):
        hint = suggestion(name, [*model.quantities, *model.reactions])
        raise UserError(f"'{name}' is neither a reaction nor a parameter of {model.name}. {hint}")
    return model.settable(name).name


def without(model: Model, names: Sequence[str]) -> Model:
    """The model with these reactions deleted, and these parameters or initial values at 0."""
    names = list(dict.fromkeys(full_name(model, name) for name in names))
    document = model.document()
    for name in names:
        if name not in model.reactions:
            _zero(document.getModel(), model.quantities[name])
    for name in names:
        if name in model.reactions:
            _delete(document, name)
    return replace(model, sbml=libsbml.writeSBMLToString(document))


def with_switches(model: Model, names: Sequence[str]) -> tuple[Model, dict[str, str]]:
    """The model with a new parameter of 1 that multiplies each reaction's rate, or each initial value.

    At 0 it is as `without` the element. Also gives the new parameters, by the elements' full names.
    """
    document, switches = model.document(), {}
    sbml = document.getModel()
    for name in dict.fromkeys(names):
        if name in model.reactions:
            formula = sbml.getReaction(name).getKineticLaw()
            if formula is None or not formula.isSetMath():
                raise UserError(f"The reaction '{name}' has no rate law, so it cannot be turned off.")
        elif (formula := sbml.getInitialAssignment(name)) is None:
            add_initial_assignment(sbml, name, _declared(sbml, model.quantities[name]))
            formula = sbml.getInitialAssignment(name)
        switch = f"{name}_switch"
        while switch in model.sbml:  # a local parameter would hide it
            switch += "_"
        switches[name] = switch = add_parameter(sbml, switch)
        product = applied(libsbml.AST_TIMES, named(switch), formula.getMath().deepCopy())
        is_on = applied(libsbml.AST_RELATIONAL_NEQ, named(switch), number(0))
        # A rate that is gone must not matter where it is not finite.
        formula.setMath(applied(libsbml.AST_FUNCTION_PIECEWISE, product, is_on, number(0)))
    return replace(model, sbml=libsbml.writeSBMLToString(document)), switches


def _declared(sbml: libsbml.Model, quantity: Quantity) -> libsbml.ASTNode:
    """The number in the file, in the units that the quantity's symbol has."""
    value, species = number(quantity.declared or 0.0), sbml.getSpecies(quantity.name)
    if species is None or species.isSetInitialConcentration() == quantity.is_concentration:
        return value
    operator = libsbml.AST_DIVIDE if quantity.is_concentration else libsbml.AST_TIMES
    return applied(operator, value, named(species.getCompartment()))


def _zero(sbml: libsbml.Model, quantity: Quantity) -> None:
    if quantity.kind == "compartment":
        raise UserError(f"'{quantity.name}' is a compartment. Remove reactions or parameters instead.")
    if quantity.kind == "local parameter":
        reaction, _, local = quantity.name.partition(".")
        local_parameters(sbml.getReaction(reaction).getKineticLaw()).get(local).setValue(0.0)
        return
    sbml.removeInitialAssignment(quantity.name)
    if quantity.kind == "parameter":
        sbml.getParameter(quantity.name).setValue(0.0)
    elif quantity.is_concentration:
        sbml.getSpecies(quantity.name).setInitialConcentration(0.0)
    else:
        sbml.getSpecies(quantity.name).setInitialAmount(0.0)


def _delete(document: libsbml.SBMLDocument, name: str) -> None:
    """A reaction that a formula or a package refers to has to stay for the file to be valid, at rate 0."""
    sbml = document.getModel()
    reaction = sbml.removeReaction(name)
    species = (*reaction.getListOfReactants(), *reaction.getListOfProducts(), *reaction.getListOfModifiers())
    ids = "|".join([name, *(each.getId() for each in species if each.isSetId())])
    if re.search(rf'(?<! name=)"({ids})"|<ci>\s*({ids})\s*</ci>', libsbml.writeSBMLToString(document)):
        reaction.createKineticLaw().setMath(libsbml.parseL3Formula("0"))
        sbml.addReaction(reaction)
