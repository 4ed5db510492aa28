"""Which parts of a model are essential at each viable point (Zamora-Sillero et al. 2011, figures 9, 11)."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viaspace.analyses import ranks
from viaspace.analyses.finding import Finding, beside
from viaspace.analyses.opening import Run, opened
from viaspace.analyses.region import Region, effort
from viaspace.analyses.settings import Part, parts_of
from viaspace.analyses.stand_ins import survives
from viaspace.driver import Driver, Task
from viaspace.driver.mapping import answered
from viaspace.errors import UserError
from viaspace.exploration.session import costs_of
from viaspace.studies.box import Box

if TYPE_CHECKING:
    from viaspace.reports import Picture

REDUNDANT = "none (redundant)"
MOST_NAMED = 4
MOST_TESTS_SHOWN = 12


@dataclass(frozen=True, repr=False, eq=False)
class Classification(Finding):
    """A point's class is the set of parts that it cannot do without, each removed on its own."""

    title = "Essential parts"
    box: Box
    parts: dict[str, dict[str, Any]]
    points: np.ndarray
    essential: np.ndarray
    """Points × parts."""
    stand_ins: np.ndarray
    """The raised rate that replaced a part, where one did; otherwise NaN."""
    labels: np.ndarray
    """Each point's index in `classes`."""
    classes: list[str]
    """The most common first."""
    errors: np.ndarray

    @property
    def shares(self) -> pd.DataFrame:
        """Each class's share of the viable volume, with one standard error."""
        counts = np.bincount(self.labels)
        shares = {"share": counts / len(self.labels), "error": self.errors, "points": counts}
        return pd.DataFrame({"essential": self.classes, **shares})

    @cached_property
    def distributions(self) -> pd.DataFrame:
        """Each parameter by class, on its scale, and its signed-rank test against the range's middle."""
        rows = []
        for name, middle, groups in self._columns():
            for each, values in groups.items():
                quartiles = np.quantile(values, [0.25, 0.5, 0.75])
                rows.append(
                    (name, each, values.mean(), *quartiles, middle, ranks.signed_rank(values, middle))
                )
        columns = ["parameter", "essential", "mean", "lower_quartile", "median", "upper_quartile", "middle"]
        table = pd.DataFrame(rows, columns=[*columns, "p"])
        return table.assign(p_adjusted=ranks.holm(table["p"].to_numpy()))

    @cached_property
    def differences(self) -> pd.DataFrame:
        """The rank-sum test of each parameter between each two classes."""
        tests = [ranks.rank_sums(groups).assign(parameter=name) for name, _, groups in self._columns()]
        table = pd.concat(tests, ignore_index=True)
        table.insert(0, "parameter", table.pop("parameter"))
        return table.assign(p_adjusted=ranks.holm(table["p"].to_numpy(float)))

    def _columns(self) -> list[tuple[str, float, dict[str, np.ndarray]]]:
        middles, members = (self.box.low + self.box.high) / 2, list(enumerate(self.classes))
        return [
            (name, middles[column], {each: self.points[self.labels == n, column] for n, each in members})
            for column, name in enumerate(self.box.names)
        ]

    def answer(self) -> str:
        named = [
            f"{row.essential} in {row.share:.1%} ± {row.error:.1%}"
            for row in self.shares.head(MOST_NAMED).itertuples()
        ]
        rest = f"; {len(self.classes) - MOST_NAMED} rarer classes follow" * (len(self.classes) > MOST_NAMED)
        return f"The essential parts, by share of the viable volume, are: {'; '.join(named)}{rest}."

    def method(self) -> str:
        ways = [
            f"{name} by setting {', '.join(part['remove'])} to {part['value']:g}"
            + f", with {part['stand_in']} free to rise in its place" * bool(part["stand_in"])
            for name, part in self.parts.items()
        ]
        return (
            f"At each of {len(self.points):,} uniform viable points, every part was removed in turn "
            f"({'; '.join(ways)}), and called essential if the point was then not viable. Parameters were "
            "compared between classes by Wilcoxon's rank-sum test and with the middle of their range by the "
            "signed-rank test, both two-sided, with Holm's adjustment."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        columns: dict[str, Any] = {"essential": np.array(self.classes)[self.labels]}
        for index, (name, part) in enumerate(self.parts.items()):
            if part["stand_in"]:
                columns[f"{part['stand_in']} in place of {name}"] = self.stand_ins[:, index]
        tests = {"distributions": self.distributions, "differences": self.differences}
        return {"shares": self.shares, **tests, "points": beside(self.box, self.points, columns)}

    def content(self) -> list[str | pd.DataFrame | Picture]:
        from viaspace.figures.parameters import MOST_BY_CLASS, class_distributions
        from viaspace.reports import Picture

        caption = (
            "Each parameter by class, over its whole range: the median (dot), the middle half (bar) and the "
            "central 95% (line)."
        )
        if self.box.dimension > MOST_BY_CLASS:
            caption += f" These are the {MOST_BY_CLASS} that differ most between the classes."
        content: list[str | pd.DataFrame | Picture] = [
            self.shares,
            Picture("classes", class_distributions(self), caption),
            "The clearest departures from the middle of a range (signed-rank test):",
            self.distributions.drop(columns=["lower_quartile", "upper_quartile"]).nsmallest(
                MOST_TESTS_SHOWN, "p"
            ),
        ]
        if len(self.differences):
            content += ["The clearest differences between classes (rank-sum test):"]
            content += [self.differences.nsmallest(MOST_TESTS_SHOWN, "p")]
        return content

    def summary(self) -> dict[str, Any]:
        return self._summary("parts", "shares", "distributions", "differences")


def classify(
    run: Run,
    parts: Mapping[str, Any] | None = None,
    *,
    seed: int | None = None,
    workers: int | None = None,
    **options: Any,
) -> Classification:
    """Find which `parts` (by default the study's) are essential at uniform viable points.

    `options` are the keys of [analyses.classify], and `executor`, `out`, `settings` and `cost`.
    """
    with opened(run, seed, workers, options) as region:
        chosen = parts_of(region.table("parts") if parts is None else parts)
        if not chosen:
            raise UserError(
                f"{region.result.name} declares no parts. Name them in the study under [parts], as "
                'feedback = { remove = ["k1"] }, or give --part feedback=k1 (parts= in Python).'
            )
        return _classified(region, chosen, region.count(region.settings("classify", options).points))


def classes_for(region: Region, count: int) -> tuple[Classification | None, np.ndarray]:
    """A classification of at least `count` points if there are parts, and the effort that it took now."""
    stored = region.stored("classify", Classification)
    overridden = any(key.startswith("parts") for key in region.overrides)
    parts = parts_of(stored.parts if stored and not overridden else region.table("parts"))
    if not parts:
        return None, np.zeros(2, int)
    if stored and parts == parts_of(stored.parts) and len(stored.points) >= count:
        return stored, np.zeros(2, int)
    found = _classified(region, parts, max(count, region.count(region.settings("classify").points)))
    return found, np.array([found.evaluations, found.failures])


def _classified(region: Region, parts: dict[str, Part], count: int) -> Classification:
    from viaspace.analyses.interventions import intervention
    from viaspace.studies import Setup

    result, study = region.result, region.study
    names = [name for part in parts.values() for name in (*part.remove, part.stand_in) if name is not None]
    change = intervention(study.setup if study else Setup(None, result.box), names)
    for name, part in parts.items():
        _check(name, part, change.columns, study.model.reactions if study and study.model else [])
    if study is None:
        task = replace(region.task, function=partial(_of_values, region.task.function, result.box))
    else:
        task = Task(study.calibrated_cost.bind_batch(change.setup), vectorized=True)
    points, spent = region.sample(count)
    with region.driver("classifying", task, key=change.setup.box.names) as driver:
        rows = change.rows(points)
        outcomes = [_without(part, rows, change.columns, driver, result.threshold) for part in parts.values()]
    essential = ~np.column_stack([viable for viable, _ in outcomes])
    sets, labels, counts = np.unique(essential, axis=0, return_inverse=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    labels = np.argsort(order)[labels.ravel()]
    evaluations, failures = (spent + effort(driver)).tolist()
    found = Classification(
        settings={"points": count, "seed": region.seed},
        evaluations=evaluations,
        failures=failures,
        box=result.box,
        parts={name: part.model_dump() for name, part in parts.items()},
        points=points,
        essential=essential,
        stand_ins=np.column_stack([raised for _, raised in outcomes]),
        labels=labels,
        classes=[" + ".join(np.array(list(parts))[each]) or REDUNDANT for each in sets[order]],
        errors=ranks.share_errors(points, labels, result.weighted_points, result.weights),
    )
    return region.keep("classify", found)


def _check(name: str, part: Part, columns: dict[str, int], reactions: list[str]) -> None:
    if part.stand_in is None:
        return
    if columns[part.stand_in] in [columns[each] for each in part.remove]:
        raise UserError(f"In parts.{name}, '{part.stand_in}' is removed and stands in. Name another rate.")
    if {part.stand_in, *part.remove} & set(reactions):
        raise UserError(
            f"In parts.{name}, the stand-in is raised by the values of the removed parameters, which a "
            "reaction does not have. Name rate constants, or leave out stand_in."
        )


def _without(
    part: Part, rows: np.ndarray, columns: dict[str, int], driver: Driver, threshold: float
) -> tuple[np.ndarray, np.ndarray]:
    removed = list({columns[name] for name in part.remove})
    changed = rows.copy()
    changed[:, removed] = part.value
    if part.stand_in is None:
        trials = survives(changed, threshold)
    else:
        column = columns[part.stand_in]
        trials = survives(
            changed, threshold, column, rows[:, column] + part.reach * rows[:, removed].sum(axis=1)
        )
    return answered(trials, lambda rows: costs_of(driver.map(rows)))


def _of_values(cost: Callable[[np.ndarray], Any], box: Box, values: np.ndarray) -> Any:
    return cost(box.points_of(values))
