"""The result of `fit`, and how it is put into words."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viaspace.analyses.finding import Finding
from viaspace.driver import Status
from viaspace.errors import command, listing
from viaspace.runs import RunFolder
from viaspace.studies import BestFit, Box, Calibration, Fitted, Study, points_table

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from viaspace.reports import Page, Section

FLAT = 0.01  # of the level's height: a profile that rises no more than this is flat
FEW_STARTS = 3
VERDICTS = {
    (True, True): "determined",
    (False, True): "only an upper limit",
    (True, False): "only a lower limit",
    (False, False): "not determined",
}
FLAT_VERDICT = "not determined: the profile is flat"


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Finding):
    """The best fit of a study, with each parameter's profile-likelihood interval."""

    title = "The parameters"
    name: str
    box: Box
    descents: pd.DataFrame
    """Each descent of the search, the best first: where it ended, how it began, and whether it converged."""
    ends: np.ndarray
    """Their points, on the parameters' scales."""
    recurrences: int
    """How many of them reached the best value."""
    is_complete: bool
    """Whether the search came to its end, and was not cut short."""
    best_fit: dict[str, Any]
    """The fields of its `BestFit`."""
    height: float
    """Of the intervals' level above the best fit, in twice the log-likelihood."""
    limits: np.ndarray
    """Parameters × the interval's ends, on their scales; infinite where open, and NaN without profiles."""
    profiles: pd.DataFrame
    """Each `parameter` held at a `value`, with the `rise` of twice the negative log-likelihood."""
    remarks: list[str]
    calibration: dict[str, Any]
    """The study keys that the search filled in."""
    cost_tables: dict[str, dict[str, list[Any]]]
    stored_sections: str | None = None
    folder: str | None = None
    study: Study | None = None
    """The study with its best fit, while the result has not been through a run folder."""

    @classmethod
    def of(cls, study: Study, found: Fitted, height: float, calibration: Calibration) -> Fit:
        box, cost, (best,) = study.box, found.cost, found.cost.best_fits(study.setup)
        remarks = cost.remarks(study.setup, box.values_of(found.points[0]))
        remarks = [each for each in remarks if "cut short" not in each]  # `warnings` has the remedy here
        limits, rows = np.full((box.dimension, 2), np.nan), []
        if found.profiles:
            points, costs, held, limits, is_settled = found.profiles
            rises = costs - 2 * found.descents["negative_log_likelihood"].iloc[0]
            for column, name in enumerate(box.names):
                # A walk may have met a higher valley where a later one got through.
                is_passed = (points[:, column] > limits[column, 0]) & (points[:, column] < limits[column, 1])
                own = (held == column) & np.isfinite(rises) & ~(is_passed & (rises > 1.01 * height))
                values = box.values_of([found.points[0], *points[own]])[:, column].tolist()
                rows += [(name, *each) for each in sorted(zip(values, [0.0, *rises[own]], strict=True))]
            if unsettled := [name for name, both in zip(box.names, is_settled, strict=True) if not all(both)]:
                remarks.append(f"The profile of {listing(unsettled)} did not settle, and may reach further.")
        return cls(
            name=study.name,
            box=box,
            descents=found.descents,
            ends=found.points,
            recurrences=found.recurrences,
            is_complete=found.is_complete,
            best_fit=best._asdict(),
            height=height,
            limits=limits,
            profiles=pd.DataFrame(rows, columns=["parameter", "value", "rise"]),
            remarks=remarks,
            calibration={"cost.best": cost.table()["best"]},
            cost_tables={name: each.to_dict("list") for name, each in cost.tables(study.setup).items()},
            study=study,
            settings={"seed": calibration.seed, "confidence": math.erf(math.sqrt(height / 2))},
            evaluations=int(calibration.counts.sum()),
            failures=int(calibration.counts.sum() - calibration.counts[Status.OK]),
            fixed=dict(study.setup.fixed),
        )

    @property
    def negative_log_likelihood(self) -> float:
        return float(self.descents["negative_log_likelihood"].iloc[0])

    @property
    def values(self) -> pd.Series:
        """The best fit in plain values, as `simulate` takes them."""
        return points_table(self.box, self.ends[:1], plain=True, fixed=self.fixed).iloc[0]

    @property
    def aic(self) -> float:
        return BestFit(**self.best_fit).aic

    @property
    def bic(self) -> float:
        return BestFit(**self.best_fit).bic

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each parameter's best value and, with profiles, its interval and verdict. An open end is NaN."""
        table = pd.DataFrame({"parameter": self.box.names, "value": self.values.to_numpy()})
        if self.profiles.empty:
            return table
        low, high = self.box.values_of(np.where(np.isfinite(self.limits), self.limits, np.nan).T)
        return table.assign(low=low, high=high, verdict=list(map(self._verdict, range(len(table)))))

    def _verdict(self, column: int) -> str:
        """A profile with a flat floor has ends all the same where the other parameters meet their bounds."""
        own = self.profiles[self.profiles["parameter"] == self.box.names[column]]
        (low, high), is_flat = self.limits[column], own["rise"].to_numpy() < FLAT * self.height
        places = np.log10(own["value"]) if self.box.is_log[column] else own["value"]
        floor = np.diff(places)[is_flat[1:] & is_flat[:-1]].sum()
        if floor > (high - low) / 2 or (is_flat.all() and np.isinf([low, high]).all()):
            return FLAT_VERDICT
        return VERDICTS[bool(low > -np.inf), bool(high < np.inf)]

    def answer(self) -> str:
        answer = (
            f"The best fit of {self.name} has the negative log-likelihood "
            f"{self.negative_log_likelihood:.6g}, which {self.recurrences:,} of {len(self.descents):,} "
            "descents reached."
        )
        if self.profiles.empty:
            return answer
        return (
            f"{answer} At {self._level} confidence, the data determine "
            f"{(self.table['verdict'] == 'determined').sum()} of its {self.box.dimension} parameters."
        )

    @property
    def _level(self) -> str:
        return f"{100 * self.settings['confidence']:.4g}%"

    @property
    def _is_rugged(self) -> bool:
        return bool((self.descents["start"][: self.recurrences] == "random").sum() < FEW_STARTS)

    @property
    def warnings(self) -> list[str]:
        notes, widths = [], self.box.high - self.box.low
        if not self.is_complete:
            longer = command("resume", self.folder or "RUN", "--set", "cost.effort=MINUTES")
            notes.append(f"The search used up its effort, so a better fit may exist. {longer} goes on.")
        elif self._is_rugged:
            notes.append(
                "Hardly any random start reached the best value, so the likelihood has many optima, and a "
                "better one may exist. See whether other seeds agree."
            )
        gaps = np.minimum(self.ends[0] - self.box.low, self.box.high - self.ends[0]) / widths
        is_pressed = (gaps < 1e-4) & ~np.isinf(self.limits).all(axis=1)
        if names := np.array(self.box.names)[is_pressed].tolist():
            notes.append(f"The best fit lies on a bound of {listing(names)}. A wider range may fit better.")
        return notes + self.remarks

    def method(self) -> str:
        profiles = (
            f" Intervals hold the values at which the profile likelihood (Raue et al. 2009) is within "
            f"{self.height / 2:.3g} of its maximum, in logarithms, for {self._level} confidence."
        )
        return (
            f"The likelihood of {self.best_fit['measurements']:,} measurements was maximised over "
            f"{self.box.dimension} parameters by {len(self.descents):,} trust-region descents, from random "
            f"points and from mixtures of the best ends (seed {self.settings['seed']}, "
            f"{self.evaluations:,} evaluations)."
        ) + profiles * (not self.profiles.empty)

    def tables(self) -> dict[str, pd.DataFrame]:
        """`parameters`, `descents` with their plain values, `profiles`, and those of the cost."""
        ends = points_table(self.box, self.ends, plain=True, fixed=self.fixed)
        own = {"parameters": self.table, "descents": pd.concat([self.descents, ends], axis=1)}
        return own | ({} if self.profiles.empty else {"profiles": self.profiles}) | self._cost_tables

    @property
    def _cost_tables(self) -> dict[str, pd.DataFrame]:
        return {name: pd.DataFrame(columns) for name, columns in self.cost_tables.items()}

    def describe(self) -> str:
        table = self.table.to_string(index=False, na_rep="open", float_format="{:.4g}".format)
        lines = [self.answer(), "", table, "", *(f"Warning: {each}" for each in self.warnings)]
        return "\n".join(lines + [f"Run folder: {self.folder}"] * (self.folder is not None))

    def summary(self) -> dict[str, Any]:
        table = self.table.set_index("parameter").reindex(columns=["value", "low", "high", "verdict"])
        return self.summary_of(
            "name",
            "negative_log_likelihood",
            "aic",
            "bic",
            "recurrences",
            "is_complete",
            "folder",
            descents=len(self.descents),
            parameters=table.astype(object).where(table.notna(), None).to_dict("index"),
        )

    def figure(self, ax: Axes | None = None) -> Figure:
        """The profiles, or without them the waterfall."""
        from viaspace.inference.figures import profile_figure

        if self.profiles.empty:
            return self.waterfall(ax)
        return profile_figure(self.box, self.profiles, self.height, ax)

    def waterfall(self, ax: Axes | None = None) -> Figure:
        """How far above the best each descent ended."""
        from viaspace.inference.figures import waterfall_figure

        return waterfall_figure(self.descents, ax)

    def content(self) -> list[Any]:
        from viaspace.reports import Picture

        caption = (
            "Each parameter's profile: how much worse the best fit is that holds it at a value, in twice the "
            f"log-likelihood. The {self._level} interval lies below the dashed line; the dot is the best fit."
        )
        return [self.table, *([] if self.profiles.empty else [Picture("profiles", self.figure(), caption)])]

    def page(self, folder: RunFolder) -> Page:
        from viaspace.analyses.reading import stored_findings
        from viaspace.reports import Page, Picture, Section, references, software

        caption = (
            "Where each descent ended, the best first. A step is a local optimum that several reached. "
            "Pale ones were dropped on their way."
        )
        methods = f"{self.method()} {software(folder)}"
        sections = [
            Section(self.title, self.content()),
            *self._cost_sections,
            *(each.section() for each in stored_findings(folder).values()),
            Section("The search", [Picture("waterfall", self.waterfall(), caption)]),
            Section("Methods", [methods, *references(methods)]),
        ]
        return Page(f"Fit of {self.name}", self.answer(), sections, self.warnings)

    @cached_property
    def _cost_sections(self) -> list[Section]:
        from viaspace.reports import sections_from_json

        if self.study is None:
            return sections_from_json(self.stored_sections or "[]")
        return self.study.calibrated_cost.sections(self.study.setup, self._cost_tables)

    def to_dataset(self) -> xr.Dataset:
        from viaspace.reports import sections_to_json

        return Finding.to_dataset(
            replace(self, study=None, stored_sections=sections_to_json(self._cost_sections))
        )
