"""Variants of a model, as an enumerator yields them, and the study of each."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from viaspace.analyses.editing import full_name
from viaspace.errors import UserError
from viaspace.model import Model, load_model
from viaspace.model.sources import Source
from viaspace.plugins import Component, build
from viaspace.runs.files import require_new, write_new
from viaspace.studies import Box, Setup, Study


@dataclass(frozen=True)
class Structure:
    """What an enumerator whose subject is "model" yields."""

    name: str
    model: Model
    """Its `sbml` is a complete document."""
    removed: tuple[str, ...] = ()
    """What a study of the full model must no longer vary or fix."""


def knockouts(
    model: Source | Model,
    optional: Sequence[str] | Mapping[str, Sequence[str]],
    *,
    most_removed: int | None = None,
    out: str | os.PathLike[str] | None = None,
) -> list[Structure]:
    """Give every sub-model that lacks some optional reactions or parameters.

    Parameters
    ----------
    model : str, path or Model
        The full model.
    optional : list of str, or dict of such lists
        Reactions to delete and parameters to set to 0, or named groups of them.
    most_removed : int, optional
        The most to remove at once; by default all.
    out : str or path, optional
        A new folder to write them to, as SBML.

    Returns
    -------
    list of Structure
        Each with its `name` and `model`, the full model first.

    Examples
    --------
    >>> import viaspace
    >>> model = "make: -> A; s; lose: A -> ; k * A; A = 0; s = 1; k = 1"
    >>> [each.name for each in viaspace.knockouts(model, ["make", "k"], most_removed=1)]
    ['full model', 'without make', 'without k']
    """
    choice = {"use": "knockouts", "optional": optional, "most_removed": most_removed}
    structures = list(model_enumerator(choice).structures(load_model(model)))
    if out is not None:
        require_new(out, or_empty=True)
        stems = zip(file_stems([each.name for each in structures]), structures, strict=True)
        write_new({Path(out, f"{stem}.xml"): each.model.sbml for stem, each in stems})
    return structures


def model_enumerator(choice: str | Mapping[str, Any] | Component) -> Any:
    enumerator = build("enumerator", choice, "analyses.compare.structures")
    if enumerator.subject != "model":
        raise UserError(f"The enumerator '{enumerator.name}' does not vary a model. Use 'knockouts'.")
    return enumerator


def setup_of(structure: Structure, full: Setup) -> Setup:
    """The full model's setup, without what the structure lacks."""
    model = full.require_model()
    removed = {full_name(model, name) for name in structure.removed}

    def remains(name: str) -> bool:
        name = full_name(model, name)
        return name not in removed and name in structure.model.quantities

    box = Box({name: each for name, each in full.box.parameters.items() if remains(name)})
    fixed = {name: value for name, value in full.fixed.items() if remains(name)}
    return replace(full, model=structure.model, box=box, fixed=fixed)


def study_of(structure: Structure, full: Study) -> Study:
    """The full model's study for one structure. What counts as working stays what it was."""
    setup = setup_of(structure, full.setup)
    if not setup.box.dimension:
        raise UserError(f"The structure '{structure.name}' has nothing left to vary. Vary more parameters.")
    table = {key: value for key, value in full.table.items() if key not in ("parts", "analyses")}
    table |= {
        "parameters": setup.box.table(),
        "fixed": setup.fixed,
        "cost": pinned_cost(full),
        "explore": {key: value for key, value in table.get("explore", {}).items() if key != "start"},
        "analyses": {key: each for key, each in full.table.get("analyses", {}).items() if key == "rule"}
        | {"dispensable": {"share": 0}},
    }
    return Study(structure.name, table, setup)


def pinned_cost(study: Study) -> dict[str, Any]:
    """The [cost] that means the same in any structure. Unlike a stored table, it keeps a given function."""
    cost = study.calibrated_cost.pinned()
    return {"use": cost.name, **dict(cost)}


def file_stems(names: Sequence[str]) -> list[str]:
    """A distinct, harmless file name for each name. The number also keeps them in order."""
    words = [re.sub(r"[^A-Za-z0-9_]+", "-", name)[:60].strip("-") for name in names]
    return [f"{n:0{len(str(len(names)))}}-{word}".rstrip("-") for n, word in enumerate(words, 1)]
