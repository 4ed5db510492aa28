"""Reading features off the solver's own steps, which no spike can slip between."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial, reduce
from typing import TYPE_CHECKING, get_args

import numpy as np

from viaspace import dynamics
from viaspace.simulation import Runs, Steps
from viaspace_plugins.costs.features.feature import Feature, Level
from viaspace_plugins.costs.ranges import distance, together

if TYPE_CHECKING:
    from viaspace.model import Formula, SolverOptions
    from viaspace.studies import CompiledExperiments
    from viaspace_plugins.costs.features.stimulus import Stimulus

BAND = 0.05  # of the response: the usual measure of a settling time
Window = tuple[float, float]


class FeatureCosts:
    """From rows of values to their costs, with one experiment for each dose of the `stimulus`.

    `lifted` holds the values before time 0 of those inputs that a variable is computed from.
    """

    def __init__(
        self,
        experiments: CompiledExperiments,
        features: list[tuple[Feature, Window]],
        formulas: Mapping[str, Formula],
        solver: SolverOptions,
        stimulus: Stimulus | None,
        lifted: Mapping[str, float] | None,
    ) -> None:
        self._experiments, self._features, self._formulas = experiments, features, formulas
        self._solver, self._stimulus, self._lifted = solver, stimulus, lifted
        self._names = list(dict.fromkeys(name for each in formulas.values() for name in each.names))
        self._first, *self._stops = sorted({time for _, window in features for time in window})

    @np.errstate(all="ignore")
    def __call__(self, values: np.ndarray) -> np.ndarray:
        read = self._experiments.evaluate(values, self._read, (len(self._features), 2))
        costs = []
        for column, (each, _) in enumerate(self._features):
            found, noise, (low, high) = read[:, :, column, 0], read[:, :, column, 1], each.range
            if each.feature == "steepness" and self._stimulus:
                doses = np.array(self._stimulus.dose)
                costs.append(distance(dynamics.steepness(doses, found, noise.max(axis=0)), each.range))
            elif each.feature == "phase":  # the turn of the circle that is nearest to the range
                costs.extend(np.abs((found - (low + high) / 2 + 0.5) % 1 - 0.5) / ((high - low) / 2))
            else:
                costs.extend(distance(found, each.range, noise))
        cost = np.fmin(together(costs), np.inf)  # NaN: a course has no such feature
        status = reduce(np.maximum, read[:, :, 0, 1])  # NaN if a run failed, infinity if it never rested
        return np.where(np.isfinite(status), cost, status)

    def _read(self, runs: Runs, experiments: np.ndarray) -> np.ndarray:
        """Runs × features × its value, and the solver's noise where that matters."""
        before = self._before(runs) if self._lifted is not None else None
        if self._first:
            runs.advance(self._first)
        parts, done = [], 0
        for part, steps in dynamics.whole_courses(runs, self._stops, self._names):
            own = slice(done, done := done + len(part))
            parts.append(self._features_of(part, steps, None if before is None else before[own]))
        found, stimulus = np.concatenate(parts) if parts[1:] else parts[0], self._stimulus
        for column, (each, _) in enumerate(self._features):
            if stimulus and each.feature in ("sensitivity", "precision"):
                change = np.abs(np.array(stimulus.dose)[experiments] / stimulus.before - 1)
                found[:, column, 0] *= 1 / change if each.feature == "sensitivity" else change
        return found

    def _before(self, runs: Runs) -> np.ndarray:
        """What is read just before the stimulus. A rule that reads the input has jumped by time 0."""
        if not self._lifted:
            return runs.get(self._names)
        inputs = list(self._lifted)
        now = runs.get(inputs)
        runs.set(inputs, np.tile(list(self._lifted.values()), (len(runs), 1)))
        before = runs.get(self._names)
        runs.set(inputs, np.nan_to_num(now))
        return before

    def _features_of(self, runs: Runs, steps: Steps, before: np.ndarray | None) -> np.ndarray:
        traces: dict[tuple[str, Window], dynamics.Trace] = {}
        nudged: list[np.ndarray] = []

        def step_error(text: str, values: np.ndarray, trace: dynamics.Trace) -> np.ndarray:
            last = steps.starts[1:] - 1
            nudged[:] = nudged or [self._nudged(runs)]
            moved = np.abs(self._computed(text, steps.times[last], nudged[0]) - values[last])
            size = np.maximum.reduceat(np.abs(trace.course.values), trace.course.starts[:-1])
            return np.fmax(moved, self._solver.relative_tolerance * size)

        def trace(text: str, window: Window) -> dynamics.Trace:
            if (text, window) not in traces:
                values = self._computed(text, steps.times, steps.values)
                course = Steps(steps.times, values, steps.starts)
                if window != (self._first, self._stops[-1]):
                    course = dynamics.window(course, *window)
                if text not in self._names:
                    is_finite = np.logical_and.reduceat(np.isfinite(course.values), course.starts[:-1])
                    runs.fail(~is_finite, f"'{text}' is not a finite number.")
                traces[text, window] = dynamics.Trace(course, partial(step_error, text, values))
            return traces[text, window]

        found = np.zeros((len(runs), len(self._features), 2))
        for column, (each, window) in enumerate(self._features):
            own = trace(each.variable, window)
            if each.reference is not None:
                values = own.phase(trace(each.reference, window))
            elif each.is_relative and before is not None:
                values = _relative(each, own, self._computed(each.variable, np.zeros(len(runs)), before))
            else:
                values = _relative(each, own, own.first()) if each.is_relative else _plain(each, own)
            found[:, column, 0], (low, high) = values, each.range
            is_past_zero = (low == 0 and (values < 0).any()) or (high == 0 and (values > 0).any())
            if each.feature == "steepness" or (
                is_past_zero and each.feature in (*get_args(Level), "baseline")
            ):
                found[:, column, 1] = np.nan_to_num(own.noise)
        return found

    def _computed(self, text: str, times: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if text in self._names:
            return rows[:, self._names.index(text)]
        values = self._formulas[text]({"time": times} | dict(zip(self._names, rows.T, strict=True)))
        return np.broadcast_to(values, times.shape)

    def _nudged(self, runs: Runs) -> np.ndarray:
        """What is read at the end, had every state been off by the solver's tolerance.

        The states move by unequal shares, so that their errors do not cancel in a difference.
        """
        amounts, solver = runs.amounts(), self._solver
        errors = solver.relative_tolerance * np.abs(amounts) + solver.absolute_tolerance * runs.scales()
        runs.place(amounts + errors * (1 + np.arange(amounts.shape[1]) * 0.618 % 1))
        return runs.get(self._names)


def _plain(feature: Feature, trace: dynamics.Trace) -> np.ndarray:
    """For a steepness, the response to this dose."""
    if feature.feature == "settling-time":
        return trace.settling_time(feature.band or BAND)
    name = (feature.of or "final") if feature.feature == "steepness" else feature.feature
    return getattr(trace, name.replace("-", "_"))()


def _relative(feature: Feature, trace: dynamics.Trace, before: np.ndarray) -> np.ndarray:
    """Sensitivity and precision as for a change of the input by 100%."""
    if feature.feature == "baseline":
        return before
    if feature.feature == "fold-change":
        return trace.relative(getattr(trace, feature.of or "final")(), before)
    if feature.feature == "sensitivity":
        return np.abs(trace.relative(trace.excursion(before), before))
    return 1 / np.abs(trace.relative(trace.late_excursion(before), before))
