"""The ranked equations of every tested pair."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from viaspace.errors import UserError, command, listing
from viaspace.identification.candidate import JOINER, Candidate
from viaspace.identification.equations import Structure, Term
from viaspace.identification.grouping import RHYTHMIC
from viaspace.identification.identifier import Verdict
from viaspace.identification.integration import integrate
from viaspace.runs import RunResult
from viaspace.tables import Signals

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_OF_PAIRS = (
    "primary",
    "driver",
    "accepted",
    "consistent",
    "untestable_structures",
    "testable",
    "chance",
    "false_discovery",
)


@dataclass(frozen=True, repr=False)
class Identification(RunResult):
    """What `identify` found. `dataset` holds all of it, and is a run folder's result.nc."""

    dataset: xr.Dataset
    folder: Path | None = None

    @cached_property
    def about(self) -> dict[str, Any]:
        """The source, how it was read, the method, the structures, every signal's rhythm and the warnings."""
        return json.loads(self.dataset.attrs["about"])

    @property
    def warnings(self) -> list[str]:
        return self.about["warnings"]

    @cached_property
    def structures(self) -> list[Structure]:
        terms = [Term(**term) for term in self.about["terms"]]
        return [Structure(tuple(terms[i] for i in members)) for members in self.about["structures"]]

    @cached_property
    def signals(self) -> Signals:
        """The signals that were paired, as they were used."""
        data = self.dataset
        return Signals(
            data["signal"].values.tolist(),
            data["time"].values,
            data["measured"].values,
            self.about["reading"],
        )

    @property
    def rhythms(self) -> pd.DataFrame:
        """Every signal of the table, with its status and rhythm."""
        return pd.DataFrame(self.about["rhythms"])

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Each pair with its counts of equations, its false-discovery estimate and its best equation."""
        table = pd.DataFrame({name: self.dataset[name].values for name in _OF_PAIRS})
        table["screened_out"] = self._columns.get("screened_out", 0)
        best = [self._candidate(rows[0]) for rows in self._rows.values()]
        return table.assign(
            equation=[each.equation for each in best],
            verdict=[str(each.verdict) for each in best],
            score=[each.score for each in best],
        )

    @property
    def counts(self) -> pd.DataFrame:
        """Accepted equations for each driver (rows) and primary (columns); empty where not tested."""
        counts = self.pairs.pivot(index="driver", columns="primary", values="accepted")
        order = list(dict.fromkeys([*self.signals.names, *self.pairs["driver"]]))
        return counts.loc[[n for n in order if n in counts.index], [n for n in order if n in counts]].astype(
            "Int64"
        )

    def table(self) -> pd.DataFrame:
        """One row for each kept equation: the best of each pair, and all accepted ones."""
        return pd.DataFrame([self._candidate(row).row() for row in range(self.dataset.sizes["candidate"])])

    def tables(self) -> dict[str, pd.DataFrame]:
        candidates = self.table()
        return {
            "pairs": self.pairs,
            "accepted": candidates[candidates["verdict"] == str(Verdict.ACCEPTED)],
            "candidates": candidates,
            "counts": self.counts.rename_axis("driver \\ primary").reset_index(),
            "signals": self.rhythms,
        }

    def figure(self, ax: Axes | None = None) -> Figure:
        """Each signal folded onto one cycle, with its best equation's solution and the runner-up's."""
        from viaspace.identification.figures import MOST_PANELS, over_data

        signals, panels = self.signals, {}
        for best in self.best_of_each()[:MOST_PANELS]:
            period, cycle = self.cycle(best.primary)
            steps = np.arange(len(cycle)) * period / len(cycle)
            panels[f"{best.primary} ← {best.driver}"] = [
                ((signals.times - signals.times[0]) % period, signals.values[signals.index(best.primary)]),
                *((steps, self.solution(each)) for each in self.candidates(best.primary, best.drivers)[:2]),
            ]
        return over_data(panels, "time within the cycle", ax)

    def to_dataset(self) -> xr.Dataset:
        return self.dataset

    def best_of_each(self) -> list[Candidate]:
        """The best equation of each primary, the best of those first."""
        return sorted(map(self.best, self.pairs["primary"].unique()), key=lambda each: each.score)

    def candidates(self, primary: str, driver: str | Sequence[str]) -> list[Candidate]:
        """The equations of one pair, best first. Several drivers are a list, or joined by "&"."""
        if isinstance(driver, str):
            driver = (
                [driver] if driver in self.signals.names else [each.strip() for each in driver.split("&")]
            )
        x, drivers = self._name(primary), sorted(map(self._name, driver))
        pair = (x, tuple(drivers))
        if pair not in self._rows:
            pair = next((each for each in self._rows if each[0] == x and sorted(each[1]) == drivers), pair)
        if pair not in self._rows:
            raise UserError(
                f"'{JOINER.join(driver)}' was not tested as the driver of '{primary}'. "
                "Run `identify` on that pair."
            )
        return [self._candidate(row) for row in self._rows[pair]]

    def best(self, primary: str, among: list[str] | None = None) -> Candidate:
        """The best equation of a signal, over all its drivers or those `among` some."""
        return self.leaders(primary, among)[0]

    def leaders(self, primary: str, among: list[str] | None = None, each: int = 1) -> list[Candidate]:
        """The first equations of each pair of a signal, best first."""
        name = self._name(primary)
        firsts = [
            self._candidate(row)
            for (x, drivers), rows in self._rows.items()
            if x == name and (among is None or set(drivers) <= set(among))
            for row in rows[:each]
        ]
        if not firsts:
            raise UserError(f"'{name}' was not tested as a primary of these signals. Run `identify` on it.")
        return sorted(firsts, key=lambda one: (one.verdict >= Verdict.UNTESTABLE, one.score))

    def cycle(self, signal: str) -> tuple[float, np.ndarray]:
        """A signal's period, and its fit at even steps over one period from the table's first time."""
        i = self.signals.index(signal)
        return float(self.dataset["period"][i]), self.dataset["cycle"].values[i]

    def solution(self, candidate: Candidate) -> np.ndarray:
        """One cycle of an equation's solution under the fitted drivers, at the steps of `cycle`."""
        (period, fitted), (x0, *offsets) = self.cycle(candidate.primary), candidate.background
        cycles = (self.cycle(name)[1] for name in candidate.drivers)
        drivers = np.array(
            [np.maximum(y - y0, 0) if y0 else y for y, y0 in zip(cycles, offsets, strict=True)]
        )
        constants = [tuple(each) for each in candidate.values[:, 1:]]
        times, peak = np.linspace(0, period, len(fitted) + 1), int(fitted.argmax())
        follow = partial(integrate, candidate.structure, candidate.k, constants, drivers, period)

        def error(curve: np.ndarray) -> float:
            return np.nan_to_num(np.abs(curve - fitted).mean(), nan=np.inf)

        forward = follow(candidate.start - x0, times)[:-1] + x0
        if error(forward) < 0.05 * np.ptp(fitted):
            return forward
        # A solution that repels is followed backwards, and one that grows from almost nothing from its peak.
        backward = follow(candidate.start - x0, times[::-1])[:0:-1] + x0
        before, after = (follow(fitted[peak] - x0, each) + x0 for each in (times[peak::-1], times[peak:]))
        return min(forward, backward, np.r_[before[:0:-1], after[:-1]], key=error)

    def summary(self) -> dict[str, Any]:
        pairs = self.pairs[[*_OF_PAIRS, "screened_out"]].to_dict("records")
        for pair, ((_, drivers), rows) in zip(pairs, self._rows.items(), strict=True):
            pair["drivers"] = list(drivers)
            pair["period"] = self.cycle(pair["primary"])[0]
            pair["candidates"] = [self._candidate(row).summary() for row in rows]
        return {
            "pairs": pairs,
            "structures": len(self.structures),
            "left_out": {
                each["signal"]: each["status"] for each in self.about["rhythms"] if each["status"] != RHYTHMIC
            },
            **{key: self.about[key] for key in ("reading", "identifier", "enumerator", "seed", "warnings")},
            "folder": self.folder and str(self.folder),
        }

    def answer(self) -> str:
        periods = listing(f"{period:.5g}" for period in np.unique(self.dataset["period"]))
        accepted = self.pairs["accepted"]
        return (
            f"{(accepted > 0).sum()} of {len(accepted)} pairs have an accepted equation ({accepted.sum()} in "
            f"all), out of {len(self.structures)} structures. The period is {periods}."
        )

    def describe(self) -> str:
        lines = [self.answer(), f"Read as: {'; '.join(self.signals.notes)}.", ""]
        primaries = self.pairs["primary"].unique()
        for primary in primaries:
            best = self.best(primary)
            pair = self.pairs.set_index(["primary", "driver"]).loc[primary, best.driver]
            lines.append(f"{primary}, driven by {best.driver}: {assessment(pair)}")
            shown = self.candidates(primary, best.drivers)[: 5 if len(primaries) <= 2 else 1]
            for each in shown:
                lines.append(f"  {each.equation}")
                lines.append(f"      {each.verdict}, score {each.score:.3g}; {each.estimates}")
        lines += ["", "An equation that fits is no proof of an interaction."]
        lines += [f"Warning: {warning}" for warning in self.warnings]
        if self.folder:
            lines.append(
                f"Report: {self.folder / 'report.html'}. {command('export', self.folder)} writes SBML."
            )
        return "\n".join(lines)

    def _name(self, name: str) -> str:
        return self.signals.names[self.signals.index(name)]

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        return {str(name): array.values for name, array in self.dataset.items()}

    @cached_property
    def _drivers(self) -> list[tuple[str, ...]]:
        return [
            tuple(each) for each in self.about.get("drivers") or self._columns["driver"][:, None].tolist()
        ]

    @cached_property
    def _rows(self) -> dict[tuple[str, tuple[str, ...]], range]:
        """Each pair's rows among the candidates."""
        columns = self._columns
        edges = np.searchsorted(columns["of_pair"], np.arange(len(columns["primary"]) + 1))
        names = zip(columns["primary"].tolist(), self._drivers, strict=True)
        return {pair: range(edges[i], edges[i + 1]) for i, pair in enumerate(names)}

    def _candidate(self, row: int) -> Candidate:
        columns = self._columns
        structure, pair = self.structures[columns["structure"][row]], columns["of_pair"][row]
        verdict, drivers = Verdict(int(columns["verdict"][row])), self._drivers[pair]
        is_dropped = (columns["k"][row, : len(structure.terms)] == 0) & (verdict < Verdict.OUT_OF_RANGE)
        kept = np.flatnonzero(~is_dropped | is_dropped.all())

        def coefficients(suffix: str) -> np.ndarray:
            names = (name + suffix for name in ("k", "K", "further"))
            return np.column_stack([columns[name][row, kept] for name in names if name in columns])

        return Candidate(
            primary=str(columns["primary"][pair]),
            drivers=drivers,
            rank=int(columns["rank"][row]),
            structure=Structure(tuple(structure.terms[i] for i in kept)),
            equivalent_structures=tuple(self.structures[int(i)] for i in columns["twins"][row].split()),
            score=float(columns["score"][row]),
            verdict=verdict,
            p_value=float(columns["p_value"][row]),
            background=columns["background"][row, : 1 + len(drivers)],
            start=float(columns["start"][row]),
            values=coefficients(""),
            errors=coefficients("_error"),
        )


def assessment(pair: Any) -> str:
    """What one row of `Identification.pairs` says about its best equation."""
    count = f"{'at least ' * bool(pair.screened_out)}{pair.consistent} consistent, {pair.accepted} accepted"
    if pair.untestable_structures:
        count += f", {pair.untestable_structures} cannot be tested"
    if not pair.testable:
        return f"{count}; untestable, as the data cannot tell this driver from chance"
    return (
        count
        if np.isnan(pair.false_discovery)
        else f"{count}; false-discovery estimate {pair.false_discovery:.2g}"
    )
