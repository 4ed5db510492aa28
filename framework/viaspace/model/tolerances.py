"""The solver's tolerances as parameters of the model, so that formulas can allow for its error."""

import libsbml

from viaspace.equations import Equations, Value, apply, folded, gradients, symbol
from viaspace.model.additions import add_parameter


class Tolerances:
    def __init__(self, sbml: libsbml.Model, equations: Equations) -> None:
        self._sbml, self._equations = sbml, equations
        self.absolute: dict[str, str] = {}
        """The parameter that holds the absolute tolerance of each state that was asked about."""

    def error(self, value: Value, relative: Value) -> Value:
        """By how much a formula changes if each state is off by its tolerance."""
        equations, errors = self._equations, []
        for state, slope in gradients([value], set(map(symbol, equations.rates)))[0].items():
            if state.name not in self.absolute:
                self.absolute[state.name] = add_parameter(self._sbml, f"{state.name}_tolerance", 0.0)
            level = apply("div", symbol(self.absolute[state.name]), equations.volumes.get(state.name, 1.0))
            errors.append(abs(slope) * (level + relative * abs(state)))
        return folded("add", errors)
