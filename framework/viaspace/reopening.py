"""Opening, finishing and redrawing a run folder, whichever command wrote it."""

import importlib
import importlib.util

from viaspace import runs

_STORED_BY = {
    "identify": "viaspace.identification.stored",
    "sweep": "viaspace.metamodelling.stored",
}


def open_run(path):
    folder = runs.RunFolder.open(path)
    return (_own_store(folder) or runs).load(folder)


def resume(path, *, workers=None, executor=None, settings=None):
    folder = runs.RunFolder.open(path)
    if not (own := _own_store(folder)):
        return runs.resume(path, workers=workers, executor=executor, settings=settings)
    with folder.writing():
        return own.finish(folder, workers=workers, executor=executor, settings=settings or {})


def report(path):
    folder = runs.RunFolder.open(path)
    if not (own := _own_store(folder)):
        return runs.report(path)
    with folder.writing():
        return own.draw(folder)


def _own_store(folder):
    name = _STORED_BY.get(folder.manifest["kind"])
    return name and importlib.util.find_spec(name) and importlib.import_module(name)
