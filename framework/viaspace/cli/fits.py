"""Commands that fit a model to data."""

from pathlib import Path
from typing import Annotated

import typer

import viaspace
from viaspace.cli import options

app = typer.Typer()


@app.command()
def fit(
    study: Annotated[
        str, typer.Argument(metavar="STUDY|PROBLEM", help="A study of data, or a PEtab problem.")
    ],
    profiles: Annotated[bool, typer.Option(help="Find each parameter's profile-likelihood interval.")] = True,
    out: options.Out = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Find the best fit to data, and how closely they determine each parameter."""
    from viaspace.runs import fresh_path

    with options.early_workers(workers, scheduler):
        loaded = viaspace.load_study(study, options.settings(assignments))
        out = out or fresh_path(loaded.name)
        found = viaspace.fit(
            loaded, profiles=profiles, seed=seed, workers=workers, executor=scheduler, out=out
        )
        options.show(found, as_json)


@app.command()
def posterior(
    source: Annotated[
        str,
        typer.Argument(
            metavar="STUDY|PROBLEM|RUN", help="A study of data, a PEtab problem, or a run of one."
        ),
    ],
    out: options.Out = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Sample the posterior of a fit, and measure the evidence for its model."""
    from viaspace.runs import fresh_path

    with options.early_workers(workers, scheduler):
        out, settings = out or fresh_path(f"{Path(source).stem}-posterior"), options.settings(assignments)
        found = viaspace.posterior(
            source, seed=seed, workers=workers, executor=scheduler, out=out, settings=settings
        )
        options.show(found, as_json)
