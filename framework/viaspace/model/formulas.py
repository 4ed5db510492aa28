"""Questions about the mathematics in an SBML model."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

import libsbml

from viaspace.equations.system import local_parameters

TIME, RATE_OF = "(time)", "(rateOf)"  # no id can be spelled so
_SYMBOLS = {libsbml.AST_NAME_TIME: TIME, libsbml.AST_FUNCTION_RATE_OF: RATE_OF}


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
    holders = [*model.getListOfRules(), *model.getListOfInitialAssignments(), *model.getListOfConstraints()]
    for event in model.getListOfEvents():
        holders += [event.getTrigger(), event.getDelay(), event.getPriority()]
        holders += event.getListOfEventAssignments()
    yield from ((each.getMath(), {}) for each in holders if each is not None and each.isSetMath())
    for reaction in model.getListOfReactions():
        if (law := reaction.getKineticLaw()) is not None and law.isSetMath():
            ids = [parameter.getId() for parameter in local_parameters(law)]
            yield law.getMath(), {local: f"{reaction.getId()}.{local}" for local in ids}


def references(model: libsbml.Model) -> list[libsbml.SpeciesReference]:
    """The reactants and products of all reactions."""
    reactions = model.getListOfReactions()
    return [each for r in reactions for each in (*r.getListOfReactants(), *r.getListOfProducts())]


class Dependencies:
    """What the formulas of a model read: ids, the functions that they call, `TIME` and `RATE_OF`."""

    def __init__(self, model: libsbml.Model) -> None:
        self.of_values: dict[str, set[str]] = {}
        """For what a rule, a rate law or a function computes."""
        self.of_rates: dict[str, set[str]] = {}
        """For each state that anything moves."""
        self.of_events: set[str] = set()
        self.of_constraints = {
            name for each in model.getListOfConstraints() for name in read_by(each.getMath())
        }
        for function in model.getListOfFunctionDefinitions():
            arguments = {function.getArgument(n).getName() for n in range(function.getNumArguments())}
            self.of_values[function.getId()] = read_by(function.getBody()) - arguments
        for reaction in model.getListOfReactions():
            law = reaction.getKineticLaw()
            local = {each.getId() for each in local_parameters(law)} if law is not None else set()
            self.of_values[reaction.getId()] = read_by(law.getMath()) - local if law is not None else set()
        for reference in references(model):
            species = model.getSpecies(reference.getSpecies())
            if species is not None and not (species.getBoundaryCondition() or species.getConstant()):
                reaction = reference.getParentSBMLObject().getParentSBMLObject()
                read = {reaction.getId(), reference.getId()} - {""}
                self.of_rates.setdefault(species.getId(), set()).update(read)
        for rule in model.getListOfRules():
            formula = rule.getMath()
            if rule.isAssignment():
                self.of_values[rule.getVariable()] = read_by(formula)
            elif rule.isAlgebraic():  # any of its variables may be the one that it gives
                for name in names_in(formula):
                    if (element := model.getElementBySId(name)) is not None and _is_free(element):
                        self.of_values.setdefault(name, set()).update(read_by(formula))
            elif formula is not None and not (formula.isNumber() and formula.getValue() == 0):
                self.of_rates[rule.getVariable()] = read_by(formula)
        for event in model.getListOfEvents():
            parts = (event.getTrigger(), event.getDelay(), event.getPriority())
            for part in (*parts, *event.getListOfEventAssignments()):
                self.of_events |= read_by(part.getMath()) if part is not None else set()

    def behind(self, names: Iterable[str]) -> set[str]:
        """These names, and all that they are computed from, however indirectly."""
        found = set(names)
        pending = list(found)
        while pending:
            pending += (new := self.of_values.get(pending.pop(), set()) - found)
            found |= new
        return found


def read_by(formula: libsbml.ASTNode | None) -> set[str]:
    kinds = (libsbml.AST_NAME, libsbml.AST_FUNCTION, *_SYMBOLS)
    return {_SYMBOLS.get(n.getType()) or n.getName() for n in nodes(formula) if n.getType() in kinds}


def _is_free(element: libsbml.SBase) -> bool:
    return not isinstance(element, libsbml.Reaction) and not element.getConstant()


def used_names(model: libsbml.Model) -> set[str]:
    return {scope.get(name, name) for formula, scope in formulas(model) for name in names_in(formula)}


def start_inputs(model: libsbml.Model) -> set[str]:
    """The names that feed an initial assignment or a compartment's size, however indirectly."""
    dependencies = Dependencies(model)
    read = {each.getId() for each in model.getListOfCompartments()}
    read = dependencies.behind(
        read.union(*(read_by(e.getMath()) for e in model.getListOfInitialAssignments()))
    )
    if RATE_OF in read:
        return {each.getId() for each in model.getListOfParameters()}
    return read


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
