"""Commands for plugins."""

import typer

from viaspace.cli import options

app = typer.Typer()
plugins = typer.Typer(help="See, test and start plugins.", no_args_is_help=True)
app.add_typer(plugins, name="plugins")


@plugins.command("list")
def list_plugins(plugin: options.Plugin = None, as_json: options.Json = False) -> None:
    """List every component on offer, and any plugin that is broken."""
    from viaspace.plugins import catalogue

    options.show(catalogue(), as_json)
