"""The result of an exploration, and how it is put into words."""

from __future__ import annotations

import json
import math
from collections.abc import Container
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from viaspace.driver import Task
from viaspace.errors import command
from viaspace.exploration.contracts import Estimate
from viaspace.runs import RunResult
from viaspace.studies.box import Box
from viaspace.studies.constraints import Constraints
from viaspace.studies.points import points_table
from viaspace.studies.shape import Shape
from viaspace.studies.weights import effective_size

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from viaspace.reports import Section
    from viaspace.studies import Study

Ending = Literal["converged", "budget", "wall time", "nothing viable", "estimator ended"]
_PLAIN_FIELDS = (
    "name", "rule", "threshold", "settings", "ending", "log_fraction", "rel_error", "fraction_bound",
    "best_cost", "outcomes", "failed_share", "doubts", "remarks", "rule_shift",
)  # fmt: skip
_LATER_FIELDS = (
    "simulator", "agreement", "estimator", "log_lower_bound", "may_be_larger", "prior", "dispensable",
)  # fmt: skip


@dataclass(frozen=True, repr=False, eq=False)
class Exploration(RunResult):
    """A viable volume with its error. Points and volumes are on the parameters' scales."""

    name: str
    box: Box
    rule: str
    threshold: float
    settings: dict[str, Any]
    ending: Ending
    log_fraction: float
    """-inf if a full search found no viable point, NaN if the run ended before the first estimate."""
    rel_error: float
    fraction_bound: float
    """With no viable point: the share of the box that the region is below, with 95% confidence."""
    best_cost: float
    best_point: np.ndarray
    outcomes: dict[str, int]
    """How many evaluations ended in each way."""
    failed_share: float
    """Failed evaluations for each viable one, while the volume was measured."""
    doubts: list[str]
    points: pd.DataFrame
    """Distinct, uniform viable points, on the parameters' scales: log10 where the scale is "log"."""
    weighted_points: np.ndarray
    weights: np.ndarray
    history: pd.DataFrame
    folder: Path | None = None
    task: Task | None = field(default=None)
    """The cost, while the result has not been through a run folder."""
    study: Study | None = None
    """Likewise the study, if there is one."""
    estimate: Estimate | None = None
    """Likewise the estimator's last word."""
    cost_tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """What the cost has to show, such as `fit`: the best fit beside the data."""
    remarks: list[str] = field(default_factory=list)
    """The cost's own warnings."""
    rule_shift: dict[str, Any] | None = None
    """How far the volume moves under a stricter rule, if that was checked."""
    costs: np.ndarray | None = None
    """The cost of each of `points`, unless the run did not store them."""
    fixed: dict[str, float] = field(default_factory=dict)
    """The values that the study put in place of the model's own."""
    stored_sections: str | None = None
    """The cost's part of the report, as a run folder holds it."""
    simulator: str | None = None
    """The simulator that served the cost, if it has a model."""
    agreement: dict[str, Any] | None = None
    """The verdicts that libRoadRunner `checked`, those `differing`, and the volume's `shift`."""
    estimator: str | None = None
    """The one that measured the volume."""
    log_lower_bound: float | None = None
    """The estimator's bound on `log_fraction`, which holds even where its error is in doubt."""
    may_be_larger: bool = False
    """Whether the estimate was still rising or in doubt, so that its error gives no upper bound."""
    prior: dict[str, float] | None = None
    """With priors: the `log_fraction` of their probability that is viable, and its `rel_error`."""
    dispensable: dict[str, Any] | None = None
    """The `reactions`, each with the share of viable points that work without it, and a `sentence`."""

    @cached_property
    def values(self) -> pd.DataFrame:
        """The same points as plain values, as the model takes them, and each one's `cost`."""
        table = points_table(self.box, self.points.to_numpy(), plain=True, fixed=self.fixed)
        table[_unused("cost", self.box.names)] = np.nan if self.costs is None else self.costs
        return table

    @property
    def fraction(self) -> float:
        """The viable share of the box; with priors, the prior probability of being viable."""
        return math.exp(self.prior["log_fraction"] if self.prior else self.log_fraction)

    @property
    def fraction_error(self) -> float:
        return (
            self.fraction * (self.prior["rel_error"] if self.prior else self.rel_error)
            if self.fraction
            else 0.0
        )

    @property
    def volume(self) -> float:
        return float(np.exp(self.log_fraction + self.box.log_volume))

    @property
    def volume_error(self) -> float:
        """One standard error."""
        return self.volume * self.rel_error if self.volume else 0.0

    @property
    def volume_bound(self) -> float:
        return self.fraction_bound * float(np.exp(self.box.log_volume))

    @property
    def fraction_bounds(self) -> tuple[float | None, float | None]:
        """What the fraction lies between with about 95% confidence; None for an open end."""
        if not math.isfinite(self.log_fraction):
            return (0.0, self.fraction_bound) if self.fraction_bound > 0 else (None, None)
        low, high = self.log_fraction - 2 * self.rel_error, self.log_fraction + 2 * self.rel_error
        if self.ending == "converged" or not self.may_be_larger:
            return math.exp(low), math.exp(min(high, 0))
        own = -math.inf if self.log_lower_bound is None else self.log_lower_bound
        return math.exp(own if self.doubts and own > -math.inf else max(own, low)), None

    @property
    def volume_low(self) -> float | None:
        return self._as_volume(self.fraction_bounds[0])

    @property
    def volume_high(self) -> float | None:
        return self._as_volume(self.fraction_bounds[1])

    def _as_volume(self, fraction: float | None) -> float | None:
        return fraction and float(np.exp(math.log(fraction) + self.box.log_volume))

    @property
    def evaluations(self) -> int:
        """Every call of the cost."""
        return sum(self.outcomes.values())

    @property
    def failures(self) -> int:
        """Solver failures, time-outs and crashes. They count as not viable."""
        return self.evaluations - self.outcomes["ok"]

    @cached_property
    def shape(self) -> Shape:
        """The weighted points, with their quantiles and principal axes."""
        return Shape(self.box, self.weighted_points, self.weights / self.weights.sum())

    @cached_property
    def constraints(self) -> Constraints:
        """The `ranking` of the parameters that matter, and the `trade_offs` between pairs."""
        return Constraints(self.shape)

    def _what_matters(self) -> list[str]:
        reactions = [self.dispensable["sentence"]] if self.dispensable else []
        return [*self.constraints.sentences(), *reactions] if len(self.weights) else []

    def _what_matters_tables(self) -> dict[str, pd.DataFrame]:
        if not len(self.weights):
            return {}
        tables = {"ranking": self.constraints.ranking, "trade_offs": self.constraints.trade_offs}
        return tables | (
            {"reactions": pd.DataFrame(self.dispensable["reactions"])} if self.dispensable else {}
        )

    @property
    def effective_points(self) -> float:
        return effective_size(self.weights)

    @property
    def warnings(self) -> list[str]:
        notes = [*self.doubts, *self.remarks]
        reached = math.isfinite(self.log_fraction)
        before = f"a trustworthy error of {self.settings['rel_error']:.1%}" if reached else "it had a volume"
        run = self.folder or "RUN"
        more_budget = command("resume", run, "--set", "explore.budget=N")
        more_time = command("resume", run, "--set", "explore.timeout=SECONDS")
        if self.ending == "budget":
            notes.insert(
                0,
                f"The run ended on its budget of {self.settings['budget']:,} evaluations, before {before}. "
                f"Raise explore.budget; {more_budget} goes on from here.",
            )
        if self.ending == "wall time":
            notes.insert(
                0,
                f"The run ended on its wall time of {self.settings['wall_time']:,g} s, before it was "
                f"finished. {command('resume', run)} goes on from here for as long again.",
            )
        if self.ending == "estimator ended":
            notes.insert(0, "The estimator stopped before it reached the wanted error.")
        if len(self.points) < (self.settings.get("points") or 0) and self.log_fraction > -math.inf:
            notes.append(f"Only {len(self.points):,} uniform points could be drawn within the budget.")
        if self.failed_share > self.rel_error:
            notes.append(
                f"Failed evaluations count as not viable. Had they been viable, the volume could be about "
                f"{self.failed_share:.0%} larger. See the [simulation] settings and explore.timeout."
            )
        if self.outcomes["time_out"]:
            notes.append(
                f"{self.outcomes['time_out']:,} evaluations passed the limit of "
                f"{self.settings['timeout']:g} s. {more_time} tries them again with a longer one."
            )
        return notes + self.shape.warnings

    def answer(self) -> str:
        """The result in a sentence, after the estimates if it fits data."""
        from viaspace.exploration.fit_section import estimates

        chance = f"Its probability under the priors is {self.fraction:.3g} ± {self.fraction_error:.2g}."
        return " ".join([*estimates(self.cost_tables), self._volume_in_words(), *[chance] * bool(self.prior)])

    def _volume_in_words(self) -> str:
        if math.isfinite(self.log_fraction) and self.ending != "converged":
            return (
                f"The viable volume of {self.name} is {_between(self.volume_low, self.volume_high)}, a "
                f"fraction {_between(*self.fraction_bounds)} of the box of its {self.box.dimension} "
                f"parameters. The run has not converged; its last estimate was {self.volume:.3g}."
            )
        if math.isfinite(self.log_fraction):
            return (
                f"The viable volume of {self.name} is {self.volume:.4g} ± {self.volume_error:.2g} "
                f"({self.rel_error:.1%}, one standard error), a fraction {math.exp(self.log_fraction):.3g} "
                f"of the box of its {self.box.dimension} parameters."
            )
        if self.best_cost < self.threshold:
            return f"{self.name} has viable points, but the run ended before their volume was measured."
        if self.ending in ("budget", "wall time") and not self.fraction_bound > 0:
            return (
                f"No viable point of {self.name} was found before the {self.ending} ended, so there is no "
                f"volume yet. The best cost was {self.best_cost:.4g}, against a threshold of "
                f"{self.threshold:g}."
            )
        bound = (
            f" With 95% confidence the volume is below {self.volume_bound:.2g}, "
            f"a fraction {self.fraction_bound:.2g} of the box."
        )
        return (
            f"No viable point of {self.name} was found.{bound if self.fraction_bound > 0 else ''} "
            f"The best cost was {self.best_cost:.4g}, against a threshold of {self.threshold:g}. "
            "Widen the ranges, loosen the cost, or give a start."
        )

    def describe(self) -> str:
        failed = ", ".join(
            f"{n:,} {way.replace('_', ' ')}" for way, n in self.outcomes.items() if n and way != "ok"
        )
        lines = [
            self.answer(),
            f"Viable means that {self.rule}.",
            *([self.rule_shift["sentence"]] if self.rule_shift else []),
            *self._what_matters(),
            f"{self.evaluations:,} evaluations, {self.failures:,} failed{f' ({failed})' if failed else ''}; "
            f"{len(self.points):,} uniform viable points.",
            *self._simulator_lines(),
            *(f"Warning: {warning}" for warning in self.warnings),
        ]
        return "\n".join(lines + [f"Run folder: {self.folder}"] * (self.folder is not None))

    def _simulator_lines(self) -> list[str]:
        if self.agreement is None:
            return ["It ran on libRoadRunner."] * (self.simulator == "roadrunner")
        checked, differing = self.agreement["checked"], self.agreement["differing"]
        return [
            f"It ran on the simulator '{self.simulator}', and libRoadRunner agreed at "
            f"{checked - differing:,} of the {checked:,} points that it checked."
        ]

    def figure(self, ax: Axes | None = None) -> Figure:
        """The distribution of each parameter over the viable region. `viaspace.figures` has the others."""
        from viaspace.figures import marginals
        from viaspace.reports import table_figure

        return marginals(self, ax=ax) if len(self.weights) else table_figure(self._best_table(), ax)

    def sections(self) -> list[Section]:
        """The rule, and what the cost has to show."""
        from viaspace.reports import Section

        content: list[str | pd.DataFrame] = [
            f"Viable means that {self.rule}. The run made {self.evaluations:,} evaluations, of which "
            f"{self.failures:,} failed, and drew {len(self.points):,} uniform viable points.",
            *self._simulator_lines(),
        ]
        if not len(self.weights):
            content += [f"The lowest cost was {self.best_cost:.4g}, here:", self._best_table()]
        return [Section("The rule", content), *self._cost_sections]

    def _best_table(self) -> pd.DataFrame:
        low, best, high = self.box.values_of([self.box.low, self.best_point, self.box.high])
        table = {"parameter": self.box.names, "lower_bound": low, "best_point": best, "upper_bound": high}
        return pd.DataFrame(table)

    @cached_property
    def _cost_sections(self) -> list[Section]:
        from viaspace.exploration.fit_section import fit_sections
        from viaspace.reports import sections_from_json

        if self.stored_sections is not None:
            return sections_from_json(self.stored_sections)
        if self.study is None:
            return fit_sections(self.cost_tables)
        return self.study.calibrated_cost.sections(self.study.setup, self.cost_tables)

    def _repr_html_(self) -> str:
        from viaspace.reports import Picture, Section, fragment

        answer = " ".join([self.answer(), *([self.rule_shift["sentence"]] if self.rule_shift else [])])
        sections = self.sections()
        if len(self.weights):
            picture = Picture("marginals", self.figure(), "Each parameter's viable values.")
            sections.insert(1, Section("", [*self._what_matters(), picture]))
        return fragment(answer, sections, self.warnings)

    def summary(self) -> dict[str, Any]:
        keys = (
            "name volume volume_error rel_error fraction fraction_error volume_bound fraction_bound "
            "best_cost threshold rule evaluations failures outcomes effective_points ending warnings "
            "folder rule_shift simulator agreement estimator volume_low volume_high"
        )
        extra = {
            "parameters": self.box.names,
            "uniform_points": len(self.points),
            "seed": self.settings["seed"],
            **dict.fromkeys(["ranking", "trade_offs", "reactions"]),
            **{name: table.to_dict("records") for name, table in self._what_matters_tables().items()},
        }
        return {key: getattr(self, key) for key in keys.split()} | extra

    def tables(self) -> dict[str, pd.DataFrame]:
        """`points`, `values`, the `ranking`, `trade_offs` and `reactions`, and those of the cost."""
        own = {"points": self.points, "values": self.values} | self._what_matters_tables()
        return own | {_unused(name, own): table for name, table in self.cost_tables.items()}

    @property
    def is_finished(self) -> bool:
        return self.ending != "wall time"

    def to_dataset(self) -> xr.Dataset:
        headline = {key: getattr(self, key) for key in ("volume", "volume_error", "fraction", "evaluations")}
        return self.dataset_with(headline)

    def dataset_with(self, headline: dict[str, Any]) -> xr.Dataset:
        import xarray as xr

        from viaspace.reports import sections_to_json

        facts = {name: getattr(self, name) for name in _PLAIN_FIELDS}
        facts |= {"parameters": self.box.table(), "sections": sections_to_json(self._cost_sections)}
        facts |= {name: getattr(self, name) for name in _LATER_FIELDS}
        facts["tables"] = {name: table.to_dict("list") for name, table in self.cost_tables.items()}
        return xr.Dataset(
            {
                "points": (("point", "parameter"), self.points.to_numpy()),
                "costs": ("point", self.values.iloc[:, -1].to_numpy()),
                "weighted_points": (("draw", "parameter"), self.weighted_points),
                "weights": ("draw", self.weights),
                "best_point": ("parameter", self.best_point),
                "history": (("round", "figure"), self.history.to_numpy()),
            },
            coords={"parameter": self.box.names, "figure": list(self.history.columns)},
            attrs={"facts": json.dumps(facts), **headline},
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, folder: Path, fixed: dict[str, float]) -> Exploration:
        facts = json.loads(dataset.attrs["facts"])
        box = Box.of_table(facts["parameters"])
        # What format 1 did not store at first:
        facts.setdefault("simulator", "roadrunner" if (folder / "model.xml").exists() else None)
        facts.setdefault("may_be_larger", bool(facts["doubts"]))
        return cls(
            **{name: facts[name] for name in (*_PLAIN_FIELDS, *_LATER_FIELDS) if name in facts},
            box=box,
            cost_tables={name: pd.DataFrame(columns) for name, columns in facts["tables"].items()},
            points=points_table(box, dataset["points"].values, fixed=fixed),
            costs=dataset["costs"].values if "costs" in dataset else None,
            fixed=fixed,
            stored_sections=facts.get("sections"),
            weighted_points=dataset["weighted_points"].values,
            weights=dataset["weights"].values,
            best_point=dataset["best_point"].values,
            history=pd.DataFrame(dataset["history"].values, columns=dataset["figure"].values.tolist()),
            folder=folder,
        )


def _between(low: float | None, high: float | None) -> str:
    return f"at least {low:.2g}" if high is None else f"between {low:.3g} and {high:.3g}"


def _unused(name: str, taken: Container[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name
