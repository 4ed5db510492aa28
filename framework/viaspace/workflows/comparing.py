"""Exploring several structures in turn, each helped by the viable points of its neighbours.

In a comparison's folder, each structure has a study under studies/ and a run under runs/.
"""

from __future__ import annotations

import logging
import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from viaspace.analyses import Region, check_tables
from viaspace.analyses.structures import file_stems, study_of
from viaspace.driver import Status
from viaspace.errors import UserError
from viaspace.exploration import Exploration, ExploreSettings, run
from viaspace.exploration.problem import known_points
from viaspace.exploration.study_runs import (
    FUNCTION,
    ExplorationKind,
    explore_settings,
    function_in,
    stored_study,
)
from viaspace.runs import RunFolder, RunKind, load, resume, store
from viaspace.settings import overridden
from viaspace.studies import BestFit, Box, Study, load_study
from viaspace.studies.keys import StudyKeys
from viaspace.workflows import common_fit, evidence
from viaspace.workflows.comparison import Comparison, facts_of, failed_facts
from viaspace.workflows.racing.entries import compare_settings, family_of
from viaspace.workflows.racing.result import Race
from viaspace.workflows.racing.running import raced, resumed

if TYPE_CHECKING:
    import xarray as xr

    from viaspace.driver import Cluster
    from viaspace.reports import Page

log = logging.getLogger("viaspace")

MOST_NEIGHBOURS = 4
MOST_EXPLORED = 4096
Entry = dict[str, Any]
"""A structure in the plan: its `name`, its `family` if it was enumerated, the `stem` of its files if it has
a study, the `facts` of a finished run, and its `fits` to data."""


def compare(
    *studies: Any,
    optional: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
    structures: Any = None,
    reuse: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Cluster | None = None,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Comparison | Race:
    """Rank model structures by the viable fraction of their boxes.

    Structures that fit the same data are ranked by their evidence instead, beside AIC and BIC. Their
    regions are measured from the best fit among them, so a finished run may be explored again. Networks, and
    over 32 other variants of one study, are raced.

    Parameters
    ----------
    *studies
        Studies, models, finished runs or their folders: one by one, in a list, or by name in a dict.
        A study that is given alone has its [parts] knocked out.
    optional : list of str, or dict of such lists, optional
        Reactions or parameters, or named groups of them. Every knock-out of each study is ranked.
    structures : str, dict or StructureEnumerator, optional
        Another enumerator of each model's variants.
    reuse : int, optional
        How many viable points of neighbouring structures a variant tries as starts; by default 200.
    seed : int, optional
        The first structure's seed; each further one gets the next.
    workers : int, optional
        The number of processes; by default the usable cores.
    executor : Executor, Dask client or str, optional
        A cluster to evaluate on, or its scheduler's address.
    out : str or path, optional
        The run folder to write; by default nothing is written.
    settings : dict, optional
        Study keys for every study, as for `--set`.

    Returns
    -------
    Comparison or Race
        Has the ranking as `table`, the probability of each rank as `ranks`, and `range_dependence`. A race
        also has the `smallest` structures that work, and the `motifs` of the best.

    Examples
    --------
    >>> import viaspace
    >>> disc = viaspace.explore(lambda p: p @ p, [(-2, 2)] * 2, 1.0, rel_error=0.2)
    >>> band = viaspace.explore(lambda p: p[0] ** 2, [(-2, 2)] * 2, 1.0, rel_error=0.2)
    >>> viaspace.compare({"disc": disc, "band": band}).table["name"].tolist()
    ['band', 'disc']
    """
    if seed is not None and seed < 0:
        raise UserError(f"The seed is {seed}; give 0 or more.")
    if optional is not None:
        structures = {"use": "knockouts", "optional": optional}
    options = {key: each for key, each in (("structures", structures), ("reuse", reuse)) if each is not None}
    sources = _named(studies)
    if len(sources) == 1 and not _is_run(sources[0][1]):
        check_tables(study := load_study(sources[0][1], settings), is_compared=True)
        found = raced(study, compare_settings(study, options), seed, workers, executor, out)
        if isinstance(found, Race):
            return found
        sources, settings = [(sources[0][0], found)], None
    plan, subjects = _planned(sources, settings, options, workers, executor)
    stems = file_stems([each["name"] for each in plan])
    for index, study in subjects.items():
        own = study.table.get("explore", {}).get("seed", 0)
        plan[index] |= {"stem": stems[index], "seed": (own if seed is None else seed) + index}
    if out is None:
        return _ranked(plan, subjects.__getitem__, None, workers, executor, {})
    files = {key: each for n, study in subjects.items() for key, each in _files(plan[n], study).items()}
    folder = RunFolder.create(out, "compare", files, plan=plan)
    with folder.writing():
        return store(_ranked(plan, subjects.__getitem__, folder, workers, executor, {}), folder)


class CompareKind(RunKind[Comparison]):
    changeable = ExplorationKind.changeable
    compare, Comparison = staticmethod(compare), Comparison  # `viaspace.analyses` offers these too

    def read(self, dataset: xr.Dataset, folder: RunFolder) -> Any:
        kind = Race if "race" in folder.manifest else Comparison
        return replace(kind.from_dataset(dataset), folder=str(folder.path))

    def page(self, result: Any, folder: RunFolder) -> Page:
        return result.page(folder)

    def finish(
        self, folder: RunFolder, workers: int | None, executor: Cluster | None, settings: Mapping[str, Any]
    ) -> Any:
        ExploreSettings.parse(overridden({"explore": {}}, settings)["explore"], "explore")
        settings = {**folder.manifest.get("settings", {}), **settings}
        if set(settings) == {FUNCTION} and folder.is_finished:
            return load(folder)
        limits = {key: each for key, each in settings.items() if key != FUNCTION}
        folder.update_manifest(finished=False, settings=limits)
        if "race" in folder.manifest:
            return resumed(folder, workers, executor, settings)
        plan = folder.manifest["plan"]

        @cache
        def stored(index: int) -> Study:
            file = folder.path / "studies" / plan[index]["stem"] / "study.toml"
            return replace(load_study(file, function_in(settings)), name=plan[index]["name"])

        return store(_ranked(plan, stored, folder, workers, executor, settings), folder)


def _ranked(
    plan: list[Entry],
    study_at: Callable[[int], Study],
    folder: RunFolder | None,
    workers: int | None,
    executor: Cluster | None,
    settings: Mapping[str, Any],
) -> Comparison:
    """Explore, or finish exploring, each structure of the plan."""
    has_begun = folder is not None and folder.has("runs")
    fitted = {} if has_begun else _with_one_reference(plan, study_at, folder, workers, executor)
    structures: list[dict[str, Any]] = []
    found: dict[int, list[tuple[Box, np.ndarray]]] = {}
    for index, entry in enumerate(plan):
        known = {key: entry[key] for key in ("name", "fits", "comparable_rule") if key in entry}
        if "facts" in entry:
            structures.append(known | entry["facts"] | {"run": entry["run"]})
            continue
        log.info("Structure %d of %d: %s", index + 1, len(plan), entry["name"])
        out = None if folder is None else folder.path / "runs" / entry["stem"]
        if out is not None and out.exists():
            result = resume(out, workers=workers, executor=executor, settings=settings)
        else:
            study = fitted.get(index) or study_at(index)
            study = _with_start(study, _borrowed(study.box, found.get(entry["family"], []), entry["reuse"]))
            result = run(
                study, seed=entry["seed"], workers=workers, executor=executor, out=out, settings=settings
            )
        if entry["family"] is not None and len(result.points):
            values = result.box.values_of(result.points.to_numpy()[: entry["reuse"]])
            found.setdefault(entry["family"], []).append((result.box, values))
        structures.append(known | facts_of(result) | {"run": out and f"runs/{entry['stem']}"})
    if evidence.are_comparable(plan):
        for index, (entry, facts) in enumerate(zip(plan, structures, strict=True)):
            if "fits" in entry:
                facts |= evidence.evidence_facts(study_at(index), entry, folder, workers, executor, settings)
    structures = evidence.with_probabilities(sorted(structures, key=_order))
    return Comparison(
        settings={"seeds": {entry["name"]: None if "facts" in entry else entry["seed"] for entry in plan}},
        evaluations=sum(each["evaluations"] + each.get("sampling", 0) for each in structures)
        + sum(e.get("search", 0) for e in plan),
        failures=sum(each["failures"] for each in structures),
        structures=structures,
        folder=None if folder is None else str(folder.path),
    )


def _order(structure: dict[str, Any]) -> tuple[Any, ...]:
    misfit = sum(fit["value"] - fit["reference"] for fit in structure.get("fits", []))
    return math.isnan(structure["log_fraction"]), -structure["log_fraction"], misfit


def _with_one_reference(
    plan: list[Entry],
    study_at: Callable[[int], Study],
    folder: RunFolder | None,
    workers: int | None,
    executor: Cluster | None,
) -> dict[int, Study]:
    """The studies that fit data, each measured from the best fit of all. The plan is amended to match."""
    studies, fits, searches = {}, {}, {}
    for index, entry in enumerate(plan):
        if "facts" in entry and "fits" in entry:
            studies[index] = replace(study_at(index), final_cost=study_at(index).uncalibrated_cost)
            fits[index] = [BestFit(**fit) for fit in entry["fits"]]
        elif "facts" not in entry:
            journals = folder and RunFolder(folder.path / "studies" / entry["stem"])
            search = common_fit.calibration_for(study_at(index), workers, executor, journals)
            try:
                studies[index] = study_at(index).calibrated(search)
            except UserError as error:
                if entry["family"] is None or search.counts[Status.OK] or not search.counts.any():
                    raise
                # A variant that cannot be simulated must not stop the others.
                entry |= {
                    "facts": failed_facts(study_at(index), int(search.counts.sum()), str(error)),
                    "run": None,
                }
                continue
            fits[index], searches[index] = common_fit.best_fits(studies[index]), int(search.counts.sum())
    references = common_fit.common_references(
        (fit for index, own in fits.items() if index not in searches for fit in own),
        (fit for index in searches for fit in fits[index]),
    )
    fitted = {index: common_fit.measured_from(studies[index], references) for index in fits if fits[index]}
    for index, study in fitted.items():
        entry = plan[index]
        if "facts" in entry and not common_fit.is_measured_from(fits[index], references):
            log.info("%s was measured from another fit or threshold, so it is explored again.", entry["name"])
            del entry["facts"]
        entry["fits"] = [fit._asdict() for fit in common_fit.best_fits(study)]
        entry["comparable_rule"] = common_fit.comparable_rule(study, references)
        entry.setdefault("search", searches.get(index, 0))
    if folder is not None:
        folder.update_manifest(plan=plan)
        for journal in folder.path.glob("studies/*/calibration-*.sqlite*"):
            journal.unlink()
        for index, study in fitted.items():
            for name, content in _files(plan[index], study).items():
                folder.write(name, content)
    return fitted


def _named(given: tuple[Any, ...]) -> list[tuple[str | None, Any]]:
    sources = given[0] if len(given) == 1 else given
    if isinstance(sources, Mapping) and not set(sources) <= set(StudyKeys.model_fields):
        return [(str(name), source) for name, source in sources.items()]
    return [(None, each) for each in (sources if isinstance(sources, list | tuple) else given)]


def _is_run(source: Any) -> bool:
    is_folder = isinstance(source, str | os.PathLike) and os.path.isfile(Path(source, "manifest.json"))
    return is_folder or isinstance(source, Exploration)


def _opened(run: Any) -> Exploration | Study:
    """An exploration; or the study of a fit or a posterior, as those have measured no region."""
    if isinstance(run, Exploration):
        return run
    folder = RunFolder.open(run, "explore", "fit", "posterior")
    if folder.manifest["kind"] == "explore":
        return load(folder)
    return replace(stored_study(folder), name=folder.manifest["name"], final_cost=None)


def _planned(
    sources: list[tuple[str | None, Any]],
    settings: Mapping[str, Any] | None,
    options: Mapping[str, Any],
    workers: int | None,
    executor: Cluster | None,
) -> tuple[list[Entry], dict[int, Study]]:
    """Every study is loaded and checked before the first is explored."""
    plan: list[Entry] = []
    studies: dict[int, Study] = {}
    for family, (name, source) in enumerate(sources):
        if isinstance(source := _opened(source) if _is_run(source) else source, Exploration):
            if options.get("structures"):
                raise UserError(f"{source.name} is a finished run. To compare its variants, give its study.")
            entry: Entry = {
                "name": name or source.name,
                "facts": facts_of(source),
                "family": None,
                "reuse": 0,
            }
            with suppress(UserError):  # a run whose study no longer loads is compared as it stands
                if (stored := Region(source).study) and (fits := common_fit.best_fits(stored)):
                    studies[len(plan)], entry["fits"] = stored, [fit._asdict() for fit in fits]
            plan.append(entry | {"run": source.folder and str(source.folder.resolve())})
            continue
        study = load_study(source, settings)
        explore_settings(study).table()
        check_tables(study, is_compared=True)
        chosen = compare_settings(study, options, with_parts=len(sources) == 1)
        choice, variants = chosen.structures, {name or study.name: study}
        if choice is not None:
            prefix = f"{name or study.name}: " * (len(sources) > 1)
            members = family_of(study, chosen)
            if len(members.names) > MOST_EXPLORED:
                raise UserError(
                    f"{study.name} has {len(members.names):,} structures, but at most {MOST_EXPLORED:,} are "
                    "explored one by one. A race takes more, but only of one study that fits no data."
                )
            structures = map(members.structure, range(len(members.names)))
            full = study.calibrated(common_fit.calibration_for(study, workers, executor))
            variants = {prefix + each.name: study_of(each, full) for each in structures}
        for label, variant in variants.items():
            studies[len(plan)] = variant
            plan.append({"name": label, "family": None if choice is None else family, "reuse": chosen.reuse})
    if len(plan) < 2:
        raise UserError(
            "A comparison needs two structures or more. Give several studies or runs, or one study with "
            "--optional reactions or parameters, or with [parts]."
        )
    names = [entry["name"] for entry in plan]
    for index, entry in enumerate(plan):
        entry["name"] += f" ({index + 1})" * (names.count(entry["name"]) > 1)
    return plan, {index: replace(study, name=plan[index]["name"]) for index, study in studies.items()}


def _files(entry: Entry, study: Study) -> dict[str, str | bytes]:
    files = _with_start(study, np.empty((0, study.box.dimension))).files()
    return {f"studies/{entry['stem']}/{name}": content for name, content in files.items()}


def _borrowed(box: Box, earlier: list[tuple[Box, np.ndarray]], count: int) -> np.ndarray:
    """Viable points of the nearest structures that vary everything in `box`."""
    covering = [each for each in earlier if set(box.names) <= set(each[0].names)]
    nearest = sorted(covering, key=lambda each: each[0].dimension)[:MOST_NEIGHBOURS]
    shares = [
        values[: count // len(nearest), [other.names.index(name) for name in box.names]]
        for other, values in nearest
    ]
    points = box.points_of(np.vstack([np.empty((0, box.dimension)), *shares]))
    return points[box.contains(points)]


def _with_start(study: Study, points: np.ndarray) -> Study:
    """With its own start spelled out, so that it needs no other folder, and these points added."""
    explore = study.table.get("explore", {})
    start = np.vstack([known_points(explore.get("start"), study.box, study.base), points])
    return replace(study, table={**study.table, "explore": {**explore, "start": start.tolist()}})
