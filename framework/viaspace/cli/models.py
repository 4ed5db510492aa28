"""Commands that find a model and look at it."""

from pathlib import Path
from typing import Annotated

import typer

import viaspace
from viaspace.cli import options

app = typer.Typer()
models = typer.Typer(help="Bundled models, and BioModels.", no_args_is_help=True)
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
    variable: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A column of any kind; by default the species.")
    ] = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Print a time course as CSV."""
    from viaspace.runs import csv_text

    course = viaspace.simulate(
        model,
        until,
        points,
        options.settings(param),
        variables=variable or None,
        settings=options.settings(assignments),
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


@models.command()
def search(
    text: Annotated[
        list[str], typer.Argument(metavar="TEXT", help="Words of a name, an author or a subject.")
    ],
    limit: Annotated[int, typer.Option(min=1, help="The most models to list.")] = 100,
    as_json: options.Json = False,
) -> None:
    """Search BioModels."""
    from viaspace import biomodels

    options.show(biomodels.search(" ".join(text), limit), as_json)


@models.command()
def get(
    identifier: Annotated[
        str, typer.Argument(metavar="ID", help="Such as BIOMD0000000012; ID.3 is revision 3.")
    ],
    out: Annotated[Path | None, typer.Option("--out", help="A new file, or a folder, for a copy.")] = None,
    as_json: options.Json = False,
) -> None:
    """Fetch a model from BioModels into the cache, and print where it is."""
    from viaspace import biomodels

    options.show(biomodels.get(identifier, out=out), as_json)
