"""Opening, finishing and redrawing a run folder, whichever command wrote it."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from viaspace.errors import UserError
from viaspace.runs import Result, RunFolder

if TYPE_CHECKING:
    from viaspace.driver import Cluster

_STORED_BY = {
    "explore": "viaspace.exploration.stored",
    "compare": "viaspace.analyses.stored",
    "identify": "viaspace.identification.stored",
    "sweep": "viaspace.metamodelling.stored",
}


class StoredKind(Protocol):
    """The module that knows one kind of run folder."""

    def load(self, folder: RunFolder) -> Result: ...

    def finish(
        self,
        folder: RunFolder,
        *,
        workers: int | None,
        executor: Cluster | None,
        settings: Mapping[str, Any],
    ) -> Result: ...

    def draw(self, folder: RunFolder) -> Path: ...


def open_run(path: str | os.PathLike[str]) -> Any:
    """The result stored in a run folder. It needs neither the original files nor their plugins."""
    folder = RunFolder.open(path)
    return _kind(folder).load(folder)


def resume(
    path: str | os.PathLike[str],
    *,
    workers: int | None = None,
    executor: Cluster | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Any:
    """Finish an interrupted run, or go on with a finished one under new `settings`, and give its result."""
    folder = RunFolder.open(path)
    with folder.writing():
        return _kind(folder).finish(folder, workers=workers, executor=executor, settings=settings or {})


def report(path: str | os.PathLike[str]) -> Path:
    """Draw a run's `report.html` again, and give its path."""
    folder = RunFolder.open(path)
    with folder.writing():
        return _kind(folder).draw(folder)


def _kind(folder: RunFolder) -> StoredKind:
    kind = str(folder.manifest["kind"])
    if kind not in _STORED_BY:
        raise UserError(f"'{folder.path}' holds an unknown kind of run, '{kind}'. Upgrade viaspace.")
    return cast(StoredKind, importlib.import_module(_STORED_BY[kind]))
