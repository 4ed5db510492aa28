"""Time courses that stay near those of the model's own values."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat, PrivateAttr

import viaspace
from viaspace import dynamics, model
from viaspace.errors import listing
from viaspace.studies import BatchCost, Experiment, Residuals, Setup

if TYPE_CHECKING:
    from viaspace.simulation import CompiledModel

TIGHTER = 1000  # the factor on the tolerances of the reference
NEGLIGIBLE = 1e-12  # of the largest variable of its kind; a smaller one is solver noise


class _Target(NamedTuple):
    """The arguments of `Runs.deviation`."""

    times: np.ndarray
    variables: list[str]
    reference: np.ndarray
    allowed: np.ndarray


class TimeCourse(BatchCost):
    """The time courses stay close to those at the model's own values.

    The cost is the largest deviation of any variable at any time, in units of that variable's tolerance.
    """

    name = "time-course"
    variables: list[str] | None = Field(
        None, min_length=1, description="What to compare; by default all variables."
    )
    until: PositiveFloat | None = Field(
        None, description="The end time; by default one that shows the behaviour."
    )
    points: int = Field(
        50, ge=1, le=100_000, description="Evenly spaced times to compare; ten earlier ones are added."
    )
    tolerance: PositiveFloat = Field(
        0.1, description="The deviation allowed, as a share of a variable's range."
    )
    floor: PositiveFloat = Field(0.01, description="The least deviation allowed, as a share of its maximum.")
    reference: dict[str, list[float]] | None = Field(
        None, description="Each variable's course at the compared times; by default the model's own."
    )
    _courses: dict[str, list[float]] = PrivateAttr({})

    def resolved(self, setup: Setup) -> Self:
        cost = self.model_copy(update={"until": self.until or dynamics.survey(setup.reference()).span})
        cost._courses = self.reference or cost._own_courses(setup)
        return cost

    def pinned(self) -> Self:
        return self.model_copy(update={"reference": self._courses or self.reference})

    def _times(self) -> np.ndarray:
        step = (self.until or 0.0) / self.points
        return step * np.concatenate([[0.0], np.geomspace(0.01, 0.7, 10), np.arange(1, self.points + 1)])

    def _own_courses(self, setup: Setup) -> dict[str, list[float]]:
        """At tighter tolerances if the solver manages, as their error would be in every cost."""
        variables, solver = (
            self.variables or setup.require_model().variables,
            setup.solver or model.SolverOptions(),
        )
        tighter = {
            "relative_tolerance": min(
                max(solver.relative_tolerance / TIGHTER, 1e-12), solver.relative_tolerance
            ),
            "absolute_tolerance": solver.absolute_tolerance / TIGHTER,
        }
        sample = methodcaller("sample", self._times(), variables)
        try:
            courses = (
                replace(setup, solver=solver.model_copy(update=tighter)).reference().evaluate((), sample)
            )
        except viaspace.SimulationFailed:
            courses = setup.reference().evaluate((), sample)
        return dict(zip(variables, courses.T.tolist(), strict=True))

    def bind_batch(self, setup: Setup) -> Callable[[np.ndarray], np.ndarray]:
        deviation = methodcaller("deviation", *self._target(setup), hopeless=2 * abs(self.threshold))
        return partial(setup.compiled().evaluate, observe=deviation)

    def bind_residuals(self, setup: Setup) -> Residuals:
        target = self._target(setup)
        return Residuals(partial(_deviations, setup.compiled(), target), target.reference.size, largest=True)

    def experiments(self, setup: Setup) -> list[Experiment]:
        shown = {name: model.Formula(name, setup.require_model()) for name in self.variables or ()}
        return [Experiment(setup, until=self.until, observables=shown)]

    def _target(self, setup: Setup) -> _Target:
        cost, loaded = self.resolved(setup), setup.require_model()
        times, variables = cost._times(), list(cost._courses)
        for name, course in cost._courses.items():
            loaded.selection(name)
            if len(course) != len(times):
                raise viaspace.UserError(
                    f"cost.reference.{name} has {len(course)} values for {len(times)} times. Remove the "
                    "reference."
                )
        reference = np.reshape(list(cost._courses.values()), (-1, len(times))).T
        largest = np.abs(reference).max(axis=0)
        peers = dynamics.largest_of_kind(loaded, variables, largest)
        present = largest > (0 if self.variables else NEGLIGIBLE * peers)
        if not present.any() or (self.variables and not present.all()):
            absent = listing(np.array(variables)[~present]) or "there is no variable, so everything"
            raise viaspace.UserError(
                f"At the model's own values {absent} stays at 0, which gives no tolerance. "
                "Choose other cost.variables, or set a stimulus under [fixed]."
            )
        allowed = np.maximum(self.tolerance * np.ptp(reference, axis=0), self.floor * largest)
        kept = [name for name, keep in zip(variables, present, strict=True) if keep]
        return _Target(times, kept, reference[:, present], allowed[present])

    def rule(self) -> str:
        which = listing(self.variables) if self.variables else "every variable"
        return (
            f"up to t = {self.until:g}, {which} stays within {100 * self.tolerance * self.threshold:g}% of "
            f"its range (at least {100 * self.floor * self.threshold:g}% of its maximum) of its time course "
            "at the model's own values"
        )


def _deviations(compiled: CompiledModel, target: _Target, values: np.ndarray, group: int) -> np.ndarray:
    sample = methodcaller("sample", target.times, target.variables)
    courses = compiled.evaluate(values, sample, target.reference.shape, group=group)
    return ((courses - target.reference) / target.allowed).reshape(len(values), target.reference.size)
