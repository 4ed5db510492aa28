"""What a model may ask for that a deterministic simulation cannot honour."""

import libsbml

from viaspace.errors import UserError, listing
from viaspace.model.formulas import formulas, nodes, references

_PACKAGES = {"qual": "logical rules", "fbc": "flux balance", "spatial": "space"}
_HARMLESS = {"comp", "distrib", "l3v2extendedmath"}  # flattened, judged by its formulas, and core
_DRAWS = {getattr(libsbml, name) for name in dir(libsbml) if name.startswith("AST_DISTRIB_FUNCTION_")}


def require_support(model: libsbml.Model, name: str) -> None:
    if feature := _package(model) or _feature(model):
        raise UserError(f"{name} uses {feature}, which is not supported. Rewrite it as plain equations.")
    for reference in references(model):
        if model.getLevel() >= 3 and not (reference.isSetStoichiometry() or reference.isSetId()):
            reaction = reference.getParentSBMLObject().getParentSBMLObject().getId()
            raise UserError(
                f"{name} gives no stoichiometry for '{reference.getSpecies()}' in the reaction "
                f"'{reaction}'. Give one in the file."
            )
    reactions = model.getListOfReactions()
    if lawless := [each.getId() for each in reactions if not each.isSetKineticLaw()]:
        raise UserError(f"{name} gives no rate law for {listing(lawless)}. Give one in the file, if only 0.")


def _package(model: libsbml.Model) -> str | None:
    document = model.getSBMLDocument()
    has_kinetics = model.getNumRules() or any(r.isSetKineticLaw() for r in model.getListOfReactions())
    namespaces = document.getNamespaces()
    for uri in map(namespaces.getURI, range(namespaces.getLength())):
        parts = uri.removeprefix("http://www.sbml.org/sbml/level3/").split("/")
        package = (
            parts[1] if len(parts) == 3 and parts[0].startswith("version") else namespaces.getPrefix(uri)
        )
        is_required = model.getLevel() >= 3 and document.getPackageRequired(uri) and package not in _HARMLESS
        if package in _PACKAGES and (package == "spatial" or is_required or not has_kinetics):
            return f"{_PACKAGES[package]} (the SBML package '{package}')"
        if package and is_required:
            return f"the SBML package '{package}'"
    return None


def _feature(model: libsbml.Model) -> str | None:
    for reaction in model.getListOfReactions():
        if reaction.isSetFast() and reaction.getFast():
            return f"a fast reaction ('{reaction.getId()}')"
    functions = model.getListOfFunctionDefinitions()
    drawing = {f.getId() for f in functions if "sbml.org/annotations/distribution" in f.getAnnotationString()}
    for formula in (*(each.getBody() for each in functions), *(formula for formula, _ in formulas(model))):
        for node in nodes(formula):
            if (kind := node.getType()) == libsbml.AST_FUNCTION_DELAY:
                return "the delay() function"
            if kind in _DRAWS or (kind == libsbml.AST_FUNCTION and node.getName() in drawing):
                return f"random numbers ({node.getName()}() of the SBML package 'distrib')"
    return None
