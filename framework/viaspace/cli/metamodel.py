"""Commands that simulate a design, fit metamodels to it and use them."""

from pathlib import Path
from typing import Annotated

import typer

import viaspace
from viaspace.cli import options
from viaspace.errors import UserError

app = typer.Typer()


@app.command()
def sweep(
    study: Annotated[str, typer.Argument(metavar="STUDY", help="A study, a model or a bundled name.")],
    out: options.Out = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Simulate a design into an array of runs × variables × times."""
    from viaspace.runs import fresh_path

    with options.early_workers(workers, scheduler):
        from viaspace.metamodelling import study_to_sweep

        loaded = study_to_sweep(study, options.settings(assignments), workers=workers, executor=scheduler)
        out = out or fresh_path(f"{loaded.name}-sweep")
        result = viaspace.sweep(loaded, seed=seed, workers=workers, executor=scheduler, out=out)
    options.show(result, as_json)


@app.command()
def metamodel(
    run: options.Run,
    method: Annotated[
        str | None,
        typer.Option("--method", help="A metamodeller, such as nway-hcplsr; by default local-ridge."),
    ] = None,
    sobol: Annotated[bool, typer.Option("--sobol", help="Also compute Sobol indices.")] = False,
    out: Annotated[
        Path | None, typer.Option("--out", help="A new run folder; by default the metamodel is added to RUN.")
    ] = None,
    seed: options.Seed = None,
    workers: Annotated[int | None, typer.Option("--workers", hidden=True)] = None,  # a fit uses one core
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Fit parameters → trajectories and trajectories → parameters to a sweep."""
    flags = {
        key: value for key, value in {"metamodel.method": method, "metamodel.sobol": sobol}.items() if value
    }
    settings = flags | options.settings(assignments)
    options.show(viaspace.metamodel(run, seed=seed, out=out or run, settings=settings), as_json)


@app.command()
def predict(
    run: options.Run,
    table: Annotated[
        Path | None,
        typer.Argument(metavar="[TABLE]", help="Parameter values, or trajectories with a time column."),
    ] = None,
    values: Annotated[
        list[str] | None,
        typer.Option("--param", metavar="ID=VALUE", help="A parameter's value, instead of a table."),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", help="Which metamodel of RUN; by default the latest.")
    ] = None,
    sheet: Annotated[str | None, typer.Option("--sheet", help="The sheet of a workbook.")] = None,
    out: Annotated[
        Path | None, typer.Option("--out", help="The CSV file to write; by default it is printed.")
    ] = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Predict trajectories from parameters, or parameters from trajectories, with intervals."""
    from viaspace.runs import csv_text

    if (table is None) == (not values):
        raise UserError("Give either a table, or --param ID=VALUE for each parameter.")
    predicted = viaspace.predict(run, table or options.settings(values), name=name, sheet=sheet, out=out)
    if as_json:
        options.print_json({**predicted.attrs, "predictions": predicted.to_dict("list"), "file": out})
    else:
        print(f"Wrote {out}.\n" if out else csv_text(predicted), end="")
