"""Commands that set up and run an exploration."""

from pathlib import Path
from typing import Annotated

import typer

import viaspace
from viaspace.cli import options

app = typer.Typer()


@app.command()
def explore(
    study: Annotated[str, typer.Argument(metavar="STUDY|MODEL", help="A study, a model or a bundled name.")],
    out: options.Out = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Measure the viable volume, and draw uniform viable points."""
    from viaspace.runs import fresh_path

    loaded = viaspace.load_study(study, options.settings(assignments))
    options.show(
        viaspace.run(loaded, seed=seed, workers=workers, out=out or fresh_path(loaded.name)), as_json
    )


@app.command()
def init(
    model: options.ModelName,
    out: Annotated[
        Path | None, typer.Option("--out", help="The file to write; by default it is printed.")
    ] = None,
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Write a commented study to start from."""
    text = viaspace.init(model, out=out, settings=options.settings(assignments))
    if as_json:
        options.print_json({"study": text, "file": out})
    else:
        print(f"Wrote {out}." if out else text.rstrip())
