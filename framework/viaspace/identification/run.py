"""Identifying the equations of a table: its pairs go through the driver, and their fits become a result."""

import hashlib
import json
import logging
import math
import os
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import xarray as xr

from viaspace.driver import Driver, Execution, Task
from viaspace.errors import UserError
from viaspace.identification.equations import Structure
from viaspace.identification.grouping import false_discovery_rates
from viaspace.identification.identifier import Fits, Identifier, Verdict
from viaspace.identification.options import IdentifyOptions
from viaspace.identification.pairing import choose_pairs
from viaspace.identification.replicates import followed_replicates, merged
from viaspace.identification.result import Identification
from viaspace.identification.rhythms import find_rhythms
from viaspace.identification.shortlist import Shortlister
from viaspace.identification.waveform import Waveform, fit_waveform
from viaspace.plugins import build
from viaspace.runs import RunFolder, store
from viaspace.tables import Signals

log = logging.getLogger("viaspace")
BLOCK = 48
LARGE = 200
"""From this many pairs on, the time is projected from the first block."""
PLAIN_CHANCE = 3
"""Once this many surrogates have done as well as the driver, more change nothing."""
MOST_SURROGATES = 20_000
DOUBTFUL = 0.2
"""A false-discovery estimate that is warned of, where the identifier sets no limit."""
REQUEST = "request.json"

Columns = dict[str, np.ndarray]
"""The candidates of one pair."""


@dataclass(frozen=True)
class _PairTask:
    """The fits of one pair, then the share of surrogate drivers that do as well as the measured one.

    A row holds the primary, the driver and, if it is not the usual one, the number of surrogates.
    """

    identifier: Identifier
    structures: Sequence[Structure]
    waveforms: dict[int, Waveform]
    names: list[str]
    surrogates: int
    seed: int

    def __call__(self, row: np.ndarray) -> np.ndarray:
        i, j, surrogates, *_ = *map(int, row), self.surrogates
        primary, driver = self.waveforms[i], self.waveforms[j]
        # Seeded by name, so that a pair's result does not depend on which others are tested.
        rng = np.random.default_rng([self.seed, *(zlib.crc32(self.names[n].encode()) for n in (i, j))])
        fits = self.identifier.fit(primary, driver, self.structures, rng)
        tried = as_good = 0
        while tried < surrogates and as_good < PLAIN_CHANCE:
            count = min(40 if tried else 19, surrogates - tried)
            drivers = [driver, *(driver.surrogate(rng) for _ in range(count))]
            scores = self.identifier.best_scores(primary, drivers, self.structures, rng)
            tried, as_good = tried + count, as_good + int((~(scores[1:] > scores[0])).sum())
        return np.append(fits.flat(), (as_good + 1) / (tried + 1) if tried else np.nan)


class Job:
    """A checked request. Making one raises every error of the user's before anything is written."""

    def __init__(self, source: str, signals: Signals, options: IdentifyOptions, seed: int) -> None:
        self.source, self.signals, self.options, self.seed = source, signals, options, seed
        self.identifier, self.enumerator = (
            build("identifier", options.identifier),
            build("enumerator", options.enumerator),
        )
        if self.enumerator.subject != "signals":
            raise UserError(
                f"The enumerator '{self.enumerator.name}' yields no equations. Choose one such as 'two-term'."
            )
        self.structures = tuple(self.enumerator.structures(signals))
        if not self.structures:
            raise UserError(
                f"The enumerator '{self.enumerator.name}' yields no structure. Allow more types of term."
            )
        self.shortlist = Shortlister(self.structures, options)
        self.rhythms = find_rhythms(signals, options)
        self.pairs, self.notes = choose_pairs(self.rhythms, options)

    def new_folder(self, out: str | os.PathLike[str]) -> RunFolder:
        components = {"identifier": self.identifier.table(), "enumerator": self.enumerator.table()}
        request = json.dumps(
            {
                "options": self.options.model_dump(exclude=set(components)) | components,
                "names": self.signals.names,
                "notes": self.signals.notes,
                "times": self.signals.times.tolist(),
                "values": self.signals.values.tolist(),
            }
        ).encode()
        manifest = {"source": self.source, "seed": self.seed, "request": hashlib.sha256(request).hexdigest()}
        return RunFolder.create(out, "identify", {REQUEST: request}, **manifest)

    @classmethod
    def of_folder(cls, folder: RunFolder) -> Self:
        path, manifest = folder.path / REQUEST, folder.manifest
        try:
            request = json.loads(content := path.read_bytes())
            if manifest.get("request") not in (None, hashlib.sha256(content).hexdigest()):
                raise ValueError("it was changed or damaged")
            times, values = np.array(request["times"]), np.array(request["values"])
            signals = Signals(request["names"], times, values, request["notes"])
        except (OSError, ValueError, KeyError) as error:
            raise UserError(f"'{path}' cannot be read ({error}). Run `viaspace identify` again.") from None
        return cls(manifest["source"], signals, IdentifyOptions.parse(request["options"]), manifest["seed"])

    def run(self, workers: int | None, executor: Any, folder: RunFolder | None) -> Identification:
        if len(self.pairs) <= 6 and workers is None:
            workers = 1  # starting processes would take longer
        execution = Execution(workers, executor, timeout=None, inline=True)
        waveforms, blank = self._waveforms(), Fits.blank(self.structures)
        function = _PairTask(
            self.identifier,
            self.structures,
            waveforms,
            self.signals.names,
            self.options.surrogates,
            self.seed,
        )
        task, journal = Task(function, len(blank.flat()) + 1), folder.journal() if folder else None
        with Driver(
            task, execution, journal=journal, label="Pairs", total=len(self.pairs), block=BLOCK
        ) as pool:
            lists, counts, chance = self._fitted(pool, blank)
            self._mark_outdone(lists, counts)
            self._draw_more_surrogates(pool, counts, chance)
        warnings = self.rhythms.warnings + self.notes + self._mark_chance(lists, counts, chance)
        if failed := pool.failures:
            warnings.append(f"The worker crashed on {failed} pairs, which are listed without a solution.")
        variables = self._of_signals(waveforms) | self._of_pairs(counts, chance) | _of_candidates(lists)
        dataset = xr.Dataset(variables, attrs={"about": json.dumps(self._about(warnings))})
        if folder is None:
            return Identification(dataset)
        result = store(Identification(dataset, folder.path), folder)
        folder.journal().unlink()  # it holds every fit of every pair, and only an interrupted run needs that
        return result

    def _waveforms(self) -> dict[int, Waveform]:
        signals = merged(self.rhythms.signals, followed_replicates(self.rhythms.signals))
        times, periods, waveforms = signals.times - signals.times[0], self.rhythms.table["period"], {}
        for row in sorted({row for pair in self.pairs for row in pair}):
            present = np.isfinite(signals.values[row])
            waveforms[row] = fit_waveform(times[present], signals.values[row, present], periods[row])
        return waveforms

    def _fitted(self, pool: Driver, blank: Fits) -> tuple[list[Columns], np.ndarray, np.ndarray]:
        """For each pair: its candidates, its count of each verdict, and its share of surrogates."""
        lists, chances, is_projected = [], [], len(self.pairs) < LARGE
        for first in range(0, len(self.pairs), BLOCK):
            evaluated = pool.map(self.pairs[first : first + BLOCK])
            for values, ok in zip(evaluated.values, evaluated.ok, strict=True):
                lists.append(self.shortlist(blank.refilled(values[:-1] if ok else blank.flat())))
                chances.append(values[-1])
            if not is_projected and (is_projected := pool.seconds_each > 0):
                minutes = pool.seconds_each * len(self.pairs) / pool.worker_count / 60
                log.info(f"{len(self.pairs):,} pairs: projected time about {minutes:.2g} minutes.")
        return [columns for columns, _ in lists], np.array([counts for _, counts in lists]), np.array(chances)

    def _false_discovery(self, counts: np.ndarray, chance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each pair can be told from chance, and its estimate."""
        has_harmonics = self.rhythms.table["harmonics"].to_numpy()[np.array(self.pairs)].min(axis=1) > 1
        is_fitted, rates = counts[:, : Verdict.UNTESTABLE].any(axis=1), np.full(len(chance), np.nan)
        for among in (is_fitted, is_fitted & has_harmonics):  # sinusoids do not dilute the others
            estimated = among & np.isfinite(chance)
            rates[estimated] = false_discovery_rates(chance[estimated])
        testable = is_fitted & (has_harmonics | (rates <= (self.identifier.false_discovery_limit() or 0)))
        return testable, np.where(testable, rates, np.nan)

    def _draw_more_surrogates(self, pool: Driver, counts: np.ndarray, chance: np.ndarray) -> None:
        """Among many pairs, a few true ones need more surrogates to get an estimate within the limit."""
        limit, drawn = self.identifier.false_discovery_limit(), self.options.surrogates
        while limit and 0 < drawn < MOST_SURROGATES:
            rates = self._false_discovery(counts, chance)[1]
            unmatched = (chance * (drawn + 1) < PLAIN_CHANCE + 0.5) & (counts[:, Verdict.ACCEPTED] > 0)
            if not len(rows := np.flatnonzero(unmatched & (rates > limit))):
                return
            needed = PLAIN_CHANCE * np.isfinite(rates).sum() / limit / len(rows)
            drawn = min(max(math.ceil(needed), 2 * drawn), MOST_SURROGATES)
            chance[rows] = pool.map([(*self.pairs[row], drawn) for row in rows]).values[:, -1]

    def _mark_chance(self, lists: list[Columns], counts: np.ndarray, chance: np.ndarray) -> list[str]:
        """Withdraw the acceptance of pairs that chance explains, or else warn of them."""
        limit, (testable, rates) = (
            self.identifier.false_discovery_limit(),
            self._false_discovery(counts, chance),
        )
        doubtful = np.flatnonzero(
            (~testable | (rates > (limit or DOUBTFUL))) & (counts[:, Verdict.ACCEPTED] > 0)
        )
        if not len(doubtful) or not self.options.surrogates:
            return []
        which = f"In {len(doubtful)} of the pairs, equations fit but unrelated drivers may do as well"
        if limit is None:
            return [f"{which}. '{self.identifier.name}' accepts them; see their false-discovery estimates."]
        for i in doubtful:
            _withdraw(lists[i], counts[i], Verdict.CHANCE)
            kept = lists[i]["rank"] <= self.options.candidates
            lists[i] = {name: column[kept] for name, column in lists[i].items()}
        return [f"{which}, so those are not accepted."]

    def _mark_outdone(self, lists: list[Columns], counts: np.ndarray) -> None:
        accepted = [each["verdict"] == Verdict.ACCEPTED for each in lists]
        scores = [each["score"][rows].min(initial=np.inf) for each, rows in zip(lists, accepted, strict=True)]
        primaries, best = np.array(self.pairs)[:, 0], np.full(len(self.signals.names), np.inf)
        np.minimum.at(best, primaries, scores)
        for i in np.flatnonzero(scores > best[primaries] + self.identifier.driver_margin()):
            _withdraw(lists[i], counts[i], Verdict.OUTDONE)

    def _of_signals(self, waveforms: dict[int, Waveform]) -> dict[str, Any]:
        signals, rows = self.rhythms.signals, list(waveforms)
        return {
            "signal": [signals.names[i] for i in rows],
            "time": ("sample", signals.times),
            "measured": (("signal", "sample"), signals.values[rows]),
            "period": ("signal", [each.period for each in waveforms.values()]),
            "cycle": (("signal", "phase"), [each.cycle for each in waveforms.values()]),
        }

    def _of_pairs(self, counts: np.ndarray, chance: np.ndarray) -> dict[str, Any]:
        names = self.rhythms.table["signal"].to_numpy()[np.array(self.pairs)]
        testable, rates = self._false_discovery(counts, chance)
        columns = {
            "primary": names[:, 0],
            "driver": names[:, 1],
            "accepted": counts[:, Verdict.ACCEPTED],
            "consistent": counts[:, : Verdict.CHANCE + 1].sum(axis=1),
            "untestable_structures": counts[:, Verdict.UNTESTABLE],
            "testable": testable,
            "chance": chance,
            "false_discovery": rates,
        }
        return {name: ("pair", values) for name, values in columns.items()}

    def _about(self, warnings: list[str]) -> dict[str, Any]:
        terms = {term: None for structure in self.structures for term in structure.terms}
        places = {term: i for i, term in enumerate(terms)}
        return {
            "source": self.source,
            "reading": self.rhythms.signals.notes,
            "identifier": self.identifier.table(),
            "enumerator": self.enumerator.table(),
            "surrogates": self.options.surrogates,
            "seed": self.seed,
            "terms": [asdict(term) for term in terms],
            "structures": [[places[term] for term in structure.terms] for structure in self.structures],
            "rhythms": self.rhythms.table.to_dict("records"),
            "warnings": warnings,
        }


def _withdraw(columns: Columns, counts: np.ndarray, verdict: Verdict) -> None:
    """Give a pair's accepted equations another verdict."""
    columns["verdict"][columns["verdict"] == Verdict.ACCEPTED] = verdict
    counts[[verdict, Verdict.ACCEPTED]] = counts[verdict] + counts[Verdict.ACCEPTED], 0


def _of_candidates(lists: list[Columns]) -> dict[str, Any]:
    joined = {name: np.concatenate([each[name] for each in lists]) for name in lists[0]}
    joined["of_pair"] = np.repeat(np.arange(len(lists)), [len(each["rank"]) for each in lists])
    return {
        name: (("candidate", "role" if name == "background" else "term")[: values.ndim], values)
        for name, values in joined.items()
    }
