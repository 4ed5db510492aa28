"""What a sweep's folder holds beside its result: the design, and the metamodels. Nothing is pickled."""

import hashlib
import io
import itertools
import json
import os
import re
import tomllib
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from tokenize import TokenError
from typing import Any

import numpy as np

from viaspace.errors import UserError, command, suggestion
from viaspace.metamodelling.contracts import Direction
from viaspace.metamodelling.curves import RunSet
from viaspace.metamodelling.fitted import Metamodel
from viaspace.metamodelling.settings import MetamodelSettings
from viaspace.metamodelling.training import training_data
from viaspace.runs import RunFolder, load
from viaspace.studies.box import Box

RESULT, DESIGN, ESTIMATORS = "result.nc", "design.npz", "estimators.npz"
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
    with _unpacked(folder, DESIGN) as arrays:
        design, files = dict(arrays), study_files(folder)
    if str(design["inputs"]) != _inputs(files):
        raise UserError(
            f"The study or model in '{folder.path}' was changed or damaged after the sweep began. Undo that, "
            f"or start a new one with {command('sweep', folder.path / 'study.toml')}."
        )
    return design["points"], design["uses"], folder.manifest["facts"], files


def add_metamodel(metamodel: Metamodel, folder: RunFolder) -> Metamodel:
    """Store it under a name of its own. It replaces only the same fit, which has the same settings."""
    known = folder.manifest.get("metamodels", {})
    stem = re.sub(r"[^\w-]+", "-", metamodel.name)
    names = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
    name = next(name for name in names if known.get(name, metamodel.settings) == metamodel.settings)
    place = f"metamodels/{name}/"
    folder.write(place + ESTIMATORS, _packed(metamodel.metamodeller.to_arrays(metamodel.estimators)))
    texts = {"facts": json.dumps(metamodel.facts), "box": json.dumps(metamodel.box.table())}
    folder.write_result(place + RESULT, metamodel.data.assign_attrs(texts), metamodel.tables(), place)
    known.pop(name, None)
    folder.update_manifest(metamodels=known | {name: metamodel.settings})
    return replace(metamodel, name=name, folder=folder.path)


def load_metamodels(folder: RunFolder) -> dict[str, Metamodel]:
    return {name: load_metamodel(folder, name) for name in folder.manifest.get("metamodels", {})}


def load_metamodel(folder: RunFolder, name: str | None) -> Metamodel:
    """By default the latest. Its plugin is needed only once it is asked to predict."""
    known = folder.manifest.get("metamodels", {})
    if not known:
        raise UserError(
            f"'{folder.path}' has no metamodel yet. Fit one with {command('metamodel', folder.path)}."
        )
    name = name or list(known)[-1]
    if name not in known:
        raise UserError(f"'{folder.path}' has no metamodel '{name}'. {suggestion(name, known)}")
    if not folder.has(f"metamodels/{name}/{RESULT}"):
        raise UserError(
            f"'{folder.path}' has lost metamodels/{name}. Fit it again with `viaspace metamodel`."
        )
    data = folder.read_dataset(f"metamodels/{name}/{RESULT}")

    def runs() -> list[RunSet]:
        return load(folder).without_solver_noise()

    stored = f"metamodels/{name}/{ESTIMATORS}"

    def estimators() -> dict[Direction, Any]:
        settings = MetamodelSettings.parse(known[name], "metamodel")
        with _unpacked(folder, stored) as arrays:
            if arrays:
                return settings.metamodeller().from_arrays(dict(arrays))
        return settings.metamodeller().fit(training_data(runs(), settings)[0][0], settings.seed)

    @cache
    def predictor(direction: Direction) -> Any:
        metamodeller = MetamodelSettings.parse(known[name], "metamodel").metamodeller()
        with _unpacked(folder, stored) as arrays:
            return metamodeller.predictor(arrays, direction) if arrays else None

    facts, box = json.loads(data.attrs["facts"]), Box.of_table(json.loads(data.attrs["box"]))
    return Metamodel(name, known[name], box, facts, data, estimators, runs, folder.path, predictor)


def study_files(folder: RunFolder) -> dict[str, bytes]:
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


@contextmanager
def _unpacked(folder: RunFolder, name: str) -> Iterator[Mapping[str, np.ndarray]]:
    """Each array is read when it is asked for."""
    try:
        with np.load(folder.path / name, allow_pickle=False) as arrays:
            yield arrays
    except UserError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, TokenError) as error:
        raise UserError(
            f"'{folder.path / name}' cannot be read ({error}). Run the command that wrote it again."
        ) from None
