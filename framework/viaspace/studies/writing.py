"""A study as TOML, with each key's description as its comment."""

import importlib.metadata
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import tomlkit

from viaspace.plugins import Options, installed
from viaspace.studies.keys import StudyKeys


@cache
def section_options(name: str) -> type[Options]:
    """The options of a study's table, which its owner registers in the entry-point group below."""
    for entry in importlib.metadata.entry_points(group="viaspace.sections", name=name):
        return entry.load()
    return Options


def study_text(table: Mapping[str, Any]) -> str:
    """A study's keys as TOML."""
    document = tomlkit.document()
    for key in dict.fromkeys(
        ["model", "missing_values", "parameters", "fixed", "cost", *StudyKeys.model_fields]
    ):
        field = StudyKeys.model_fields[key]
        if isinstance(table.get(key), Mapping) and table[key]:
            use = table[key].get("use") if key == "cost" else None
            section = _section(table[key], installed().find(key, use) if use else section_options(key))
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
