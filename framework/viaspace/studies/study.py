"""A study, checked and ready to evaluate."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from viaspace.driver import Task
from viaspace.errors import UserError
from viaspace.model import Model
from viaspace.plugins import Options, build
from viaspace.studies.automatic import chosen_cost
from viaspace.studies.box import Box
from viaspace.studies.calibration import Calibration
from viaspace.studies.cost import BatchCost, Cost
from viaspace.studies.point_cost import PointCost
from viaspace.studies.setup import Setup
from viaspace.studies.writing import study_text

if TYPE_CHECKING:
    from viaspace.studies.points import Points

T = TypeVar("T", bound=Options)
STUDY_FILE, MODEL_FILE = "study.toml", "model.xml"


@dataclass(frozen=True, repr=False)
class Study:
    """A model, the ranges of its varied parameters, and the cost that says which points are viable."""

    name: str
    table: Mapping[str, Any]
    """The study's keys, with settings applied and the parameters spelled out."""
    setup: Setup
    final_cost: Cost | None = None
    """A cost that is calibrated already. It takes the place of the table's."""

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
        """The cost component as it is stated. A study that names none keeps what the model does."""
        if self.final_cost is not None:
            return self.final_cost
        return build("cost", chosen_cost(self.table.get("cost", {}), self.setup)).resolved(self.setup)

    @cached_property
    def calibrated_cost(self) -> Cost:
        """The cost component, after any search for a best fit that it needs. That runs in this process."""
        return self.final_cost or self.uncalibrated_cost.calibrated(self.setup, Calibration())

    def calibrated(self, calibration: Calibration) -> Study:
        """This study with its cost calibrated on the given workers and journals."""
        cost = self.final_cost or self.uncalibrated_cost.calibrated(self.setup, calibration)
        return self if cost is self.uncalibrated_cost else replace(self, final_cost=cost)

    @property
    def threshold(self) -> float:
        """A point is viable when its cost is below this."""
        return self.calibrated_cost.threshold

    @cached_property
    def uncalibrated_point_cost(self) -> PointCost:
        return PointCost(self.box, self.uncalibrated_cost.bind_batch(self.setup))

    @cached_property
    def point_cost(self) -> PointCost:
        """The cost as a function: unlike `cost`, it raises `SimulationFailed`."""
        if self.calibrated_cost is self.uncalibrated_cost:
            return self.uncalibrated_point_cost
        return PointCost(self.box, self.calibrated_cost.bind_batch(self.setup))

    def cost(self, point: Points) -> float:
        """Evaluate one point, in this process.

        Parameters
        ----------
        point : array, dict or Series
            A number for each varied parameter, on its scale: by name, or else in the study's order.
            A row of a result's `points` or `values` will do.

        Returns
        -------
        float
            The cost; infinity if the solver fails.

        Examples
        --------
        >>> import viaspace
        >>> study = viaspace.load_study({
        ...     "model": "A -> ; k * A; A = 1; k = 1",
        ...     "parameters": {"k": [0.1, 10]},
        ...     "cost": lambda simulation: simulation["k"],
        ... })
        >>> study.cost({"k": 1.0})
        10.0
        >>> study.costs([[-1], [0]]).tolist()
        [0.1, 1.0]
        """
        if len(points := self._rows(point)) != 1:
            raise UserError(f"`cost` takes one point, not {len(points):,}. `costs` takes any number.")
        cost = float(self.point_cost.of_points(points)[0])
        return math.inf if math.isnan(cost) else cost

    def costs(self, points: Points) -> np.ndarray:
        """The cost of each row of an array or a table, which are read as by `cost`."""
        if not len(rows := self._rows(points)):
            return np.empty(0)
        costs = self.point_cost.of_points(rows)
        return np.where(np.isnan(costs), np.inf, costs)

    def _rows(self, points: Points) -> np.ndarray:
        if type(points) is np.ndarray and points.shape == (self.box.dimension,) and points.dtype == float:
            return points[None]  # reading labels takes pandas, and would slow a quick evaluation
        from viaspace.studies.points import points_in

        return points_in(self.box, points)

    @property
    def task(self) -> Task:
        """The cost for a driver."""
        return self.point_cost.task

    @property
    def simulator_name(self) -> str:
        """The simulator that serves the cost. One that is written on a `Simulation` gets libRoadRunner."""
        if not isinstance(self.uncalibrated_cost, BatchCost) or self.setup.solver is None:
            return "roadrunner"
        return build("simulator", self.setup.solver.use, "simulation").chosen(self.setup.require_model()).name

    def own_point(self) -> np.ndarray | None:
        """The model's own values as a point, if they lie in the box."""
        if self.model is None or not all(map(self.model.has, self.box.names)):
            return None
        return self.point_of(self.setup.simulator().own_values(self.box.names))

    def point_of(self, values: ArrayLike) -> np.ndarray | None:
        """Plain values as a point, if they lie in the box or miss a face only by rounding."""
        point = self.box.snapped(self.box.points_of(values))
        return point if self.box.contains(point) else None

    def section(self, name: str, options: type[T]) -> T:
        """One of the study's tables, such as [explore], as the options that a command declares."""
        return options.parse(self.table.get(name, {}), name)

    def files(self, *, with_cost: bool = True, **sections: Mapping[str, Any]) -> dict[str, str | bytes]:
        """The resolved study with all that it reads, for a run folder. `sections` replace the study's own.

        Without `with_cost`, no cost is chosen for a study that names none.
        """
        table, inputs = {**self.table, **sections}, dict[str, bytes]()
        if with_cost or "use" in table.get("cost", {}):
            cost, inputs = self.uncalibrated_cost.packed(self.base)
            table["cost"] = cost.table()
        if self.model is None:
            return {STUDY_FILE: study_text(table), **inputs}
        return {STUDY_FILE: study_text(table | {"model": MODEL_FILE}), MODEL_FILE: self.model.sbml, **inputs}
