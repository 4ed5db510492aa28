"""Putting a compiled model at time 0, so that what follows is the same after any history."""

from collections.abc import Sequence

import numpy as np
import roadrunner

FAR_FUTURE = 1e300


class Starter:
    """Starts `runner` with values for `handles`, which are plain global parameters.

    libRoadRunner's resets take time with the square of a model's size. So where the start is the same for
    all values (`is_constant`), it is worked out once, and from then on only the amounts are put back.
    """

    def __init__(
        self,
        runner: roadrunner.RoadRunner,
        handles: Sequence[str],
        is_constant: bool,
        has_delayed_events: bool,
    ) -> None:
        self._runner, self._compiled = runner, runner.model
        self._is_constant, self._has_delayed_events = is_constant, has_delayed_events
        self._selections = [f"init({handle})" for handle in handles]
        positions = {name: index for index, name in enumerate(self._compiled.getGlobalParameterIds())}
        self._parameters = np.array([positions[handle] for handle in handles], np.int32)
        self._states = list(self._compiled.getIds(roadrunner.SelectionRecord.STATE_VECTOR))
        self._species = np.arange(len(self._states) - self._compiled.getNumRateRules(), dtype=np.int32)
        self._compartments = _compartments_of(self._states, runner)
        self._amounts: np.ndarray | None = None
        self.sizes = np.ones(len(self._states))
        """The scale of each state at the last start."""

    def start(self, values: np.ndarray) -> None:
        compiled = self._compiled
        if self._amounts is None:
            self._reset(values)
            self.sizes = self._state_sizes()
            if not self._is_constant or not len(self._species):
                return
            self._amounts = compiled.getFloatingSpeciesAmounts(self._species)
        self._set_initial(values)
        compiled.setTime(0.0)
        compiled.setFloatingSpeciesAmounts(self._species, self._amounts)
        if len(values):
            compiled.setGlobalParameterValues(self._parameters, values)

    def forget(self, for_good: bool = False) -> None:
        """Say that more than the solver changes the model, so that the next start resets all of it."""
        self._amounts, self._is_constant = None, self._is_constant and not for_good

    def _reset(self, values: np.ndarray) -> None:
        if self._has_delayed_events:  # no reset empties the queue of pending events
            for time in (FAR_FUTURE, 0.0):
                self._runner.integrator.setIntegrationStartTime(time)
                self._runner.integrator.restart(time)
        self._compiled.reset(roadrunner.SelectionRecord.ALL)  # or the last run's volumes linger
        self._set_initial(values)
        self._runner.resetAll()

    def _set_initial(self, values: np.ndarray) -> None:
        for selection, value in zip(self._selections, values.tolist(), strict=True):
            self._compiled.setValue(selection, value)

    def _state_sizes(self) -> np.ndarray:
        """A state that starts empty gets the scale of the others, and at most one unit."""
        compiled = self._compiled
        volumes = np.append(compiled.getCompartmentVolumes(), 1.0)[self._compartments]
        volumes[~(volumes > 0)] = 1.0
        # The solver's vector holds what is under rate rules first, and then the species that react.
        ruled = [compiled.getValue(state) for state in self._states[: len(self._states) - len(self._species)]]
        amounts = compiled.getFloatingSpeciesAmounts()[: len(self._species)]
        levels = np.abs(np.concatenate([ruled, amounts])) / volumes
        present = (levels > 1e-30) & (levels < np.inf)
        typical = min(1.0, np.exp(np.log(levels[present]).mean())) if present.any() else 1.0
        return np.where(present, levels, typical) * volumes


def _compartments_of(states: list[str], runner: roadrunner.RoadRunner) -> list[int]:
    """The index of each state's compartment, or -1 for a state that is no species."""
    compiled = runner.model
    floating, boundary = list(compiled.getFloatingSpeciesIds()), list(compiled.getBoundarySpeciesIds())
    return [
        compiled.getCompartmentIndexForFloatingSpecies(floating.index(name))
        if name in floating
        else compiled.getCompartmentIndexForBoundarySpecies(boundary.index(name))
        if name in boundary
        else -1
        for name in states
    ]
