"""Reading a PEtab problem. Its files go through viaspace's own readers, and then to the petab library."""

import io
import re
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import yaml

from viaspace import Model, UserError, load_model
from viaspace.errors import listing
from viaspace.model import read_text
from viaspace_plugins.costs.fitting.petab_model import Contents

Files = tuple[tuple[str, str], ...]
KINDS = ("parameter", "condition", "observable", "measurement", "experiment", "mapping")
OPTIONAL_IN_2 = ("condition", "experiment", "mapping")
MODEL = "model.xml"


class Problem(NamedTuple):
    files: Files
    """The problem under plain names in one folder, its YAML file first."""
    model: Model
    contents: Contents


def read_problem(path: Path) -> Problem:
    model_id, listed = _listed(path)
    model = load_model(path.parent / listed.pop("sbml")[0])
    texts = {
        f"{kind}s_{number}.tsv": read_text(path.parent / name)
        for kind, names in listed.items()
        for number, name in enumerate(names, 1)
    }
    groups = {f"{kind}_files": [name for name in texts if name.startswith(kind)] for kind in listed}
    top: dict[str, Any]
    if model_id is None:
        top = {"format_version": 1, "parameter_file": groups.pop("parameter_files")}
        top["problems"] = [groups | {"sbml_files": [MODEL]}]
    else:
        models = {model_id: {"language": "sbml", "location": MODEL}}
        top = {"format_version": "2.0.0", "model_files": models, **groups}
    files = ((path.name, yaml.safe_dump(top)), (MODEL, model.sbml), *texts.items())
    return _problem(files, model_id, model.name, tuple(model.origin.items()))


def _listed(path: Path) -> tuple[str | None, dict[str, list[str]]]:
    """The model's id, which only format 2 has, and the names of the problem's files by their kind."""
    try:
        index = yaml.safe_load(read_text(path))
        version = index["format_version"]
        if not isinstance(version, int | float | str) or (major := str(version).partition(".")[0]) not in (
            "1",
            "2",
        ):
            raise UserError(f"'{path}' is not in PEtab format version 1 or 2. Export it as one of those.")
        model_id, listed = _of_format_1(index) if major == "1" else _of_format_2(index, path)
    except UserError:
        raise
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(
            f"'{path}' is not valid YAML: {' '.join(str(error).split())[:300]}. Correct it."
        ) from None
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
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
    return model_id, listed


def _of_format_1(index: Any) -> tuple[str | None, dict[str, Any]]:
    (problem,) = index["problems"]
    listed = {kind: problem[f"{kind}_files"] for kind in ("sbml", *KINDS[1:4])}
    return None, listed | {"parameter": index["parameter_file"]}


def _of_format_2(index: Any, path: Path) -> tuple[str | None, dict[str, Any]]:
    if len(models := index["model_files"]) != 1 or any(
        each["language"] != "sbml" for each in models.values()
    ):
        raise UserError(f"'{path}' must have one model, in SBML. Fit several models one by one.")
    extensions = index.get("extensions") or {}
    if needed := [name for name, each in extensions.items() if each.get("required", True)]:
        raise UserError(f"'{path}' needs the PEtab extension {listing(needed)}, which viaspace lacks.")
    ((model_id, model),) = models.items()
    kinds = [kind for kind in KINDS if kind not in OPTIONAL_IN_2 or index.get(f"{kind}_files")]
    return str(model_id), {"sbml": model["location"]} | {kind: index[f"{kind}_files"] for kind in kinds}


@lru_cache(4)
def _problem(files: Files, model_id: str | None, name: str, origin: tuple[tuple[str, Any], ...]) -> Problem:
    (title, _), (_, sbml), *texts = files
    frames: dict[str, list[pd.DataFrame]] = {}
    try:
        for file, text in texts:
            frame = pd.read_csv(io.StringIO(text), sep="\t").dropna(how="all")
            frames.setdefault(file.rpartition("s_")[0], []).append(frame)
        if model_id is None:
            from viaspace_plugins.costs.fitting import petab_one

            contents = petab_one.contents(sbml, frames)
        else:
            from viaspace_plugins.costs.fitting import petab_two

            contents = petab_two.contents(sbml, frames, model_id)
    except UserError:
        raise
    except (AssertionError, ValueError, KeyError, TypeError, AttributeError) as error:
        reason = " ".join(str(error).split())[:500].rstrip(".")
        raise UserError(
            f"'{title}' is not a valid PEtab problem: {reason}. Check it with petablint."
        ) from None
    return Problem(files, Model(name, contents.sbml, dict(origin)), contents)
