"""From what a user names as a run to the region that an analysis works on."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from viaspace.analyses.region import Region
from viaspace.driver import Execution
from viaspace.errors import UserError
from viaspace.exploration.result import Exploration
from viaspace.runs import RunFolder

Run = Exploration | str | os.PathLike[str]


@contextmanager
def opened(
    run: Run,
    seed: int | None,
    workers: int | None,
    options: dict[str, Any],
) -> Iterator[Region]:
    """Hold a run for an analysis, and draw its report afterwards.

    The options that every analysis takes are removed from `options`.
    """
    from viaspace.exploration.stored import draw

    executor = options.pop("executor", None)
    overrides: Mapping[str, Any] = options.pop("settings", None) or {}
    function = options.pop("cost", None), options.pop("vectorized", False)
    if refused := [key for key in overrides if key.partition(".")[0] not in ("analyses", "parts")]:
        raise UserError(
            f"'{refused[0]}' cannot change once the volume is measured; only keys under `analyses.` and "
            "`parts.` can. Start a new run with `viaspace explore`."
        )
    if seed is not None and seed < 0:
        raise UserError(f"The seed is {seed}; give 0 or more.")
    result = exploration(run)
    if (out := options.pop("out", None)) is not None:
        result = _copied(result, out)
    folder = None if result.folder is None else RunFolder.open(result.folder, "explore")
    is_function = result.study is None and (folder is None or "inputs" not in folder.manifest)
    workers = workers or (1 if is_function and executor is None else None)
    execution = Execution(workers, executor, result.settings["timeout"], inline=is_function)
    with folder.writing() if folder else nullcontext():
        yield Region(
            result, folder, execution, result.settings["seed"] if seed is None else seed, overrides, *function
        )
        if folder is not None:
            draw(folder)


def exploration(run: Run) -> Exploration:
    """The result of a run that measured a volume."""
    from viaspace.exploration.stored import load

    if not isinstance(run, Exploration | str | os.PathLike):
        raise UserError(f"An analysis needs an exploration or its run folder, not a {type(run).__name__}.")
    result = run if isinstance(run, Exploration) else load(RunFolder.open(run, "explore"))
    if not len(result.weights):
        raise UserError(f"There is no measured region to analyse. {result.answer()}")
    return result


def _copied(result: Exploration, out: str | os.PathLike[str]) -> Exploration:
    """The run in a copy of its folder. A copy that an earlier analysis made is used again."""
    if result.folder is None:
        raise UserError("This result has no run folder to copy to out=. Explore with out= to get one.")
    source, target = RunFolder.open(result.folder, "explore"), RunFolder(Path(out))
    if not (target.has("result.nc") and _content(target, "result.nc") == _content(source, "result.nc")):
        paths = [path.relative_to(source.path) for path in source.path.rglob("*") if path.is_file()]
        files = {path.as_posix(): _content(source, str(path)) for path in paths if path.name[0] != "."}
        manifest = source.manifest
        RunFolder.create(out, manifest.pop("kind"), files, **manifest)
    return replace(result, folder=target.path)


def _content(folder: RunFolder, name: str) -> bytes:
    return (folder.path / name).read_bytes()
