"""Commands that write and rank model structures."""

from pathlib import Path
from typing import Annotated

import typer

import viaspace
from viaspace.cli import options
from viaspace.errors import UserError

app = typer.Typer()

Optional = Annotated[
    list[str] | None,
    typer.Option(
        "--optional",
        metavar="ID|NAME=ID,ID",
        help="A reaction or parameter that may be knocked out, or a named group of them.",
    ),
]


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
    from viaspace.analyses import groups_of
    from viaspace.runs import fresh_path

    found = viaspace.compare(
        studies,
        optional=groups_of(optional or []) or None,
        seed=seed,
        workers=workers,
        executor=scheduler,
        out=out or fresh_path("compare"),
        settings=options.settings(assignments),
    )
    options.show(found, as_json)


@app.command()
def structure(
    source: Annotated[str, typer.Argument(metavar="RUN|STUDY", help="A race, or a study with structures.")],
    name: Annotated[str, typer.Argument(metavar="NAME", help='The structure, such as "A>B A>C B-C".')],
    explore: Annotated[bool, typer.Option("--explore", help="Make its run, which holds both files.")] = False,
    out: Annotated[
        Path | None, typer.Option("--out", help="The folder to write; by default a fresh one.")
    ] = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Write one network or knock-out as SBML with its study, or explore it."""
    from viaspace.runs import fresh_path

    out = out or fresh_path("structure")
    study = viaspace.structure(
        source, name, out=None if explore else out, settings=options.settings(assignments)
    )
    if explore:
        options.show(viaspace.run(study, seed=seed, workers=workers, executor=scheduler, out=out), as_json)
    elif as_json:
        options.print_json({"name": study.name, "model": out / "model.xml", "study": out / "study.toml"})
    else:
        print(f"Wrote the model and the study of '{study.name}' to {out}.")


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

    if not (groups := analyses.groups_of(optional or [])):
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
