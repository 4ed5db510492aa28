"""How long random walks stay viable, and which parameters leave the least room."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viaspace import Finding, figures
from viaspace.errors import listing
from viaspace.reports import Picture, shortened_table
from viaspace.studies import Box
from viaspace_plugins.analyses import ranks

style = figures.style

MOST_SHOWN = 10
WHOLE = "whole region"


@dataclass(frozen=True, repr=False, eq=False)
class Robustness(Finding):
    """A mean is a lower bound if it includes a walk that was censored or ended at a failed evaluation."""

    title = "Local robustness"
    box: Box
    points: np.ndarray
    weights: np.ndarray
    """The share of the region that each point stands for. Rare classes get extra points."""
    labels: np.ndarray
    classes: list[str]
    """Empty without a classification."""
    steps: np.ndarray
    """Points × walks: the first step that was not viable, or infinity for a censored walk."""
    margins: np.ndarray
    """Points × parameters × 2: how far each can fall and rise alone; infinity where it reaches the box."""
    failed_walks: np.ndarray = field(default_factory=lambda: np.zeros((1, 1), bool))
    """Which walks ended at a failed evaluation, where they may still have been viable."""
    failed_margins: np.ndarray = field(default_factory=lambda: np.zeros((1, 1, 2), bool))
    """Likewise the margins."""

    @property
    def point_steps(self) -> np.ndarray:
        """The mean number of steps from each point."""
        return np.minimum(self.steps, self.settings["max_steps"]).mean(axis=1)

    @property
    def mean_steps(self) -> float:
        return float(self.weights @ self.point_steps)

    @property
    def mean_steps_error(self) -> float:
        """One standard error."""
        return self._error(np.ones(len(self.points), bool))

    @property
    def censored_share(self) -> float:
        return float(self.weights @ np.isinf(self.steps).mean(axis=1))

    @property
    def failed_share(self) -> float:
        """The share of the walks that ended at a failed evaluation."""
        return float((self.weights * self.failed_walks.mean(axis=1)).sum())

    @property
    def by_class(self) -> pd.DataFrame:
        """The whole region, then each class. A median is infinite where most walks were censored."""
        rows = []
        for name, chosen in [(WHOLE, np.ones(len(self.points), bool)), *self._members().items()]:
            weights, steps = self.weights[chosen] / self.weights[chosen].sum(), self.steps[chosen]
            median = _median(steps.ravel(), weights.repeat(steps.shape[1]))
            mean, censored = weights @ self.point_steps[chosen], weights @ np.isinf(steps).mean(axis=1)
            rows.append((name, int(chosen.sum()), mean, self._error(chosen), median, censored))
        columns = ["essential" if self.classes else "over", "points", "mean_steps", "error", "median_steps"]
        table = pd.DataFrame(rows, columns=[*columns, "censored_share"])
        if self.failed_share:
            shares = self.failed_walks.mean(axis=1)
            table["failed_share"] = [
                self.failed_share,
                *(shares[each].mean() for each in self._members().values()),
            ]
        return table

    @cached_property
    def tests(self) -> pd.DataFrame:
        """The rank-sum test of the points' mean steps between each two classes."""
        return ranks.rank_sums({name: self.point_steps[chosen] for name, chosen in self._members().items()})

    @cached_property
    def limits(self) -> pd.DataFrame:
        """For each parameter: where it has the least room, its typical margin, and how steps vary with it."""
        from scipy.stats import rankdata

        table = pd.DataFrame({"parameter": self.box.names})
        if self.margins.size:
            nearer = self.margins.min(axis=2)
            in_steps = nearer / (self.box.high - self.box.low if self.settings["relative"] else 1)
            unknown = (self.failed_margins & (self.margins == nearer[..., None])).any(axis=2)
            least = np.isfinite(in_steps) & np.isclose(in_steps, in_steps.min(axis=1, keepdims=True))
            table["limiting_share"] = self.weights @ (
                (least & ~unknown) / np.maximum(least.sum(axis=1), 1)[:, None]
            )
            if unknown.any():
                table["failed_share"] = self.weights @ unknown
            table["median_margin"] = [_median(column, self.weights) for column in nearer.T]
            if self.box.is_log.any():
                table["as_factor"] = 10 ** table["median_margin"].where(self.box.is_log)
        order = rankdata(np.column_stack([self.point_steps, self.points]), axis=0)
        order -= self.weights @ order
        with np.errstate(invalid="ignore"):  # equal steps everywhere have no correlation
            order /= np.where(np.ptp(order, axis=0) > 0, np.sqrt(self.weights @ order**2), np.nan)
        table["rank_correlation"] = (self.weights * order[:, 0]) @ order[:, 1:]
        if not self.margins.size:
            return table
        return table.sort_values(["limiting_share", "median_margin"], ascending=[False, True])

    @property
    def most_robust(self) -> pd.DataFrame:
        """The points, those with the most steps first."""
        columns: dict[str, Any] = {"mean_steps": self.point_steps}
        columns["censored"] = np.isinf(self.steps).sum(axis=1)
        if self.classes:
            columns["essential"] = np.array(self.classes)[self.labels]
        return self.points_table(self.box, self.points, columns).iloc[
            np.argsort(-self.point_steps, kind="stable")
        ]

    def _members(self) -> dict[str, np.ndarray]:
        return {name: self.labels == n for n, name in enumerate(self.classes) if n in self.labels}

    def _error(self, chosen: np.ndarray) -> float:
        """Of a stratified mean. A class with one point is taken to vary as all the points do."""
        means, variance = self.point_steps, 0.0
        if chosen.sum() < 2:
            return math.nan
        for label in np.unique(self.labels[chosen]):
            members = chosen & (self.labels == label)
            spread = means[members if members.sum() > 1 else chosen].var(ddof=1)
            variance += spread * (self.weights[members] ** 2).sum()
        return math.sqrt(variance) / self.weights[chosen].sum()

    def answer(self) -> str:
        bound = "at least " * (self.censored_share + self.failed_share > 0)
        error = f" ± {self.mean_steps_error:.2g}" * math.isfinite(self.mean_steps_error)
        sentences = [
            f"A random walk with σ = {self.settings['sigma']:g} leaves the viable region after "
            f"{bound}{self.mean_steps:.4g}{error} steps on average."
        ]
        if self.failed_share:
            sentences += [
                f"Of the walks, {100 * self.failed_share:.3g}% ended where the simulation failed, which "
                "is not known to be the region's edge."
            ]
        if len(self.tests):
            ordered = self.by_class[1:][: ranks.MOST_GROUPS].sort_values("mean_steps", ascending=False)
            best, *others = ordered.itertuples()
            p = {frozenset((row.first, row.second)): row.p for row in self.tests.itertuples()}
            against = [
                f"{each.mean_steps:.3g} for {each.essential} (p = "
                f"{p[frozenset((best.essential, each.essential))]:.2g})"
                for each in others
            ]
            sentences += [
                f"By essential part it takes {best.mean_steps:.3g} for {best.essential}, against "
                f"{' and '.join(against)}."
            ]
        if self.margins.size and len(limiting := self.limits.query("limiting_share > 0").head(3)):
            named = [f"{row.parameter} ({row.limiting_share:.0%})" for row in limiting.itertuples()]
            sentences += [f"The parameter with the least room is most often {listing(named)}."]
        return " ".join(sentences)

    @property
    def warnings(self) -> list[str]:
        if self.censored_share <= 0.01:
            return []
        return [
            f"{self.censored_share:.0%} of the walks were stopped after {self.settings['max_steps']:,} "
            "steps, so the means are lower bounds. Raise sigma or max_steps."
        ]

    def method(self) -> str:
        chosen = self.settings
        unit = "of each range" if chosen["relative"] else "on the parameters' scales"
        walls = "were reflected" if chosen["walls"] == "reflect" else "ended"
        return (
            f"From each of {len(self.points):,} viable points, {chosen['walks']} Gaussian random walks (σ = "
            f"{chosen['sigma']:g} {unit}) were followed to their first non-viable point (Dayarian et al. "
            f"2009; Hafner et al. 2009). They {walls} at the faces of the box, and were censored at "
            f"{chosen['max_steps']:,} steps."
        ) + (
            " The points were shared evenly among the classes and weighted by class share; classes were "
            "compared by Wilcoxon's two-sided rank-sum test on the points' mean steps."
        ) * bool(self.classes)

    def tables(self) -> dict[str, pd.DataFrame]:
        tests = {"tests": self.tests} if self.classes else {}
        return {"steps": self.by_class, **tests, "limits": self.limits, "points": self.most_robust}

    def content(self) -> list[str | pd.DataFrame | Picture]:
        caption = (
            "Left: the share of walks that are still viable. Right: each point's mean steps, against the "
            "parameter that they follow most closely."
        )
        return [
            Picture("robustness", self.figure(), caption),
            self.by_class,
            *[self.tests] * bool(len(self.tests)),
            "What limits it. A margin is how far a parameter can move alone, in the worse direction, on its "
            "scale; it is infinite if the box ends first. The limiting share is where that parameter has the "
            "least room, and no failed simulation ends it. The rank correlation is between its value and a "
            "point's mean steps.",
            self.limits,
            "The most robust points, on the parameters' scales. Chosen as the best of many, their steps "
            "flatter them.",
            *shortened_table(self.most_robust, MOST_SHOWN, "points"),
        ]

    def summary(self) -> dict[str, Any]:
        summary = self.summary_of(
            "mean_steps", "mean_steps_error", "censored_share", "failed_share", "by_class", "tests", "limits"
        )
        best = np.argsort(-self.point_steps, kind="stable")[:MOST_SHOWN]
        summary["most_robust"] = [
            {
                "mean_steps": self.point_steps[n],
                "point": dict(zip(self.box.names, self.points[n], strict=True)),
            }
            for n in best
        ]
        return summary

    def figure(self, ax: Axes | None = None) -> Figure:
        """The survival of the walks, and the points' mean steps against the parameter they follow best."""
        top = style.legend_height(self.classes) + 0.1
        figure, (left, right) = style.panels(1, 2, style.WIDTH, 3.4 + top, top=top, ax=ax, wspace=0.25)
        longest = min(self.steps.max(), self.settings["max_steps"])
        steps = np.unique(np.geomspace(1, max(longest, 2), 300).round())
        column = int(self.limits["rank_correlation"].abs().fillna(0).idxmax())
        for label in np.unique(self.labels):
            chosen, colour = self.labels == label, style.colour(label)
            lengths = np.sort(self.steps[chosen], axis=None)
            left.step(
                steps, 1 - np.searchsorted(lengths, steps, "right") / len(lengths), where="post", color=colour
            )
            right.plot(
                self.points[chosen, column],
                self.point_steps[chosen],
                "o",
                color=colour,
                markersize=4,
                alpha=0.8,
            )
        left.set(xscale="log", ylim=(0, 1.02))
        right.set_yscale("log")
        style.plain_log_ticks(left.xaxis)
        style.plain_log_ticks(right.yaxis)
        left.set_xlabel("steps", size=style.FONT)
        left.set_ylabel("share of walks still viable", size=style.FONT)
        right.set_xlabel(style.axis_label(self.box, column), size=style.FONT)
        right.set_ylabel("mean steps to leave", size=style.FONT)
        if self.classes:
            style.legend(ax or figure, self.classes)
        return figure


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
