"""What a PEtab problem of either format comes to."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import libsbml

from viaspace import UserError
from viaspace.studies import Setup
from viaspace_plugins.costs.fitting.likelihood import Likelihood


class Contents(NamedTuple):
    sbml: str
    """With every parameter of the tables in it, at its nominal value."""
    ranges: dict[str, dict[str, Any]]
    """As a study's [parameters]."""
    likelihood: Callable[[Setup], Likelihood]


def with_parameters(sbml: str, nominal: Mapping[str, float], targets: Iterable[str]) -> str:
    """Noise levels and scales join the model, so that they are set and read like its own parameters."""
    document = libsbml.readSBMLFromString(sbml)
    model = document.getModel()
    new = [name for name in targets if not model.getElementBySId(name)]
    for name, value in {**dict.fromkeys(new, 0.0), **nominal}.items():
        if (parameter := model.getParameter(name)) is None:
            if model.getElementBySId(name) is not None:
                raise UserError(
                    f"'{name}' in the parameter table is no parameter. Set it in the condition table."
                )
            parameter = model.createParameter()
            parameter.setId(name)
            parameter.setConstant(True)
        if not math.isnan(value):
            model.removeInitialAssignment(name)
            parameter.setValue(value)
    return libsbml.writeSBMLToString(document)
