"""Whether the time drives a model, and the same model with its clock stopped."""

import libsbml

from viaspace.model.additions import number, unused_id
from viaspace.model.formulas import TIME, Dependencies, formulas, nodes, read_by, references


def is_forced(model: libsbml.Model) -> bool:
    dependencies = Dependencies(model)
    return not _read_by_dynamics(model, dependencies).isdisjoint({TIME, *_clocks(dependencies)})


def timed_events(model: libsbml.Model) -> list[bool]:
    """For each event, whether its trigger reads the time or a clock."""
    dependencies = Dependencies(model)
    clocks, triggers = {TIME, *_clocks(dependencies)}, [each.getTrigger() for each in model.getListOfEvents()]
    return [not clocks.isdisjoint(dependencies.behind(read_by(each and each.getMath()))) for each in triggers]


def stop_clocks(model: libsbml.Model) -> None:
    """Edit `model`, so that the time stays 0 and each clock that drives it stays at its start."""
    dependencies = Dependencies(model)
    for clock in _clocks(dependencies) & _read_by_dynamics(model, dependencies):
        if (rule := model.getRateRule(clock)) is not None:
            rule.setMath(number(0.0))
        for reference in references(model):
            if reference.getSpecies() == clock:  # its id and stoichiometry may be read, so it stays
                reference.setSpecies(_sink(model, clock))
    bodies = [function.getMath() for function in model.getListOfFunctionDefinitions()]
    for formula in (*bodies, *(formula for formula, _ in formulas(model))):
        for node in nodes(formula):
            if node.getType() == libsbml.AST_NAME_TIME:
                node.setValue(0.0)


def _read_by_dynamics(model: libsbml.Model, dependencies: Dependencies) -> set[str]:
    """What the rates, the events and the volumes of the states read."""
    read = set().union(*dependencies.of_rates.values(), dependencies.of_events)
    read |= {
        each.getCompartment() for each in model.getListOfSpecies() if each.getId() in dependencies.of_rates
    }
    return dependencies.behind(read)


def _clocks(dependencies: Dependencies) -> set[str]:
    """The states that move, at a rate that depends on no state."""
    rates = dependencies.of_rates
    return {state for state, read in rates.items() if dependencies.behind(read).isdisjoint(rates)}


def _sink(model: libsbml.Model, clock: str) -> str:
    """A boundary species that takes the place of a clock in its reactions."""
    sink = model.getSpecies(clock).clone()
    sink.setId(unused_id(model, f"{clock}_stopped"))
    sink.unsetMetaId()
    sink.setBoundaryCondition(True)
    sink.setInitialAmount(0.0)
    model.addSpecies(sink)
    return sink.getId()
