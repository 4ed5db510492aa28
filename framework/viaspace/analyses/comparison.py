"""Model structures ranked by the viable fraction of their boxes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viaspace.analyses.finding import Finding
from viaspace.analyses.region import stored_finding
from viaspace.analyses.rule_shift import RuleShift
from viaspace.analyses.shape import Geometry
from viaspace.errors import listing
from viaspace.exploration.result import Exploration
from viaspace.runs import RunFolder

if TYPE_CHECKING:
    from viaspace.reports import Picture

WIDER = 1.1
FURTHEST = 1.3  # the widest factor on the ranges that the faces say anything about
MOST_RANKS_SHOWN = 10
_MEASURED = (
    "log_fraction fraction fraction_error rel_error fraction_bound volume volume_error evaluations failures "
    "rule ending"
)


def facts_of(result: Exploration) -> dict[str, Any]:
    """What a comparison keeps of one exploration."""
    shift, measured = result.rule_shift or {}, bool(len(result.weights))
    if result.folder is not None and (later := stored_finding(RunFolder(result.folder), "rule", RuleShift)):
        shift = later.summary()
    geometry = Geometry.of(result) if measured else None
    return {key: getattr(result, key) for key in _MEASURED.split()} | {
        "ranges": {name: [*each.range, each.scale] for name, each in result.box.parameters.items()},
        "range_exponent": geometry.range_exponent if geometry else math.nan,
        "rule_shift": shift.get("shift", math.nan),
        "rule_shift_error": shift.get("error", math.nan),
        "warnings": [each for each in result.warnings if not geometry or each not in geometry.warnings],
    }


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
    """The facts of each, the largest fraction first."""
    folder: str | None = None

    @cached_property
    def _facts(self) -> pd.DataFrame:
        return pd.DataFrame(self.structures)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """The probability that each structure (row) has each rank (column), given the sampling errors."""
        return rank_probabilities(self._facts["log_fraction"].to_numpy(), self._facts["rel_error"].to_numpy())

    @property
    def table(self) -> pd.DataFrame:
        facts = self._facts
        table = facts[
            ["name", "fraction", "fraction_error", "rule_shift", "rule_shift_error", "fraction_bound"]
        ]
        table = table.assign(chance_of_first=self.probabilities[:, 0], evaluations=facts["evaluations"])
        table.insert(1, "parameters", facts["ranges"].map(len))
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
        return (
            f"{answer}, which is {first['fraction'] / others[0]['fraction']:.3g} times that of "
            f"'{others[0]['name']}'. It ranks first with a probability of "
            f"{'over 99.9%' if chance > 0.999 else f'{chance:.1%}'}."
        )

    def on_ranges(self) -> str:
        """How the ranking depends on the ranges."""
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
        if not second["fraction"] > 0:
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
        facts, notes = self._facts, []
        if facts["rule"].nunique() > 1:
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
        shifted = facts["fraction"] * (1 + facts["rule_shift"].fillna(0))
        if shifted.max() > shifted[0]:
            notes.append(f"Under the stricter rule, '{facts['name'][shifted.idxmax()]}' would rank first.")
        if len(
            open_cases := facts["name"][
                facts["fraction_bound"] > facts["fraction"].where(facts["fraction"] > 0).min()
            ]
        ):
            notes.append(
                f"No viable point was found for {listing(open_cases)}. They rank last, but their upper "
                "bounds do not rule out a region as large as a measured one."
            )
        return notes + [f"{each['name']}: {note}" for each in self.structures for note in each["warnings"]]

    def method(self) -> str:
        return (
            f"The viable region of each of {len(self.structures)} structures was explored with its own "
            "seed, and the structures were ranked by the viable fraction of their parameter boxes "
            "(Zamora-Sillero et al. 2011). Errors are one standard error. The probability of each rank "
            "treats the estimates as independent and log-normal, and covers sampling error only."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"ranking": self.table, "ranks": self.ranks, "ranges": self.range_dependence}

    def content(self) -> list[str | pd.DataFrame | Picture]:
        from viaspace.figures import ranking
        from viaspace.reports import Picture

        caption = (
            "Left: each viable fraction with two standard errors. A diamond is its value under a longer "
            "horizon and a tighter tolerance, and an arrow an upper bound. Right: the probability of each "
            "rank."
        )
        return [
            Picture("ranking", ranking(self), caption),
            self.table,
            self.ranks.iloc[:, : MOST_RANKS_SHOWN + 1],
            self.on_ranges(),
            self.range_dependence,
        ]

    def describe(self) -> str:
        return "\n".join([super().describe(), *[f"Run folder: {self.folder}"] * (self.folder is not None)])

    def summary(self) -> dict[str, Any]:
        structures = [
            each | {"rank": rank, "rank_probabilities": chances}
            for rank, (each, chances) in enumerate(zip(self.structures, self.probabilities, strict=True), 1)
        ]
        return self._summary("folder") | {"structures": structures}
