"""A study as TOML, with each key's description as its comment."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from viaspace.exploration.settings import ExploreSettings
from viaspace.model import SolverOptions
from viaspace.model.sources import Source
from viaspace.plugins import Options, installed
from viaspace.runs.files import require_new, write_new
from viaspace.studies.keys import StudyKeys
from viaspace.studies.loading import load_study


def init(
    model: Source, *, out: str | os.PathLike[str] | None = None, settings: Mapping[str, Any] | None = None
) -> str:
    """A commented study to start from, as text; with `out`, also written to that new file."""
    if out is not None:
        require_new(out)
    study = load_study(model, settings)
    explore = study.section("explore", ExploreSettings).model_dump(include={"rel_error", "budget"})
    table = {**study.table, "cost": study.uncalibrated_cost.table()}
    table["explore"] = explore | table.get("explore", {})
    if "model" in table and (file := study.base / table["model"]).is_file():
        bundled = file in installed().bundled().values()
        table["model"] = file.stem if bundled else _relative(file, Path(out or "study.toml").resolve().parent)
    text = study_text(table)
    if out is not None:
        write_new({Path(out): text})
    return text


def study_text(table: Mapping[str, Any]) -> str:
    declared: dict[str, type[Options]] = {"explore": ExploreSettings, "simulation": SolverOptions}
    if "sweep" in table or "metamodel" in table:
        from viaspace.metamodelling import MetamodelSettings, SweepSettings

        declared |= {"sweep": SweepSettings, "metamodel": MetamodelSettings}
    if "analyses" in table:
        from viaspace.analyses import AnalysesSettings

        declared["analyses"] = AnalysesSettings
    if "use" in table.get("cost", {}):
        declared["cost"] = installed().find("cost", table["cost"]["use"])
    document = tomlkit.document()
    for key in dict.fromkeys(
        ["model", "missing_values", "parameters", "fixed", "cost", *StudyKeys.model_fields]
    ):
        field = StudyKeys.model_fields[key]
        if isinstance(table.get(key), Mapping) and table[key]:
            section = _section(table[key], declared.get(key, Options))
            document.add(key, section.comment(field.description or ""))
        elif isinstance(table.get(key), str | int | float):
            document.add(key, table[key])
    return tomlkit.dumps(document)


def _section(table: Mapping[str, Any], options: type[Options]) -> tomlkit.items.Table:
    section = tomlkit.table()
    for key, value in table.items():
        if value is not None:
            item = _inline(value)
            if key in options.model_fields and (description := options.model_fields[key].description):
                item.comment(description)
            section.add(key, item)
    return section


def _inline(value: Any) -> tomlkit.items.Item:
    if isinstance(value, Options):
        value = value.table() if hasattr(value, "table") else value.model_dump(mode="json")
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({key: _inline(each) for key, each in value.items() if each is not None})
        return table
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    return tomlkit.item(os.fspath(value) if isinstance(value, Path) else value)


def _relative(file: Path, folder: Path) -> str:
    file = file.resolve()
    return (Path(os.path.relpath(file, folder)) if file.drive == folder.drive else file).as_posix()
