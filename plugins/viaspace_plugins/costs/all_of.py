"""Several costs at once, each in its own condition."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field, SerializeAsAny, model_validator

import viaspace
from viaspace import reports
from viaspace.plugins import build
from viaspace.studies import Condition, Multiple, Setup
from viaspace_plugins.costs.ranges import JUST_VIABLE, Requirement, together

if TYPE_CHECKING:
    import pandas as pd

    from viaspace.studies import BestFit, Calibration, Experiment


class Part(viaspace.Options):
    """A cost's own table, with two more keys."""

    cost: SerializeAsAny[viaspace.Cost]
    condition: Condition = Field({}, description="Values that hold for this cost, varied ones included.")
    label: str | None = Field(None, description="A name for it, such as 'wild type'.")

    @model_validator(mode="before")
    @classmethod
    def _split(cls, table: Any) -> Any:
        if not isinstance(table, Mapping) or "cost" in table:
            return table
        own = {key: table[key] for key in ("condition", "label") if key in table}
        return own | {"cost": build("cost", {k: v for k, v in table.items() if k not in own}, "")}

    def table(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"cost"}, exclude_defaults=True) | self.cost.table()

    def setting(self) -> str:
        """Its condition in words."""
        return ", ".join(
            f"{name} × {value.times:g}" if isinstance(value, Multiple) else f"{name} = {value}"
            for name, value in self.condition.items()
        )

    def rule(self) -> str:
        values = self.setting()
        where = " ".join(filter(None, (self.label and f"in {self.label}", values and f"with {values}")))
        return f"{where}, {self.cost.rule()}" if where else self.cost.rule()


class AllOf(Requirement):
    """Every one of several costs is met, each in its own condition, such as wild type and mutant."""

    name = "all-of"
    costs: list[Part] = Field(
        min_length=1,
        examples=[[{"use": "time-course"}, {"use": "steady-state"}]],
        description="The costs' tables, each with an optional `condition` and `label`.",
    )

    def table(self) -> dict[str, Any]:
        return {"use": self.name, "costs": [part.table() for part in self.costs]}

    def rule(self) -> str:
        return "; and ".join(part.rule() for part in self.costs)

    def bind_batch(self, setup: Setup) -> Callable[[np.ndarray], np.ndarray]:
        return partial(_costs, [(cost.bind_batch(own), cost.threshold) for cost, own in self._each(setup)])

    def experiments(self, setup: Setup) -> list[Experiment]:
        return [
            replace(each, label=", ".join(filter(None, (part.label or part.setting(), each.label))))
            for part in self.costs
            for each in part.cost.experiments(setup.under(part.condition))
        ]

    def stricter(self, horizon_factor: float) -> Self:
        return self._with([part.cost.stricter(horizon_factor) for part in self.costs])

    def best_fits(self, setup: Setup) -> list[BestFit]:
        return [fit for cost, own in self._each(setup) for fit in cost.best_fits(own)]

    def measured_from(self, setup: Setup, references: Mapping[str, BestFit]) -> Self:
        return self._with([cost.measured_from(own, references) for cost, own in self._each(setup)])

    def supplies(self, base: Path) -> dict[str, Any]:
        return {key: value for part in self.costs[::-1] for key, value in part.cost.supplies(base).items()}

    def resolved(self, setup: Setup) -> Self:
        return self._with([cost.resolved(own) for cost, own in self._each(setup)])

    def calibrated(self, setup: Setup, calibration: Calibration) -> Self:
        return self._with([cost.calibrated(own, calibration) for cost, own in self._each(setup)])

    def pinned(self) -> Self:
        return self._with([part.cost.pinned() for part in self.costs])

    def packed(self, base: Path) -> tuple[Self, dict[str, bytes]]:
        packs = [part.cost.packed(base) for part in self.costs]
        files = {name: content for _, each in packs for name, content in each.items()}
        return self._with([cost for cost, _ in packs]), files

    def known_values(self, setup: Setup) -> list[np.ndarray]:
        return [values for cost, own in self._each(setup) for values in cost.known_values(own)]

    def tables(self, setup: Setup) -> dict[str, pd.DataFrame]:
        return {
            f"cost_{number}_{name}": table
            for number, (cost, own) in enumerate(self._each(setup), 1)
            for name, table in cost.tables(own).items()
        }

    def sections(self, setup: Setup, tables: Mapping[str, pd.DataFrame]) -> list[reports.Section]:
        sections = []
        for number, (cost, own) in enumerate(self._each(setup), 1):
            prefix = f"cost_{number}_"
            its = {
                name.removeprefix(prefix): each for name, each in tables.items() if name.startswith(prefix)
            }
            sections += [reports.numbered(section, number) for section in cost.sections(own, its)]
        return sections

    def remarks(self, setup: Setup, best_values: np.ndarray) -> list[str]:
        return [remark for cost, own in self._each(setup) for remark in cost.remarks(own, best_values)]

    def _each(self, setup: Setup) -> Iterator[tuple[viaspace.Cost, Setup]]:
        return ((part.cost, setup.under(part.condition)) for part in self.costs)

    def _with(self, costs: list[viaspace.Cost]) -> Self:
        pairs = list(zip(self.costs, costs, strict=True))
        if all(part.cost is cost for part, cost in pairs):
            return self
        return self.model_copy(
            update={"costs": [part.model_copy(update={"cost": cost}) for part, cost in pairs]}
        )


def _costs(bound: list[tuple[Callable[[np.ndarray], np.ndarray], float]], values: np.ndarray) -> np.ndarray:
    """A row that fails, or costs infinity, is spared the later costs."""
    table, rows = [], np.arange(len(values))
    for costs_of, threshold in bound:
        costs = costs_of(values.take(rows, axis=0))
        excess = 1 + (costs - threshold) / (abs(threshold) or 1.0)
        table.append(np.zeros(len(values)))
        table[-1][rows] = np.minimum(excess, JUST_VIABLE, out=excess, where=costs < threshold)
        if not len(rows := rows[costs < np.inf]):
            break
    return together(table)
