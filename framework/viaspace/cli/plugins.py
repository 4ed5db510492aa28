"""Commands for plugins."""

from pathlib import Path
from typing import Annotated

import typer

from viaspace.cli import options
from viaspace.errors import UserError

app = typer.Typer()
plugins = typer.Typer(help="See, test and start plugins.", no_args_is_help=True)
app.add_typer(plugins, name="plugins")

Name = Annotated[str, typer.Argument(metavar="NAME", help="A component, as `plugins list` names it.")]
Kind = Annotated[
    str | None, typer.Option("--kind", metavar="KIND", help="Only this kind, if several have that name.")
]


@plugins.command("list")
def list_plugins(plugin: options.Plugin = None, as_json: options.Json = False) -> None:
    """List every component on offer, and any plugin that is broken."""
    from viaspace.plugins import catalogue

    options.show(catalogue(), as_json)


@plugins.command()
def show(name: Name, kind: Kind = None, plugin: options.Plugin = None, as_json: options.Json = False) -> None:
    """Say what a component does, and list its options."""
    from viaspace.plugins import manual

    options.show(manual(name, kind), as_json)


@plugins.command()
def check(
    name: Name,
    kind: Kind = None,
    study: Annotated[
        str | None,
        typer.Option("--study", metavar="STUDY", help="Try the component on this study."),
    ] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Set an option of the component.")
    ] = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Test a component against the contract of its kind. Exits with 1 if it fails."""
    from viaspace import testing

    report = testing.check(name, kind=kind, study=study, options=options.settings(assignments))
    options.show(report, as_json)
    raise typer.Exit(0 if report.passed else 1)


@plugins.command()
def new(
    context: typer.Context,
    kind: Annotated[
        str,
        typer.Argument(
            metavar="KIND",
            help="sampler, estimator, cost, simulator, analysis, enumerator, identifier, design or "
            "metamodeller.",
        ),
    ],
    name: Annotated[str, typer.Argument(metavar="NAME", help="The name by which studies will choose it.")],
    out: Annotated[
        Path | None, typer.Option("--out", help="The folder to write; by default viaspace-NAME.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write an installable package with a working component and its tests."""
    from viaspace.scaffolds import scaffold

    if kind == "analysis" and name in getattr(context.find_root().command, "commands", ()):
        raise UserError(f"`viaspace {name}` is a command already. Choose another name.")
    package = scaffold(kind, name)
    options.show(package.write(out or package.distribution), as_json)
