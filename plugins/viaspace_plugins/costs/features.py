"""Features of a time course in ranges."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

import viaspace
from viaspace import dynamics, model
from viaspace.studies import Condition, Setup
from viaspace_plugins.costs.experiments import stimulated
from viaspace_plugins.costs.ranges import Range, Requirement, distance, in_words, together

if TYPE_CHECKING:
    from viaspace.model import Formula

UNMOVED = 1e-6  # a response below this share of the level is solver noise
REGULAR = 0.05  # how closely two cycles must agree to have a phase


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

    def bind(self, setup: Setup) -> Callable[[np.ndarray], float]:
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
        (experiment,) = stimulated(setup, [{}], self.preequilibrate)
        return partial(experiment.run, observe=partial(_cost, readings))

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

    def cost(self, columns: dict[str, np.ndarray], times: np.ndarray) -> float:
        inside = (times >= self.after * (1 - 1e-12)) & (times <= self.until * (1 + 1e-12))
        times, bounds = times[inside], self.feature.range
        window = {"time": times} | {name: column[inside] for name, column in columns.items()}
        courses = [np.broadcast_to(formula.finite(window), times.shape) for formula in self.formulas]
        if math.isnan(value := FEATURES[self.feature.feature](times, *courses)):
            return math.inf
        if self.feature.feature == "phase":  # the turn of the circle that is nearest to the range
            middle = (bounds[0] + bounds[1]) / 2
            return abs((value - middle + 0.5) % 1 - 0.5) / (bounds[1] - middle)
        return distance(value, bounds)


def _cost(readings: list[_Reading], simulation: viaspace.Simulation) -> float:
    """On the solver's own steps, which no spike can slip between."""
    names = list(dict.fromkeys(name for each in readings for f in each.formulas for name in f.names))
    first, *edges = sorted({time for each in readings for time in (each.after, each.until)})
    simulation.advance(first)
    pieces = []
    for edge in edges:
        while not simulation.has_reached(edge):
            pieces.append(simulation.steps(edge, names))
    times, *columns = np.concatenate(pieces).T
    return together(each.cost(dict(zip(names, columns, strict=True)), times) for each in readings)


def peak(times: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """The time and height of the highest point."""
    at = int(values.argmax())
    return dynamics.vertex(times, values, at) if 0 < at < len(times) - 1 else (times[at], values[at])


def adaptation(times: np.ndarray, values: np.ndarray) -> float:
    """The share of the largest excursion from the first value that is undone by the end."""
    response = peak(times, np.abs(values - values[0]))[1]
    return 1 - abs(values[-1] - values[0]) / response if response > UNMOVED * abs(values[0]) else math.nan


def phase(times: np.ndarray, values: np.ndarray, reference: np.ndarray) -> float:
    """By what share of the period the highest peak follows that of the reference, in the last cycles."""
    peaks = []
    for course in (reference, values):
        (swings := dynamics.Swings()).feed(times, course)
        cycle = swings.cycle(REGULAR)
        if cycle is None or cycle.mismatch > REGULAR or not cycle.goes_on(times[-1]):
            return math.nan
        # From one rise to the same rise a period later, so that no peak lies at an edge.
        first, last = np.searchsorted(times, [cycle.time - cycle.period, cycle.time])
        peaks.append((peak(times[first:last], course[first:last])[0], cycle.period))
    return (peaks[1][0] - peaks[0][0]) / peaks[0][1] % 1


FEATURES: dict[str, Callable[..., float]] = {
    "amplitude": lambda times, values: peak(times, values)[1] + peak(times, -values)[1],
    "peak": lambda times, values: peak(times, values)[1],
    "trough": lambda times, values: -peak(times, -values)[1],
    "peak-time": lambda times, values: peak(times, values)[0],
    "final": lambda times, values: values[-1],
    "mean": lambda times, values: np.trapezoid(values, times) / (times[-1] - times[0]),
    "adaptation": adaptation,
    "phase": phase,
}
