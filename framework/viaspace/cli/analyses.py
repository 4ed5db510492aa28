"""Commands that analyse a viable space, and rank model structures."""

from pathlib import Path
from typing import Annotated, Any

import typer

import viaspace
from viaspace.cli import options
from viaspace.errors import UserError

app = typer.Typer()

Copy = Annotated[Path | None, typer.Option("--out", help="Work in a copy of RUN here; by default in RUN.")]
Points = Annotated[int | None, typer.Option("--points", help="How many viable points to use.")]
Optional = Annotated[
    list[str] | None,
    typer.Option(
        "--optional",
        metavar="ID|NAME=ID,ID",
        help="A reaction or parameter that may be knocked out, or a named group of them.",
    ),
]


@app.command()
def robustness(
    run: options.Run,
    points: Points = None,
    walks: Annotated[int | None, typer.Option(help="Walks from each point; by default 10.")] = None,
    sigma: Annotated[float | None, typer.Option(help="The size of a step; by default 0.01.")] = None,
    max_steps: Annotated[int | None, typer.Option(help="Where a walk is stopped; by default 2,000.")] = None,
    out: Copy = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Count the random steps that it takes to leave the viable region."""
    shared = _shared(out, seed, workers, scheduler, assignments)
    found = viaspace.robustness(run, points=points, walks=walks, sigma=sigma, max_steps=max_steps, **shared)
    options.show(found, as_json)


@app.command()
def classify(
    run: options.Run,
    part: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=ID,ID", help="A part and what it removes; by default the study's [parts]."
        ),
    ] = None,
    points: Points = None,
    out: Copy = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Find which parts of the model are essential at each viable point."""
    shared = _shared(out, seed, workers, scheduler, assignments)
    options.show(viaspace.classify(run, _groups(part), points=points, **shared), as_json)


@app.command()
def connectivity(
    run: options.Run,
    points: Points = None,
    out: Copy = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Find the connected components of the viable region."""
    shared = _shared(out, seed, workers, scheduler, assignments)
    options.show(viaspace.connectivity(run, points=points, **shared), as_json)


@app.command()
def bands(
    run: options.Run,
    variable: Annotated[list[str] | None, typer.Option(metavar="ID", help="A variable to follow.")] = None,
    until: Annotated[float | None, typer.Option(help="The end time.")] = None,
    param: Annotated[
        list[str] | None, typer.Option(metavar="ID=VALUE", help="A value that the changed condition sets.")
    ] = None,
    factor: Annotated[
        list[str] | None, typer.Option(metavar="ID=FACTOR", help="A value or a rate that it multiplies.")
    ] = None,
    points: Points = None,
    out: Copy = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Predict time courses over the viable points, also under a changed condition."""
    from viaspace import analyses

    change: dict[str, Any] = {
        "condition": options.settings(param) or None,
        "factors": options.settings(factor) or None,
    }
    shared = _shared(out, seed, workers, scheduler, assignments)
    found = analyses.bands(run, variables=variable or None, until=until, points=points, **change, **shared)
    options.show(found, as_json)


@app.command()
def geometry(
    run: options.Run,
    plane: Annotated[
        list[str] | None, typer.Option(metavar="ID,ID", help="A plane whose density the report should draw.")
    ] = None,
    out: Copy = None,
    as_json: options.Json = False,
) -> None:
    """Show each parameter's viable range, and the stiff and sloppy directions."""
    from viaspace import analyses

    planes = [_listed(each) for each in plane or ()]
    if any(len(each) != 2 for each in planes):
        raise UserError("A plane is two parameters with a comma between them, as --plane k1,k2.")
    options.show(analyses.geometry(run, planes=planes or None, out=out), as_json)


@app.command()
def check_rule(
    run: options.Run,
    points: Annotated[int | None, typer.Option(help="How many draws to evaluate again.")] = None,
    out: Copy = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Measure how the volume moves with the horizon and the solver's tolerance."""
    from viaspace import analyses

    shared = _shared(out, seed, workers, scheduler, assignments)
    options.show(analyses.check_rule(run, points=points, **shared), as_json)


@app.command()
def compare(
    studies: Annotated[
        list[str], typer.Argument(metavar="STUDY...", help="Studies, models or finished runs.")
    ],
    optional: Optional = None,
    out: options.Out = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Rank model structures by the viable fraction of their boxes."""
    from viaspace.runs import fresh_path

    shared = _shared(out or fresh_path("compare"), seed, workers, scheduler, assignments)
    options.show(viaspace.compare(studies, optional=_groups(optional), **shared), as_json)


@app.command()
def knockouts(
    model: options.ModelName,
    optional: Optional = None,
    most_removed: Annotated[
        int | None, typer.Option(help="The most to remove at once; by default all.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", help="The folder to write; by default a fresh one.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write every sub-model that lacks some optional reactions or parameters, as SBML."""
    from viaspace import analyses
    from viaspace.runs import fresh_path

    if (groups := _groups(optional)) is None:
        raise UserError("Name what may be knocked out, as --optional REACTION or --optional PARAMETER.")
    out = out or fresh_path("knockouts")
    structures = analyses.knockouts(model, groups, most_removed=most_removed, out=out)
    if as_json:
        files = zip(structures, sorted(out.iterdir()), strict=True)
        options.print_json(
            {"structures": [{"name": s.name, "removed": s.removed, "file": f} for s, f in files]}
        )
    else:
        print(f"Wrote {len(structures):,} models to {out}.")


def _shared(
    out: Path | None,
    seed: int | None,
    workers: int | None,
    scheduler: str | None,
    assignments: list[str] | None,
) -> dict[str, Any]:
    return {
        "out": out,
        "seed": seed,
        "workers": workers,
        "executor": scheduler,
        "settings": options.settings(assignments),
    }


def _groups(texts: list[str] | None) -> dict[str, list[str]] | None:
    """`NAME=ID,ID` is one group. Without a name, each id is a group of its own."""
    groups: dict[str, list[str]] = {}
    for text in texts or ():
        name, named, ids = text.rpartition("=")
        groups |= {name.strip(): _listed(ids)} if named else {each: [each] for each in _listed(ids)}
    return groups or None


def _listed(text: str) -> list[str]:
    return [each.strip() for each in text.split(",") if each.strip()]
