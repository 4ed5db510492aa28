"""A loaded model: its SBML, and the names that can be set and observed."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import libsbml

from viaspace.equations.system import local_parameters, means_concentration
from viaspace.errors import UserError, listing, suggestion
from viaspace.model.forcing import is_forced, stop_clocks
from viaspace.model.formulas import RATE_OF, Dependencies, exponents, names_in, references, used_names
from viaspace.model.support import require_support

Kind = Literal["parameter", "local parameter", "species", "compartment", "stoichiometry"]


@dataclass(frozen=True)
class Quantity:
    """Something that a model gives a value. A local parameter's name is `reaction.parameter`."""

    name: str
    kind: Kind
    declared: float | None
    """The number in the file, if any. `Simulator.own_values` also works out initial assignments."""
    set_by: Literal["value", "initial assignment", "assignment rule", "nothing"]
    changes: bool
    """Whether reactions, a rule or an event change it, so that setting it sets its initial value."""
    is_state: bool
    """Whether the solver integrates it."""
    is_concentration: bool = False


@dataclass(frozen=True)
class Model:
    name: str
    sbml: str
    origin: Mapping[str, str | int] = field(default_factory=dict, compare=False)
    """Where it came from: a file's name and checksum, and for BioModels the id and revision."""

    def __repr__(self) -> str:
        return f"<Model {self.name}>"

    def document(self) -> libsbml.SBMLDocument:
        """A copy to read or edit. Keep it alive while you use its parts: libsbml frees them with it."""
        return libsbml.readSBMLFromString(self.sbml)

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        document = self.document()
        return {
            quantity.name: quantity for quantity in _quantities(document.getModel(), self._solved(document))
        }

    @cached_property
    def reactions(self) -> list[str]:
        document = self.document()
        return [reaction.getId() for reaction in document.getModel().getListOfReactions()]

    @cached_property
    def variables(self) -> list[str]:
        """The species, then whatever else is under a rate rule."""
        quantities = self.quantities.values()
        species = [each.name for each in quantities if each.kind == "species"]
        return species + [each.name for each in quantities if each.is_state and each.kind != "species"]

    @cached_property
    def states(self) -> list[str]:
        """The variables that the solver integrates."""
        return [name for name in self.variables if self.quantities[name].is_state]

    @cached_property
    def constants(self) -> list[str]:
        """The parameters that have a plain value, and keep it."""
        parameters = [q for q in self.quantities.values() if q.kind in ("parameter", "local parameter")]
        return [each.name for each in parameters if each.set_by == "value" and not each.changes]

    @cached_property
    def missing(self) -> list[str]:
        """What a simulation needs a value for, and the model gives none. A compartment's size is then 1."""
        unset = [q for q in self.quantities.values() if q.set_by == "nothing" and q.kind != "compartment"]
        document = self.document()
        used = used_names(document.getModel()) if unset else set()
        return [
            each.name for each in unset if each.is_state or each.name in used or each.kind == "stoichiometry"
        ]

    @cached_property
    def exponents(self) -> set[str]:
        """The names that feed the exponent of a power or the degree of a root, such as Hill coefficients."""
        document = self.document()
        return exponents(document.getModel())

    @cached_property
    def carried(self) -> list[str]:
        """What a run hands over to one that goes on from it: the species, and all else that changes."""
        free = [each for each in self.quantities.values() if each.set_by != "assignment rule"]
        return [each.name for each in free if each.changes or each.kind == "species"]

    @cached_property
    def is_forced(self) -> bool:
        """Whether its rates or events read the time, or a clock: a state whose rate depends on no state."""
        document = self.document()
        return is_forced(document.getModel())

    def unforced(self) -> "Model":
        """The same model with its time and clocks held at their start, so that no timed input acts.

        It has all the quantities and states of this one, and is this one if that is not forced.
        """
        if not self.is_forced:
            return self
        document = self.document()
        stop_clocks(document.getModel())
        return replace(self, sbml=libsbml.writeSBMLToString(document))

    def require_runnable(self, given: Collection[str] = ()) -> None:
        """Refuse what cannot be honoured, and missing values that are not among the `given` names."""
        document = self.document()
        require_support(document.getModel(), self.name)
        names = {self.settable(name).name for name in given}
        if missing := [name for name in self.missing if name not in names]:  # a solver would guess
            raise UserError(
                f"{self.name} has missing values: it gives no initial value for {listing(missing, 20)}. Give "
                f"them in a study under [fixed], as --set fixed.{missing[0]}=VALUE, or all at once as "
                "--set missing_values=VALUE."
            )

    def inputs(self, name: str | None) -> set[str]:
        """`name` and all that it is computed from; without a name, what the events and constraints read."""
        dependencies = self._dependencies
        read = dependencies.behind(
            dependencies.of_events | dependencies.of_constraints if name is None else [name]
        )
        return set(self.quantities) if RATE_OF in read else read

    @cached_property
    def _dependencies(self) -> Dependencies:
        document = self.document()
        return Dependencies(document.getModel())

    def has(self, name: str) -> bool:
        """Whether `name` is a quantity's full name or a local parameter's bare one."""
        return name in self.quantities or any(full.endswith(f".{name}") for full in self.quantities)

    def settable(self, name: str) -> Quantity:
        """The quantity that a user means by `name`; a local parameter's bare name does if it is unique."""
        known = name in self.quantities
        bare = [] if known else [full for full in self.quantities if full.rpartition(".")[2] == name]
        if len(bare) > 1:
            raise UserError(f"'{name}' is a local parameter of several reactions. Name one: {listing(bare)}.")
        if not (quantity := self.quantities.get(name) or self.quantities.get(bare[0] if bare else "")):
            raise UserError(f"Parameter '{name}' is not in {self.name}. {suggestion(name, self.quantities)}")
        if quantity.set_by == "assignment rule":
            document = self.document()
            if (rule := document.getModel().getAssignmentRule(quantity.name)) is None:
                raise UserError(
                    f"'{name}' cannot be set: an algebraic rule of {self.name} gives it. "
                    "Set the other quantities of that rule."
                )
            inputs = sorted(names_in(rule.getMath()))
            remedy = f"Set what it depends on: {listing(inputs)}." if inputs else "Edit the rule instead."
            raise UserError(
                f"'{name}' cannot be set: an assignment rule of {self.name} computes it. {remedy}"
            )
        return quantity

    def selection(self, name: str) -> str:
        """libRoadRunner's name for what `name` means in the model's formulas."""
        quantity = self.quantities.get(name)
        if quantity is None and name in self.reactions:
            return name
        if quantity is None or quantity.kind == "local parameter":
            raise UserError(f"Variable '{name}' is not in {self.name}. {suggestion(name, self.variables)}")
        return f"[{name}]" if quantity.is_concentration else name

    def _solved(self, document: libsbml.SBMLDocument) -> set[str]:
        """What the algebraic rules give. libRoadRunner chooses that, and turns them into assignment rules."""
        if any(rule.isAlgebraic() for rule in document.getModel().getListOfRules()):
            from viaspace.model.compiling import compiled

            with suppress(UserError):  # a simulation will say why
                return set(compiled(self.sbml, self.name).getAssignmentRuleIds())
        return set()


def _quantities(model: libsbml.Model, solved: set[str]) -> Iterator[Quantity]:
    rules = [rule for rule in model.getListOfRules() if rule.isSetMath()]
    assigned = solved | {rule.getVariable() for rule in rules if rule.isAssignment()}
    integrated = {rule.getVariable() for rule in rules if rule.isRate()}
    initialised = {each.getSymbol() for each in model.getListOfInitialAssignments() if each.isSetMath()}
    by_events = {a.getVariable() for e in model.getListOfEvents() for a in e.getListOfEventAssignments()}

    def quantity(
        name: str, kind: Kind, declared: float | None, reacts: bool = False, concentration: bool = False
    ) -> Quantity:
        if name in assigned:
            return Quantity(name, kind, declared, "assignment rule", True, False, concentration)
        is_state = reacts or name in integrated
        changes = is_state or name in by_events
        if name in initialised:
            return Quantity(name, kind, declared, "initial assignment", changes, is_state, concentration)
        return Quantity(
            name, kind, declared, "nothing" if declared is None else "value", changes, is_state, concentration
        )

    for each in model.getListOfSpecies():
        declared = None
        if each.isSetInitialConcentration() or each.isSetInitialAmount():
            declared = (
                each.getInitialAmount() if each.isSetInitialAmount() else each.getInitialConcentration()
            )
        reacts = not (each.getBoundaryCondition() or each.getConstant())
        yield quantity(each.getId(), "species", declared, reacts, means_concentration(each))
    for each in model.getListOfParameters():
        yield quantity(each.getId(), "parameter", each.getValue() if each.isSetValue() else None)
    for reaction in model.getListOfReactions():
        for each in local_parameters(reaction.getKineticLaw()) if reaction.isSetKineticLaw() else ():
            value = each.getValue() if each.isSetValue() else None
            yield quantity(f"{reaction.getId()}.{each.getId()}", "local parameter", value)
    for each in model.getListOfCompartments():
        yield quantity(each.getId(), "compartment", each.getSize() if each.isSetSize() else None)
    for each in references(model) if model.getLevel() >= 3 else ():
        if each.isSetId():
            value = each.getStoichiometry() if each.isSetStoichiometry() else None
            yield quantity(each.getId(), "stoichiometry", value)
