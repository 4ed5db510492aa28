"""Putting a compiled model at time 0, so that what follows is the same after any history."""

from collections.abc import Callable, Sequence

import numpy as np
import roadrunner
from roadrunner import SelectionRecord

from viaspace.model.state_vector import StateVector

FAR_FUTURE = 1e300
_VALUES = SelectionRecord.ALL & ~SelectionRecord.SBML_INITIALIZE  # that flag would undo the new values


class Starter:
    """Starts `runner` with values for `handles`, which are plain global parameters.

    libRoadRunner's resets take time with the square of a model's size. So where the start is the same for
    all values (`is_constant`), it is worked out once, and from then on only what has changed is put back.
    """

    def __init__(
        self,
        runner: roadrunner.RoadRunner,
        state: StateVector,
        handles: Sequence[str],
        is_constant: bool,
        has_delayed_events: bool,
    ) -> None:
        self._runner, self._compiled, self._state = runner, runner.model, state
        self._is_constant, self._has_delayed_events = is_constant, has_delayed_events
        self._selections = [f"init({handle})" for handle in handles]
        self._parameters = parameter_indices(runner, handles)
        self._changed: dict[str, float] = {}
        self._is_known = False
        self.others: dict[str, float] = {}
        """Parameters of the solver's own that need a value before the events at time 0."""
        self.amounts = np.empty(0)
        """The state at the last start. It stays the same array while the start is constant."""

    def start(self, values: np.ndarray, before_events: Callable[[], None] | None = None) -> None:
        """`before_events` may change the initial values, on which the events at time 0 then act."""
        compiled = self._compiled
        if self._is_known:
            for name, value in self._changed.items():
                compiled.setValue(name, value)
        else:
            self._reset(values, None if self._is_constant else before_events)
            self._is_known = self._is_constant
        self._changed.clear()
        if self._is_known:
            compiled.setTime(0.0)
            self._state.place(self.amounts)
            if len(values):
                compiled.setGlobalParameterValues(self._parameters, values)
            if before_events:
                before_events()

    def will_change(self, name: str) -> None:
        if self._is_known and name not in self._changed:
            self._changed[name] = self._compiled.getValue(name)

    def expect_any_change(self, values: np.ndarray) -> None:
        """From now on every start resets all of the model, and a reset by others gives these values."""
        self._is_known = self._is_constant = False
        self._set_initial(values)

    def _reset(self, values: np.ndarray, before_events: Callable[[], None] | None) -> None:
        if self._has_delayed_events:  # no reset empties the queue of pending events
            self._runner.integrator.setIntegrationStartTime(FAR_FUTURE)
            self._runner.integrator.restart(FAR_FUTURE)
            self._runner.integrator.setIntegrationStartTime(0.0)
        self._compiled.reset(SelectionRecord.ALL)  # or the last run's volumes linger
        self._set_initial(values)
        for name, value in self.others.items():
            self._compiled.setValue(f"init({name})", value)
        if before_events is None:
            self._runner.resetAll()
            self.amounts = self._state.amounts()
            return
        self._compiled.reset(_VALUES)
        self._compiled.setTime(0.0)
        self.amounts = self._state.amounts()
        before_events()
        self._runner.reset(SelectionRecord.TIME)

    def _set_initial(self, values: np.ndarray) -> None:
        for selection, value in zip(self._selections, values.tolist(), strict=True):
            self._compiled.setValue(selection, value)


def parameter_indices(runner: roadrunner.RoadRunner, names: Sequence[str]) -> np.ndarray:
    positions = {name: index for index, name in enumerate(runner.model.getGlobalParameterIds())}
    return np.array([positions[name] for name in names], np.int32)
