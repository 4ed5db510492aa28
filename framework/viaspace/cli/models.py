"""Commands that find a model and look at it."""

from typing import Annotated

import typer

import viaspace
from viaspace.cli import options

app = typer.Typer()
models = typer.Typer(help="Bundled models.", no_args_is_help=True)
app.add_typer(models, name="models")


@app.command()
def inspect(model: options.ModelName, assignments: options.Set = None, as_json: options.Json = False) -> None:
    """List a model's species and parameters, and say what it does."""
    options.show(viaspace.inspect(model, settings=options.settings(assignments)), as_json)


@app.command()
def simulate(
    model: options.ModelName,
    until: Annotated[
        float | None, typer.Option(help="The end time; by default one that shows the behaviour.")
    ] = None,
    points: Annotated[int, typer.Option(help="How many times, from 0 to the end.")] = 201,
    param: Annotated[
        list[str] | None, typer.Option(metavar="ID=VALUE", help="Set a parameter or initial value.")
    ] = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Print a time course as CSV."""
    from viaspace.runs import csv_text

    course = viaspace.simulate(
        model, until, points, options.settings(param), settings=options.settings(assignments)
    )
    if as_json:
        options.print_json(course.to_dict("list"))
    else:
        print(csv_text(course), end="")


@models.command("list")
def list_models(plugin: options.Plugin = None, as_json: options.Json = False) -> None:
    """List the bundled models and studies."""
    from viaspace.model import bundled_descriptions

    descriptions = bundled_descriptions()
    if as_json:
        options.print_json(
            {"models": [{"name": name, "description": text} for name, text in descriptions.items()]}
        )
    else:
        print("\n".join(f"{name:24}{text}" for name, text in descriptions.items()))
