"""Model structures ranked by the viable fraction of their boxes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viaspace.analyses import Finding, Region
from viaspace.errors import UserError, listing
from viaspace.exploration import Exploration
from viaspace.plugins import build
from viaspace.runs import RunFolder
from viaspace.workflows import evidence

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from viaspace.reports import Page, Picture
    from viaspace.studies import Box, Study

WIDER = 1.1
FURTHEST = 1.3  # the widest factor on the ranges that the faces say anything about
MOST_RANKS_SHOWN, MOST_FITS_NAMED = 10, 4
MOST_DRAWN, MOST_RANKS_DRAWN = 30, 8
_MEASURED = (
    "log_fraction fraction fraction_error rel_error fraction_bound volume volume_error evaluations failures "
    "failed_share rule ending"
)


def facts_of(result: Exploration) -> dict[str, Any]:
    """What a comparison keeps of one exploration."""
    shift, shape = result.rule_shift or {}, result.shape
    if later := Region(result).stored("rule", build("analysis", "check-rule").finding_class()):
        shift = later.summary()
    return {key: getattr(result, key) for key in _MEASURED.split()} | {
        **(result.prior or {}),
        "ranges": ranges_of(result.box),
        "range_exponent": shape.range_exponent if len(shape.weights) and not result.prior else math.nan,
        "rule_shift": shift.get("shift", math.nan),
        "rule_shift_error": shift.get("error", math.nan),
        "warnings": [each for each in result.warnings if each not in shape.warnings],
    }


def failed_facts(study: Study, evaluations: int, reason: str) -> dict[str, Any]:
    """The same for a structure at which every simulation failed."""
    unknown = dict.fromkeys(
        [*_MEASURED.split(), "range_exponent", "rule_shift", "rule_shift_error"], math.nan
    )
    counts = {"evaluations": evaluations, "failures": evaluations, "ranges": ranges_of(study.box)}
    return unknown | counts | {"rule": "", "ending": "failed", "warnings": [reason]}


def ranges_of(box: Box) -> dict[str, list[Any]]:
    return {name: [*each.range, each.scale] for name, each in box.parameters.items()}


def rank_probabilities(log_fractions: np.ndarray, rel_errors: np.ndarray) -> np.ndarray:
    """Structures × ranks, if each estimate is log-normal. Those with no viable point share the last ranks."""
    count, rng = len(log_fractions), np.random.default_rng(0)
    measured, empty = np.flatnonzero(np.isfinite(log_fractions)), np.flatnonzero(log_fractions == -np.inf)
    table = np.zeros((count, count))
    table[np.isnan(log_fractions)] = np.nan
    draws = int(np.clip(5e6 // count, 2000, 200_000))
    noisy = log_fractions[measured] + rel_errors[measured] * rng.normal(size=(draws, len(measured)))
    for rank, holders in enumerate(np.argsort(-noisy, axis=1).T):
        table[measured, rank] = np.bincount(holders, minlength=len(measured)) / draws
    table[empty, len(measured) : len(measured) + len(empty)] = 1 / max(len(empty), 1)
    return table


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Finding):
    """The viable fraction is the probability that a structure works with parameters drawn from its ranges."""

    title = "Ranking"
    structures: list[dict[str, Any]]
    """The facts of each, the best first: by its evidence if all fit the same data, else by its fraction."""
    folder: str | None = None

    @cached_property
    def _facts(self) -> pd.DataFrame:
        facts = pd.DataFrame(self.structures)
        fits = [each.get("fits", []) for each in self.structures]
        facts["best_fit"] = [sum(fit["value"] for fit in own) if own else math.nan for own in fits]
        facts["above_reference"] = facts["best_fit"] - [sum(fit["reference"] for fit in own) for own in fits]
        facts["misses_data"] = [
            any(f["value"] >= f["reference"] + f["threshold"] for f in own) for own in fits
        ]
        # The fraction, had every failed evaluation been viable.
        measured = facts["fraction"] * (1 + facts.get("failed_share", 0))
        facts["most"] = measured.where(facts["fraction"] > 0, facts["failures"] / facts["evaluations"])
        return facts

    @property
    def _has_evidence(self) -> bool:
        return "probability" in self.structures[0]

    def structure_runs(self) -> list[str]:
        """The run folders of the structures that have points to predict from, the best first."""
        key = "posterior" if self._has_evidence else "run"
        if not (runs := [each[key] for each in self.structures if each.get(key)]):
            raise UserError("This comparison kept no runs of its structures. Compare them again with out=.")
        return [str(Path(self.folder or "", each)) for each in runs]

    @cached_property
    def probabilities(self) -> np.ndarray:
        """The probability that each structure (row) has each rank (column), given the sampling errors."""
        if self._has_evidence:
            return rank_probabilities(*self._facts[evidence.COLUMNS[:2]].to_numpy().T)
        return rank_probabilities(self._facts["log_fraction"].to_numpy(), self._facts["rel_error"].to_numpy())

    @property
    def table(self) -> pd.DataFrame:
        """The ranking. A fit to data is twice the negative log-likelihood, so lower is better."""
        facts = self._facts.assign(parameters=self._facts["ranges"].map(len))
        fraction, fit = ["fraction", "fraction_error"], ["best_fit", "above_reference"]
        if self._has_evidence:
            return facts[["name", "parameters", *evidence.COLUMNS, *fit, *fraction]]
        table = facts[
            ["name", "parameters", *fraction, *fit, "rule_shift", "rule_shift_error", "fraction_bound"]
        ]
        table = table.assign(chance_of_first=self.probabilities[:, 0], evaluations=facts["evaluations"])
        if self.failures:
            table["failures"] = facts["failures"]
        return table.dropna(axis=1, how="all")

    @property
    def ranks(self) -> pd.DataFrame:
        ranks = pd.DataFrame(
            self.probabilities, columns=[f"rank {n + 1}" for n in range(len(self.structures))]
        )
        return pd.concat([self._facts["name"], ranks], axis=1)

    @property
    def range_dependence(self) -> pd.DataFrame:
        """The fraction if every range were wider or narrower, extrapolated from the density at the faces."""
        facts = self._facts
        table = facts[["name", "volume", "volume_error", "range_exponent"]].copy()
        for factor in (2 - WIDER, 1, WIDER):
            table[f"fraction at {factor:.2g} × the ranges"] = (
                facts["fraction"] * factor ** facts["range_exponent"]
            )
        return table

    def answer(self) -> str:
        facts, sentences = self._facts, [self._ranking()]
        if len(doubtful := self._doubtful):
            sentences.append(
                f"The simulation failed so often for {listing(doubtful)} that the order is not known."
            )
        if len(fitted := facts.dropna(subset="best_fit")):
            fits = [f"{row.best_fit:.1f} for '{row.name}'" for row in fitted.itertuples()]
            sentences.append(
                f"Twice the negative log-likelihood of the best fit is {listing(fits, MOST_FITS_NAMED)}."
            )
        return " ".join(sentences)

    @cached_property
    def _doubtful(self) -> list[str]:
        """The structures that would rank first if their failed evaluations were viable."""
        facts = self._facts
        if self._has_evidence:
            return [f"'{name}'" for name in facts["name"][facts["ending"] == "failed"]]
        is_first = (facts.index == 0) & (facts["fraction"] > 0)
        lead = np.nan_to_num(facts["fraction"][0])
        would_lead = (
            facts["most"] > np.maximum(lead, (facts["fraction"] + facts["fraction_error"]).fillna(0))
        ) & ~is_first
        return [f"'{name}'" for name in facts["name"][would_lead & ~facts["misses_data"]]]

    def _ranking(self) -> str:
        if self._has_evidence:
            return evidence.ranking(self.structures)
        first, *others = self.structures
        if not first["fraction"] > 0:
            return f"None of the {len(self.structures)} structures has a measured viable region."
        answer = (
            f"Of {len(self.structures)} structures, '{first['name']}' works in the largest fraction of its "
            f"box, {first['fraction']:.3g} ± {first['fraction_error']:.2g}"
        )
        if not (others and others[0]["fraction"] > 0):
            return f"{answer}; no other has a measured viable region."
        chance = self.probabilities[0, 0]
        sure = f" It ranks first with a probability of {'over 99.9%' if chance > 0.999 else f'{chance:.1%}'}."
        return (
            f"{answer}, which is {first['fraction'] / others[0]['fraction']:.3g} times that of "
            f"'{others[0]['name']}'.{sure * (not self._doubtful)}"
        )

    def on_ranges(self) -> str:
        """How the ranking depends on the ranges."""
        if self._has_evidence:
            return evidence.ON_RANGES
        general = (
            "Volumes of different dimension cannot be compared, but the viable fraction of each box can: it "
            "is the probability that the structure works when its parameters are drawn from their ranges. It "
            "depends on those ranges. Doubling the range of a parameter that is confined inside it halves "
            "the fraction; for one that does not matter, nothing changes; and where the region crowds "
            "against a bound, moving that bound outwards raises it. Widening every range a little, by a "
            "factor s, multiplies the fraction by about s to the power of the range exponent, which is "
            "estimated from the density at the faces of the box."
        )
        first, second = [*self.structures, {"fraction": 0}][:2]
        if not second["fraction"] > 0 or math.isnan(first["range_exponent"] + second["range_exponent"]):
            return general
        gap = first["log_fraction"] - second["log_fraction"]
        slope = second["range_exponent"] - first["range_exponent"]
        if gap >= math.log(FURTHEST) * abs(slope):
            turn = f"keep their order from {1 / FURTHEST:.2f} to {FURTHEST:g}"
        else:
            turn = f"change places at {math.exp(gap / slope):.2f}"
        return f"{general} On that estimate, the first two {turn} times these ranges."

    @property
    def warnings(self) -> list[str]:
        facts, notes = self._facts, evidence.doubts(self.structures)
        if len({each.get("comparable_rule", each["rule"]) for each in self.structures} - {""}) > 1:
            notes.append(
                "The structures were not held to the same rule, so their fractions may not be comparable."
            )
        ranges: dict[str, set[tuple[Any, ...]]] = {}
        for structure in self.structures:
            for name, each in structure["ranges"].items():
                ranges.setdefault(name, set()).add(tuple(each))
        if unequal := [name for name, seen in ranges.items() if len(seen) > 1]:
            notes.append(
                f"The range of {listing(unequal)} differs between structures, which alone moves a fraction."
            )
        own = [f"{each['name']}: {note}" for each in self.structures for note in each["warnings"]]
        if self._has_evidence:
            return notes + own
        shifted = facts["fraction"] * (1 + facts["rule_shift"].fillna(0))
        if shifted.max() > shifted[0]:
            notes.append(f"Under the stricter rule, '{facts['name'][shifted.idxmax()]}' would rank first.")
        smallest = facts["fraction"].where(facts["fraction"] > 0).min()
        if len(open_cases := facts["name"][(facts["fraction_bound"] > smallest) & ~facts["misses_data"]]):
            notes.append(
                f"No viable point was found for {listing(open_cases)}. They rank last, but their upper "
                "bounds do not rule out a region as large as a measured one."
            )
        return notes + own

    def method(self) -> str:
        if self._has_evidence:
            return evidence.METHOD
        return (
            f"The viable region of each of {len(self.structures)} structures was explored with its own "
            "seed, and the structures were ranked by the viable fraction of their parameter boxes "
            "(Zamora-Sillero et al. 2011). Errors are one standard error. The probability of each rank "
            "treats the estimates as independent and log-normal, and covers sampling error only."
        ) + " All fits to the same data were measured from one best fit, with one threshold." * bool(
            self._facts["best_fit"].notna().any()
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"ranking": self.table, "ranks": self.ranks, "ranges": self.range_dependence}

    def content(self) -> list[str | pd.DataFrame | Picture]:
        from viaspace.reports import Picture

        caption = (
            "Left: each viable fraction with two standard errors. A diamond is its value under a longer "
            "horizon and a tighter tolerance, and an arrow an upper bound. Right: the probability of each "
            "rank."
        )
        if self._has_evidence:
            caption = "Each structure's log evidence below the best, with two standard errors."
            return [Picture("ranking", self.figure(), caption), self.table, self.on_ranges()]
        return [
            Picture("ranking", self.figure(), caption),
            self.table,
            self.ranks.iloc[:, : MOST_RANKS_SHOWN + 1],
            self.on_ranges(),
            self.range_dependence,
        ]

    def describe(self) -> str:
        return "\n".join([super().describe(), *[f"Run folder: {self.folder}"] * (self.folder is not None)])

    def summary(self) -> dict[str, Any]:
        structures = [
            each
            | {"rank": rank, "rank_probabilities": chances}
            | ({"best_fit": fit} if "fits" in each else {})
            for rank, (each, chances, fit) in enumerate(
                zip(self.structures, self.probabilities, self._facts["best_fit"], strict=True), 1
            )
        ]
        return self.summary_of("folder", structures=structures)

    @property
    def is_finished(self) -> bool:
        return all(
            "wall time" not in (each["ending"], each.get("sampling_ending")) for each in self.structures
        )

    def page(self, folder: RunFolder) -> Page:
        from viaspace.reports import Page, Section, references, software

        runs = self._facts[["name", "rule", "failures", "run"]]
        runs = runs.rename(columns={"rule": "viable means that", "run": "its run folder and report"})
        simulated = [RunFolder(path.parent) for path in folder.path.glob("runs/*/model.xml")]
        methods = f"{self.method()} {software(folder, bool(simulated), simulated)}"
        sections = [
            Section(self.title, self.content()),
            Section("The structures", [runs]),
            Section("Methods", [methods, *references(methods)]),
        ]
        return Page("Comparison of model structures", self.answer(), sections, self.warnings)

    def figure(self, ax: Axes | None = None) -> Figure:
        """The best structures' viable fractions, and the probability of each rank."""
        from viaspace.figures import style

        facts = pd.DataFrame(self.structures[:MOST_DRAWN])
        if self._has_evidence:
            return evidence.figure(facts, ax)
        names, rows = style.distinct(facts["name"], 44), np.arange(len(facts))
        chances = self.probabilities[:MOST_DRAWN, :MOST_RANKS_DRAWN]
        margin, across = 0.3 + style.CHARACTER * max(map(len, names)), 0.42 * chances.shape[1]
        spacing: dict[str, Any] = {
            "width_ratios": [style.WIDTH - margin - across - 0.5, across],
            "wspace": 0.08,
        }
        figure, (left, right) = style.panels(
            1, 2, style.WIDTH, 0.9 + 0.34 * max(len(rows), 3), left=margin, ax=ax, **spacing
        )
        fraction, factor = facts["fraction"].where(facts["fraction"] > 0), np.exp(2 * facts["rel_error"])
        left.hlines(rows, fraction / factor, fraction * factor, color=style.COLOURS[0], linewidth=2)
        left.plot(fraction, rows, "o", color=style.COLOURS[0])
        left.plot(
            fraction * (1 + facts["rule_shift"]), rows + 0.22, "D", color=style.COLOURS[1], markersize=4
        )
        left.plot(facts["fraction_bound"], rows, "<", color=style.GREY)
        if (fraction > 0).any() or (facts["fraction_bound"] > 0).any():
            left.set_xscale("log")
            style.plain_log_ticks(left.xaxis)
        left.set(ylim=(len(rows) - 0.5, -0.5), yticks=rows, yticklabels=names)
        left.grid(axis="y", color=style.PALE)
        left.set_axisbelow(True)
        left.set_xlabel("viable fraction of the box", size=style.FONT)
        right.imshow(chances, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
        for row, rank in np.argwhere(chances >= 0.005):
            ink = "white" if chances[row, rank] > 0.55 else style.INK
            right.text(
                rank,
                row,
                f"{chances[row, rank]:.0%}",
                ha="center",
                va="center",
                size=style.FONT - 1,
                color=ink,
            )
        right.set(yticks=[], xticks=np.arange(chances.shape[1]), xticklabels=np.arange(chances.shape[1]) + 1)
        right.spines["left"].set_visible(False)
        right.set_xlabel("rank", size=style.FONT)
        return figure
