"""The arguments and options that commands share, and how a result is printed."""

from __future__ import annotations

import json
import math
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from viaspace.errors import UserError

if TYPE_CHECKING:
    from viaspace.runs import Result


def _load_plugins(files: list[Path] | None) -> list[Path] | None:
    for file in files or ():
        from viaspace.plugins import load_file

        load_file(file)
    return files


ModelName = Annotated[
    str,
    typer.Argument(metavar="MODEL", help="An SBML, OMEX or Antimony file, a BioModels id or a bundled name."),
]
Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
Out = Annotated[Path | None, typer.Option("--out", help="The run folder to write; by default a fresh one.")]
Seed = Annotated[int | None, typer.Option("--seed", min=0, help="The same seed gives the same result.")]
Workers = Annotated[
    int | None, typer.Option("--workers", min=1, help="Processes; by default the usable cores.")
]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Evaluate on this Dask cluster.")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Set a study key, such as explore.rel_error=0.1."),
]
Plugin = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", callback=_load_plugins, help="Load components from a file."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


def settings(assignments: list[str] | None) -> dict[str, Any]:
    """`KEY=VALUE` pairs by their dotted keys. A value is read as TOML, or else kept as text."""
    import tomllib

    parsed = {}
    for assignment in assignments or ():
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not key or not equals:
            raise UserError(f"'{assignment}' is not an assignment. Write it as KEY=VALUE.")
        try:
            parsed[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            parsed[key] = text
    return parsed


def early_workers(workers: int | None, scheduler: str | None) -> AbstractContextManager[None]:
    """Start the workers of a study now, so that they load their libraries while the command loads its own."""
    from viaspace.driver import shared_workers

    return shared_workers(0 if scheduler else workers, ["viaspace.studies.point_cost"])


def show(result: Result, as_json: bool) -> None:
    if as_json:
        print_json(result.summary())
    else:
        print(result.describe())


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(_strict(content)))


def _strict(value: Any) -> Any:
    """JSON has no arrays of numpy's, no paths, no NaN and no infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _strict(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
