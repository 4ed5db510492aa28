"""A sweep and its metamodels in their run folder. Everything is arrays or text."""

import hashlib
import io
import itertools
import json
import os
import re
import tomllib
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from viaspace.driver import Cluster
from viaspace.errors import UserError, suggestion
from viaspace.metamodelling.contracts import Direction
from viaspace.metamodelling.curves import Curves
from viaspace.metamodelling.fitted import Metamodel
from viaspace.metamodelling.lessons import lessons
from viaspace.metamodelling.settings import MetamodelSettings
from viaspace.metamodelling.swept import Runs, Sweep
from viaspace.runs import RunFolder
from viaspace.studies.box import Box

RESULT, DESIGN, ESTIMATORS = "result.nc", "design.npz", "estimators.npz"
PREFIXES = {"training": "", "test": "test_", "calibration": "calibration_"}
STUDY_FILES = ("study.toml", "model.xml")


def start_folder(
    out: str | os.PathLike[str],
    files: Mapping[str, Any],
    facts: Mapping[str, Any],
    points: np.ndarray,
    uses: np.ndarray,
) -> RunFolder:
    """The points are stored first, so that resuming needs neither the design nor what it read."""
    design = _packed({"points": points, "uses": uses, "inputs": np.array(_inputs(files))})
    return RunFolder.create(
        out, "sweep", {**files, DESIGN: design}, seed=facts["settings"]["seed"], facts=facts
    )


def read_design(folder: RunFolder) -> tuple[np.ndarray, np.ndarray, dict[str, Any], dict[str, bytes]]:
    design, files = _unpacked(folder, DESIGN), _study_files(folder)
    if str(design["inputs"]) != _inputs(files):
        raise UserError(
            f"The study or model in '{folder.path}' was changed after the sweep began. Undo that, or start a "
            f"new one with `viaspace sweep {folder.path / 'study.toml'}`."
        )
    return design["points"], design["uses"], folder.manifest["facts"], files


def store_sweep(sweep: Sweep, folder: RunFolder) -> None:
    from viaspace.metamodelling.report import write

    arrays: dict[str, Any] = {
        "tried": (("attempt", "parameter"), sweep.tried),
        "use": ("attempt", sweep.uses),
        "ending": ("attempt", sweep.endings),
    }
    for use, prefix in PREFIXES.items():
        points, curves = getattr(sweep, use)
        arrays[f"{prefix}points"] = ((f"{prefix}run", "parameter"), points)
        arrays[f"{prefix}trajectories"] = ((f"{prefix}run", "variable", "time"), curves.values)
        if curves.periods is not None:
            arrays[f"{prefix}period"] = (f"{prefix}run", curves.periods)
    coordinates = {"parameter": sweep.box.names, "variable": curves.names, "time": curves.times}
    attributes = {"box": json.dumps(sweep.box.table())}
    folder.write_dataset(RESULT, xr.Dataset(arrays, coordinates, attributes))
    folder.write_table("runs.csv", sweep.table())
    write(sweep, load_metamodels(folder), folder)
    folder.update_manifest(finished=True)
    for journal in folder.path.glob(f"{folder.journal().name}*"):
        journal.unlink()  # it is as large as the result, and now holds nothing more


def load(folder: RunFolder) -> Sweep:
    data = folder.read_dataset(RESULT)
    names, times = data["variable"].values.tolist(), data["time"].values

    def runs(prefix: str) -> Runs:
        periods = data[f"{prefix}period"].values if f"{prefix}period" in data else None
        curves = Curves(data[f"{prefix}trajectories"].values, names, times, periods)
        return Runs(data[f"{prefix}points"].values, curves)

    return Sweep(
        **folder.manifest["facts"],
        box=Box.of_table(json.loads(data.attrs["box"])),
        training=runs(""),
        test=runs("test_"),
        calibration=runs("calibration_"),
        tried=data["tried"].values,
        uses=data["use"].values,
        endings=data["ending"].values,
        files=_study_files(folder),
        folder=folder.path,
    )


def finish(
    folder: RunFolder, *, workers: int | None, executor: Cluster | None, settings: Mapping[str, Any]
) -> Sweep:
    if settings:
        raise UserError(
            f"'{next(iter(settings))}' cannot change within a sweep. "
            f"Start a new one with `viaspace sweep {folder.path / 'study.toml'} --set ...`."
        )
    if folder.manifest.get("finished") and folder.has(RESULT):
        return load(folder)
    from viaspace.metamodelling.sweeping import continue_sweep

    return continue_sweep(folder, workers, executor)


def draw(folder: RunFolder) -> Path:
    from viaspace.metamodelling.report import write

    return write(load(folder), load_metamodels(folder), folder)


def store_metamodel(metamodel: Metamodel, sweep: Sweep, out: str | os.PathLike[str]) -> Metamodel:
    """Add the metamodel to the sweep's own folder, or write both to a new one."""
    from viaspace.metamodelling.report import write

    is_new = not is_folder_of(sweep, out)
    facts = {"name": sweep.name, "settings": sweep.settings, "independent": sweep.independent}
    folder = (
        start_folder(out, sweep.files, facts, sweep.tried, sweep.uses) if is_new else RunFolder(Path(out))
    )
    with folder.writing():
        if is_new:
            store_sweep(sweep, folder)
        # A fit replaces only one with the same settings, which is the same fit.
        known = folder.manifest.get("metamodels", {})
        stem = re.sub(r"[^\w-]+", "-", metamodel.name)
        names = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
        name = next(name for name in names if known.get(name, metamodel.settings) == metamodel.settings)
        metamodel, place = replace(metamodel, name=name, folder=folder.path), f"metamodels/{name}"
        folder.write(f"{place}/{ESTIMATORS}", _packed(metamodel.metamodeller.to_arrays(metamodel.estimators)))
        texts = {"facts": json.dumps(metamodel.facts), "box": json.dumps(metamodel.box.table())}
        folder.write_dataset(f"{place}/{RESULT}", metamodel.data.assign_attrs(texts))
        for title, table in metamodel.tables().items():
            folder.write_table(f"{place}/{title}.csv", table)
        known.pop(name, None)
        folder.update_manifest(metamodels=known | {name: metamodel.settings})
        write(sweep, load_metamodels(folder), folder)
    return metamodel


def is_folder_of(sweep: Sweep, out: str | os.PathLike[str]) -> bool:
    return sweep.folder is not None and Path(out).resolve() == sweep.folder.resolve()


def load_metamodels(folder: RunFolder) -> dict[str, Metamodel]:
    return {name: load_metamodel(folder, name) for name in folder.manifest.get("metamodels", {})}


def load_metamodel(folder: RunFolder, name: str | None) -> Metamodel:
    """By default the latest. Its plugin is needed only once it is asked to predict."""
    known = folder.manifest.get("metamodels", {})
    if not known:
        raise UserError(
            f"'{folder.path}' has no metamodel yet. Fit one with `viaspace metamodel {folder.path}`."
        )
    name = name or list(known)[-1]
    if name not in known:
        raise UserError(f"'{folder.path}' has no metamodel '{name}'. {suggestion(name, known)}")
    if not folder.has(f"metamodels/{name}/{RESULT}"):
        raise UserError(
            f"'{folder.path}' has lost metamodels/{name}. Fit it again with `viaspace metamodel`."
        )
    data = folder.read_dataset(f"metamodels/{name}/{RESULT}")

    def estimators() -> dict[Direction, Any]:
        settings = MetamodelSettings.parse(known[name], "metamodel")
        if arrays := _unpacked(folder, f"metamodels/{name}/{ESTIMATORS}"):
            return settings.metamodeller().from_arrays(arrays)
        return settings.metamodeller().fit(lessons(load(folder), settings)[0], settings.seed)

    facts, box = json.loads(data.attrs["facts"]), Box.of_table(json.loads(data.attrs["box"]))
    return Metamodel(name, known[name], box, facts, data, estimators, folder.path)


def _study_files(folder: RunFolder) -> dict[str, bytes]:
    return {name: (folder.path / name).read_bytes() for name in STUDY_FILES if folder.has(name)}


def _inputs(files: Mapping[str, Any]) -> str:
    """A checksum of all that the simulations depend on."""
    study, model = (
        data.encode() if isinstance(data := files.get(name, b""), str) else data for name in STUDY_FILES
    )
    try:
        keys = {key: table for key, table in tomllib.loads(study.decode()).items() if key != "metamodel"}
    except ValueError:
        keys = {}
    return hashlib.sha256(json.dumps(keys).encode() + model).hexdigest()


def _packed(arrays: Mapping[str, Any]) -> bytes:
    content = io.BytesIO()
    if pickled := [name for name, array in arrays.items() if np.asarray(array).dtype.hasobject]:
        raise TypeError(f"The array '{pickled[0]}' holds Python objects; only numbers and text are stored.")
    np.savez(content, **arrays)
    return content.getvalue()


def _unpacked(folder: RunFolder, name: str) -> dict[str, np.ndarray]:
    try:
        with np.load(folder.path / name, allow_pickle=False) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(
            f"'{folder.path / name}' cannot be read ({error}). Run the command that wrote it again."
        ) from None
