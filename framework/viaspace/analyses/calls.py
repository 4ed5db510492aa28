"""The Python call of each analysis, which follows from the options that it declares."""

import inspect
import os
import textwrap
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from inspect import Parameter
from pathlib import Path
from typing import Any

from viaspace.analyses.analysis import Analysis, installed_analyses
from viaspace.analyses.finding import Finding
from viaspace.driver import Execution, shared_workers
from viaspace.errors import UserError
from viaspace.plugins import installed
from viaspace.plugins.declarations import option_rows
from viaspace.runs import RunFolder, run_kind, write_page
from viaspace.settings import overridden

SHARED = {
    "seed": ("integer", "By default the run's own. The same seed gives the same result."),
    "workers": ("integer", "Processes; by default the usable cores, or this one for a plain function."),
    "executor": ("Executor, Dask client or text", "A cluster to evaluate on, or its scheduler's address."),
    "out": ("path", "Work in a copy of the run folder here, and leave the original alone."),
    "settings": ("table", "Study keys under `analyses.` and `parts.`, as for `--set`."),
    "cost": ("function", "The function that a folder explored, as it cannot store one."),
    "vectorized": ("true or false", "Whether that function takes many points as rows."),
}
"""The parameters that every call has beside the analysis's own, with their types and meanings."""


def offered(name: str) -> Any:
    """What `viaspace.analyses.NAME` stands for: an analysis's call, or the class of its finding."""
    if name in ("compare", "Comparison"):
        return getattr(run_kind("compare"), name)
    if name == "AnalysesSettings":
        from viaspace.analyses.completion import analyses_settings

        return analyses_settings()
    for each in installed_analyses():
        if name == _python_name(each):
            return call_of(installed().find("analysis", each.name))  # which refuses two of one name
        if name == _finding_name(each):
            return each.finding_class()
    raise AttributeError(" ".join([f"No analysis '{name}' is installed.", *installed().faults()]))


def offered_names() -> list[str]:
    names = [name for each in installed_analyses() for name in (_python_name(each), _finding_name(each))]
    return [*names, "compare", "Comparison"]


@cache
def call_of(analysis: type[Analysis]) -> Callable[..., Any]:
    """The function that carries out an analysis, with a spelled-out signature and docstring."""
    fields = analysis.model_fields
    if taken := [name for name in fields if name in (*SHARED, "run", "scheduler", "set", "plugin", "json")]:
        raise UserError(f"The analysis '{analysis.name}' has an option '{taken[0]}', as all do. Rename it.")

    def call(run: Any, _first: Any = None, **options: Any) -> Finding:
        options = dict(zip(fields, [_first], strict=False)) | options
        shared = {key: options.pop(key, None) for key in SHARED}
        return _analysed(analysis, run, {k: v for k, v in options.items() if v is not None}, **shared)

    defaults = {key: None if each.is_required() else each.get_default() for key, each in fields.items()}
    either = Parameter.POSITIONAL_OR_KEYWORD
    parameters = [
        Parameter(key, either if key in [*fields][:1] else Parameter.KEYWORD_ONLY, default=value)
        for key, value in (defaults | dict.fromkeys(SHARED) | {"vectorized": False}).items()
    ]
    name = _python_name(analysis)
    vars(call)["__signature__"] = inspect.Signature([Parameter("run", either), *parameters])
    call.__name__, call.__qualname__, call.__module__ = name, name, "viaspace.analyses"
    call.__doc__, call.__annotations__ = _docstring(analysis), {}
    return call


def _python_name(analysis: type[Analysis]) -> str:
    return analysis.name.replace("-", "_")


def _finding_name(analysis: type[Analysis]) -> str:
    finding = getattr(analysis, "finding", Finding)
    return finding.rpartition(":")[2] if isinstance(finding, str) else finding.__name__


def _docstring(analysis: type[Analysis]) -> str:
    own = [row for row in option_rows(analysis) if row["key"] in analysis.model_fields]
    entries = {
        "run": (
            "Exploration or path",
            "A finished exploration, or its folder, which then keeps the finding.",
        ),
        **{row["key"]: (row["type"], row["description"]) for row in own},
        **SHARED,
    }
    parts = [
        inspect.cleandoc(analysis.__doc__ or ""),
        f"An option that is left out is taken from the study's [analyses.{analysis.key()}], if it is there.",
        "Parameters\n----------\n"
        + "\n".join(f"{k} : {kind}\n    {text}" for k, (kind, text) in entries.items()),
        f"Returns\n-------\n{_finding_name(analysis)}\n"
        "    Has `answer()`, `tables()`, `summary()`, `figure()` and `warnings`.",
    ]
    if analysis.example:
        parts.append(f"Examples\n--------\n{textwrap.dedent(analysis.example).strip()}")
    return "\n\n".join(parts)


@shared_workers()
def _analysed(
    analysis: type[Analysis],
    run: Any,
    options: dict[str, Any],
    seed: int | None,
    workers: int | None,
    executor: Any,
    out: str | os.PathLike[str] | None,
    settings: Mapping[str, Any] | None,
    cost: Callable[..., Any] | None,
    vectorized: bool | None,
) -> Finding:
    from viaspace.analyses.completion import check_analyses
    from viaspace.analyses.ensembles import ensemble
    from viaspace.analyses.region import FOLDER, Region

    if refused := [key for key in settings or {} if key.partition(".")[0] not in ("analyses", "parts")]:
        raise UserError(
            f"'{refused[0]}' cannot change once the volume is measured; only keys under `analyses.` and "
            "`parts.` can. Start a new run with `viaspace explore`."
        )
    changed = overridden({}, settings or {}).get("analyses", {})
    if not isinstance(changed, Mapping):
        raise UserError(f"'analyses' is a table. Set a key in it, as analyses.{analysis.key()}.KEY=VALUE.")
    check_analyses({key: entry for key, entry in changed.items() if key != analysis.key()})
    if seed is not None and seed < 0:
        raise UserError(f"The seed is {seed}; give 0 or more.")
    if analysis.predicts and out is not None:  # a posterior may be added to the folder, so it is copied first
        run, out = (
            _copied(Path(run) if isinstance(run, str | os.PathLike) else getattr(run, "folder", None), out),
            None,
        )
    result = ensemble(run, analysis.predicts, workers, executor)
    if not len(result.weights):
        raise UserError(f"There is no measured region to analyse. {result.answer()}")
    chosen = Region(result, overrides=settings).configured(analysis, **options)
    if out is not None:
        result = replace(result, folder=_copied(result.folder, out))
    folder = None if result.folder is None else RunFolder.open(result.folder)
    is_function = result.study is None and (folder is None or "inputs" not in folder.manifest)
    workers = workers or (1 if is_function and executor is None else None)
    execution = Execution(workers, executor, result.settings["timeout"], inline=is_function)
    if analysis.in_every_report and not (options or settings):
        folder = None  # nothing changes in it
    with ExitStack() as held:
        if folder is not None:
            held.enter_context(folder.writing())
        with Region(result, execution, seed, settings, cost, bool(vectorized)) as region:
            found = region.run(chosen)
        if folder is not None:
            if analysis.in_every_report:
                asked = {analysis.key(): chosen.model_dump(mode="json")}
                folder.update_manifest(**{FOLDER: folder.manifest.get(FOLDER, {}) | asked})
            write_page(folder)
    return found


def _copied(source: str | Path | None, out: str | os.PathLike[str]) -> Path:
    """A copy of a run folder. One that an earlier analysis made is used again."""
    if source is None:
        raise UserError("This result has no run folder to copy to out=. Explore with out= to get one.")
    source, stored = Path(source), Path(out, "result.nc")
    if not (stored.is_file() and stored.read_bytes() == (source / "result.nc").read_bytes()):
        manifest = RunFolder.open(source).manifest
        paths = [path for path in source.rglob("*") if path.is_file() and path.name[0] != "."]
        files = {path.relative_to(source).as_posix(): path.read_bytes() for path in paths}
        RunFolder.create(out, manifest.pop("kind"), files, **manifest)
    return Path(out)
