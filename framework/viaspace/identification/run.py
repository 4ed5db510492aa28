"""Identifying the equations of a table: its pairs go through the driver, and their fits become a result."""

import hashlib
import json
import logging
import math
import os
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import xarray as xr

from viaspace.driver import Driver, Execution, Task
from viaspace.errors import UserError
from viaspace.identification.candidate import JOINER
from viaspace.identification.grouping import false_discovery_rates
from viaspace.identification.identifier import Verdict
from viaspace.identification.limits import limited
from viaspace.identification.options import IdentifyOptions
from viaspace.identification.pair_task import IN_FULL, PLAIN_CHANCE, PairTask, row_of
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
LEAST_PROMISING = 40
"""Structures that are fitted where chance explains a pair, or two for each candidate that is kept."""
MOST_SURROGATES = 20_000
DOUBTFUL = 0.2
"""A false-discovery estimate that is warned of, where the identifier sets no limit."""
REQUEST = "request.json"

Columns = dict[str, np.ndarray]
"""The candidates of one pair."""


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
        counts, within = (
            np.array([each.driver_count for each in self.structures]),
            limited(self.structures, options.signs, options.ranges),
        )
        self.places = {count: np.flatnonzero(counts == count) for count in sorted(set(counts.tolist()))}
        """Of the structures with each number of drivers."""
        if counts.max() > 1 and not self.identifier.takes_several_drivers():
            raise UserError(
                f"The identifier '{self.identifier.name}' takes one driver, but some equations have "
                f"{counts.max()}. Choose the identifier 'ranking', or leave out --max-drivers."
            )
        self.limited = {count: tuple(within[i] for i in places) for count, places in self.places.items()}
        self.shortlists = {
            count: Shortlister(each, options.candidates) for count, each in self.limited.items()
        }
        self.rhythms = find_rhythms(signals, options)
        self.pairs, self.notes = choose_pairs(self.rhythms, options, self.places)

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
        waveforms, width = (
            self._waveforms(),
            1 + max(len(each.blank.flat()) for each in self.shortlists.values()),
        )
        function = PairTask(
            self.identifier,
            dict(self.limited),
            waveforms,
            self.signals.names,
            self.options.surrogates,
            max(LEAST_PROMISING, 2 * self.options.candidates),
            self.seed,
            width,
        )
        task, journal = Task(function, width), folder.journal() if folder else None
        with Driver(
            task, execution, journal=journal, label="Pairs", total=len(self.pairs), block=BLOCK
        ) as pool:
            lists, counts, chance = self._fitted(pool)
            self._draw_more_surrogates(pool, lists, counts, chance)
            self._fit_in_full(pool, lists, counts, chance)
        for i in np.flatnonzero(self._is_outdone(lists)):
            _withdraw(lists[i], counts[i], Verdict.OUTDONE)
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
        times, periods, waveforms = signals.times - signals.times[0], self.rhythms.table["shared_period"], {}
        for row in sorted({row for pair in self.pairs for row in pair}):
            present = np.isfinite(signals.values[row])
            waveforms[row] = fit_waveform(times[present], signals.values[row, present], periods[row])
        return waveforms

    def _fitted(self, pool: Driver) -> tuple[list[Columns], np.ndarray, np.ndarray]:
        """For each pair: its candidates, its count of each verdict, and its share of surrogates."""
        lists, chances, is_projected = [], [], len(self.pairs) < LARGE
        for first in range(0, len(self.pairs), BLOCK):
            pairs = self.pairs[first : first + BLOCK]
            evaluated = pool.map([row_of(pair, max(self.places)) for pair in pairs])
            for pair, values, ok in zip(pairs, evaluated.values, evaluated.ok, strict=True):
                lists.append(self._shortlisted(len(pair) - 1, values[1:] if ok else None))
                chances.append(values[0])
            if not is_projected and (is_projected := pool.seconds_each > 0):
                minutes = pool.seconds_each * len(self.pairs) / pool.worker_count / 60
                log.info(f"{len(self.pairs):,} pairs: projected time about {minutes:.2g} minutes.")
        return [columns for columns, _ in lists], np.array([counts for _, counts in lists]), np.array(chances)

    def _shortlisted(self, drivers: int, flat: np.ndarray | None) -> tuple[Columns, np.ndarray]:
        shortlist, places = self.shortlists[drivers], self.places[drivers]
        empty = shortlist.blank.flat()
        columns, counts = shortlist(shortlist.blank.refilled(empty if flat is None else flat[: len(empty)]))
        columns["structure"] = places[columns["structure"]]
        columns["twins"][:] = [" ".join(map(str, places[each])) for each in columns["twins"]]
        return columns, counts

    def _false_discovery(self, counts: np.ndarray, chance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each pair can be told from chance, and its estimate."""
        harmonics = self.rhythms.table["harmonics"].tolist()
        has_harmonics = np.array([min(harmonics[row] for row in pair) > 1 for pair in self.pairs])
        is_fitted, rates = counts[:, : Verdict.UNTESTABLE].any(axis=1), np.full(len(chance), np.nan)
        for among in (is_fitted, is_fitted & has_harmonics):  # sinusoids do not dilute the others
            estimated = among & np.isfinite(chance)
            rates[estimated] = false_discovery_rates(chance[estimated])
        testable = is_fitted & (has_harmonics | (rates <= (self.identifier.false_discovery_limit() or 0)))
        return testable, np.where(testable, rates, np.nan)

    def _draw_more_surrogates(
        self, pool: Driver, lists: list[Columns], counts: np.ndarray, chance: np.ndarray
    ) -> None:
        """Among many pairs, a few true ones need more surrogates to get an estimate within the limit."""
        limit, drawn = self.identifier.false_discovery_limit(), self.options.surrogates
        is_leading = (counts[:, Verdict.ACCEPTED] > 0) & ~self._is_outdone(lists)
        while limit and 0 < drawn < MOST_SURROGATES:
            rates = self._false_discovery(counts, chance)[1]
            unmatched = (chance * (drawn + 1) < PLAIN_CHANCE + 0.5) & is_leading
            if not len(rows := np.flatnonzero(unmatched & (rates > limit))):
                return
            needed = PLAIN_CHANCE * np.isfinite(rates).sum() / limit / len(rows)
            drawn = min(max(math.ceil(needed), 2 * drawn), MOST_SURROGATES)
            chance[rows] = pool.map(
                [row_of(self.pairs[row], max(self.places), drawn) for row in rows]
            ).values[:, 0]

    def _fit_in_full(
        self, pool: Driver, lists: list[Columns], counts: np.ndarray, chance: np.ndarray
    ) -> None:
        """Fit the other structures of the pairs whose estimate is within the limit after all."""
        is_within = self._false_discovery(counts, chance)[1] <= (self.identifier.false_discovery_limit() or 0)
        if len(rows := np.flatnonzero(is_within & (counts[:, Verdict.SCREENED_OUT] > 0))):
            evaluated = pool.map([row_of(self.pairs[row], max(self.places), IN_FULL) for row in rows])
            for row, values in zip(rows[evaluated.ok], evaluated.values[evaluated.ok], strict=True):
                lists[row], counts[row] = self._shortlisted(len(self.pairs[row]) - 1, values[1:])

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

    def _is_outdone(self, lists: list[Columns]) -> np.ndarray:
        accepted = [each["verdict"] == Verdict.ACCEPTED for each in lists]
        scores = [each["score"][rows].min(initial=np.inf) for each, rows in zip(lists, accepted, strict=True)]
        primaries, best = np.array([pair[0] for pair in self.pairs]), np.full(len(self.signals.names), np.inf)
        np.minimum.at(best, primaries, scores)
        return scores > best[primaries] + self.identifier.driver_margin()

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
        names = [[self.signals.names[row] for row in pair] for pair in self.pairs]
        testable, rates = self._false_discovery(counts, chance)
        columns = {
            "primary": np.array([each[0] for each in names], object),
            "driver": np.array([JOINER.join(each[1:]) for each in names], object),
            "accepted": counts[:, Verdict.ACCEPTED],
            "consistent": counts[:, : Verdict.CHANCE + 1].sum(axis=1),
            "untestable_structures": counts[:, Verdict.UNTESTABLE],
            "screened_out": counts[:, Verdict.SCREENED_OUT],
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
            "signs": self.options.signs,
            "ranges": self.options.ranges,
            "drivers": [[self.signals.names[row] for row in pair[1:]] for pair in self.pairs],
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
    """Pairs with fewer drivers, terms or constants than others are filled up with NaN."""
    variables: dict[str, Any] = {
        "of_pair": (("candidate",), np.repeat(np.arange(len(lists)), [len(each["rank"]) for each in lists]))
    }
    for name in lists[0]:
        parts = [each[name] for each in lists]
        if shape := tuple(np.max([part.shape for part in parts], axis=0)[1:]):
            ends = ([(0, 0), *((0, n) for n in np.subtract(shape, part.shape[1:]))] for part in parts)
            parts = [
                np.pad(part, each, constant_values=np.nan) for part, each in zip(parts, ends, strict=True)
            ]
        if 0 not in shape:
            dimensions = ("candidate", "role" if name == "background" else "term", "constant")
            variables[name] = dimensions[: 1 + len(shape)], np.concatenate(parts)
    return variables
