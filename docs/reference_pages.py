"""The reference pages, from the declarations of the commands, the study keys, the plugins and the API."""

import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from pydantic import BaseModel

import viaspace
from viaspace.analyses import AnalysesSettings, Part
from viaspace.cli import app
from viaspace.cli.analyses import command_of
from viaspace.exploration import ExploreSettings
from viaspace.identification import IdentifyOptions
from viaspace.metamodelling import MetamodelSettings, SweepSettings
from viaspace.model import SolverOptions
from viaspace.plugins import catalogue, manual
from viaspace.plugins.declarations import default_text, option_rows
from viaspace.plugins.hooks import PLURALS
from viaspace.studies.keys import StudyKeys
from viaspace.studies.parameters import Entry

TABLES = {
    "Top level": StudyKeys,
    "`[parameters.NAME]`": Entry,
    "`[simulation]`": SolverOptions,
    "`[explore]`": ExploreSettings,
    "`[parts.NAME]`": Part,
    "`[analyses]`": AnalysesSettings,
    "`[sweep]`": SweepSettings,
    "`[metamodel]`": MetamodelSettings,
    "`identify` and `inspect-data`": IdentifyOptions,
}


def write_pages(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    pages = {"cli.md": commands(), "study.md": study_keys(), "plugins.md": plugins(), "api.rst": api()}
    for name, paragraphs in pages.items():
        (folder / name).write_text("\n\n".join(paragraphs) + "\n", "utf-8")


def commands() -> Iterator[str]:
    yield "# Commands"
    yield (
        "A user's mistake exits with 2 and a message on standard error. `viaspace --install-completion` "
        "sets up completion in bash, zsh, fish or PowerShell."
    )
    yield from _command("viaspace", typer.main.get_command(app))
    for name in _built_in("analysis"):
        yield from _command(f"viaspace {name}", command_of(name))


def _built_in(kind: str) -> list[str]:
    own = [each for each in catalogue().components if each["plugin"].startswith("viaspace:")]
    return [each["name"] for each in own if each["kind"] == kind]


def _command(path: str, command: Any) -> Iterator[str]:
    if hasattr(command, "commands"):
        for name, child in command.commands.items():
            yield from _command(f"{path} {name}", child)
        return
    arguments, rows = [], []
    for each in command.params:
        if each.param_type_name == "argument":
            arguments.append(label := each.metavar or each.name.upper())
        else:
            label = each.opts[0] + ("" if each.is_flag else f" {each.metavar or each.name.upper()}")
        if not each.hidden:
            rows.append([_code(label), _prose(each.help or "")])
    yield f"## {path.removeprefix('viaspace ')}"
    yield f"{_code(' '.join([path, *arguments]))}: {_prose(command.help)}"
    yield _table(["Argument", "Meaning"], rows)


def study_keys() -> Iterator[str]:
    yield "# Study keys"
    yield (
        "`--set KEY=VALUE` and `settings=` take these keys with their tables, as `explore.rel_error`. "
        "[Studies](../studies.md) explains them, and [Plugins](plugins.md) has the keys of `[cost]`."
    )
    for title, options in TABLES.items():
        yield f"## {title}"
        yield _options(option_rows(options))


def plugins() -> Iterator[str]:
    yield "# Built-in plugins"
    yield "`viaspace plugins show NAME` prints the same, also for those that you install."
    for kind, plural in PLURALS.items():
        yield f"## {plural.capitalize()}"
        for name in _built_in(kind):
            (entry,) = manual(name, kind).components
            yield f"### {name}"
            yield _prose(entry["description"])
            yield entry["usage"]
            yield _options(entry["options"]) if entry["options"] else "It has no options."


def api() -> Iterator[str]:
    """Each name in the `__init__.pyi` of a package, under its shortest path."""
    yield "Python API\n=========="
    yield "These names are public, and typed. Anything deeper may change without notice."
    stubs = sorted(Path(viaspace.__file__).parent.glob("*/__init__.pyi"))
    packages = [
        "viaspace",
        *(f"viaspace.{stub.parent.name}" for stub in stubs),
        "viaspace_plugins.metamodels",
    ]
    seen: dict[int, str] = {}
    for package in map(importlib.import_module, packages):
        yield f"{package.__name__}\n{'-' * len(package.__name__)}"
        yield package.__doc__ or ""
        yield f".. currentmodule:: {package.__name__}"
        repeated = []
        for name in sorted(
            dir(package) if package is viaspace.analyses else package.__all__,
            key=lambda name: (name[0].isupper(), name),
        ):
            if id(value := getattr(package, name)) in seen:
                repeated.append(f"`{seen[id(value)]}`")
            elif not inspect.ismodule(value):
                seen[id(value)] = f"{package.__name__}.{name}"
                yield _directive(name, value)
        if repeated:
            yield f"Also here: {', '.join(repeated)}."


def _directive(name: str, value: Any) -> str:
    if inspect.isfunction(value):
        return f".. autofunction:: {name}"
    if not inspect.isclass(value):
        return (
            f".. py:data:: {name}\n   :value: {value!r}"
            if "0x" not in repr(value)
            else f".. py:data:: {name}"
        )
    hidden = ["model_config", "model_post_init", *(each for each in dir(value) if each.endswith("_request"))]
    hidden += value.model_fields if issubclass(value, BaseModel) else []
    return (
        f".. autoclass:: {name}\n   :members:\n   :undoc-members:\n   :exclude-members: {', '.join(hidden)}"
    )


def _options(rows: list[dict[str, Any]]) -> str:
    cells = [
        [_code(row["key"]), _prose(row["type"]), _code(default_text(row)), _prose(row["description"])]
        for row in rows
    ]
    return _table(["Key", "Type", "Default", "Meaning"], cells)


def _table(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _code(text: str) -> str:
    return f"`{text}`" if text else ""


def _prose(text: str) -> str:
    """Plain text with `code`, as Markdown."""
    return re.sub(r"(`[^`]*`)|([*_<$\[])", lambda found: found[1] or "\\" + found[2], text)
