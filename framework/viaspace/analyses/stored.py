"""A comparison in its run folder. Each structure has a study under studies/ and a run under runs/."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from viaspace.analyses.comparison import Comparison
from viaspace.driver import Cluster
from viaspace.errors import UserError, listing
from viaspace.runs import RunFolder
from viaspace.settings import overridden

if TYPE_CHECKING:
    from viaspace.studies import Study

RESULT = "result.nc"


def store(result: Comparison, folder: RunFolder) -> Comparison:
    folder.write_dataset(RESULT, result.dataset())
    for name, table in result.tables().items():
        folder.write_table(f"{name}.csv", table)
    draw(folder)
    folder.update_manifest(finished=all(each["ending"] != "wall time" for each in result.structures))
    return result


def load(folder: RunFolder) -> Comparison:
    return replace(Comparison.from_dataset(folder.read_dataset(RESULT)), folder=str(folder.path))


def finish(
    folder: RunFolder, *, workers: int | None, executor: Cluster | None, settings: Mapping[str, Any]
) -> Comparison:
    from viaspace.analyses.comparing import ranked
    from viaspace.exploration.settings import CHANGEABLE, ExploreSettings

    manifest = folder.manifest
    if manifest.get("finished") and folder.has(RESULT) and not settings:
        return load(folder)
    changeable = [f"explore.{key}" for key in CHANGEABLE]
    if refused := [key for key in settings if key not in changeable]:
        raise UserError(f"'{refused[0]}' cannot change within a comparison; only {listing(changeable)} can.")
    ExploreSettings.parse(overridden({"explore": {}}, settings)["explore"], "explore")
    settings = {**manifest.get("settings", {}), **settings}
    folder.update_manifest(finished=False, settings=settings)

    def study_of(index: int) -> Study:
        from viaspace.studies import load_study

        entry = manifest["plan"][index]
        return replace(load_study(folder.path / "studies" / entry["stem"] / "study.toml"), name=entry["name"])

    return store(ranked(manifest["plan"], study_of, folder, workers, executor, settings), folder)


def draw(folder: RunFolder) -> Path:
    from viaspace.reports import Section, references, software, write_report

    result = load(folder)
    runs = pd.DataFrame(result.structures)[["name", "rule", "failures", "run"]]
    runs = runs.rename(columns={"rule": "viable means that", "run": "its run folder and report"})
    simulated = any(folder.path.glob("runs/*/model.xml"))
    methods = f"{result.method()} {software(folder, simulated)}"
    sections = [
        Section(result.title, result.content()),
        Section("The structures", [runs]),
        Section("Methods", [methods, *references(methods)]),
    ]
    return write_report(folder, "Comparison of model structures", result.answer(), sections, result.warnings)
