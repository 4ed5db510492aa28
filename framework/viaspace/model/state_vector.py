"""The solver's vector of states, read and written at the least cost."""

from functools import cached_property

import numpy as np
import roadrunner


class StateVector:
    """What is under rate rules comes first, and then the species that react. Species are amounts."""

    def __init__(self, runner: roadrunner.RoadRunner, is_converted: bool) -> None:
        self._runner, self._compiled, self._is_converted = runner, runner.model, is_converted
        self.names = [self._compiled.getStateVectorId(n) for n in range(len(runner.getRatesOfChange()))]
        self._ruled = self.names[: self._compiled.getNumRateRules()]
        self._species = np.arange(len(self.names) - len(self._ruled), dtype=np.int32)

    def amounts(self) -> np.ndarray:
        if not len(self._species):
            return np.array([self._compiled.getValue(name) for name in self._ruled])
        amounts = self._compiled.getFloatingSpeciesAmounts(self._species)
        if self._ruled:
            return np.concatenate([[self._compiled.getValue(name) for name in self._ruled], amounts])
        return amounts

    def place(self, amounts: np.ndarray) -> None:
        for name, value in zip(self._ruled, amounts, strict=False):
            self._compiled.setValue(name, float(value))
        if len(self._species):
            reacting = np.ascontiguousarray(amounts[len(self._ruled) :], float)
            self._compiled.setFloatingSpeciesAmounts(self._species, reacting)

    def rates(self) -> np.ndarray:
        return np.asarray(self._runner.getRatesOfChange())

    def jacobian(self, differences: np.ndarray) -> np.ndarray:
        """Rates × amounts, by moving each amount by its entry in `differences`."""
        amounts, rates = self.amounts(), self._runner.getRatesOfChange
        columns, change = np.empty((len(amounts), len(amounts))), self._compiled.setValue
        moves = zip(self.names, amounts.tolist(), (amounts + differences).tolist(), strict=True)
        for index, (name, amount, moved) in enumerate(moves):
            change(name, moved)
            columns[index] = rates()
            change(name, amount)
        return (columns - rates()).T / differences

    @cached_property
    def stoichiometry(self) -> np.ndarray | None:
        """States × reactions; None if a rate rule moves a state or an entry is computed."""
        if self._ruled or self._is_converted or not self._compiled.getNumReactions():
            return None
        named = self._runner.getFullStoichiometryMatrix()
        rows = {name: index for index, name in enumerate(named.rownames)}
        return np.array(named)[[rows[name] for name in self.names]]
