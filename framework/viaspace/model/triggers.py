"""Events across a rest. One fires if its trigger turns true, and not merely because a new run begins.

A new run knows only the values that it is given. So the run to rest notes in a parameter whether each trigger
holds, and the run after it bars the event until that note is cleared. Timed events belong to the later run.
"""

from dataclasses import replace
from functools import lru_cache

import libsbml

from viaspace.model.additions import add_event, add_parameter, applied, named, number
from viaspace.model.forcing import timed_events
from viaspace.model.model import Model


@lru_cache(32)
def across_rest(model: Model, is_before: bool) -> Model:
    """The model for the run to rest, or for the run that starts from what that one has carried."""
    document = model.document()
    if not document.getModel().getNumEvents():
        return model
    timed = timed_events(document.getModel())
    if document.getLevel() < 3 and not all(timed):  # only then can a trigger turn true at the start
        document.setLevelAndVersion(3, 1, False)
    sbml = document.getModel()
    for position, is_timed in enumerate(timed):
        if not (trigger := sbml.getEvent(position).getTrigger()) or not trigger.isSetMath():
            continue
        if is_timed:
            trigger.setInitialValue(is_before or trigger.getInitialValue())
            continue
        holds = trigger.getMath().deepCopy()
        note = add_parameter(sbml, f"_trigger_{position}", trigger.getInitialValue(), is_constant=False)
        add_event(sbml, applied(libsbml.AST_LOGICAL_NOT, holds.deepCopy()), {note: number(0)}, at_start=True)
        if is_before:
            add_event(sbml, holds, {note: number(1)}, at_start=True)
        else:
            is_clear = applied(libsbml.AST_RELATIONAL_LT, named(note), number(0.5))
            trigger.setMath(applied(libsbml.AST_LOGICAL_AND, holds, is_clear))
            trigger.setInitialValue(False)
    return replace(model, sbml=libsbml.writeSBMLToString(document))
