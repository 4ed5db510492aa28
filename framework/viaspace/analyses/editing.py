"""Edits of a model's SBML that take an element out."""

import re
from collections.abc import Sequence
from dataclasses import replace

import libsbml

from viaspace.errors import UserError, suggestion
from viaspace.model import Model, Quantity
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
