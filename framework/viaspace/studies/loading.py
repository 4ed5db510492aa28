"""Reading a study: a TOML file, a PEtab problem, a bundled name, or a model for which one is chosen."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field, FiniteFloat, field_validator

from viaspace.errors import UserError
from viaspace.model import Model, SolverOptions, load_model
from viaspace.model.sources import MODEL_SUFFIXES, STUDY_SUFFIXES, Source, is_biomodels_id, locate, read_text
from viaspace.plugins import Options, build
from viaspace.settings import overridden
from viaspace.studies.automatic import DEFAULT_BUDGET, chosen_cost, chosen_parameters
from viaspace.studies.box import Box
from viaspace.studies.parameters import entries_of, is_pattern, spelled_out, undotted
from viaspace.studies.setup import Setup
from viaspace.studies.study import Study

Table = dict[str, Any]
PETAB_SUFFIXES = (".yaml", ".yml")


class ValueKeys(Options):
    """The keys of a study that bear on a single simulation."""

    missing_values: FiniteFloat | None = Field(
        None, description="The value of all that the model gives none."
    )
    fixed: dict[str, FiniteFloat] = Field({}, description="Values that replace the model's own.")
    simulation: Table = Field({}, description="The solver's settings.")

    @field_validator("fixed", mode="before")
    @classmethod
    def _undotted(cls, table: Any) -> Any:
        return dict(undotted(table)) if isinstance(table, Mapping) else table

    def setup(self, model: Model | None, base: Path = Path(), varied: tuple[str, ...] = ()) -> Setup:
        """With an empty box. A missing value stays missing where it is `varied`."""
        fixed = self.fixed
        if model is not None:
            given = [model.settable(name).name for name in (*fixed, *filter(model.has, varied))]
            if twice := [name for name in given if given.count(name) > 1]:
                raise UserError(f"'{twice[0]}' is given twice. Vary it or fix it, under one name.")
            if self.missing_values is not None:
                fixed = {name: self.missing_values for name in model.missing if name not in given} | fixed
        return Setup(model, Box({}), fixed, SolverOptions.parse(self.simulation, "simulation"), base)


class StudyKeys(ValueKeys):
    """The top level of a study."""

    model: str | None = Field(
        None, description="A model file, relative to the study, a BioModels id or a bundled name."
    )
    parameters: Table | None = Field(None, description="The varied parameters; by default they are chosen.")
    cost: Table = Field(
        {}, description="What counts as working: `use` names a cost, the rest are its options."
    )
    explore: Table = Field({}, description="The settings of `explore`.")
    parts: Table = Field({}, description="The parts of the model that `classify` removes.")
    analyses: Table = Field({}, description="The settings of the analyses of a viable space.")
    sweep: Table = Field({}, description="The settings of `sweep`.")
    metamodel: Table = Field({}, description="The settings of `metamodel`.")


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
        study.uncalibrated_cost  # noqa: B018 (binding checks every name now)
    else:
        study.setup.simulator()
    return study
