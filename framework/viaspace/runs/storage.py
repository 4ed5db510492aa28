"""The one store of results: a dataset, its tables and a report, whichever kind of run gave them."""

from __future__ import annotations

import importlib.metadata
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from viaspace.errors import UserError, command, listing
from viaspace.runs.drawn import forget_sections
from viaspace.runs.folder import RESULT, RunFolder
from viaspace.runs.result import RunResult

if TYPE_CHECKING:
    import xarray as xr

    from viaspace.reports import Page

R = TypeVar("R", bound=RunResult)


class RunKind(ABC, Generic[R]):
    """How the folders of one command are read, shown and finished.

    A subclass is registered in the entry-point group `viaspace.runs`, under its manifests' `kind`.
    """

    changeable: ClassVar[tuple[str, ...]] = ()
    """The study keys that `resume` may change."""

    @abstractmethod
    def read(self, dataset: xr.Dataset, folder: RunFolder) -> R:
        """The result whose `to_dataset` gave this."""

    @abstractmethod
    def page(self, result: R, folder: RunFolder) -> Page:
        """The content of its report."""

    @abstractmethod
    def finish(self, folder: RunFolder, workers: int | None, executor: Any, settings: Mapping[str, Any]) -> R:
        """Go on with an unfinished run, or with any under new `settings`, and `store` its result."""


@cache
def run_kind(name: str) -> RunKind[Any]:
    """The registered kind of run that has this name."""
    for entry in importlib.metadata.entry_points(group="viaspace.runs", name=name):
        return entry.load()()
    raise UserError(f"'{name}' is an unknown kind of run. Upgrade viaspace, or install what wrote it.")


def store(result: R, folder: RunFolder) -> R:
    """Write the dataset, the tables and the report. Only then does the manifest call the run finished."""
    folder.update_manifest(finished=False)
    folder.write_result(RESULT, result.to_dataset(), result.tables())
    write_page(folder, result)
    folder.update_manifest(finished=result.is_finished)
    return result


def load(folder: RunFolder) -> Any:
    """The result that a folder holds."""
    return run_kind(folder.manifest["kind"]).read(folder.read_dataset(RESULT), folder)


def write_page(folder: RunFolder, result: RunResult | None = None) -> Path:
    """Write the report of a result, by default the stored one, into a folder that is held for writing."""
    from viaspace.reports import write_report

    page = run_kind(folder.manifest["kind"]).page(load(folder) if result is None else result, folder)
    return write_report(folder, *page)


def open_run(path: str | os.PathLike[str]) -> Any:
    """Open the result that a run folder holds. It needs neither the original files nor their plugins.

    Parameters
    ----------
    path : str or path
        A folder that `explore`, `compare`, `identify` or `sweep` wrote.

    Returns
    -------
    Result
        What that command's Python call gave.

    Examples
    --------
    >>> import viaspace
    >>> first = viaspace.explore(lambda x: x @ x, [(-2, 2)] * 2, 1.0, out="disc")
    >>> viaspace.open_run("disc").volume == first.volume
    True
    """
    return load(RunFolder.open(path))


def resume(
    path: str | os.PathLike[str],
    *,
    workers: int | None = None,
    executor: Any = None,
    settings: Mapping[str, Any] | None = None,
) -> Any:
    """Finish an interrupted run, or go on with a finished one under new settings.

    Parameters
    ----------
    path : str or path
        The run folder.
    workers : int, optional
        The number of processes; by default the usable cores.
    executor : Executor, Dask client or str, optional
        A cluster to evaluate on, or its scheduler's address.
    settings : dict, optional
        New limits for an exploration or a comparison, such as ``{"explore.rel_error": 0.01}``.

    Returns
    -------
    Result
        The finished run's result.

    Examples
    --------
    >>> import viaspace
    >>> study = {"model": "A -> ; k * A; A = 1; k = 1", "parameters": {"k": {"range": [0.1, 10]}},
    ...          "cost": {"use": "python", "function": lambda run: run["k"]}}
    >>> first = viaspace.run(study, workers=1, out="decay")
    >>> viaspace.resume("decay").volume == first.volume
    True
    """
    folder = RunFolder.open(path)
    name = folder.manifest["kind"]
    kind = run_kind(name)
    if refused := [key for key in settings or {} if key not in kind.changeable]:
        allowed = f"; only {listing(kind.changeable)} can" * bool(kind.changeable)
        again = [folder.path / "study.toml", "--set", "..."] if folder.has("study.toml") else []
        raise UserError(
            f"'{refused[0]}' cannot change within a run{allowed}. "
            f"Start a new one with {command(name, *again)}."
        )
    with folder.writing():
        if folder.is_finished and not settings:
            return load(folder)
        return kind.finish(folder, workers, executor, settings or {})


def report(path: str | os.PathLike[str]) -> Path:
    """Draw a run's report again.

    Parameters
    ----------
    path : str or path
        The run folder.

    Returns
    -------
    Path
        Its `report.html`.

    Examples
    --------
    >>> import viaspace
    >>> _ = viaspace.explore(lambda x: x @ x, [(-2, 2)] * 2, 1.0, out="disc")
    >>> viaspace.report("disc").name
    'report.html'
    """
    folder = RunFolder.open(path)
    with folder.writing():
        forget_sections(folder)
        return write_page(folder)
