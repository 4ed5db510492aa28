"""Reading a study: a TOML file, a bundled name, or a model for which one is chosen."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field, FiniteFloat, field_validator

from viaspace.errors import UserError
from viaspace.model import Model, SolverOptions, load_model
from viaspace.model.sources import MODEL_SUFFIXES, STUDY_SUFFIXES, Source, locate, read_text
from viaspace.plugins import Options, build
from viaspace.settings import overridden
from viaspace.studies.automatic import DEFAULT_BUDGET, chosen_cost, chosen_parameters
from viaspace.studies.box import Box, Parameter
from viaspace.studies.cost import Setup
from viaspace.studies.study import Study

Table = dict[str, Any]


class StudyKeys(Options):
    """The top level of a study."""

    model: str | None = Field(None, description="A model file, relative to the study, or a bundled name.")
    parameters: Table | None = Field(None, description="The varied parameters; by default they are chosen.")
    fixed: dict[str, FiniteFloat] = Field({}, description="Values that replace the model's own.")
    cost: Table = Field(
        {}, description="What counts as working: `use` names a cost, the rest are its options."
    )
    simulation: Table = Field({}, description="The solver's settings.")
    explore: Table = Field({}, description="The settings of `explore`.")
    parts: Table = Field({}, description="The parts of the model that `classify` removes.")
    analyses: Table = Field({}, description="The settings of the analyses of a viable space.")
    sweep: Table = Field({}, description="The settings of `sweep`.")
    metamodel: Table = Field({}, description="The settings of `metamodel`.")

    @field_validator("fixed", mode="before")
    @classmethod
    def _undotted(cls, table: Any) -> Any:
        return dict(_flattened(table)) if isinstance(table, Mapping) else table


def load_study(source: Source | Model | Study, settings: Mapping[str, Any] | None = None) -> Study:
    """Load a study, with dotted keys in `settings` laid over it. Given a model, choose a study for it."""
    settings = settings or {}
    if isinstance(source, Study):
        if not settings:
            return source
        model = None if "model" in settings else source.model
        return _study(source.name, overridden(source.table, settings), source.base, model)
    if not isinstance(source, Model):
        path = locate(source, STUDY_SUFFIXES + MODEL_SUFFIXES)
        if path.suffix.lower() in STUDY_SUFFIXES:
            name = path.resolve().parent.name if path.stem == "study" else path.stem
            return _study(name, overridden(_read(path), settings), path.resolve().parent)
    # Settings of single parameters amend the choice, so they wait for it.
    later = {key: value for key, value in settings.items() if key.startswith("parameters.")}
    table = {"model": source.name if isinstance(source, Model) else os.fspath(source)}
    first = {"explore.budget": DEFAULT_BUDGET} | {k: v for k, v in settings.items() if k not in later}
    model = load_model(source)
    return load_study(_study(model.name, overridden(table, first), Path.cwd(), model), later)


def _read(path: Path) -> Table:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"The study '{path}' is not valid TOML: {error}. Correct that line.") from None


def _study(name: str, table: Table, base: Path, model: Model | None = None) -> Study:
    keys = StudyKeys.parse(table)
    if "use" in keys.cost:
        table = build("cost", keys.cost).supplies(base) | table
        keys = StudyKeys.parse(table)
    if model is None and keys.model is not None:
        model = load_model(keys.model, base)
    if model is None and "use" not in keys.cost:
        raise UserError(f'The study {name} names no model. Add model = "FILE" as its first line.')
    setup = Setup(model, Box({}), keys.fixed, SolverOptions.parse(keys.simulation, "simulation"), base)
    if keys.parameters is None:
        table["cost"] = chosen_cost(keys.cost, setup)
        parameters = chosen_parameters(build("cost", table["cost"]), setup)
    else:
        parameters = _parameters(keys.parameters)
    table["parameters"] = {key: each.model_dump(mode="json") for key, each in parameters.items()}
    study = Study(name, table, replace(setup, box=Box(parameters)))
    if "use" in table.get("cost", {}):
        study.point_cost  # noqa: B018 (binding checks every name now)
    else:
        study.setup.simulator()
    return study


def _parameters(table: Table) -> dict[str, Parameter]:
    if not table:
        raise UserError("[parameters] is empty. Name a parameter, or remove the table to have them chosen.")
    entries = _flattened(table, of_tables=True)
    return {name: Parameter.parse(entry, f"parameters.{name}") for name, entry in entries}


def _flattened(table: Mapping[str, Any], of_tables: bool = False) -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted `reaction.k` as a table in a table; join such names again."""
    for name, entry in table.items():
        inside = list(entry.values()) if isinstance(entry, Mapping) else []
        if inside and all(isinstance(value, Mapping) == of_tables for value in inside):
            yield from ((f"{name}.{inner}", value) for inner, value in entry.items())
        else:
            yield name, entry
