"""What the model predicts over its viable points, also under a changed condition."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viaspace.analyses.finding import Finding
from viaspace.analyses.opening import Run, opened
from viaspace.analyses.region import Region, effort
from viaspace.analyses.settings import BandsSettings
from viaspace.driver import Task
from viaspace.errors import UserError, listing

if TYPE_CHECKING:
    from viaspace.model import Simulation
    from viaspace.reports import Picture, Section
    from viaspace.studies import Study

LEVELS = {"5%": 0.05, "25%": 0.25, "median": 0.5, "75%": 0.75, "95%": 0.95}
MOST_VARIABLES = 6
MOST_VALUES = 100_000_000
MOST_DRAWN = 12
UNCHANGED = "unchanged"
SAMPLE = "courses"  # the name of the bands that every run gets


@dataclass(frozen=True, repr=False, eq=False)
class Bands(Finding):
    title = "Time courses"
    variables: list[str]
    conditions: list[str]
    """The unchanged model, then the changed condition in words if there is one."""
    times: np.ndarray
    points: np.ndarray
    courses: np.ndarray
    """Conditions × points × times × variables; NaN where the solver failed."""

    @property
    def is_sample(self) -> bool:
        """Whether these are the few courses that every run gets."""
        return self.settings["name"] == SAMPLE

    @cached_property
    def quantiles(self) -> np.ndarray:
        """Conditions × the five `LEVELS` × times × variables, over the points that could be simulated."""
        shape = (len(LEVELS), *self.courses.shape[2:])
        solved = [each[~np.isnan(each[:, 0, 0])] for each in self.courses]
        return np.array(
            [
                np.quantile(each, [*LEVELS.values()], axis=0) if len(each) else np.full(shape, np.nan)
                for each in solved
            ]
        )

    @property
    def table(self) -> pd.DataFrame:
        """The bands, with one row for each condition, variable and time."""
        names = ["condition", "variable", "time"]
        index = pd.MultiIndex.from_product([self.conditions, self.variables, self.times], names=names)
        values = self.quantiles.transpose(0, 3, 2, 1).reshape(len(index), -1)
        return pd.DataFrame(values, index, list(LEVELS)).reset_index()

    @property
    def final(self) -> pd.DataFrame:
        table = self.table
        return table[table["time"] == self.times[-1]]

    def answer(self) -> str:
        under = f", unchanged and with {self.conditions[1]}" if len(self.conditions) > 1 else ""
        ends = [
            f"{median:.3g} (90% band {low:.3g} to {high:.3g})"
            for low, _, median, _, high in self.quantiles[:, :, -1, 0]
        ]
        return (
            f"{listing(self.variables)} over {len(self.points):,} viable points{under}. At t = "
            f"{self.times[-1]:g} the median of {self.variables[0]} is "
            f"{', against '.join(reversed(ends))}{' unchanged' * bool(under)}."
        )

    @property
    def warnings(self) -> list[str]:
        missing = int(np.isnan(self.courses[:, :, 0, 0]).sum())
        return [f"{missing:,} simulations failed, and the bands leave them out."] * bool(missing)

    def method(self) -> str:
        under = f", unchanged and with {self.conditions[1]}" if len(self.conditions) > 1 else ""
        return f"Bands are pointwise quantiles over {len(self.points):,} uniform viable points{under}."

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"final": self.final, "quantiles": self.table}

    def content(self) -> list[str | pd.DataFrame | Picture]:
        from viaspace.figures import time_courses
        from viaspace.reports import Picture

        lines = (
            "Each colour is one viable point."
            if self.is_sample
            else "The thick line is the median. Thin lines are single points; oscillations that drift out of "
            "step show only in those."
        )
        caption = f"The bands hold 50% and 90% of the viable points at each time. {lines}"
        return [Picture(self.settings["name"], time_courses(self, self.variables[:MOST_DRAWN]), caption)]

    def section(self) -> Section:
        plain = self.title if self.is_sample else "Prediction bands"
        title = f"Prediction: {self.conditions[1]}" if len(self.conditions) > 1 else plain
        return replace(super().section(), title=title)

    def summary(self) -> dict[str, Any]:
        bands = {
            condition: {
                name: dict(zip(LEVELS, self.quantiles[c, :, :, v], strict=True))
                for v, name in enumerate(self.variables)
            }
            for c, condition in enumerate(self.conditions)
        }
        return self._summary("variables", "conditions", "times") | {"bands": bands}


def bands(run: Run, *, seed: int | None = None, workers: int | None = None, **options: Any) -> Bands:
    """Simulate uniform viable points, and give the quantiles of the variables at each time.

    `options` are the keys of [analyses.bands], and `executor`, `out` and `settings`.
    """
    with opened(run, seed, workers, options) as region:
        chosen: BandsSettings = region.settings("bands", options)
        asked = json.dumps([chosen.variables, chosen.condition, chosen.factors], sort_keys=True)
        return simulated(
            region, chosen, f"bands-{hashlib.blake2b(asked.encode(), digest_size=3).hexdigest()}"
        )


def simulated(region: Region, chosen: BandsSettings, name: str) -> Bands:
    from viaspace.analyses.interventions import intervention

    if (study := region.study) is None or study.model is None:
        raise UserError(f"{region.result.name} simulates no model, so it has no time courses.")
    variables = list(dict.fromkeys(chosen.variables or _main_variables(study)))
    for variable in variables:
        study.model.selection(variable)
    if 2 * chosen.points * chosen.times * len(variables) > MOST_VALUES:
        raise UserError(
            f"Those bands hold over {MOST_VALUES:,} values. Ask for fewer points, times or variables."
        )
    change = intervention(study.setup, [*chosen.condition, *chosen.factors])
    points, spent = region.sample(chosen.points)
    times = np.linspace(0, chosen.until or _span(study, points[0]), chosen.times)
    rows, changed = change.rows(points), change.rows(points)
    for each, value in chosen.condition.items():
        changed[:, change.columns[each]] = value
    for each, factor in chosen.factors.items():
        changed[:, change.columns[each]] *= factor
    words = [f"{each} = {value:g}" for each, value in chosen.condition.items()]
    words += [f"{each} × {factor:g}" for each, factor in chosen.factors.items()]
    observe = partial(_course, times, variables)
    task = Task(partial(change.setup.simulator().evaluate, observe=observe), len(times) * len(variables))
    key = (change.setup.box.names, variables, times[-1], len(times))
    with region.driver("simulating", task, key) as driver:
        values = driver.map(np.vstack([rows, changed]) if words else rows).values
    evaluations, failures = (spent + effort(driver)).tolist()
    found = Bands(
        settings=chosen.model_dump() | {"seed": region.seed, "name": name},
        evaluations=evaluations,
        failures=failures,
        variables=variables,
        conditions=[UNCHANGED, *[", ".join(words)] * bool(words)],
        times=times,
        points=points,
        courses=values.reshape(-1, len(points), len(times), len(variables)),
    )
    return region.keep(name, found)


def _course(times: np.ndarray, variables: list[str], simulation: Simulation) -> np.ndarray:
    return simulation.sample(times, variables).ravel()


def _main_variables(study: Study) -> list[str]:
    """Those that the cost names, then the model's first states."""
    model, options = study.setup.require_model(), dict(study.calibrated_cost)
    named = [options.get("variable"), *(options.get("variables") or ())]
    known = [name for name in named if name in model.variables]
    return list(dict.fromkeys([*known, *(model.states or model.variables)]))[:MOST_VARIABLES]


def _span(study: Study, point: np.ndarray) -> float:
    """The cost's own end time, or one that shows what the model does at a viable point."""
    from viaspace.dynamics import survey

    if isinstance(until := dict(study.calibrated_cost).get("until"), int | float):
        return until
    values = dict(zip(study.box.names, study.box.values_of(point).tolist(), strict=True))
    return survey(study.setup.reference(values)).span
