"""Rewrites a model once, so that any quantity can be set through a plain global parameter.

libRoadRunner sets only those without recompiling. Everything else is driven by an initial assignment,
which a reset runs again.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import libsbml

from viaspace.equations.system import local_parameters, means_concentration
from viaspace.model.additions import (
    add_initial_assignment,
    add_parameter,
    add_rule,
    applied,
    named,
    number,
    unused_id,
)
from viaspace.model.formulas import start_inputs
from viaspace.model.model import Model, Quantity


@dataclass(frozen=True)
class Rewritten:
    sbml: str
    handles: dict[str, str]
    """The global parameter that stands for each quantity."""
    has_delayed_events: bool
    only_reacts: bool
    """Whether reactions alone change the state: there is no event and no rate rule."""
    start_inputs: set[str]
    """The names that the state at time 0 is computed from."""
    has_computed_stoichiometry: bool


def rewritten(model: Model, quantities: Sequence[Quantity]) -> Rewritten:
    document = model.document()
    sbml = document.getModel()
    model.require_runnable(given := {quantity.name for quantity in quantities})
    is_converted = any(each.isSetConversionFactor() for each in (sbml, *sbml.getListOfSpecies()))
    is_computed = _free_stoichiometries(model, sbml, given) or is_converted
    handles = {quantity.name: _handle(sbml, quantity) for quantity in quantities}
    for each in model.quantities.values():
        if each.set_by == "nothing" and each.kind == "parameter" and each.name not in given:
            sbml.getParameter(each.name).setValue(0.0)
    for species in sbml.getListOfSpecies():
        if model.quantities[species.getId()].set_by == "value" and species.getId() not in handles:
            _assign_declared_value(sbml, species)
    delayed = any(event.isSetDelay() for event in sbml.getListOfEvents())
    only_reacts = not sbml.getNumEvents() and not any(rule.isRate() for rule in sbml.getListOfRules())
    return Rewritten(
        libsbml.writeSBMLToString(document), handles, delayed, only_reacts, start_inputs(sbml), is_computed
    )


def _handle(sbml: libsbml.Model, quantity: Quantity) -> str:
    if quantity.kind == "local parameter":
        reaction, _, local = quantity.name.partition(".")
        handle = add_parameter(sbml, f"{reaction}_{local}")
        law = sbml.getReaction(reaction).getKineticLaw()
        local_parameters(law).remove(local)
        law.renameSIdRefs(local, handle)
        return handle
    sbml.removeInitialAssignment(quantity.name)
    if quantity.kind in ("parameter", "stoichiometry") and not quantity.is_state:
        sbml.getParameter(quantity.name).setValue(1.0)
        return quantity.name
    handle = add_parameter(sbml, f"{quantity.name}_initial")
    add_initial_assignment(sbml, quantity.name, named(handle))
    return handle


def _assign_declared_value(sbml: libsbml.Model, species: libsbml.Species) -> None:
    """So that a changed volume keeps a declared concentration, or a declared amount."""
    is_amount = species.isSetInitialAmount()
    formula = number(species.getInitialAmount() if is_amount else species.getInitialConcentration())
    if is_amount == means_concentration(species):
        operation = libsbml.AST_DIVIDE if is_amount else libsbml.AST_TIMES
        formula = applied(operation, formula, named(species.getCompartment()))
    add_initial_assignment(sbml, species.getId(), formula)


def _free_stoichiometries(model: Model, sbml: libsbml.Model, given: set[str]) -> bool:
    """Put each stoichiometry that is given or computed under one rule, and say whether there was any.

    libRoadRunner works out a stoichiometry's start only at load, and ignores the rules of a species that a
    reaction lists twice. So parameters take over the ids, and one reference holds their sum.
    """
    named_ones = [each for each in model.quantities.values() if each.kind == "stoichiometry"]
    free = {each.name for each in named_ones if each.name in given or each.changes or each.set_by != "value"}
    for reaction in sbml.getListOfReactions() if free else ():
        sides = ((-1.0, reaction.getListOfReactants()), (1.0, reaction.getListOfProducts()))
        listed = [(sign, each.clone()) for sign, side in sides for each in side]
        for species in dict.fromkeys(each.getSpecies() for _, each in listed if each.getId() in free):
            own = [(sign, each) for sign, each in listed if each.getSpecies() == species]
            for sign, _ in own:
                (reaction.removeReactant if sign < 0 else reaction.removeProduct)(species)
            terms = [applied(libsbml.AST_TIMES, number(sign), _count(sbml, each)) for sign, each in own]
            name, net = unused_id(sbml, f"{reaction.getId()}_{species}_net"), reaction.createProduct()
            net.setId(name)
            net.setSpecies(species)
            net.setConstant(False)
            add_rule(sbml, name, applied(libsbml.AST_PLUS, *terms))
    return bool(free)


def _count(sbml: libsbml.Model, reference: libsbml.SpeciesReference) -> libsbml.ASTNode:
    if not reference.isSetId():
        return number(reference.getStoichiometry())
    return named(
        add_parameter(sbml, reference.getId(), reference.getStoichiometry(), reference.getConstant())
    )
