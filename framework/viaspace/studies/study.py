"""A study, checked and ready to evaluate."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from viaspace.driver import Task
from viaspace.errors import UserError
from viaspace.model import Model
from viaspace.plugins import Options, build
from viaspace.studies.automatic import chosen_cost
from viaspace.studies.box import Box
from viaspace.studies.calibration import Calibration
from viaspace.studies.cost import Cost, only_cost
from viaspace.studies.setup import Setup

T = TypeVar("T", bound=Options)
STUDY_FILE, MODEL_FILE = "study.toml", "model.xml"


@dataclass(frozen=True)
class PointCost:
    """A bound cost as a function of points on the study's scales."""

    box: Box
    of_values: Callable[[np.ndarray], np.ndarray]

    def __call__(self, point: np.ndarray) -> float:
        return only_cost(self.of_points, point)

    def of_points(self, points: np.ndarray) -> np.ndarray:
        return self.of_values(self.box.values_of(points))

    @property
    def task(self) -> Task:
        return Task(self.of_points, vectorized=True)


@dataclass(frozen=True, repr=False)
class Study:
    name: str
    table: Mapping[str, Any]
    """The study's keys, with settings applied and the parameters spelled out."""
    setup: Setup

    def __repr__(self) -> str:
        return f"<Study {self.name}: {self.box.dimension} parameters>"

    @property
    def model(self) -> Model | None:
        return self.setup.model

    @property
    def box(self) -> Box:
        return self.setup.box

    @property
    def base(self) -> Path:
        return self.setup.base

    @cached_property
    def uncalibrated_cost(self) -> Cost:
        """The cost component before calibration. A study that names none keeps what the model does."""
        cost = build("cost", chosen_cost(self.table.get("cost", {}), self.setup))
        return cost.resolved(self.setup)

    @cached_property
    def calibrated_cost(self) -> Cost:
        """The cost component. Unless `calibrate` came first, it is calibrated now, in this process."""
        return self.uncalibrated_cost.calibrated(self.setup, Calibration())

    def calibrate(self, calibration: Calibration | None) -> None:
        """Settle `calibrated_cost` if it is still open. None takes the stated cost as calibrated already."""
        if "calibrated_cost" not in vars(self):
            cost = (
                self.uncalibrated_cost
                if calibration is None
                else self.uncalibrated_cost.calibrated(self.setup, calibration)
            )
            vars(self)["calibrated_cost"] = cost

    @property
    def threshold(self) -> float:
        return vars(self).get("calibrated_cost", self.uncalibrated_cost).threshold

    @cached_property
    def uncalibrated_point_cost(self) -> PointCost:
        return PointCost(self.box, self.uncalibrated_cost.bind_batch(self.setup))

    @cached_property
    def point_cost(self) -> PointCost:
        """The cost as a function: unlike `cost`, it raises `SimulationFailed`."""
        if self.calibrated_cost is self.uncalibrated_cost:
            return self.uncalibrated_point_cost
        return PointCost(self.box, self.calibrated_cost.bind_batch(self.setup))

    def cost(self, point: ArrayLike) -> float:
        """The cost of one point, in the study's order and scales; infinity when the solver fails."""
        point = np.asarray(point, float)
        if point.shape != (self.box.dimension,):
            raise UserError(f"A point of {self.name} has {self.box.dimension} numbers, not {point.size}.")
        return float(self.costs(point[None])[0])

    def costs(self, points: ArrayLike) -> np.ndarray:
        """The cost of each row, in this process; infinity where the solver fails."""
        points = np.asarray(points, float)
        if points.ndim != 2 or points.shape[1] != self.box.dimension:
            raise UserError(
                f"Points of {self.name} are rows of {self.box.dimension} numbers, not {points.shape}."
            )
        costs = self.point_cost.of_points(points)
        return np.where(np.isnan(costs), np.inf, costs)

    @property
    def task(self) -> Task:
        """The cost for a driver."""
        return self.point_cost.task

    def own_point(self) -> np.ndarray | None:
        """The model's own values as a point, if they lie in the box."""
        if self.model is None or not all(map(self.model.has, self.box.names)):
            return None
        return self.point_of(self.setup.simulator().own_values(self.box.names))

    def point_of(self, values: ArrayLike) -> np.ndarray | None:
        """Plain values as a point, if they lie in the box or miss a face only by rounding."""
        cube = self.box.to_cube(point := self.box.points_of(values))
        return point.clip(self.box.low, self.box.high) if (np.abs(cube - 0.5) <= 0.5 + 1e-9).all() else None

    def section(self, name: str, options: type[T]) -> T:
        """One of the study's tables, such as [explore], as the options that a command declares."""
        return options.parse(self.table.get(name, {}), name)

    def files(self, *, with_cost: bool = True, **sections: Mapping[str, Any]) -> dict[str, str | bytes]:
        """The resolved study with all that it reads, for a run folder. `sections` replace the study's own.

        The cost is written as far as it is calibrated by now. Without `with_cost`, none is chosen.
        """
        from viaspace.studies.writing import study_text

        table, inputs = {**self.table, **sections}, {}
        if with_cost or "use" in table.get("cost", {}):
            cost, inputs = vars(self).get("calibrated_cost", self.uncalibrated_cost).packed(self.base)
            table["cost"] = cost.table()
        if self.model is None:
            return {STUDY_FILE: study_text(table), **inputs}
        return {STUDY_FILE: study_text(table | {"model": MODEL_FILE}), MODEL_FILE: self.model.sbml, **inputs}
