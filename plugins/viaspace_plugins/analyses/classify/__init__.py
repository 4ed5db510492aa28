"""Which parts of a model are essential at each viable point (Zamora-Sillero et al. 2011, figures 9, 11)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

import viaspace
from viaspace.analyses import Part, groups_of, parts_of
from viaspace.plugins import Flag
from viaspace_plugins.analyses.classify.stand_ins import survives

if TYPE_CHECKING:
    from viaspace.driver import Driver
    from viaspace_plugins.analyses.classify.finding import Classification


class Classify(viaspace.Analysis):
    """Find which parts of the model are essential at each viable point.

    Each part is removed on its own, and is essential where the point is then not viable. The finding has
    `shares` of the volume by class, and each parameter's `distributions` and `differences` between them.
    """

    name = "classify"
    finding = "viaspace_plugins.analyses.classify.finding:Classification"
    example = """
        >>> import viaspace
        >>> run = viaspace.explore(lambda p: 2 - p.sum(), {"x": (0, 1), "y": (1, 2)}, 1.0, rel_error=0.2)
        >>> viaspace.classify(run, {"supply": "y"}, points=20).classes
        ['supply']
    """
    parts: Annotated[dict[str, Any] | None, Flag("--part", "NAME=ID,ID", groups_of)] = Field(
        None, description="What each part removes, by its name; by default the study's [parts]."
    )
    points: int | None = Field(
        None, ge=1, le=100_000, description="Points to classify; by default the run's own, from 200 to 1,000."
    )

    def analyse(self, region: viaspace.Region) -> Classification:
        from viaspace.driver import Task
        from viaspace.studies import Setup
        from viaspace_plugins.analyses.classify.finding import Classification
        from viaspace_plugins.analyses.interventions import intervention

        parts, study = parts_of(region.table("parts") if self.parts is None else self.parts), region.study
        if not parts:
            raise viaspace.UserError(
                f"{region.result.name} declares no parts. Name them in the study under [parts], as "
                'feedback = { remove = ["k1"] }, or give --part feedback=k1 (parts= in Python).'
            )
        names = [
            name for part in parts.values() for name in (*part.remove, part.stand_in) if name is not None
        ]
        change = intervention(study.setup if study else Setup(None, region.box), names)
        for name, part in parts.items():
            _check(name, part, change.columns, study.model.reactions if study and study.model else [])
        points = region.sample(self.points or region.usual_count)
        task = Task(study.calibrated_cost.bind_batch(change.setup), vectorized=True) if study else None
        driver, rows = region.driver("classifying", task, change.setup.box.names), change.rows(points)
        outcomes = [_without(part, rows, change.columns, driver, region.threshold) for part in parts.values()]
        return Classification.of(region.result, parts, points, *np.transpose(outcomes, (1, 2, 0)))


def classes_for(region: viaspace.Region, count: int) -> Classification | None:
    """A classification of at least `count` points, if there are parts; the stored one if it will do."""
    from viaspace_plugins.analyses.classify.finding import Classification

    stored, chosen = region.stored("classify", Classification), region.configured(Classify)
    is_overridden = any(key.startswith("parts") for key in region.overrides)
    given = stored.parts if stored and not is_overridden else chosen.parts or region.table("parts")
    if not (parts := parts_of(given)):
        return None
    if stored and parts == parts_of(stored.parts) and len(stored.points) >= count and not stored.warnings:
        return stored
    return region.run(Classify(parts=given, points=max(count, chosen.points or region.usual_count)))


def _check(name: str, part: Part, columns: dict[str, int], reactions: list[str]) -> None:
    if part.stand_in is None:
        return
    if columns[part.stand_in] in [columns[each] for each in part.remove]:
        raise viaspace.UserError(
            f"In parts.{name}, '{part.stand_in}' is removed and stands in. Name another rate."
        )
    if {part.stand_in, *part.remove} & set(reactions):
        raise viaspace.UserError(
            f"In parts.{name}, the stand-in is raised by the values of the removed parameters, which a "
            "reaction does not have. Name rate constants, or leave out stand_in."
        )


def _without(
    part: Part, rows: np.ndarray, columns: dict[str, int], driver: Driver, threshold: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    removed, changed = list({columns[name] for name in part.remove}), rows.copy()
    changed[:, removed] = part.value
    column = None if part.stand_in is None else columns[part.stand_in]
    highest = None if column is None else rows[:, column] + part.reach * rows[:, removed].sum(axis=1)
    return survives(lambda trial: driver.map(trial).values[:, 0], changed, threshold, column, highest)
