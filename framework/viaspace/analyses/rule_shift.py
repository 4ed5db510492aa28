"""How far the volume moves under a longer horizon and a tighter solver tolerance."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from viaspace.analyses.finding import Finding
from viaspace.analyses.opening import Run, opened
from viaspace.analyses.region import FOLDER, Region
from viaspace.analyses.settings import RuleSettings
from viaspace.driver import Task
from viaspace.errors import UserError
from viaspace.exploration.session import costs_of

if TYPE_CHECKING:
    from viaspace.reports import Picture
    from viaspace.studies import Study

MISSES = f"{FOLDER}/misses.nc"
MOST_MISSES = 20_000
FEWEST = 100
VIABLE_SHARE = 0.25  # of the evaluations; few viable points are lost, and most of the error is in the gains


@dataclass(frozen=True, repr=False, eq=False)
class RuleShift(Finding):
    """`lost`, `gained` and `shift` are shares of the measured volume."""

    title = "Dependence on the rule"
    change: str
    """What was changed, as a phrase."""
    volume: float
    lost: float
    gained: float
    """NaN, and so is the shift, if the estimator kept no non-viable draws."""
    error: float
    """One standard error of the shift."""
    viable_tried: int
    volume_rel_error: float

    @property
    def shift(self) -> float:
        return self.gained - self.lost

    def answer(self) -> str:
        if math.isnan(self.gained):
            return (
                f"With {self.change}, {self.lost:.1%} ± {self.error:.1%} of the volume is lost; this "
                "estimator keeps no non-viable draws, so what is gained is not known."
            )
        return (
            f"With {self.change}, the volume changes by {self.shift:+.1%} ± {self.error:.1%}, "
            f"to {self.volume * (1 + self.shift):.3g}."
        )

    @property
    def warnings(self) -> list[str]:
        size = self.lost if math.isnan(self.shift) else abs(self.shift)
        note = "The rule moves the volume by more than its sampling error. Quote the two together."
        return [note] * (size > max(self.volume_rel_error, 2 * self.error))

    def method(self) -> str:
        return (
            f"To test the rule, {self.viable_tried:,} viable and {self.evaluations - self.viable_tried:,} "
            f"non-viable draws of the estimator were evaluated again with {self.change}, and the change in "
            "volume was estimated from their weights and their chances of being chosen."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "shift": pd.DataFrame(
                [{name: getattr(self, name) for name in ("lost", "gained", "shift", "error")}]
            )
        }

    def content(self) -> list[str | pd.DataFrame | Picture]:
        return ["As shares of the measured volume:", self.tables()["shift"]]

    def summary(self) -> dict[str, Any]:
        return self._summary("shift", "error", "lost", "gained", "change")


def check_rule(run: Run, *, seed: int | None = None, workers: int | None = None, **options: Any) -> RuleShift:
    """Evaluate viable and nearly viable draws again under a longer horizon and a tighter tolerance.

    `options` are the keys of [analyses.rule], and `executor`, `out` and `settings`.
    """
    with opened(run, seed, workers, options) as region:
        if region.study is None or region.study.model is None:
            raise UserError(f"{region.result.name} simulates no model, so it has no horizon or tolerance.")
        chosen = region.settings("rule", options)
        return measured_shift(region, chosen, evaluations_for(region, chosen))[0]


def evaluations_for(region: Region, chosen: RuleSettings) -> int:
    return chosen.points or max(round(chosen.share * region.result.evaluations), FEWEST)


def measured_shift(region: Region, chosen: RuleSettings, count: int) -> tuple[RuleShift, np.ndarray]:
    """The shift, and how many of its evaluations ended in each status."""
    assert region.study is not None
    result, rng = region.result, region.rng("rule")
    task, change = _stricter(region.study, chosen)
    misses = kept_misses(region)
    weights = result.weights / result.weights.sum()
    wanted = count if misses is None else max(round(VIABLE_SHARE * count), count - len(misses))
    viable, stands_for = _chosen(weights, weights, wanted, rng)
    rows = result.weighted_points[viable]
    if misses is not None:
        picked, more = _chosen(misses[:, -1], _promise(misses), count - len(viable), rng)
        rows, stands_for = np.vstack([rows, misses[picked, :-2]]), np.append(stands_for, more)
    with region.driver("checking", task, key=(chosen.horizon_factor, chosen.tolerance_factor)) as driver:
        driver.progress.describe("Checking the rule", len(rows))
        now = costs_of(driver.map(rows)) < result.threshold
    before = np.arange(len(rows)) < len(viable)
    lost = stands_for[before & ~now].sum() / stands_for[before].sum()
    gained = stands_for[~before & now].sum()
    # One more changed point keeps the error above zero while none has changed.
    squares = stands_for**2
    variance = (
        squares[before] @ (~now[before] - lost) ** 2 + squares[before].mean() + squares[~before & now].sum()
    )
    found = RuleShift(
        settings=chosen.model_dump() | {"seed": region.seed},
        evaluations=driver.evaluations,
        failures=driver.failures,
        change=change,
        volume=result.volume,
        lost=float(lost),
        gained=math.nan if misses is None else float(gained),
        error=math.sqrt(variance + (gained * result.rel_error) ** 2),
        viable_tried=len(viable),
        volume_rel_error=result.rel_error,
    )
    return region.keep("rule", found), driver.counts


def kept_misses(region: Region) -> np.ndarray | None:
    """The estimator's non-viable draws: rows of a point, its cost, and its volume over the region's."""
    result, folder = region.result, region.folder
    if (estimate := result.estimate) is None:
        return folder.read_dataset(MISSES)["misses"].values if folder and folder.has(MISSES) else None
    if estimate.misses is None or estimate.miss_costs is None or estimate.miss_weights is None:
        return None
    shares = estimate.miss_weights / estimate.weights.sum()
    misses = np.column_stack([result.box.from_cube(estimate.misses), estimate.miss_costs, shares])
    kept, shares = _chosen(shares, _promise(misses), MOST_MISSES, region.rng("misses"))
    misses = np.column_stack([misses[kept, :-1], shares])
    if folder is not None:
        import xarray as xr

        folder.write_dataset(MISSES, xr.Dataset({"misses": (("draw", "column"), misses)}))
    return misses


def _promise(misses: np.ndarray) -> np.ndarray:
    """A draw's volume, discounted by that of all narrower misses, so the cost's unit does not matter."""
    order, nearer = np.argsort(misses[:, -2], kind="stable"), np.empty(len(misses))
    nearer[order] = np.cumsum(misses[order, -1]) - misses[order, -1]
    return misses[:, -1] / (1 + nearer) ** 1.5


def _chosen(
    weights: np.ndarray, priority: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Priority sampling: `count` indices, and weights under which their sums are unbiased."""
    if len(weights) <= count:
        return np.arange(len(weights)), weights
    keys = priority / (1 - rng.random(len(weights)))
    order = np.argsort(-keys, kind="stable")
    kept = np.sort(order[:count])
    with np.errstate(divide="ignore", invalid="ignore"):
        return kept, weights[kept] * np.fmax(keys[order[count]] / priority[kept], 1)


def _stricter(study: Study, chosen: RuleSettings) -> tuple[Task, str]:
    from viaspace.model import SolverOptions
    from viaspace.studies.study import PointCost

    solver, factor = study.setup.solver or SolverOptions(), chosen.tolerance_factor
    tighter = {
        "relative_tolerance": solver.relative_tolerance * factor,
        "absolute_tolerance": solver.absolute_tolerance * factor,
        "max_steps": round(solver.max_steps * max(chosen.horizon_factor, 1) / factor ** (1 / 3)),
    }
    setup = replace(study.setup, solver=solver.model_copy(update=tighter))
    horizons: list[float] = []
    cost = _lengthened(study.calibrated_cost, chosen.horizon_factor, horizons)
    change = f"a solver tolerance of {tighter['relative_tolerance']:.3g}"
    if horizons:
        change = f"{chosen.horizon_factor:g} times the horizon and {change}"
    return Task(PointCost(study.box, cost.bind(setup))), change


def _lengthened(options: Any, factor: float, horizons: list[float]) -> Any:
    """Options with every `horizon` in them multiplied, and noted in `horizons`."""
    if isinstance(options, BaseModel):
        return options.model_copy(update=_lengthened(dict(options), factor, horizons))
    if isinstance(options, list | tuple):
        return type(options)(_lengthened(each, factor, horizons) for each in options)
    if not isinstance(options, Mapping):
        return options
    changed = {key: _lengthened(value, factor, horizons) for key, value in options.items()}
    if isinstance(horizon := options.get("horizon"), int | float):
        horizons.append(horizon)
        changed["horizon"] = horizon * factor
    return changed
