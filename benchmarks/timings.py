"""The wall time of every command and of its Python call, on an input and on one ten times as large.

python benchmarks/timings.py FOLDER [JOB]...

Later jobs use the run folders that earlier ones leave in FOLDER. Commands and plain scripts are timed as
processes, start-up and workers included. Calls get no out=, and are timed with their libraries loaded.
Without a JOB, all run, and their table is written into the manual.
"""

import contextlib
import importlib
import logging
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pages import write_table
from timings_inputs import PLAIN_MODEL, PLAIN_PERIODS, write_inputs

import viaspace
import viaspace.model
import viaspace.scaffolds

NAMES = {
    "{primary}": lambda: viaspace.open_run("identified").pairs["primary"].iloc[0],
    "{best}": lambda: viaspace.open_run("raced").names[0],
}
ANEW = "seed=1, workers=1"  # with the seed of the command, its figures would not be drawn again
COLUMNS = ["Job", "Command", "Call", "Plain", "Command × 10", "Call × 10", "Plain × 10"]


class Job(NamedTuple):
    command: str
    call: str = ""
    plain: str = ""
    grows: bool = True
    is_refused: bool = False


def jobs(scale: int) -> dict[str, Job]:
    model, points, few = PLAIN_MODEL.format(parameters=5 * scale), 10_000 * scale, 50 * scale
    optional = [f"b{n}" for n in range(1, 3 if scale == 1 else 6)]
    flags = " ".join(f"--optional {name}" for name in optional)
    race = {"analyses.compare.race": True}
    many = f'"two-balls", settings={{"explore.points": {points}}}'
    return {
        "help": Job("--help", plain="import typer; typer.Typer()", grows=False),
        "plugins-list": Job("plugins list", "plugins.catalogue()", grows=False),
        "plugins-show": Job("plugins show period", 'plugins.manual("period")', grows=False),
        "plugins-new": Job(
            "plugins new cost mine --out new", 'scaffolds.scaffold("cost", "mine")', grows=False
        ),
        "plugins-check": Job("plugins check chains", 'testing.check("chains")', grows=False),
        "models-list": Job("models list", "model.bundled_descriptions()", grows=False),
        "simulate": Job(
            "simulate model.xml --until 10 --points 201",
            'simulate("model.xml", 10, 201)',
            model + "import sys; np.savetxt(sys.stdout, course(10, 201), delimiter=',')",
        ),
        "misspelt": Job("explore study.toml --set explore.estimator=bridg", grows=False, is_refused=True),
        "inspect": Job("inspect model.xml", 'inspect("model.xml")'),
        "init": Job("init model.xml", 'init("model.xml")'),
        "knockouts": Job(f"knockouts model.xml {flags} --out knocked", f'knockouts("model.xml", {optional})'),
        "explore": Job("explore study.toml --workers 1 --out explored", 'run("study.toml", workers=1)'),
        "explore-points": Job(
            f"explore two-balls --set explore.points={points} --workers 1 --out points",
            f"run({many}, workers=1)",
        ),
        "resume": Job(
            "resume points", 'open_run("points")', "import xarray; xarray.load_dataset('points/result.nc')"
        ),
        "report": Job("report points", 'report("points")'),
        "geometry": Job("geometry points", 'geometry("points")'),
        "connectivity": Job(
            f"connectivity points --points {4 * few} --workers 1",
            f'connectivity("points", points={4 * few}, {ANEW})',
        ),
        "robustness": Job(
            f"robustness points --points {few // 25} --workers 1",
            f'robustness("points", points={few // 25}, {ANEW})',
        ),
        **{
            name: Job(
                f"{name} ../1/explored --points {few} --workers 1",
                f'{name.replace("-", "_")}("../1/explored", points={few}, {ANEW})',
            )
            for name in ("classify", "bands", "check-rule", "dispensable")
        },
        "extent": Job("extent explored --workers 1", f'extent("explored", {ANEW})'),
        "fit": Job("fit fit.toml --workers 1 --out fitted", 'fit("fit.toml", workers=1)'),
        "posterior": Job("posterior fitted --workers 1 --out sampled", 'posterior("fitted", workers=1)'),
        "suggest": Job("suggest sampled --workers 1", 'suggest("sampled", workers=1)'),
        "compare": Job(
            f"compare {'points ' * 2 * scale} --out compared", f'compare(["points"] * {2 * scale})'
        ),
        "race": Job(
            f"compare study.toml {flags} --set analyses.compare.race=true --workers 1 --out raced",
            f'compare("study.toml", optional={optional}, settings={race}, workers=1)',
        ),
        "structure": Job("structure raced '{best}' --out chosen", 'structure("raced", "{best}")'),
        "inspect-data": Job("inspect-data signals.csv", 'inspect_data("signals.csv")', PLAIN_PERIODS),
        "identify": Job(
            "identify signals.csv --max-signals 3 --workers 1 --out identified",
            'identify("signals.csv", max_signals=3, workers=1)',
        ),
        "export": Job(
            "export identified --primary {primary} --out exported", 'export("identified", "{primary}")'
        ),
        "sweep": Job(
            "sweep study.toml --workers 1 --out swept",
            'sweep("study.toml", workers=1)',
            model + f"np.save('plain', courses({320 * scale}, 21))",
        ),
        "metamodel": Job("metamodel swept", 'metamodel("swept")'),
        "predict": Job("predict swept queries.csv --out predicted.csv", 'predict("swept", "queries.csv")'),
    }


def seconds(work: Callable[[], object]) -> str:
    for journal in Path("..").glob("*/*/analyses/*.sqlite*"):  # or an analysis would only be replayed
        journal.unlink()
    before = time.perf_counter()
    work()
    return f"{time.perf_counter() - before:.2f}"


def process(*arguments: str, is_refused: bool = False) -> None:
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    if bool(done.returncode) != is_refused:
        sys.exit(done.stderr)


def timed(job: Job) -> list[str]:
    for gap, name in NAMES.items():
        if gap in job.command:
            job = Job(job.command.replace(gap, name()), job.call.replace(gap, name()))
    words = shlex.split(job.command)
    if "--out" in words and (out := Path(words[-1])).exists():
        shutil.rmtree(out) if out.is_dir() else out.unlink()
    return [
        seconds(partial(process, "-m", "viaspace", *words, is_refused=job.is_refused)),
        job.call and seconds(partial(eval, f"viaspace.{job.call}", globals())),
        job.plain and seconds(partial(process, "-c", job.plain)),
    ]


def main(folder: Path, names: list[str]) -> None:
    logging.disable()
    for scale in (1, 10):
        if not (folder / str(scale)).exists():
            (folder / str(scale)).mkdir(parents=True)
            write_inputs(folder / str(scale), scale)
    for name in viaspace.__all__:
        getattr(viaspace, name)
    for name in ("matplotlib.figure", "scipy.stats", "sklearn.ensemble", "xarray", "h5netcdf"):
        importlib.import_module(name)

    rows = []
    for name in names or jobs(1):
        cells = [name]
        for scale in (1, 10):
            job = jobs(scale)[name]
            with contextlib.chdir(folder / str(scale)):
                cells += timed(job) if job.grows or scale == 1 else [""] * 3
        print(*cells, sep=" | ", flush=True)
        rows.append(dict(zip(COLUMNS, cells, strict=True)))
    if not names:
        write_table("timings", "commands", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
