"""The classes of viable points by their essential parts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viaspace import Exploration, Finding, figures
from viaspace.analyses import Part
from viaspace.reports import Picture
from viaspace.studies import Box
from viaspace_plugins.analyses import ranks

style = figures.style

REDUNDANT = "none (redundant)"
MOST_NAMED = 4
MOST_TESTS_SHOWN = 12
MOST_PARAMETERS = 24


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
    failed: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), bool))
    """Points × parts: where the simulation failed without the part, so that it may or may not be needed."""

    @classmethod
    def of(
        cls,
        result: Exploration,
        parts: Mapping[str, Part],
        points: np.ndarray,
        viable: np.ndarray,
        failed: np.ndarray,
        stand_ins: np.ndarray,
    ) -> Classification:
        """From the outcomes of removing each part, as points × parts."""
        verdicts = np.select([viable > 0, failed > 0], [0, 2], 1)
        sets, labels, counts = np.unique(verdicts, axis=0, return_inverse=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        labels = np.argsort(order)[labels.ravel()]
        return cls(
            box=result.box,
            parts={name: part.model_dump() for name, part in parts.items()},
            points=points,
            essential=verdicts == 1,
            stand_ins=stand_ins,
            labels=labels,
            classes=[_class_name(np.array(list(parts)), each) for each in sets[order]],
            errors=ranks.share_errors(points, labels, result.weighted_points, result.weights),
            failed=verdicts == 2,
            settings={"points": len(points)},
        )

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
        failures = [
            f" Without {name} the simulation failed at {count:,} of {len(self.points):,} points, so there it "
            "is not known whether that part is essential."
            for name, count in zip(self.parts, self.failed.sum(axis=0), strict=False)
            if count
        ]
        shares = f"The essential parts, by share of the viable volume, are: {'; '.join(named)}{rest}."
        return "".join([shares, *failures])

    @property
    def warnings(self) -> list[str]:
        note = "An earlier version took failed simulations for essential parts. Run `classify` again."
        return [note] * bool(self.failures and not self.failed.size)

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
        return {"shares": self.shares, **tests, "points": self.points_table(self.box, self.points, columns)}

    def content(self) -> list[str | pd.DataFrame | Picture]:
        caption = (
            "Each parameter by class, over its whole range: the median (dot), the middle half (bar) and the "
            "central 95% (line)."
        )
        if self.box.dimension > MOST_PARAMETERS:
            caption += f" These are the {MOST_PARAMETERS} that differ most between the classes."
        content: list[str | pd.DataFrame | Picture] = [
            self.shares,
            Picture("classes", self.figure(), caption),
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
        return self.summary_of(
            "parts",
            "shares",
            "distributions",
            "differences",
            failed_points=dict(zip(self.parts, self.failed.sum(axis=0).tolist(), strict=False)),
        )

    def figure(self, ax: Axes | None = None) -> Figure:
        """Each parameter's quantiles in each class. Of many, those that differ most between the classes."""
        shown, every = self.classes[: len(style.COLOURS)], self.box.to_cube(self.points)
        columns = np.sort(style.most_telling(every, self.labels)[:MOST_PARAMETERS])
        box = Box({name: self.box.parameters[name] for name in np.array(self.box.names)[columns].tolist()})
        height = 0.08 + 0.11 * len(shown)
        figure, axes, corners, width = style.strips(box, height, style.legend_height(shown), ax)
        for label, colour in enumerate(style.COLOURS[: len(shown)]):
            cube = every[self.labels == label][:, columns]
            x = corners[:, 0] + width * np.quantile(cube, [0.025, 0.25, 0.5, 0.75, 0.975], axis=0)
            y = corners[:, 1] - height + 0.095 + 0.11 * label
            style.bars(axes, x[0], x[4], y, colour, 1)
            style.bars(axes, x[1], x[3], y, colour, 5)
            axes.plot(x[2], y, "o", color="white", markeredgecolor=colour, markersize=4.5)
        style.legend(axes, shown)
        return figure


def _class_name(names: np.ndarray, verdicts: np.ndarray) -> str:
    """A verdict is 1 for an essential part, and 2 where the simulation failed without it."""
    essential, unknown = (" + ".join(names[verdicts == each]) for each in (1, 2))
    if not unknown:
        return essential or REDUNDANT
    return f"{essential} and " * bool(essential) + f"unknown (failed without {unknown})"
