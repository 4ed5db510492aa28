"""Features of a time course in ranges."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

import viaspace
from viaspace import dynamics, model
from viaspace.simulation import Runs, Steps
from viaspace.studies import Condition, Experiment, Setup
from viaspace_plugins.costs.ranges import Range, Requirement, distance, in_words, together

if TYPE_CHECKING:
    from viaspace.model import Formula, SolverOptions

LEVELS = {name: methodcaller(name) for name in ("peak", "trough", "final", "mean")}
FEATURES = LEVELS | {
    "amplitude": methodcaller("amplitude"),
    "peak-time": methodcaller("peak_time"),
    "adaptation": methodcaller("adaptation"),
}
"""Methods of `dynamics.Trace`, which is slow to import."""


class Feature(viaspace.Options):
    """One number that is read off a time course, and its range."""

    feature: Literal["amplitude", "peak", "trough", "peak-time", "final", "mean", "adaptation", "phase"] = (
        Field(description="What is measured.")
    )
    variable: str = Field(description="A variable or formula.")
    range: Range = Field(description="Its lowest and highest viable value.")
    reference: str | None = Field(None, description="For a phase: the variable whose peak comes first.")
    after: NonNegativeFloat | None = Field(None, description="The start of its window, if not the cost's.")
    until: PositiveFloat | None = Field(None, description="The end of its window, if not the cost's.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.feature == "phase") != (self.reference is not None):
            raise ValueError("a phase needs a `reference` variable, and no other feature takes one.")
        if self.feature == "phase" and not self.range[1] - self.range[0] <= 1:
            raise ValueError("a phase is a share of the period, so its range is at most 1 wide: [0.2, 0.3].")
        return self


class Features(Requirement):
    """Features of the time course lie in ranges: amplitude, peak and its time, adaptation, phase."""

    name = "features"
    features: list[Feature] = Field(
        min_length=1,
        examples=[[{"feature": "peak", "variable": "X", "range": [1, 5]}]],
        description="Tables of `feature`, `variable` and `range`.",
    )
    after: NonNegativeFloat = Field(0.0, description="The time from which features are read.")
    until: PositiveFloat | None = Field(
        None, description="The end time; by default one that shows the behaviour."
    )
    preequilibrate: Condition | None = Field(
        None, description="Values under which the model first comes to rest; they are lifted at time 0."
    )

    def resolved(self, setup: Setup) -> Self:
        until = self.until
        if until is None and any(each.until is None for each in self.features):
            until = self.after + dynamics.survey(setup.reference()).span
        return self.model_copy(update={"until": until})

    def bind_batch(self, setup: Setup) -> Callable[[np.ndarray], np.ndarray]:
        cost = self.resolved(setup)
        windows = [cost._window(each) for each in self.features]
        for each, (after, until) in zip(self.features, windows, strict=True):
            if not after < until < math.inf:
                raise viaspace.UserError(
                    f"The {each.feature} of {each.variable} is read from {after:g} until {until:g}. "
                    "Give an `until` that is finite and later than `after`."
                )
        (experiment,) = cost.experiments(setup)
        solver = setup.solver or model.SolverOptions()
        return experiment.bind(_Costs(self.features, windows, self._formulas(setup), solver))

    def experiments(self, setup: Setup) -> list[Experiment]:
        until = max(self._window(each)[1] for each in self.features)
        return [
            Experiment.stimulated(setup, self.preequilibrate, until=until, observables=self._formulas(setup))
        ]

    def rule(self) -> str:
        clauses = [
            f"the {each.feature.replace('-', ' ').replace('final', 'final value')} of {each.variable}"
            f"{f' after {each.reference}' if each.reference else ''} is {in_words(each.range)} "
            f"(t = {self._window(each)[0]:g} to {self._window(each)[1]:g})"
            for each in self.features
        ]
        return " and ".join(clauses) + ", starting from rest" * (self.preequilibrate is not None)

    def _formulas(self, setup: Setup) -> dict[str, Formula]:
        texts = [text for each in self.features for text in (each.variable, each.reference) if text]
        return {text: model.Formula(text, setup.require_model()) for text in texts}

    def _window(self, feature: Feature) -> tuple[float, float]:
        return self.after if feature.after is None else feature.after, feature.until or self.until or math.inf


class _Costs:
    """On the solver's own steps, which no spike can slip between."""

    def __init__(
        self,
        features: list[Feature],
        windows: list[tuple[float, float]],
        formulas: Mapping[str, Formula],
        solver: SolverOptions,
    ) -> None:
        self._features, self._formulas, self._solver = (
            list(zip(features, windows, strict=True)),
            formulas,
            solver,
        )
        self._names = list(dict.fromkeys(name for each in formulas.values() for name in each.names))
        self._first, *self._stops = sorted({time for window in windows for time in window})

    @np.errstate(all="ignore")
    def __call__(self, runs: Runs) -> np.ndarray:
        if self._first:
            runs.advance(self._first)
        return np.concatenate(
            [self._costs(*each) for each in dynamics.whole_courses(runs, self._stops, self._names)]
        )

    def _costs(self, runs: Runs, steps: Steps) -> np.ndarray:
        traces: dict[tuple[str, tuple[float, float]], dynamics.Trace] = {}
        nudged: list[np.ndarray] = []

        def step_error(text: str, values: np.ndarray, trace: dynamics.Trace) -> np.ndarray:
            last = steps.starts[1:] - 1
            nudged[:] = nudged or [self._nudged(runs)]
            moved = np.abs(self._computed(text, steps.times[last], nudged[0]) - values[last])
            size = np.maximum.reduceat(np.abs(trace.course.values), trace.course.starts[:-1])
            return np.fmax(moved, self._solver.relative_tolerance * size)

        def trace(text: str, window: tuple[float, float]) -> dynamics.Trace:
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

        costs = []
        for each, window in self._features:
            own, (low, high) = trace(each.variable, window), each.range
            if each.reference is not None:  # the turn of the circle that is nearest to the range
                turn = own.phase(trace(each.reference, window)) - (low + high) / 2
                costs.append(np.abs((turn + 0.5) % 1 - 0.5) / ((high - low) / 2))
                continue
            found = FEATURES[each.feature](own)
            is_past_zero = (low == 0 and (found < 0).any()) or (high == 0 and (found > 0).any())
            costs.append(
                distance(found, each.range, own.noise if is_past_zero and each.feature in LEVELS else 0.0)
            )
        return np.fmin(together(costs), np.inf)  # NaN: a course has no such feature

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
