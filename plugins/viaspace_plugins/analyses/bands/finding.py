"""Quantiles of time courses over the viable points."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viaspace import Finding, UserError, figures
from viaspace.errors import listing, suggestion
from viaspace.reports import Picture, Section

style = figures.style

LEVELS = {"5%": 0.05, "25%": 0.25, "median": 0.5, "75%": 0.75, "95%": 0.95}
MOST_PANELS = 24
SINGLE_COURSES = 3
LOG_ABOVE = 30  # the ratio of the points' peaks that a linear axis cannot show


def in_words(condition: Mapping[str, float], factors: Mapping[str, float]) -> str:
    words = [f"{name} = {value:g}" for name, value in condition.items()]
    return ", ".join(words + [f"{name} × {factor:g}" for name, factor in factors.items()])


@dataclass(frozen=True, repr=False, eq=False)
class Bands(Finding):
    """The time courses of uniform viable points, and their quantiles."""

    title = "Time courses"
    variables: list[str]
    conditions: list[str]
    """Each experiment unchanged, and then under the change if there is one."""
    times: np.ndarray
    points: np.ndarray
    courses: np.ndarray
    """Conditions × points × times × variables; NaN where the solver failed or a variable is not followed."""
    followed: dict[str, list[str]] = field(default_factory=dict)
    """The variables of each experiment, if the study has several."""
    left_out: int = 0
    """How many more experiments it has."""
    measurements: pd.DataFrame | None = None

    @property
    def is_sample(self) -> bool:
        """Whether these are the few courses that every run gets."""
        return self.settings["name"] == "courses" and not self.settings.get("posterior")

    @property
    def _kind(self) -> str:
        return "posterior samples" if self.settings.get("posterior") else "viable points"

    @property
    def change(self) -> str:
        """The changed condition in words; empty without one."""
        return in_words(self.settings["condition"], self.settings["factors"])

    @cached_property
    def failed(self) -> np.ndarray:
        """At how many points the simulation failed in each condition."""
        return np.isnan(self.courses).all(axis=(2, 3)).sum(axis=1)

    @cached_property
    def quantiles(self) -> np.ndarray:
        """Conditions × the five `LEVELS` × times × variables, over the points that could be simulated."""
        quantiles = np.full((len(self.conditions), len(LEVELS), *self.courses.shape[2:]), np.nan)
        for row, column in self._pairs:
            courses = self.courses[row, :, :, column]
            if len(solved := courses[~np.isnan(courses).all(axis=1)]):
                with warnings.catch_warnings(action="ignore"):  # a ratio may be 0/0 at the start
                    quantile = np.nanquantile if np.isnan(solved).any() else np.quantile
                    quantiles[row, :, :, column] = quantile(solved, [*LEVELS.values()], axis=0)
        return quantiles

    @cached_property
    def _pairs(self) -> list[tuple[int, int]]:
        """The indices of each condition, and of each variable that is followed in it."""
        followed = [*self.followed.values()] or [self.variables]
        return [
            (row, self.variables.index(name))
            for row in range(len(self.conditions))
            for name in followed[row * len(followed) // len(self.conditions)]
        ]

    @property
    def table(self) -> pd.DataFrame:
        """The bands, with one row for each condition, variable and time."""
        rows, columns = np.repeat(self._pairs, len(self.times), axis=0).T
        moments = np.arange(len(rows)) % len(self.times)
        keys = {"condition": np.array(self.conditions)[rows], "variable": np.array(self.variables)[columns]}
        levels = dict(zip(LEVELS, self.quantiles[rows, :, moments, columns].T, strict=True))
        failed = {"failed_points": self.failed[rows]} if self.failed.any() else {}
        return pd.DataFrame({**keys, "time": self.times[moments], **levels, **failed})

    @property
    def final(self) -> pd.DataFrame:
        """The bands at the last time."""
        return self.table.iloc[len(self.times) - 1 :: len(self.times)]

    def answer(self) -> str:
        column, count = self._pairs[0][1], len(self.followed)
        where = f" in {count} of the study's {count + self.left_out} experiments" * bool(count)
        first = f" in {self.conditions[0]}" * bool(count)
        ends = [self._end(row, column) for row in range(1 + bool(self.change))]
        failed = [f"{n:,} in '{name}'" for name, n in zip(self.conditions, self.failed, strict=True) if n]
        return (
            f"{listing(self.variables)} over {len(self.points):,} {self._kind}{where}{self._under}. At t = "
            f"{self.times[-1]:g} the median of {self.variables[column]}{first} "
            f"is {', against '.join(reversed(ends))}{' unchanged' * bool(self.change)}."
        ) + f" Of the {len(self.points):,} simulations, {listing(failed)} failed." * bool(failed)

    def _end(self, row: int, column: int) -> str:
        low, _, median, _, high = self.quantiles[row, :, -1, column]
        if np.isnan(median) or 2 * self.failed[row] >= len(
            self.points
        ):  # the failed ones could put it anywhere
            return "not known"
        among = f", among the {len(self.points) - self.failed[row]:,} that ran" * bool(self.failed[row])
        return f"{median:.3g} (90% band {low:.3g} to {high:.3g}{among})"

    @property
    def _under(self) -> str:
        return f", unchanged and with {self.change}" * bool(self.change)

    @property
    def warnings(self) -> list[str]:
        note = f"{self.failed.sum():,} simulations failed. The bands hold only for the points that ran."
        return [note] * bool(self.failed.any())

    def method(self) -> str:
        kind = self._kind.replace("viable", "uniform viable")
        return f"Bands are pointwise quantiles over {len(self.points):,} {kind}{self._under}."

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"final": self.final, "quantiles": self.table}

    def content(self) -> list[str | pd.DataFrame | Picture]:
        lines = (
            "Each colour is one viable point."
            if self.is_sample
            else "The thick line is the median. Thin lines are single points; oscillations that drift out of "
            "step show only in those."
        )
        dots = " Dots are measurements." * (self.measurements is not None and not self.measurements.empty)
        caption = f"The bands hold 50% and 90% of the {self._kind} at each time. {lines}{dots}"
        return [Picture(self.settings["name"], self.figure(), caption)]

    def section(self) -> Section:
        plain = self.title if self.is_sample else "Prediction bands"
        return replace(super().section(), title=f"Prediction: {self.change}" if self.change else plain)

    def summary(self) -> dict[str, Any]:
        bands: dict[str, Any] = {name: {} for name in self.conditions}
        for row, column in self._pairs:
            levels = dict(zip(LEVELS, self.quantiles[row, :, :, column], strict=True))
            bands[self.conditions[row]][self.variables[column]] = levels
        failed = dict(zip(self.conditions, self.failed.tolist(), strict=True))
        return self.summary_of("variables", "conditions", "times", bands=bands, failed_points=failed)

    def figure(self, ax: Axes | None = None, variables: Sequence[str] | None = None) -> Figure:
        """A panel for each experiment and variable: the 50% and 90% bands, and the median or a few points."""
        for name in set(variables or ()) - set(self.variables):
            raise UserError(f"'{name}' was not followed. {suggestion(name, self.variables)}")
        step, names = 1 + bool(self.change), variables or self.variables
        shown = [
            (row, column) for row, column in self._pairs if not row % step and self.variables[column] in names
        ]
        shown = sorted(shown, key=lambda pair: names.index(self.variables[pair[1]]))[:MOST_PANELS]
        across = 2 if len(shown) == 4 else min(len(shown), 3)
        down, top = -(-len(shown) // across), 0.35 + 0.3 * bool(self.change) + 0.15 * bool(self.followed)
        height = 0.6 + top + down * (2.1 if across == 3 else 2.7)
        spacing: dict[str, Any] = {"top": top, "hspace": 0.4 + 0.15 * bool(self.followed), "wspace": 0.3}
        figure, panels = style.panels(down, across, style.WIDTH, height, ax=ax, **spacing)
        for axes in panels[len(shown) :]:
            axes.remove()
        for axes, (row, column) in zip(panels, shown, strict=False):
            self._draw(axes, slice(row, row + step), column)
        for axes in panels[max(len(shown) - across, 0) : len(shown)]:
            axes.set_xlabel("time", size=style.FONT)
        if self.change:
            style.legend(ax or figure, ["unchanged", self.change])
        return figure

    def _draw(self, axes: Axes, rows: slice, column: int) -> None:
        courses, name = self.courses[rows, :, :, column], self.variables[column]
        label, shades = self.conditions[rows.start] * bool(self.followed), style.COLOURS
        for each, levels, colour in zip(courses, self.quantiles[rows, ..., column], shades, strict=False):
            shade = style.GREY if self.is_sample else colour
            axes.fill_between(self.times, levels[0], levels[4], color=shade, alpha=0.13, linewidth=0)
            axes.fill_between(self.times, levels[1], levels[3], color=shade, alpha=0.22, linewidth=0)
            if self.is_sample:
                for single, own in zip(each[:SINGLE_COURSES], shades, strict=False):
                    axes.plot(self.times, single, color=own, linewidth=1)
            else:
                axes.plot(self.times, each[:2].T, color=colour, linewidth=0.5, alpha=0.8)
                axes.plot(self.times, levels[2], color=colour, linewidth=1.8)
        if (data := self.measurements) is not None:
            data = data[(data["experiment"] == label) & (data["observable"] == name)]
            axes.plot(data["time"], data["measured"], "o", color=style.INK, markersize=2.5)
        peaks = np.fmax.reduce(courses, axis=2).ravel()
        if len(peaks := peaks[peaks > 0]) and np.nanmin(courses) > -1e-6 * peaks.max():
            least, most = np.quantile(peaks, [0.05, 0.95])
            if most > LOG_ABOVE * least:
                axes.set(yscale="log", ylim=(max(least / 30, most / 1e5), most * 2))
                style.plain_log_ticks(axes.yaxis)
        axes.set_xlim(0, self.times[-1])
        axes.locator_params("x", nbins=5)
        failed = f" ({self.failed[rows].sum():,} failed)" * bool(self.failed[rows].any())
        title = "\n".join(filter(None, [style.short(name) + failed, style.short(label, 36)]))
        axes.set_title(title, size=style.FONT + (not label), loc="left", y=1)
