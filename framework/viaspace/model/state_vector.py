"""The amounts that libRoadRunner integrates, and their rates of change."""

from functools import cached_property

import numpy as np
import roadrunner


class StateVector:
    """What is under rate rules comes first, and then the species that react. Species are amounts."""

    def __init__(self, runner: roadrunner.RoadRunner) -> None:
        self._runner, self._compiled = runner, runner.model
        self.names = [self._compiled.getStateVectorId(n) for n in range(len(runner.getRatesOfChange()))]
        self._ruled = self.names[: self._compiled.getNumRateRules()]
        self._species = np.arange(len(self.names) - len(self._ruled), dtype=np.int32)

    def amounts(self) -> list[float]:
        return list(map(self._compiled.getValue, self.names))

    def place(self, amounts: np.ndarray) -> None:
        for name, value in zip(self._ruled, amounts.tolist(), strict=False):
            self._compiled.setValue(name, value)
        if len(self._species):
            self._compiled.setFloatingSpeciesAmounts(self._species, amounts[len(self._ruled) :].copy())

    def rates(self) -> np.ndarray:
        return np.array(self._runner.getRatesOfChange())

    def jacobian(self, differences: np.ndarray) -> np.ndarray:
        """Rates × amounts, by moving each amount by its difference."""
        put, rates = self._compiled.setValue, self._runner.getRatesOfChange
        rows = np.empty((len(self.names) + 1, len(self.names)))
        for index, (name, amount, difference) in enumerate(
            zip(self.names, self.amounts(), differences.tolist(), strict=True)
        ):
            put(name, amount + difference)
            rows[index] = rates()
            put(name, amount)
        rows[-1] = rates()
        return (rows[:-1] - rows[-1]).T / differences

    @cached_property
    def stoichiometry(self) -> np.ndarray | None:
        """States × reactions; None under a rate rule, or if an entry is computed (it reads as NaN)."""
        if self._ruled or not self._compiled.getNumReactions():
            return None
        named = self._runner.getFullStoichiometryMatrix()
        rows = {name: index for index, name in enumerate(named.rownames)}
        matrix = np.array(named)[[rows[name] for name in self.names]]
        return matrix if np.isfinite(matrix).all() else None
