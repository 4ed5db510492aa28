"""Questions about the mathematics in an SBML model."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

import libsbml


def nodes(formula: libsbml.ASTNode | None) -> Iterator[libsbml.ASTNode]:
    pending = [formula] if formula is not None else []
    while pending:
        node = pending.pop()
        yield node
        pending += [node.getChild(index) for index in range(node.getNumChildren())]


def names_in(formula: libsbml.ASTNode | None) -> set[str]:
    return {node.getName() for node in nodes(formula) if node.getType() == libsbml.AST_NAME}


def formulas(model: libsbml.Model) -> Iterator[tuple[libsbml.ASTNode, dict[str, str]]]:
    """Every formula outside function definitions, with the full names of the local parameters it sees."""
    holders = [*model.getListOfRules(), *model.getListOfInitialAssignments()]
    for event in model.getListOfEvents():
        holders += [event.getTrigger(), event.getDelay(), event.getPriority()]
        holders += event.getListOfEventAssignments()
    yield from ((each.getMath(), {}) for each in holders if each is not None and each.isSetMath())
    for reaction in model.getListOfReactions():
        if (law := reaction.getKineticLaw()) is not None and law.isSetMath():
            ids = [parameter.getId() for parameter in local_parameters(law)]
            yield law.getMath(), {local: f"{reaction.getId()}.{local}" for local in ids}


def local_parameters(law: libsbml.KineticLaw) -> libsbml.ListOf:
    return law.getListOfLocalParameters() if law.getLevel() >= 3 else law.getListOfParameters()


def used_names(model: libsbml.Model) -> set[str]:
    return {scope.get(name, name) for formula, scope in formulas(model) for name in names_in(formula)}


def start_inputs(model: libsbml.Model) -> set[str]:
    """The names that feed an initial assignment or a compartment's size, however indirectly."""
    computed = {rule.getVariable(): rule for rule in model.getListOfRules() if rule.isAssignment()}
    computed |= {each.getId(): each.getKineticLaw() for each in model.getListOfReactions()}
    found = {each.getId() for each in model.getListOfCompartments()}
    found.update(*(names_in(each.getMath()) for each in model.getListOfInitialAssignments()))
    pending = list(found)
    while pending:
        if (definition := computed.get(pending.pop())) is not None:
            pending += names_in(definition.getMath()) - found
            found.update(pending)
    return found


def exponents(model: libsbml.Model) -> set[str]:
    """The names that feed the exponent of a power or the degree of a root, however indirectly."""
    found = {
        scope.get(name, name) for formula, scope in formulas(model) for name in _in_exponents(formula, model)
    }
    pending = list(found)
    while pending:
        name = pending.pop()
        definition = model.getAssignmentRule(name) or model.getInitialAssignment(name)
        if definition is not None and model.getParameter(name) is not None:
            pending += names_in(definition.getMath()) - found
            found.update(pending)
    return found


def _in_exponents(formula: libsbml.ASTNode, model: libsbml.Model) -> set[str]:
    found: set[str] = set()
    for node in nodes(formula):
        kind = node.getType()
        if kind in (libsbml.AST_POWER, libsbml.AST_FUNCTION_POWER):
            if node.getChild(0).getType() != libsbml.AST_CONSTANT_E:  # that is exp(), and holds rates
                found |= names_in(node.getChild(1))
        elif kind == libsbml.AST_FUNCTION_ROOT and node.getNumChildren() == 2:
            found |= names_in(node.getChild(0))
        elif kind == libsbml.AST_FUNCTION and (function := model.getFunctionDefinition(node.getName())):
            inside = _in_exponents(function.getBody(), model)
            for index in range(function.getNumArguments()):
                if function.getArgument(index).getName() in inside:
                    found |= names_in(node.getChild(index))
    return found


def written_out_size(model: libsbml.Model, enough: int) -> int:
    """The terms of the largest function once its calls are written out, as the compiler does.

    Counting ends past `enough`, which is also where a function that calls itself ends up.
    """
    calls = {
        function.getId(): [
            node.getName() if node.getType() == libsbml.AST_FUNCTION else None
            for node in nodes(function.getBody())
        ]
        for function in model.getListOfFunctionDefinitions()
    }
    sizes: dict[str | None, int] = {}
    try:
        for name in TopologicalSorter(calls).static_order():
            sizes[name] = min(sum(sizes[each] for each in calls[name]), enough + 1) if name in calls else 1
    except CycleError:
        return enough + 1
    return max(sizes.values(), default=0)


def unsupported_feature(model: libsbml.Model) -> str | None:
    """The first feature that libRoadRunner cannot simulate, in words."""
    for package, kind in {"qual": "logical rules", "fbc": "flux balance", "spatial": "space"}.items():
        has_kinetics = model.getNumRules() or any(r.isSetKineticLaw() for r in model.getListOfReactions())
        if model.getPlugin(package) is not None and (package == "spatial" or not has_kinetics):
            return f"{kind} (the SBML package '{package}')"
    if any(rule.isAlgebraic() for rule in model.getListOfRules()):
        return "an algebraic rule"
    for reaction in model.getListOfReactions():
        if reaction.isSetFast() and reaction.getFast():
            return f"a fast reaction ('{reaction.getId()}')"
    bodies = [function.getBody() for function in model.getListOfFunctionDefinitions()]
    for formula in (*bodies, *(formula for formula, _ in formulas(model))):
        if any(node.getType() == libsbml.AST_FUNCTION_DELAY for node in nodes(formula)):
            return "the delay() function"
    return None
