"""Features of a time course in ranges."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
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

NOISE = 10  # the solver's error over a whole course, in its tolerances for one step
LEVELS = {"peak", "trough", "final", "mean"}  # the others ask for a response, which noise is not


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
        cost, readings = self.resolved(setup), []
        for each in self.features:
            after, until = cost._window(each)
            if not after < until < math.inf:
                raise viaspace.UserError(
                    f"The {each.feature} of {each.variable} is read from {after:g} until {until:g}. "
                    "Give an `until` that is finite and later than `after`."
                )
            texts = filter(None, (each.variable, each.reference))
            readings.append(
                _Reading(each, [model.Formula(t, setup.require_model()) for t in texts], after, until)
            )
        (experiment,) = cost.experiments(setup)
        return experiment.bind(_Costs(readings, setup.solver or model.SolverOptions()))

    def experiments(self, setup: Setup) -> list[Experiment]:
        texts = [text for each in self.features for text in (each.variable, each.reference) if text]
        shown = {text: model.Formula(text, setup.require_model()) for text in texts}
        until = max(self._window(each)[1] for each in self.features)
        return [Experiment.stimulated(setup, self.preequilibrate, until=until, observables=shown)]

    def rule(self) -> str:
        clauses = [
            f"the {each.feature.replace('-', ' ').replace('final', 'final value')} of {each.variable}"
            f"{f' after {each.reference}' if each.reference else ''} is {in_words(each.range)} "
            f"(t = {self._window(each)[0]:g} to {self._window(each)[1]:g})"
            for each in self.features
        ]
        return " and ".join(clauses) + ", starting from rest" * (self.preequilibrate is not None)

    def _window(self, feature: Feature) -> tuple[float, float]:
        return self.after if feature.after is None else feature.after, feature.until or self.until or math.inf


@dataclass(frozen=True)
class _Reading:
    feature: Feature
    formulas: list[Formula]
    after: float
    until: float

    def cost(
        self, runs: Runs, steps: Steps, names: list[str], nudged: np.ndarray | None, tolerance: float
    ) -> np.ndarray:
        """`nudged` holds the last values of `names`, had every state been off by the solver's tolerance."""
        name, (low, high) = self.feature.feature, self.feature.range
        courses, noises = [], []
        for formula in self.formulas:
            values = _computed(formula, steps.times, steps.values, names)
            courses.append(course := dynamics.window(steps._replace(values=values), self.after, self.until))
            noise = tolerance * np.maximum.reduceat(np.abs(course.values), course.starts[:-1])
            if formula.text not in names:
                runs.fail(~np.isfinite(noise), f"'{formula.text}' is not a finite number.")
            if nudged is not None and name not in LEVELS:
                last = steps.starts[1:] - 1
                moved = _computed(formula, steps.times[last], nudged, names)
                noise = NOISE * np.fmax(noise, np.abs(moved - values[last]))
            noises.append(noise)
        found = dynamics.FEATURES[name](*courses, *noises)
        if name == "phase":  # the turn of the circle that is nearest to the range
            costs = np.abs((found - (low + high) / 2 + 0.5) % 1 - 0.5) / ((high - low) / 2)
        else:
            costs = distance(found, (low, high), noises[0] if name in LEVELS else 0.0)
        return np.fmin(costs, np.inf)  # NaN: the course has no such feature


class _Costs:
    """On the solver's own steps, which no spike can slip between."""

    def __init__(self, readings: list[_Reading], solver: SolverOptions) -> None:
        self._readings, self._solver = readings, solver
        self._names = list(
            dict.fromkeys(name for each in readings for f in each.formulas for name in f.names)
        )
        self._first, *self._stops = sorted({time for each in readings for time in (each.after, each.until)})
        self._needs_noise = any(each.feature.feature not in LEVELS for each in readings)

    @np.errstate(all="ignore")
    def __call__(self, runs: Runs) -> np.ndarray:
        if self._first:
            runs.advance(self._first)
        costs, tolerance = [], self._solver.relative_tolerance
        for some, steps in dynamics.whole_courses(runs, self._stops, self._names):
            nudged = self._nudged(some) if self._needs_noise else None
            costs.append(
                together([each.cost(some, steps, self._names, nudged, tolerance) for each in self._readings])
            )
        return np.concatenate(costs)

    def _nudged(self, runs: Runs) -> np.ndarray:
        """The states move by unequal shares, so that their errors do not cancel in a difference."""
        amounts, solver = runs.amounts(), self._solver
        errors = solver.relative_tolerance * np.abs(amounts) + solver.absolute_tolerance * runs.scales()
        runs.place(amounts + errors * (1 + np.arange(amounts.shape[1]) * 0.618 % 1))
        return runs.get(self._names)


def _computed(formula: Formula, times: np.ndarray, rows: np.ndarray, names: list[str]) -> np.ndarray:
    if formula.text in names:
        return rows[:, names.index(formula.text)]
    values = formula({"time": times} | dict(zip(names, rows.T, strict=True)))
    return values if np.ndim(values) else np.full(len(times), values)
