"""The result of a race: every structure ranked, the smallest that work, and what the best share."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from viaspace.analyses import Finding, Nodes
from viaspace.analyses.family import sizes_of
from viaspace.errors import command, listing
from viaspace.workflows.comparison import Comparison, ranges_of, rank_probabilities
from viaspace.workflows.racing.costs import MOST_COMPILED
from viaspace.workflows.racing.drawing import Tally
from viaspace.workflows.racing.motifs import (
    Explained,
    Motifs,
    enriched,
    explaining,
    links_and_loops,
    loops_among,
    removals,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from viaspace.analyses import Family
    from viaspace.analyses.parts import CompareSettings
    from viaspace.reports import Page, Picture
    from viaspace.runs import RunFolder
    from viaspace.studies import Box, Study
    from viaspace.workflows.racing.finals import Standings
    from viaspace.workflows.racing.heats import Heats

RANKS, RIVALS = 10, 200  # the ranks whose probabilities are given, and the structures that may take them
STRICTER = 0.995  # gives 95% confidence after draws that went on until the answer looked clear
DRAWN, LISTED = 10, 20
BEST_SHARE, FEWEST_BEST = 0.1, 10  # of the family: the most and the fewest in which motifs are looked for
OF_A_RUN = ("range_exponent", "rule_shift", "rule_shift_error", "run")


@dataclass(frozen=True, repr=False, eq=False)
class Race(Finding):
    """A large comparison. Its arrays and `names` have one entry for each structure, the best first."""

    title = "Ranking"
    names: list[str]
    fractions: np.ndarray
    rel_errors: np.ndarray
    is_measured: np.ndarray
    """The others were dropped. They have a rough fraction or 0, and a bound."""
    tally: np.ndarray
    """How many uniform draws each had, with its hits and its failures."""
    effort: np.ndarray
    """The evaluations and failures of each."""
    choices: np.ndarray
    elements: list[str]
    nodes: dict[str, Any] | None
    box: Box
    varied: np.ndarray
    runs: list[dict[str, Any]]
    """The facts of those that have a run, with their `rank`."""
    rule: str
    best_cost: float
    threshold: float
    simulator: str
    agreement: dict[str, float] | None
    is_one_model: bool
    unranked: list[str]
    """Those that work at the model's own values, but in too small a region for the race to find."""
    folder: str | None = None

    @classmethod
    def of(
        cls,
        study: Study,
        family: Family,
        settings: CompareSettings,
        heats: Heats,
        standings: Standings,
        runs: Mapping[int, dict[str, Any]],
        folder: RunFolder | None,
    ) -> Self:
        order, effort = standings.order, heats.effort.copy()
        for index, facts in runs.items():
            effort[:, index] += facts["evaluations"], facts["failures"]
        checked, differing, shift = heats.agreement.tolist()
        ranks, starts = order.argsort() + 1, np.unique(heats.starts[:, 0]).astype(int)
        return cls(
            names=[family.names[index] for index in order],
            fractions=standings.fractions[order],
            rel_errors=standings.rel_errors[order],
            is_measured=standings.is_measured[order],
            tally=(heats.survey + heats.fresh)[:, order],
            effort=effort[:, order],
            choices=family.choices[order],
            elements=family.elements,
            nodes=family.nodes._asdict() if family.nodes else None,
            box=study.box,
            varied=family.varied[order],
            runs=[runs[index] | {"rank": int(ranks[index])} for index in sorted(runs, key=ranks.item)],
            rule=study.calibrated_cost.rule(),
            best_cost=float(heats.lowest.min()),
            threshold=study.threshold,
            simulator=study.simulator_name,
            agreement={"checked": int(checked), "differing": int(differing), "shift": shift}
            if checked
            else None,
            is_one_model=family.switches is not None,
            unranked=[family.names[index] for index in starts if not standings.fractions[index]],
            folder=None if folder is None else str(folder.path),
            settings=settings.model_dump(include={"floor", "rel_error", "best"})
            | {"seed": study.table["explore"].get("seed", 0), "draws": int(heats.survey[0, 0])},
            evaluations=int(effort[0].sum()),
            failures=int(effort[1].sum()),
        )

    @cached_property
    def probabilities(self) -> np.ndarray:
        """The probability that each structure (row) has each of the first ranks, given the errors."""
        rivals = min(RIVALS, self._working)
        table = np.zeros((len(self.names), min(RANKS, len(self.names))))
        if rivals:
            chances = rank_probabilities(np.log(self.fractions[:rivals]), self.rel_errors[:rivals])
            table[:rivals, : min(rivals, RANKS)] = chances[:, :RANKS]
        return table

    @cached_property
    def table(self) -> pd.DataFrame:
        """The ranking. A dropped structure's `fraction_bound` holds with 95% confidence."""
        sizes = {"links" if self.nodes else "removed": self._sizes} if self.elements else {}
        columns = {
            "parameters": self.varied.sum(axis=1),
            "fraction": self.fractions,
            "fraction_error": self._errors,
            "fraction_bound": np.where(self.is_measured, np.nan, self._bounds),
            "chance_of_first": self.probabilities[:, 0],
            "evaluations": self.effort[0],
        }
        failures = {"failures": self.effort[1]} if self.failures else {}
        return pd.DataFrame({"name": self.names} | sizes | columns | failures)

    @property
    def ranks(self) -> pd.DataFrame:
        chances = self.probabilities[: min(RIVALS, self._working)]
        columns = {f"rank {rank}": each for rank, each in enumerate(chances.T, 1)}
        return pd.DataFrame({"name": self.names[: len(chances)]} | columns)

    @property
    def range_dependence(self) -> pd.DataFrame:
        """For the structures that have a run, from that run."""
        return Comparison(self.runs).range_dependence if self.runs else pd.DataFrame({"name": []})

    @property
    def smallest(self) -> pd.DataFrame:
        """The structures that work, from the fewest links or the most removed; the index is their row."""
        sizes = sizes_of(self.choices[: self._working], bool(self.nodes))
        rows = np.argsort(sizes, kind="stable")[: DRAWN * bool(self.elements)]
        return self.table.iloc[rows].loc[:, :"fraction_error"]

    @cached_property
    def motifs(self) -> pd.DataFrame:
        """The links and loops, or the kept and removed elements, that are enriched among the best."""
        return enriched(self._motifs, self._is_best)

    @cached_property
    def explanation(self) -> list[Explained]:
        """Motifs that together account for the best, each with how many of those left it accounts for."""
        loops = loops_among(self._motifs, Nodes(**self.nodes)) if self.nodes else None
        return explaining(self._motifs, self._is_best, loops)

    @cached_property
    def structures(self) -> list[dict[str, Any]]:
        """The facts of each. Only a measured one has its `ranges` and `rule`."""
        table, box, runs = self.table, self.box, {each["rank"]: each for each in self.runs}
        with np.errstate(divide="ignore", over="ignore"):
            logs = np.log(self.fractions)
            rel_errors = self._errors / np.where(self.fractions > 0, self.fractions, np.nan)
            volumes = np.exp(logs + self.varied @ np.log(box.high - box.low))
        if box.has_priors:  # a fraction is then a probability, and only a run has a volume
            volumes[:] = np.nan
        tally = Tally(*self.tally)
        facts = table.loc[:, :"fraction_bound"].assign(
            rank=table.index + 1,
            log_fraction=logs,
            rel_error=rel_errors,
            volume=volumes,
            volume_error=volumes * np.nan_to_num(rel_errors),
            evaluations=self.effort[0],
            failures=self.effort[1],
            failed_share=tally.failures / np.maximum(tally.hits, 1),
            ending=np.where(self.is_measured, "measured", "dropped"),
            rank_probabilities=self.probabilities.tolist(),
        )
        structures: list[Any] = facts.to_dict("records")
        ranges = [*ranges_of(box).items()]
        for each, is_measured, varied in zip(structures, self.is_measured, self.varied, strict=True):
            run = runs.get(each["rank"], {})
            each |= {key: run.get(key) for key in OF_A_RUN} | {"warnings": run.get("warnings", [])}
            each["ending"], each["rule"] = (
                run.get("ending", each["ending"]),
                self.rule if is_measured else None,
            )
            each["ranges"] = dict(ranges[n] for n in np.flatnonzero(varied)) if is_measured else None
        return structures

    @property
    def _errors(self) -> np.ndarray:
        """A dropped structure's rough fraction may lack whole parts, so two of its errors reach its bound."""
        own = np.nan_to_num(self.fractions * self.rel_errors)
        return np.where(self.is_measured, own, np.maximum(own, (self._bounds - self.fractions) / 2))

    @property
    def _bounds(self) -> np.ndarray:
        tally = Tally(*self.tally)
        return tally.bounds(np.where(tally.draws > self.settings["draws"], STRICTER, 0.95))

    @property
    def _working(self) -> int:
        return int(np.count_nonzero(self.fractions))

    @property
    def _reaching(self) -> int:
        return int(np.count_nonzero(self.fractions >= self.settings["floor"]))

    @property
    def _sizes(self) -> np.ndarray:
        return np.count_nonzero(self.choices, axis=1)

    @property
    def _noun(self) -> str:
        return "networks" if self.nodes else "structures"

    @cached_property
    def _is_best(self) -> np.ndarray:
        """Those that reach the floor or, if few do, those that work; but only the top of the family."""
        count = self._reaching if self._reaching >= FEWEST_BEST else self._working
        return np.arange(len(self.names)) < min(count, max(BEST_SHARE * len(self.names), FEWEST_BEST))

    @cached_property
    def _motifs(self) -> Motifs:
        if self.nodes:
            return links_and_loops(self.choices, Nodes(**self.nodes))
        return removals(self.choices, self.elements)

    def answer(self) -> str:
        count = f"{len(self.names):,} {self._noun}"
        if not self._working:
            return (
                f"None of the {count} has a measured viable region. With 95% confidence, the fraction of "
                f"any one is below {self._bounds.max():.2g}, and their mean is below "
                f"{Tally(*self.tally.sum(axis=1)).bounds():.2g}. The best cost was {self.best_cost:.4g}, "
                f"against a threshold of {self.threshold:g}. Widen the ranges, or loosen the cost."
            )
        chance = float(self.probabilities[0, 0])
        odds = "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"
        sentences = [
            f"Of {count}, '{self.names[0]}' works in the largest fraction of its box, {self._figure_of(0)}.",
            f"It ranks first with a probability of {odds}{', as many are nearly equal' * (chance < 0.1)}.",
            f"Viable points were found for {self._working:,}, of which {self._reaching:,} reached a fraction "
            f"of {self.settings['floor']:g}.",
        ]
        if self.elements:
            first = int(self.smallest.index[0])
            other = f"The smallest that works is '{self.names[first]}', at {self._figure_of(first)}."
            sentences.append(other if first else "No smaller one was found to work than the best.")
        return " ".join([*sentences, self._on_motifs()]).strip()

    def _figure_of(self, row: int) -> str:
        if not self.is_measured[row]:
            return f"roughly {self.fractions[row]:.1g}"
        return f"{self.fractions[row]:.3g} ± {self.fractions[row] * self.rel_errors[row]:.2g}"

    def _on_motifs(self) -> str:
        left, clauses = int(self._is_best.sum()), list[str]()
        for name, count, cases in self.explanation:
            which = f"of the other {left:,}" if clauses else f"Of the best {left:,}"
            clauses.append(f"{which}, {'all' if count == left else f'{count:,}'} have {name}")
            clauses[-1] += f" (such as {' or '.join(cases)})" * bool(cases)
            left -= count
        return "; ".join(clauses) + "." * bool(clauses)

    @property
    def warnings(self) -> list[str]:
        notes, tally = [], Tally(*self.tally)
        if (
            not self.is_one_model
            and len(self.names) > MOST_COMPILED
            and self._reaching < self.settings["best"]
        ):
            notes.append(
                f"Below the floor, only the {MOST_COMPILED} structures with the lowest costs were followed, "
                "as each has a model of its own. Set analyses.compare.race = false to explore them all."
            )
        if self.unranked and self._reaching < self.settings["best"]:
            named = listing([f"'{name}'" for name in self.unranked], 5)
            notes.append(
                f"These work at the model's own values, but the race did not reach their regions: {named}. "
                "Raise analyses.compare.best to give them runs."
            )
        # Sure to have failed more often than the leader works.
        fails = 1 - Tally(tally.draws, tally.draws - tally.failures, tally.failures).bounds(
            1 - 0.01 / len(self.names)
        )
        if len(doubtful := np.flatnonzero(fails > max(self.fractions[0], self.settings["floor"]))):
            named = listing([f"'{self.names[row]}'" for row in doubtful], 5)
            notes.append(
                "Failed simulations count as not viable. They were so frequent that the ranks of these "
                f"are not known: {named}."
            )
        return notes + [f"{each['name']}: {note}" for each in self.runs for note in each["warnings"]]

    def method(self) -> str:
        settings = self.settings
        return (
            f"Each of {len(self.names):,} {self._noun} had {settings['draws']:,} uniform draws. Subset "
            "simulation (Au and Beck 2001) then moved the best draws through the parameters and from one "
            "structure to the next, which gave rough viable fractions. Those that might reach a fraction of "
            f"{settings['floor']:g} were measured by fresh uniform draws, to a relative standard error of "
            f"{settings['rel_error']:.0%} or better, and the best were explored one by one "
            "(Zamora-Sillero et al. 2011). The bound of a dropped structure is the exact one-sided 95% limit "
            "from its own uniform draws. A motif is enriched if the best have it more often than the whole "
            "family, at a level of 1% over all the motifs that were tried."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        more = {"smallest": self.smallest, "motifs": self.motifs}
        return {"ranking": self.table, "ranks": self.ranks, "ranges": self.range_dependence} | more

    def describe(self) -> str:
        notes = [f"Warning: {each}" for each in self.warnings]
        lines = [super().describe()] if self._working else [self.answer(), *self._effort(), *notes]
        return "\n".join(lines + [f"Run folder: {self.folder}"] * (self.folder is not None))

    def _effort(self) -> list[str]:
        if not self.agreement:
            return super()._effort()
        checked, differing = self.agreement["checked"], self.agreement["differing"]
        agreed = f"libRoadRunner agreed at {checked - differing:,} of the {checked:,} points that it checked."
        return [*super()._effort(), f"It ran on the simulator '{self.simulator}', and {agreed}"]

    def summary(self) -> dict[str, Any]:
        explanation = [each._asdict() for each in self.explanation]
        more = {"smallest": self.smallest, "motifs": self.motifs, "explanation": explanation}
        return self.summary_of("folder", "rule", "simulator", "agreement", structures=self.structures, **more)

    @property
    def is_finished(self) -> bool:
        return all(each["ending"] != "wall time" for each in self.runs)

    def figure(self, ax: Axes | None = None) -> Figure:
        """The best networks, or the fractions of the best structures."""
        from viaspace.reports import table_figure
        from viaspace.workflows.racing import pictures

        if not self._working:
            return table_figure(self.table.head(DRAWN), ax)
        if self.nodes:
            return self._drawn(list(range(min(DRAWN, self._working))), ax=ax)
        top = slice(min(LISTED, self._working))
        shown = self.fractions[top], self.rel_errors[top], self.names[top], self.choices[top]
        return pictures.leaders(*shown, self.elements, ax)

    def _drawn(self, rows: list[int], titles: list[str] | None = None, ax: Axes | None = None) -> Figure:
        from viaspace.workflows.racing import pictures

        titles = titles or [self.names[row] for row in rows]
        captions = [
            f"{textwrap.fill(title, 28, break_on_hyphens=False)}\nrank {row + 1:,}: {self._figure_of(row)}"
            for row, title in zip(rows, titles, strict=True)
        ]
        return pictures.networks(self.choices[rows], Nodes(**self.nodes or {}), captions, ax)

    def content(self) -> list[str | pd.DataFrame | Picture]:
        from viaspace.reports import Picture, shortened_table

        if not self._working:
            return ["The structures that came closest:", *shortened_table(self.table, DRAWN, "ranking")]
        caption = (
            "The best networks, each with its viable fraction and one standard error. An arrow activates, a "
            "bar inhibits, and an output is dark."
            if self.nodes
            else "The best structures, with two standard errors. A cross marks what a structure lacks."
        )
        filled = self.table.loc[:, self.table.head(LISTED).notna().any()]
        return [Picture("best", self.figure(), caption), *shortened_table(filled, LISTED, "ranking")]

    def page(self, folder: RunFolder) -> Page:
        from viaspace.reports import Page, Section, references, software

        runs = pd.DataFrame(self.runs, columns=["rank", "name", "fraction", "fraction_error", "run"])
        methods = f"{self.method()} {software(folder)}"
        on_demand = command("structure", folder.path.name, "NAME", "--explore")
        sections = [
            Section(
                self.title, [" ".join([f"Viable means that {self.rule}.", *self._effort()]), *self.content()]
            ),
            *(Section(*each) for each in (self._findings() if self._working else ())),
            Section(
                "Runs of the best",
                [
                    "Each has its SBML, its study and its own report. The ranking pools a run's figure with "
                    f"the fresh draws before it. {on_demand} makes the run of any other.",
                    *[runs] * bool(self.runs),
                ],
            ),
            Section("Methods", [methods, *references(methods)]),
        ]
        return Page(f"Comparison of {len(self.names):,} {self._noun}", self.answer(), sections, self.warnings)

    def _findings(self) -> list[tuple[str, list[Any]]]:
        from viaspace.reports import Picture, shortened_table
        from viaspace.workflows.racing import pictures

        smallest: list[Any] = [self.smallest]
        shared: list[Any] = [self._on_motifs() or "Nothing is clearly enriched among the best."]
        if self.nodes:
            caption = "The networks with the fewest links among those with a viable point."
            smallest = [Picture("smallest", self._drawn(self.smallest.index.tolist()), caption)]
        if self.nodes and self.explanation:
            names, rows, left = [each.motif for each in self.explanation], [], self._is_best.copy()
            for has in map(self._motifs.__getitem__, names):
                rows.append(int(np.where(left & has, self._sizes, np.inf).argmin()))
                left &= ~has
            shared.append(
                Picture("motifs", self._drawn(rows, names), "The smallest of the best with each motif.")
            )
        working = slice(self._working)
        field = pictures.field(self.fractions[working], self.is_measured[working], self.settings["floor"])
        caption = (
            f"The {self._working:,} with a viable point. A dropped one has only a rough fraction, and "
            f"ranking.csv gives its upper bound. It lists the other {len(self.names) - self._working:,} too."
        )
        table = shortened_table(self.motifs, LISTED, "motifs") * bool(len(self.motifs))
        return [
            *[("The smallest that work", smallest), ("What the best share", shared + table)]
            * bool(self.elements),
            ("The whole field", [Picture("field", field, caption)]),
        ]
