"""Reading a PEtab problem. Its files go through viaspace's own readers, and then to the petab library."""

import io
import logging
import math
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import libsbml
import numpy as np
import pandas as pd
import petab.v1 as petab
import yaml
from petab.v1.models.sbml_model import SbmlModel

from viaspace import Model, UserError, load_model
from viaspace.errors import listing
from viaspace.model import read_text

log = logging.getLogger("viaspace")

Files = tuple[tuple[str, str], ...]
TABLES = {
    "parameter": petab.get_parameter_df,
    "condition": petab.get_condition_df,
    "observable": petab.get_observable_df,
    "measurement": petab.get_measurement_df,
}
UNIFORM_PRIORS = ("uniform", "parameterScaleUniform", "")
MODEL = "model.xml"


@dataclass(frozen=True)
class Problem:
    files: Files
    """The problem under plain names in one folder, its YAML file first."""
    tables: petab.Problem
    model: Model
    """With every parameter of the tables in it, at its nominal value."""

    def ranges(self) -> dict[str, dict[str, Any]]:
        return {
            name: {"range": _range(name, row), "scale": "linear" if row.parameterScale == "lin" else "log"}
            for name, row in self.tables.parameter_df.query("estimate == 1").iterrows()
        }


def _range(name: str, row: pd.Series) -> list[float]:
    """A uniform prior has bounds of its own, and holds no value outside them."""
    low, high = float(row.lowerBound), float(row.upperBound)
    kind, given = (row.get(f"objectivePrior{each}") for each in ("Type", "Parameters"))
    if pd.isna(given) or not given or not (pd.isna(kind) or kind in UNIFORM_PRIORS):
        return [low, high]
    scale = "lin" if kind == "uniform" else row.parameterScale
    with np.errstate(over="ignore"):
        first, last = (float(petab.unscale(np.float64(each), scale)) for each in str(given).split(";"))
    if not max(low, first) < min(high, last):
        raise UserError(
            f"The uniform prior of '{name}', {first:g} to {last:g}, leaves nothing of its bounds, {low:g} to "
            f"{high:g}. Correct objectivePriorParameters, which for parameterScaleUniform are on "
            "the parameter's scale."
        )
    return [max(low, first), min(high, last)]


def read_problem(path: Path) -> Problem:
    listed = _listed(path)
    model = load_model(path.parent / listed.pop("sbml")[0])
    texts = {
        f"{kind}s_{number}.tsv": read_text(path.parent / name)
        for kind, names in listed.items()
        for number, name in enumerate(names, 1)
    }
    groups = {f"{kind}_files": [name for name in texts if name.startswith(kind)] for kind in TABLES}
    top = {"format_version": 1, "parameter_file": groups.pop("parameter_files")}
    index = yaml.safe_dump(top | {"problems": [groups | {"sbml_files": [MODEL]}]})
    return _problem(
        ((path.name, index), (MODEL, model.sbml), *texts.items()), model.name, tuple(model.origin.items())
    )


def _listed(path: Path) -> dict[str, list[str]]:
    """The names of the problem's files by their kind."""
    try:
        index = yaml.safe_load(read_text(path))
        if not isinstance(version := index["format_version"], int | float | str) or str(version)[0] != "1":
            raise UserError(
                f"'{path}' is not in PEtab format version 1, the one supported. Export it as that."
            )
        (problem,) = index["problems"]
        listed = {kind: problem[f"{kind}_files"] for kind in ("sbml", *list(TABLES)[1:])}
        listed["parameter"] = index["parameter_file"]
    except UserError:
        raise
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(
            f"'{path}' is not valid YAML: {' '.join(str(error).split())[:300]}. Correct it."
        ) from None
    except (KeyError, TypeError, ValueError, IndexError) as error:
        lack = f"it lacks {error}" if isinstance(error, KeyError) else "it does not list exactly one problem"
        raise UserError(f"'{path}' is not a PEtab problem: {lack}. Check it with petablint.") from None
    listed = {kind: names if isinstance(names, list) else [names] for kind, names in listed.items()}
    for kind, names in listed.items():
        if not 0 < len(names) <= (1 if kind == "sbml" else 1000) or not all(
            isinstance(n, str) for n in names
        ):
            raise UserError(
                f"'{path}' does not name its {kind} file, or names too many. Check it with petablint."
            )
        if remote := [name for name in names if re.match(r"\w{2,}://", name)]:
            raise UserError(f"'{path}' names the address {remote[0]}. Download that file, and name the copy.")
    return listed


@lru_cache(4)
def _problem(files: Files, name: str, origin: tuple[tuple[str, Any], ...]) -> Problem:
    title, texts = files[0][0], dict(files)
    try:
        frames = {
            f"{kind}_df": petab.concat_tables(
                [read(_frame(texts[n])) for n in texts if n.startswith(f"{kind}s_") and n != title]
            )
            for kind, read in TABLES.items()
        }
        tables = petab.Problem(model=SbmlModel.from_string(texts[MODEL]), **frames)
        petab.check_measurement_df(tables.measurement_df, tables.observable_df)
        petab.check_observable_df(tables.observable_df)
        petab.check_condition_df(tables.condition_df, tables.model, tables.observable_df)
        petab.assert_measurement_conditions_present_in_condition_table(
            tables.measurement_df, tables.condition_df
        )
        petab.check_parameter_df(
            tables.parameter_df,
            tables.model,
            _without_own_ids(tables.observable_df),
            tables.measurement_df,
            tables.condition_df,
        )
    except (AssertionError, ValueError, KeyError, TypeError, AttributeError) as error:
        reason = " ".join(str(error).split())[:500].rstrip(".")
        raise UserError(
            f"'{title}' is not a valid PEtab problem: {reason}. Check it with petablint."
        ) from None
    if "objectivePriorType" in tables.parameter_df:
        priors = tables.parameter_df["objectivePriorType"].dropna()
        if names := list(priors[~priors.isin(UNIFORM_PRIORS)].index):
            log.warning("The cost is the likelihood alone, without the priors on %s.", listing(names))
    return Problem(files, tables, Model(name, _with_parameters(texts[MODEL], tables), dict(origin)))


def _without_own_ids(observables: pd.DataFrame) -> pd.DataFrame:
    """A noise formula may name its observable, which the library's check takes for a missing parameter."""
    formulas = observables["noiseFormula"].items()
    return observables.assign(
        noiseFormula=[re.sub(rf"\b{name}\b", "1", str(text)) for name, text in formulas]
    )


def _frame(text: str) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(text), sep="\t").dropna(how="all")


def _with_parameters(sbml: str, tables: petab.Problem) -> str:
    """Noise levels and scales join the model, so that they are set and read like its own parameters."""
    document = libsbml.readSBMLFromString(sbml)
    model, parameters = document.getModel(), tables.parameter_df
    nominal = (
        parameters["nominalValue"] if "nominalValue" in parameters else pd.Series(math.nan, parameters.index)
    )
    new = [
        name for name in tables.condition_df if name != "conditionName" and not model.getElementBySId(name)
    ]
    for name, value in (dict.fromkeys(new, 0.0) | nominal.astype(float).to_dict()).items():
        if (parameter := model.getParameter(name)) is None:
            if model.getElementBySId(name) is not None:
                raise UserError(
                    f"'{name}' in the parameter table is no parameter. Set it in the condition table."
                )
            parameter = model.createParameter()
            parameter.setId(name)
            parameter.setConstant(True)
        if not math.isnan(value):
            model.removeInitialAssignment(name)
            parameter.setValue(value)
    return libsbml.writeSBMLToString(document)
