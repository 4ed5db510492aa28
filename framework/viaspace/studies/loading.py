"""Reading a study: a TOML file, a PEtab problem, a bundled name, or a model for which one is chosen."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from viaspace.errors import UserError
from viaspace.model import Model, load_model
from viaspace.model.sources import MODEL_SUFFIXES, STUDY_SUFFIXES, Source, is_biomodels_id, locate, read_text
from viaspace.plugins import build
from viaspace.settings import overridden
from viaspace.studies.automatic import DEFAULT_BUDGET, chosen_cost, chosen_parameters
from viaspace.studies.box import Box
from viaspace.studies.keys import StudyKeys, Table
from viaspace.studies.parameters import entries_of, is_pattern, spelled_out
from viaspace.studies.study import Study

PETAB_SUFFIXES = (".yaml", ".yml")


def load_study(
    source: Source | Model | Study,
    settings: Mapping[str, Any] | None = None,
    *,
    cost: Callable[..., float] | None = None,
) -> Study:
    """Load a study, with dotted keys in `settings` laid over it. Given a model, choose a study for it.

    `cost`, a function of a `Simulation`, replaces the study's own.
    """
    settings = ({"cost": {"use": "python", "function": cost}} if cost else {}) | dict(settings or {})
    if isinstance(source, Study) and not settings:
        return source
    name, table, base, model = _unread(source)
    # Settings of single parameters amend those that are chosen or supplied, so they wait for them.
    later = {key: value for key, value in settings.items() if key.startswith("parameters.")}
    if "parameters" in table or any(map(is_pattern, later)):
        later = {}
    table = overridden(table, {key: value for key, value in settings.items() if key not in later})
    return load_study(_study(name, table, base, None if "model" in settings else model), later)


def _unread(source: Source | Model | Study) -> tuple[str, Table, Path, Model | None]:
    """The name, keys and folder of a study, and its model if that is loaded already."""
    if isinstance(source, Study):
        return source.name, dict(source.table), source.base, source.model
    if not isinstance(source, Model) and not is_biomodels_id(source):
        path = locate(source, STUDY_SUFFIXES + MODEL_SUFFIXES)
        if path.suffix.lower() in PETAB_SUFFIXES:
            return path.stem, {"cost": {"use": "petab", "problem": str(path.resolve())}}, Path.cwd(), None
        if path.suffix.lower() in STUDY_SUFFIXES:
            name = path.resolve().parent.name if path.stem == "study" else path.stem
            return name, _read(path), path.resolve().parent, None
    model = load_model(source)
    given = source.name if isinstance(source, Model) else os.fspath(source)
    return model.name, {"model": given, "explore": {"budget": DEFAULT_BUDGET}}, Path.cwd(), model


def _read(path: Path) -> Table:
    text = read_text(path)
    try:
        return tomllib.loads(re.sub("\r\n?", "\n", text))
    except RecursionError:
        raise UserError(
            f"The study '{path}' is nested too deeply. Check that it is the file you meant."
        ) from None
    except ValueError as error:
        hint = " Write quotation marks straight, and paths with forward slashes." * any(
            c in text for c in "“”‘’\\"
        )
        raise UserError(f"The study '{path}' is not valid TOML: {error}. Correct that line.{hint}") from None


def _study(name: str, table: Table, base: Path, model: Model | None) -> Study:
    keys = StudyKeys.parse(table)
    if model is None and keys.model is not None:
        model = load_model(keys.model, base)
    if "use" in keys.cost:
        supplied = build("cost", keys.cost).supplies(base)
        model = model or supplied.get("model")
        table = {key: value for key, value in supplied.items() if key != "model"} | table
        table["simulation"] = supplied.get("simulation", {}) | keys.simulation
        keys = StudyKeys.parse(table)
        if keys.parameters is not None and table["parameters"] is supplied.get("parameters"):
            table["parameters"] = {
                key: each for key, each in keys.parameters.items() if key not in keys.fixed
            }
    elif model is None:
        raise UserError(f'The study {name} names no model. Add model = "FILE" as its first line.')
    if keys.parameters is None:
        setup = keys.setup(model, base)
        table["cost"] = chosen_cost(keys.cost, setup)
        parameters = chosen_parameters(build("cost", table["cost"]), setup)
    else:
        entries = entries_of(table["parameters"])
        setup = keys.setup(model, base, tuple(entries))
        parameters = spelled_out(entries, setup)
    box = Box(parameters)
    study = Study(name, table | {"parameters": box.table()}, replace(setup, box=box))
    if "use" in table.get("cost", {}):
        study.uncalibrated_point_cost  # noqa: B018 (binding checks every name now)
    else:
        study.setup.simulator()
    return study
