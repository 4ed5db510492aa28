"""The findings that a run folder holds."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import xarray as xr

from viaspace.analyses.analysis import installed_analyses
from viaspace.analyses.finding import Finding
from viaspace.analyses.region import FOLDER, Region
from viaspace.errors import UserError
from viaspace.exploration import Exploration
from viaspace.reports import Section, sections_from_json
from viaspace.runs import RunFolder, load

UNASKED = {"rule": "check-rule", "courses": "bands"}
"""The findings that every run of a model has, with their analyses. They come first."""


@dataclass(frozen=True, repr=False, eq=False)
class DrawnFinding(Finding):
    """A finding whose plugin is not at hand, as it was drawn when it was made."""

    sentence: str
    methods: str
    notes: list[str]
    drawn: str

    def answer(self) -> str:
        return self.sentence

    def method(self) -> str:
        return self.methods

    @property
    def warnings(self) -> list[str]:
        return self.notes

    def tables(self) -> dict[str, pd.DataFrame]:
        shown = [each for each in self.content() if isinstance(each, pd.DataFrame)]
        return {f"table {number}": each for number, each in enumerate(shown, 1)}

    def section(self) -> Section:
        return sections_from_json(self.drawn)[0]

    def content(self) -> list[Any]:
        return list(self.section().content[1:])


def findings(run: Exploration | str | os.PathLike[str]) -> dict[str, Finding]:
    """The findings of a run by name, in the order of its report."""
    result = run if isinstance(run, Exploration) else load(RunFolder.open(run, "explore"))
    found, region = {}, Region(result)
    manifest = region.folder.manifest if region.folder else {}
    for each in installed_analyses():
        if each.in_every_report and len(result.weights):
            # Version 0.1 kept the options of `geometry` at the top of the manifest.
            asked = manifest.get(FOLDER, {}).get(each.key(), {"planes": manifest.get("planes")})
            options = {key: value for key, value in asked.items() if key in each.model_fields and value}
            try:
                found[each.key()] = region.run(region.configured(each, **options))
            except UserError:  # a mistake in the study's table must not cost the run its report
                found[each.key()] = region.run(each.parse({}))
    return found | (stored_findings(region.folder) if region.folder else {})


def stored_findings(folder: RunFolder) -> dict[str, Finding]:
    found = {}
    for path in sorted((folder.path / FOLDER).glob("*.nc"), key=lambda p: (p.stem not in UNASKED, p)):
        dataset = folder.read_dataset(f"{FOLDER}/{path.name}")
        if "facts" in dataset.attrs:
            found[path.stem] = _read(dataset, path.stem)
    return found


def _read(dataset: xr.Dataset, stem: str) -> Finding:
    name = dataset.attrs.get("analysis") or UNASKED.get(stem, stem.partition("-")[0])  # 0.1 recorded none
    for each in installed_analyses():
        if each.name == name:
            with suppress(TypeError):  # the plugin's fields have changed since
                return each.finding_class().from_dataset(dataset)
    facts = json.loads(dataset.attrs["facts"])
    counted = {key: facts[key] for key in ("settings", "evaluations", "failures")}
    return replace(DrawnFinding(**json.loads(dataset.attrs["text"])), **counted)
