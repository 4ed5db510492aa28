"""Oscillation with a period in a range."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field, PositiveFloat, field_validator

import viaspace
from viaspace import dynamics, model
from viaspace.studies import BatchCost, Experiment, Setup

if TYPE_CHECKING:
    from viaspace.simulation import Runs

PERIODS_SHOWN = 10


class Period(BatchCost):
    """A variable oscillates with a period in a range.

    On a settled cycle the cost is the squared distance of the period from the middle of the range, in
    half-widths (Zamora-Sillero et al. 2011, equation 20). Ringing that is damped, too small or not yet
    settled costs more than the threshold, but gives the search a slope. Anything else costs infinity.
    """

    name = "period"
    variable: str = Field(description="The variable whose cycle is measured.", examples=["X"])
    range: tuple[PositiveFloat, PositiveFloat] = Field(
        description="The shortest and longest viable period.", examples=[(6.0, 8.0)]
    )
    horizon: PositiveFloat | None = Field(
        None, description="The time by which the cycle must have settled; by default 100 middle periods."
    )
    amplitude_floor: float = Field(
        0.01, gt=0, lt=2, description="The least amplitude, as a share of the peak."
    )
    settling_tolerance: float = Field(
        1e-3, gt=0, lt=0.3, description="How closely two successive periods and amplitudes must agree."
    )
    early_exits: bool = Field(True, description="Whether to stop a run once its trend shows the outcome.")

    @field_validator("range")
    @classmethod
    def _ascending(cls, periods: tuple[float, float]) -> tuple[float, float]:
        if not periods[0] < periods[1] < math.inf:
            raise ValueError("the bounds are reversed, equal or infinite. Put the shorter period first.")
        return periods

    def resolved(self, setup: Setup) -> Self:
        setup.require_model().selection(self.variable)
        rule = self._cycle_rule()
        if rule.horizon < 3 * self.range[0]:
            raise viaspace.UserError(
                f"cost.horizon is {rule.horizon:g}, too short for three cycles. Raise it."
            )
        return self.model_copy(update={"horizon": rule.horizon})

    def evaluate_runs(self, runs: Runs) -> np.ndarray:
        rule, (low, high) = self._cycle_rule(), self.range
        middle, half_width = (low + high) / 2, (high - low) / 2
        reach = half_width * math.sqrt(max(self.threshold, 1e-12))
        wanted = (max(middle - reach, middle / 1e3), middle + reach)
        cycle, accepted = dynamics.find_cycles(
            runs, self.variable, rule, wanted if self.early_exits else None
        )
        if not np.count_nonzero(seen := cycle.period > 0):
            return np.full(len(runs), np.inf)
        unsettled = np.log(np.maximum(cycle.mismatch / rule.settling_tolerance, 1.0))
        too_small = np.log(np.maximum(rule.amplitude_floor / cycle.relative_amplitude, 1.0))
        penalty = np.where(accepted, 0.0, self.threshold + (unsettled + too_small) ** 2)
        return np.where(seen, ((cycle.period - middle) / half_width) ** 2 + penalty, np.inf)

    def experiments(self, setup: Setup) -> list[Experiment]:
        horizon, loaded = self._cycle_rule().horizon, setup.require_model()
        until = min(PERIODS_SHOWN * sum(self.range) / 2, horizon)
        shown = {name: model.Formula(name, loaded) for name in (self.variable, *loaded.variables)}
        return [Experiment(setup, until=until, observables=shown)]

    def stricter(self, horizon_factor: float) -> Self:
        return self.model_copy(update={"horizon": self._cycle_rule().horizon * horizon_factor})

    def rule(self) -> str:
        rule, (low, high) = self._cycle_rule(), self.range
        widened = (
            "" if self.threshold == 1 else f" (its half-width times {math.sqrt(abs(self.threshold)):.3g})"
        )
        return (
            f"{self.variable} oscillates with a period in [{low:g}, {high:g}]{widened}: by the horizon "
            f"t = {rule.horizon:g}, successive periods and amplitudes agree to "
            f"{100 * rule.settling_tolerance:g}%, and the amplitude is over "
            f"{100 * rule.amplitude_floor:g}% of the peak"
        )

    def _cycle_rule(self) -> dynamics.CycleRule:
        horizon = self.horizon or 50 * sum(self.range)
        return dynamics.CycleRule(horizon, self.amplitude_floor, self.settling_tolerance)
