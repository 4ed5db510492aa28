"""Commands that set up and run an exploration."""

from pathlib import Path
from typing import Annotated, Any

import typer

import viaspace
from viaspace.cli import options

app = typer.Typer()
Vary = Annotated[
    str | None,
    typer.Option(
        "--vary", metavar="all|N", help="Of a model alone: every constant, or the N most influential (30)."
    ),
]


@app.command()
def explore(
    study: Annotated[str, typer.Argument(metavar="STUDY|MODEL", help="A study, a PEtab problem or a model.")],
    out: options.Out = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Time a few evaluations and project the run.")
    ] = False,
    vary: Vary = None,
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Measure the viable volume, and draw uniform viable points."""
    from viaspace.runs import fresh_path

    with options.early_workers(workers, scheduler):
        loaded = viaspace.load_study(study, _settings(assignments, vary))
        if dry_run:
            options.show(viaspace.dry_run(loaded, workers=workers, executor=scheduler), as_json)
            return
        out = out or fresh_path(loaded.name)
        options.show(viaspace.run(loaded, seed=seed, workers=workers, executor=scheduler, out=out), as_json)


@app.command()
def init(
    model: options.ModelName,
    out: Annotated[
        Path | None, typer.Option("--out", help="The file to write; by default it is printed.")
    ] = None,
    vary: Vary = None,
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Write a commented study to start from."""
    text = viaspace.init(model, out=out, settings=_settings(assignments, vary))
    if as_json:
        options.print_json({"study": text, "file": out})
    else:
        print(f"Wrote {out}." if out else text.rstrip())


def _settings(assignments: list[str] | None, vary: str | None) -> dict[str, Any]:
    return options.settings([*(assignments or []), *([] if vary is None else [f"vary={vary.lower()}"])])
