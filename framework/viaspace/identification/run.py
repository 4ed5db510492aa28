"""Identifying the equations of a table: its pairs go through the driver, and their fits become a result."""

import json
import logging
import os
import time
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from viaspace.driver import Driver, Execution, Task
from viaspace.errors import UserError
from viaspace.identification.equations import Structure
from viaspace.identification.identifier import Fits, Identifier, Verdict
from viaspace.identification.options import IdentifyOptions
from viaspace.identification.pairing import choose_pairs
from viaspace.identification.result import Identification
from viaspace.identification.rhythms import false_discovery_rates, find_rhythms, read
from viaspace.identification.shortlist import Shortlister
from viaspace.identification.waveform import Waveform, fit_waveform
from viaspace.plugins import Component, build
from viaspace.settings import overridden
from viaspace.tables import Signals

log = logging.getLogger("viaspace")
BLOCK = 48
LARGE = 200
"""From this many pairs on, the time is projected first."""


def identify(
    table: Any,
    *,
    max_order: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Identification:
    """Rank the equations dx/dt = f(x, y) for pairs of oscillating signals in a file or DataFrame.

    The options are the fields of `IdentifyOptions`; `settings` sets them by dotted keys, as `--set` does.
    """
    defaults = {key: IdentifyOptions.model_fields[key].default for key in ("enumerator", "identifier")}
    options = defaults | options
    settings = {**(settings or {}), **({} if max_order is None else {"enumerator.max_order": max_order})}
    for key in defaults:
        if isinstance(options[key], Component) and any(name.startswith(f"{key}.") for name in settings):
            raise UserError(f"The {key} is given as an object, so set its options on that object.")
    parsed = IdentifyOptions.parse(overridden(options, settings))
    source = Path(table).name if isinstance(table, str | os.PathLike) else "a table"
    job = Job(source, read(table, parsed), parsed, seed or 0)
    execution = Execution(workers, executor, timeout=None, inline=True)
    if out is None:
        return job.run(execution, journal=None)
    from viaspace.identification import stored

    return stored.start(job, execution, out)


@dataclass(frozen=True)
class _PairTask:
    """The fits of one pair, then the share of surrogate drivers that do as well as the measured one."""

    identifier: Identifier
    structures: Sequence[Structure]
    waveforms: dict[int, Waveform]
    names: list[str]
    surrogates: int
    seed: int

    def __call__(self, row: np.ndarray) -> np.ndarray:
        i, j = map(int, row)
        primary, driver = self.waveforms[i], self.waveforms[j]
        # Seeded by name, so that a pair's result does not depend on which others are tested.
        rng = np.random.default_rng([self.seed, *(zlib.crc32(self.names[n].encode()) for n in (i, j))])
        fits = self.identifier.fit(primary, driver, self.structures, rng)
        tried = as_good = 0
        # Once chance is plain, more surrogates change nothing.
        while tried < self.surrogates and as_good < 3:
            count = min(40 if tried else 19, self.surrogates - tried)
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

    def run(self, execution: Execution, journal: Path | None) -> Identification:
        waveforms = {i: self._waveform(i) for i in sorted({i for pair in self.pairs for i in pair})}
        function = _PairTask(
            self.identifier,
            self.structures,
            waveforms,
            self.signals.names,
            self.options.surrogates,
            self.seed,
        )
        blank = Fits.blank(self.structures)
        if len(self.pairs) <= 6 and execution.workers is None:
            execution = replace(execution, workers=1)  # starting processes would take longer
        if len(self.pairs) >= LARGE:
            self._project(function, execution.worker_count)
        lists, counts, chances = [], [], []
        task = Task(function, len(blank.flat()) + 1)
        with Driver(
            task, execution, journal=journal, label="Pairs", total=len(self.pairs), block=BLOCK
        ) as driver:
            for first in range(0, len(self.pairs), BLOCK):
                evaluated = driver.map(self.pairs[first : first + BLOCK])
                for values, ok in zip(evaluated.values, evaluated.ok, strict=True):
                    columns, verdicts = self.shortlist(blank.refilled(values[:-1] if ok else blank.flat()))
                    lists.append(columns)
                    counts.append(verdicts)
                    chances.append(values[-1])
        self._mark_outdone(lists, counts)
        warnings = self.rhythms.warnings + self.notes
        if failed := driver.failures:
            warnings.append(f"The worker crashed on {failed} pairs, which are listed without a solution.")
        variables = (
            self._of_signals(waveforms)
            | self._of_pairs(np.array(counts), np.array(chances))
            | _of_candidates(lists)
        )
        return Identification(xr.Dataset(variables, attrs={"about": json.dumps(self._about(warnings))}))

    def _waveform(self, row: int) -> Waveform:
        times, values = self.rhythms.signals.times, self.rhythms.signals.values[row]
        present = np.isfinite(values)
        return fit_waveform(times[present] - times[0], values[present], self.rhythms.table["period"][row])

    def _mark_outdone(self, lists: list[dict[str, np.ndarray]], counts: list[np.ndarray]) -> None:
        accepted = [each["verdict"] == Verdict.ACCEPTED for each in lists]
        scores = [each["score"][rows].min(initial=np.inf) for each, rows in zip(lists, accepted, strict=True)]
        primaries, best = np.array(self.pairs)[:, 0], np.full(len(self.signals.names), np.inf)
        np.minimum.at(best, primaries, scores)
        for i in np.flatnonzero(scores > best[primaries] + self.identifier.driver_margin()):
            lists[i]["verdict"][accepted[i]] = Verdict.OUTDONE
            counts[i][[Verdict.OUTDONE, Verdict.ACCEPTED]] = accepted[i].sum(), 0

    def _project(self, function: _PairTask, workers: int) -> None:
        began, sample = time.perf_counter(), self.pairs[:: len(self.pairs) // 3][:3]
        for pair in sample:
            function(np.array(pair))
        minutes = (time.perf_counter() - began) / len(sample) * len(self.pairs) / workers / 60
        log.info(
            f"{len(self.pairs):,} pairs: projected time about {minutes:.2g} minutes on {workers} workers."
        )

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
        names, harmonics = (
            self.rhythms.table[name].to_numpy()[np.array(self.pairs)] for name in ("signal", "harmonics")
        )
        testable = (harmonics.min(axis=1) > 1) & counts[:, : Verdict.UNTESTABLE].any(axis=1)
        estimated, rates = testable & np.isfinite(chance), np.full(len(chance), np.nan)
        rates[estimated] = false_discovery_rates(chance[estimated])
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


def _of_candidates(lists: list[dict[str, np.ndarray]]) -> dict[str, Any]:
    joined = {name: np.concatenate([each[name] for each in lists]) for name in lists[0]}
    joined["of_pair"] = np.repeat(np.arange(len(lists)), [len(each["rank"]) for each in lists])
    return {
        name: (("candidate", "role" if name == "background" else "term")[: values.ndim], values)
        for name, values in joined.items()
    }
