"""Exploring several structures in turn, each helped by the viable points of its neighbours."""

from __future__ import annotations

import logging
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from viaspace.analyses.comparison import Comparison, facts_of
from viaspace.analyses.settings import CompareSettings, parts_of, section
from viaspace.driver import Cluster
from viaspace.errors import UserError
from viaspace.exploration.result import Exploration
from viaspace.reopening import resume
from viaspace.runs import RunFolder

if TYPE_CHECKING:
    from viaspace.studies import Box, Study

log = logging.getLogger("viaspace")

MOST_NEIGHBOURS = 4
Entry = dict[str, Any]
"""A structure in the plan: its `name`, its `family` if it was enumerated, and its `facts` or its `stem`."""


def compare(
    *studies: Any,
    optional: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Cluster | None = None,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Comparison:
    """Rank structures by the viable fraction of their boxes.

    Give studies, models, finished runs or their folders: one by one, in a list, or by name in a mapping. With
    `optional` reactions or parameters, every knock-out of each study is ranked; a study given alone has its
    [parts] knocked out. `settings` apply to every study, and `options` are the keys of [analyses.compare].
    """
    from viaspace.analyses.stored import store
    from viaspace.analyses.structures import file_stems

    if seed is not None and seed < 0:
        raise UserError(f"The seed is {seed}; give 0 or more.")
    if optional is not None:
        options["structures"] = {"use": "knockouts", "optional": optional}
    plan, subjects = _planned(_named(studies), settings, options)
    for index, (entry, stem) in enumerate(
        zip(plan, file_stems([each["name"] for each in plan]), strict=True)
    ):
        if index in subjects:
            own = subjects[index].table.get("explore", {}).get("seed", 0)
            entry |= {"stem": stem, "seed": (own if seed is None else seed) + index}
    if out is None:
        return ranked(plan, subjects.__getitem__, None, workers, executor, {})
    files = {
        f"studies/{plan[index]['stem']}/{name}": content
        for index, study in subjects.items()
        for name, content in _with_start(study, np.empty((0, study.box.dimension))).files().items()
    }
    folder = RunFolder.create(out, "compare", files, plan=plan)
    with folder.writing():
        return store(ranked(plan, subjects.__getitem__, folder, workers, executor, {}), folder)


def ranked(
    plan: list[Entry],
    study_of: Callable[[int], Study],
    folder: RunFolder | None,
    workers: int | None,
    executor: Cluster | None,
    settings: Mapping[str, Any],
) -> Comparison:
    """Explore, or finish exploring, each structure of the plan."""
    from viaspace.exploration import run

    structures: list[dict[str, Any]] = []
    found: dict[int, list[tuple[Box, np.ndarray]]] = {}
    for index, entry in enumerate(plan):
        if "facts" in entry:
            structures.append({"name": entry["name"], **entry["facts"], "run": entry["run"]})
            continue
        log.info("Structure %d of %d: %s", index + 1, len(plan), entry["name"])
        out = None if folder is None else folder.path / "runs" / entry["stem"]
        if out is not None and out.exists():
            result = resume(out, workers=workers, executor=executor, settings=settings)
        else:
            study = study_of(index)
            study = _with_start(study, _borrowed(study.box, found.get(entry["family"], []), entry["reuse"]))
            result = run(
                study, seed=entry["seed"], workers=workers, executor=executor, out=out, settings=settings
            )
        if entry["family"] is not None and len(result.points):
            values = result.box.values_of(result.points.to_numpy()[: entry["reuse"]])
            found.setdefault(entry["family"], []).append((result.box, values))
        structures.append({"name": entry["name"], **facts_of(result), "run": out and f"runs/{entry['stem']}"})
    structures.sort(key=lambda each: (math.isnan(each["log_fraction"]), -each["log_fraction"]))
    return Comparison(
        settings={"seeds": {entry["name"]: entry.get("seed") for entry in plan}},
        evaluations=sum(each["evaluations"] for each in structures),
        failures=sum(each["failures"] for each in structures),
        structures=structures,
        folder=None if folder is None else str(folder.path),
    )


def _named(given: tuple[Any, ...]) -> list[tuple[str | None, Any]]:
    if len(given) == 1 and isinstance(given[0], Mapping):
        return [(str(name), source) for name, source in given[0].items()]
    return [
        (None, each)
        for each in (given[0] if len(given) == 1 and isinstance(given[0], list | tuple) else given)
    ]


def _planned(
    sources: list[tuple[str | None, Any]], settings: Mapping[str, Any] | None, options: Mapping[str, Any]
) -> tuple[list[Entry], dict[int, Study]]:
    """Every study is loaded and checked before the first is explored."""
    from viaspace.analyses.completion import check_tables
    from viaspace.analyses.structures import enumerated, study_of
    from viaspace.exploration import ExploreSettings
    from viaspace.exploration.stored import load
    from viaspace.studies import load_study

    plan: list[Entry] = []
    studies: dict[int, Study] = {}
    for family, (name, source) in enumerate(sources):
        if isinstance(source, str | os.PathLike) and Path(source, "manifest.json").is_file():
            source = load(RunFolder.open(source, "explore"))
        if isinstance(source, Exploration):
            if options.get("structures"):
                raise UserError(f"{source.name} is a finished run. To compare its variants, give its study.")
            run = source.folder and str(source.folder.resolve())
            plan.append({"name": name or source.name, "facts": facts_of(source), "run": run})
            continue
        study = load_study(source, settings)
        study.section("explore", ExploreSettings).table()
        check_tables(study)
        chosen: CompareSettings = section(study.table.get("analyses", {}), "compare", options)
        choice = chosen.structures or (_knockouts_of_parts(study) if len(sources) == 1 else None)
        variants = {name or study.name: study}
        if choice is not None:
            prefix = f"{name or study.name}: " * (len(sources) > 1)
            structures = enumerated(choice, study.setup.require_model())
            variants = {prefix + each.name: study_of(each, study) for each in structures}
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


def _knockouts_of_parts(study: Study) -> dict[str, Any] | None:
    parts = parts_of(study.table.get("parts", {}))
    for name, part in parts.items():
        if part.value:
            raise UserError(
                f"A knock-out sets to 0, but parts.{name} has another value. Name what is --optional."
            )
    return (
        {"use": "knockouts", "optional": {name: part.remove for name, part in parts.items()}}
        if parts
        else None
    )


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
    from viaspace.exploration.problem import known_points

    explore = study.table.get("explore", {})
    start = np.vstack([known_points(explore.get("start"), study.box, study.base), points])
    return replace(study, table={**study.table, "explore": {**explore, "start": start.tolist()}})
