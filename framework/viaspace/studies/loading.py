"""Reading a study: a TOML file, a PEtab problem, a bundled name, or a model for which one is chosen."""

import math
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeAlias

from viaspace.errors import UserError
from viaspace.model import Model, is_model_text, load_model
from viaspace.model.loading import ModelSource
from viaspace.model.sources import MODEL_SUFFIXES, STUDY_SUFFIXES, is_biomodels_id, locate, read_text
from viaspace.plugins import Component, Options, build
from viaspace.settings import overridden
from viaspace.studies.automatic import EFFORT, chosen_cost, chosen_parameters
from viaspace.studies.box import Box
from viaspace.studies.keys import StudyKeys, Table
from viaspace.studies.parameters import Entry, entries_of, is_pattern, spelled_out
from viaspace.studies.study import Study
from viaspace.studies.writing import section_options

StudySource: TypeAlias = "ModelSource | Study | Mapping[str, Any]"
PETAB_SUFFIXES = (".yaml", ".yml")


def load_study(
    source: StudySource,
    settings: Mapping[str, Any] | None = None,
    *,
    cost: Callable[..., float] | None = None,
) -> Study:
    """Load and check a study. Given only a model, choose a study for it.

    Parameters
    ----------
    source : str, path, dict, Study or model
        A study's TOML file, a PEtab problem, a bundled name, or any model that `load_model` takes. A dict
        has the keys of a study's file. Its "model" may also be Antimony or SBML text, a libsbml document or
        a RoadRunner object, and its "cost" a function of a `Simulation`.
    settings : dict, optional
        Study keys to set, as for ``--set``, such as ``{"explore.rel_error": 0.1}``.
    cost : callable, optional
        A function of a `Simulation`, in place of the study's cost.

    Returns
    -------
    Study
        Ready for `run`, or to evaluate points with its `cost` and `costs`.

    Examples
    --------
    >>> import viaspace
    >>> study = viaspace.load_study({
    ...     "model": "-> P; k; P -> ; d * P; P = 0; k = 2; d = 1",
    ...     "parameters": {"k": [0.1, 10], "d": [0.1, 10]},
    ...     "cost": {"use": "steady-state", "variable": "P", "range": [5, 20]},
    ... })
    >>> study.cost({"d": 0, "k": 1}) < study.threshold
    True
    """
    settings = ({"cost": cost} if cost else {}) | dict(settings or {})
    if isinstance(source, Study) and not settings:
        return source
    name, table, base, model = located(source)
    # Settings of single parameters amend those that are chosen or supplied, so they wait for them.
    later = {key: value for key, value in settings.items() if key.startswith("parameters.")}
    if "parameters" in table or any(map(is_pattern, later)):
        later = {}
    now = {key: value for key, value in settings.items() if key not in later}
    table = overridden(_with_cost_table(table), _with_cost_table(now))
    changed = {key.partition(".")[0] for key in now}
    _check_sections({key: section for key, section in table.items() if key in changed})
    if table.get("model") is not None and (model is None or "model" in settings):
        model = load_model(table["model"], base)
        table["model"] = model_key(table["model"], model)
    return load_study(_study(name or (model.name if model else "unnamed"), table, base, model, later), later)


def _with_cost_table(keys: Table) -> Table:
    """A cost that is given as a function or a component, as the table that a file would have."""
    if isinstance(cost := keys.get("cost"), Component):
        return keys | {"cost": cost.table()}
    return keys | {"cost": {"use": "python", "function": cost}} if callable(cost) else keys


def model_key(given: Any, model: Model) -> str:
    """What a study's file says of its model: the file, id or text that was given, or else the SBML."""
    return os.fspath(given) if isinstance(given, str | os.PathLike) else model.sbml


def located(source: StudySource) -> tuple[str, Table, Path, Model | None]:
    """The name, keys and folder of a study, and its model if that is loaded already."""
    if isinstance(source, Study):
        return source.name, dict(source.table), source.base, source.model
    if isinstance(source, Mapping):
        return "", dict(source), Path.cwd(), None
    if isinstance(source, str | os.PathLike) and not (is_biomodels_id(source) or is_model_text(source)):
        path = locate(source, STUDY_SUFFIXES + MODEL_SUFFIXES)
        if path.suffix.lower() in PETAB_SUFFIXES:
            return path.stem, {"cost": {"use": "petab", "problem": str(path.resolve())}}, Path.cwd(), None
        if path.suffix.lower() in STUDY_SUFFIXES:
            name = path.resolve().parent.name if path.stem == "study" else path.stem
            return name, _read(path), path.resolve().parent, None
    model = load_model(source)
    given = model_key(source, model)
    return model.name, {"model": given, "explore": {"effort": EFFORT}}, Path.cwd(), model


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


def _check_sections(table: Table) -> None:
    """Compiling a model and choosing a study take long, and a misspelt key or name should not wait."""
    for name, section in table.items():
        if isinstance(section, Mapping) and section and (options := section_options(name)) is not Options:
            words = {k: v for k, v in section.items() if k not in options.model_fields or isinstance(v, str)}
            getattr(options.parse(words, name), "table", dict)()  # which builds the components that it names


def _check_names(model: Model | None, later: Iterable[str]) -> None:
    for key in later:
        names = list(accumulate(key.split(".")[1:], "{}.{}".format))  # a local parameter has a dot
        if model and not any(map(model.has, names)):
            model.settable(
                names[-2] if key.rpartition(".")[2] in Entry.model_fields and names[1:] else names[-1]
            )


def written_by_enumerator(table: Mapping[str, Any]) -> Table:
    """The `model` and `parameters` of a study whose enumerator writes them, as that of networks does."""
    compared = table.get("analyses", {}).get("compare")
    choice = compared.get("structures") if isinstance(compared, Mapping) else None
    return build("enumerator", choice, "analyses.compare.structures").supplies() if choice else {}


def _study(name: str, table: Table, base: Path, model: Model | None, later: Iterable[str]) -> Study:
    keys = StudyKeys.parse(table)
    if "use" in keys.cost:
        supplied = build("cost", keys.cost).supplies(base)
        if model is None and "model" not in supplied:
            supplied = supplied | written_by_enumerator(table)
        model = model or supplied.get("model")
        table = {key: value for key, value in supplied.items() if key != "model"} | table
        table["simulation"] = supplied.get("simulation", {}) | keys.simulation
        keys = StudyKeys.parse(table)
        if keys.parameters is not None and table["parameters"] is supplied.get("parameters"):
            table["parameters"] = {
                key: each for key, each in keys.parameters.items() if key not in keys.fixed
            }
    elif model is None:
        if written_by_enumerator(table):
            raise UserError(f"The study '{name}' does not say what its structures must do. Add a [cost].")
        raise UserError(f"The study '{name}' names no model. Add model = \"FILE\" as its first line.")
    if keys.parameters is None:
        _check_sections(table)
        _check_names(model, () if "use" in keys.cost else later)  # a cost may have its own
        setup = keys.setup(model, base)
        table["cost"] = chosen_cost(keys.cost, setup)
        most = math.inf if keys.vary == "all" else keys.vary
        parameters = chosen_parameters(build("cost", table["cost"]), setup, most)
        table.pop("vary", None)
    elif "vary" in table:
        raise UserError(
            f"The study '{name}' names its parameters, so `vary` has nothing to choose. Give the model "
            "alone, or remove one of the two."
        )
    else:
        written = table["parameters"].items()
        entries = entries_of(
            {key: each.tolist() if hasattr(each, "tolist") else each for key, each in written}
        )
        setup = keys.setup(model, base, tuple(entries))
        parameters = spelled_out(entries, setup)
    box = Box(parameters)
    study = Study(name, table | {"parameters": box.table()}, replace(setup, box=box))
    if "use" in table.get("cost", {}):
        study.uncalibrated_point_cost  # noqa: B018 (binding checks every name now)
    else:
        study.setup.simulator()
    return study
