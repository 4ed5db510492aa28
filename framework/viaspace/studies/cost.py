"""The contract of a cost plugin."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import ConfigDict, Field, FiniteFloat

from viaspace.driver import Task
from viaspace.errors import SimulationFailed
from viaspace.plugins import Component
from viaspace.simulation import Runs, SingleRun
from viaspace.studies.experiments import Experiment
from viaspace.studies.residuals import Residuals
from viaspace.studies.setup import Setup

if TYPE_CHECKING:
    import pandas as pd

    from viaspace.model import Simulation
    from viaspace.reports import Section
    from viaspace.studies.calibration import Calibration


class BestFit(NamedTuple):
    """How well a model fits some measurements. Its numbers are twice the negative log-likelihood."""

    subject: str
    """What is fitted, in words."""
    data: str
    """A checksum of the measurements. Fits can be compared if they share it."""
    measurements: int
    value: float
    """At this model's own best fit."""
    reference: float
    """What the cost is measured from: a point is viable below `reference + threshold`."""
    threshold: float
    parameters: int = 0
    """How many were fitted, scales and σ among them."""

    @property
    def aic(self) -> float:
        return self.value + 2 * self.parameters

    @property
    def bic(self) -> float:
        return self.value + math.log(self.measurements) * self.parameters


class Cost(Component):
    """Turns a simulation into a number. A point is viable when that is below the threshold.

    Most costs define only `evaluate`. One that needs several simulators, or none, defines `bind`.
    """

    model_config = ConfigDict(ser_json_inf_nan="constants")  # a range may be open at one end

    kind: ClassVar[str] = "cost"
    threshold: FiniteFloat = Field(1.0, description="A point is viable when its cost is below this.")

    def evaluate(self, simulation: Simulation) -> float:
        """The cost of a simulation that stands at time 0. Infinity is allowed, but gives no slope."""
        raise NotImplementedError(f"The cost '{self.name}' defines neither evaluate nor bind.")

    def bind(self, setup: Setup) -> Callable[[np.ndarray], float]:
        """The cost as a function of the varied parameters' plain values. Workers get it by cloudpickle."""
        return partial(setup.simulator().evaluate, observe=self.evaluate)

    def bind_batch(self, setup: Setup) -> Callable[[np.ndarray], np.ndarray]:
        """The same for rows of values, with NaN where the solver fails."""
        return partial(_row_by_row, self.bind(setup))

    def bind_residuals(self, setup: Setup) -> Residuals | None:
        """The terms that the cost is made of, if it is a sum of squares. Descents then need fewer steps."""
        return None

    def experiments(self, setup: Setup) -> list[Experiment]:
        """What the resolved cost simulates and looks at, for bands and reports to show."""
        return [Experiment(setup)]

    def stricter(self, horizon_factor: float) -> Self:
        """This cost when it waits so many times as long for its verdict; itself if it has no horizon."""
        return self

    def rule(self) -> str:
        """What viable means, as a clause that is printed beside the volume."""
        return f"the cost '{self.name}' is below {self.threshold:g}"

    def supplies(self, base: Path) -> dict[str, Any]:
        """Study keys, such as `parameters`, that this cost gives to a study that lacks them."""
        return {}

    def resolved(self, setup: Setup) -> Self:
        """This cost with its names checked and its open options filled in, as the run stores it."""
        return self

    def calibrated(self, setup: Setup, calibration: Calibration) -> Self:
        """The resolved cost with the options that take many evaluations to fill in."""
        return self

    def pinned(self) -> Self:
        """The calibrated cost, such that it means the same in another model or box."""
        return self

    def best_fits(self, setup: Setup) -> list[BestFit]:
        """One for each set of measurements that the calibrated cost fits."""
        return []

    def measured_from(self, setup: Setup, references: Mapping[str, BestFit]) -> Self:
        """The calibrated cost with the `reference` and `threshold` of other fits, given by their `data`."""
        return self

    def packed(self, base: Path) -> tuple[Self, dict[str, bytes]]:
        """This cost reading copies of its files, and those copies by their names; see `as_inputs`."""
        return self, {}

    def known_values(self, setup: Setup) -> list[np.ndarray]:
        """Plain values of the varied parameters that may be viable."""
        return []

    def tables(self, setup: Setup) -> dict[str, pd.DataFrame]:
        """Tables for the result and its run folder, by name."""
        return {}

    def sections(self, setup: Setup, tables: Mapping[str, pd.DataFrame]) -> list[Section]:
        """Its part of the report, given its own `tables`. The run stores them as they are drawn."""
        return []

    def remarks(self, setup: Setup, best_values: np.ndarray) -> list[str]:
        """Warnings to print beside the volume, given where the run found its lowest cost."""
        return []


class BatchCost(Cost):
    """A cost that is written on many runs at once, so that any simulator can serve it.

    Most define only `evaluate_runs`. One that needs several compiled models defines `bind_batch`.
    """

    def evaluate_runs(self, runs: Runs) -> np.ndarray:
        """The cost of each of some runs that stand at time 0."""
        raise NotImplementedError(f"The cost '{self.name}' defines neither evaluate_runs nor bind_batch.")

    def evaluate(self, simulation: Simulation) -> float:
        return float(SingleRun(simulation).observed(self.evaluate_runs))

    def bind_batch(self, setup: Setup) -> Callable[[np.ndarray], np.ndarray]:
        return partial(setup.compiled().evaluate, observe=self.evaluate_runs)

    def bind(self, setup: Setup) -> Callable[[np.ndarray], float]:
        return partial(only_cost, self.bind_batch(setup))


def only_cost(costs: Callable[[np.ndarray], np.ndarray], row: np.ndarray) -> float:
    if np.isnan(cost := float(costs(np.asarray(row, float)[None])[0])):
        raise SimulationFailed("The simulation gives no cost at these values.")
    return cost


def _row_by_row(cost: Callable[[np.ndarray], float], values: np.ndarray) -> np.ndarray:
    return Task(cost).evaluate(values).values[:, 0]


def as_inputs(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Files that belong together, in order, under names in a run folder that no others get."""
    digest = hashlib.sha256(b"".join(files.values())).hexdigest()[:10]
    return {f"inputs/{digest}/{name}": content for name, content in files.items()}
