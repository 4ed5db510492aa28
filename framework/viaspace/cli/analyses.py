"""The command of each installed analysis, which follows from the options that it declares."""

import inspect
import itertools
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import typer
from typer.core import TyperCommand

from viaspace.cli import options
from viaspace.cli.questions import ByQuestion

Copy = Annotated[Path | None, typer.Option("--out", help="Work in a copy of RUN here; by default in RUN.")]
Plugin = Annotated[  # which has been loaded by the time that the command exists
    list[Path] | None, typer.Option("--plugin", metavar="FILE.py", help="Load components from a file.")
]
SHARED = {
    "out": Copy,
    "seed": options.Seed,
    "workers": options.Workers,
    "scheduler": options.Scheduler,
    "set": options.Set,
    "plugin": Plugin,
    "json": options.Json,
}


class Commands(ByQuestion):
    """The framework's commands, and one for each analysis. Plugins are loaded only when one is needed."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(dict.fromkeys([*self.commands, *self._purposes]))

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in self.commands or cmd_name not in self._purposes:
            return self.commands.get(cmd_name)
        return TyperCommand(cmd_name, short_help=self._purposes[cmd_name])  # enough to list it

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in self.commands:
            from viaspace.plugins import installed, load_file

            words = [
                part
                for each in args
                for part in (each.split("=", 1) if each.startswith("--plugin=") else [each])
            ]
            for flag, file in itertools.pairwise(words):
                if flag == "--plugin":
                    load_file(file)
            for name in (offer.component.name for offer in installed().offers("analysis")):
                self.commands.setdefault(name, command_of(name) if name == args[0] else TyperCommand(name))
            if args[0] not in self.commands and installed().broken:
                raise installed().unknown("command", args[0], installed().offers("analysis"))
        return super().resolve_command(ctx, args)

    @cached_property
    def _purposes(self) -> dict[str, str]:
        """A distribution may list its analyses in the group `viaspace.commands`, and then is not imported."""
        from importlib.metadata import entry_points

        entries, purposes = entry_points(), dict[str, str]()
        for entry in (listed := entries.select(group="viaspace.commands")):
            purposes |= entry.load()
        if {each.dist for each in entries.select(group="viaspace")} - {each.dist for each in listed}:
            from viaspace.plugins import installed

            purposes |= {
                each.component.name: each.component.purpose() for each in installed().offers("analysis")
            }
        return purposes


def command_of(name: str) -> Any:
    """The command `viaspace NAME RUN`."""
    from viaspace.analyses.calls import call_of
    from viaspace.plugins import installed
    from viaspace.plugins.declarations import default_text, option_rows

    analysis: Any = installed().find("analysis", name)
    call, rows = call_of(analysis), {row["key"]: row for row in option_rows(analysis)}
    own = {
        key: _option(key, field, default_text(rows[key]))
        for key, field in analysis.model_fields.items()
        if key in rows  # a table of its own is reached by --set
    }

    def command(run: Path, **given: Any) -> None:
        chosen = {key: read(given[key]) for key, (_, read) in own.items() if given[key] not in (None, [], ())}
        shared = {key: given[key] for key in ("out", "seed", "workers")}
        shared |= {"executor": given["scheduler"], "settings": options.settings(given["set"])}
        with options.early_workers(0 if analysis.in_every_report else given["workers"], given["scheduler"]):
            found = call(run, **chosen, **shared)
        options.show(found, given["json"])

    declared = {key: annotation for key, (annotation, _) in own.items()} | SHARED
    keyword = inspect.Parameter.KEYWORD_ONLY
    vars(command)["__signature__"] = inspect.Signature(
        [inspect.Parameter("run", keyword, annotation=options.Run)]
        + [inspect.Parameter(key, keyword, default=None, annotation=each) for key, each in declared.items()]
    )
    command.__annotations__ = {"run": options.Run, **declared}
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, help=analysis.purpose())(command)
    return typer.main.get_command(app)


def _option(key: str, field: Any, default: str) -> tuple[Any, Callable[[Any], Any]]:
    """A field's annotation for Typer, and what turns the texts that are given into its value."""
    from viaspace.plugins import Flag

    flag = next(
        (each for each in field.metadata if isinstance(each, Flag)), Flag(f"--{key.replace('_', '-')}")
    )
    kind, text = _plain_type(field.annotation), field.description or ""
    if default not in ("", "[]", "{}"):
        text += " Required." if field.is_required() else f" By default {default}."
    if kind is bool:
        return Annotated[bool | None, typer.Option(f"{flag.name}/--no-{flag.name[2:]}", help=text)], bool
    option = typer.Option(
        flag.name, metavar=flag.metavar or ("KEY=VALUE" if kind is dict else None), help=text
    )
    if flag.read or kind in (dict, list, tuple):
        return Annotated[list[str] | None, option], flag.read or (options.settings if kind is dict else list)
    return Annotated[(kind if kind in (int, float) else str) | None, option], lambda value: value


def _plain_type(annotation: Any) -> Any:
    """Without constraints, type arguments and None."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return _plain_type(next(each for each in get_args(annotation) if each is not NoneType))
    return get_origin(annotation) or annotation
