"""From a study to the family of its structures, and from one of those to a study of its own."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import libsbml
import numpy as np

from viaspace.analyses import Family, parts_of, require_few
from viaspace.analyses.family import MOST_STRUCTURES
from viaspace.analyses.parts import CompareSettings
from viaspace.analyses.structures import model_enumerator, setup_of, study_of
from viaspace.errors import UserError, suggestion
from viaspace.studies import Study

MOST_SUGGESTED = 5000  # names that a mistyped one is compared with


def compare_settings(study: Study, options: Mapping[str, Any], with_parts: bool = True) -> CompareSettings:
    """The study's table with these options. Without an enumerator, its [parts] may be knocked out."""
    table = study.table.get("analyses", {}).get("compare", {})
    chosen = CompareSettings.parse({**table, **options}, "analyses.compare")
    if chosen.structures or not with_parts or not (parts := parts_of(study.table.get("parts", {}))):
        return chosen
    for name, part in parts.items():
        if part.value:
            raise UserError(
                f"A knock-out sets to 0, but parts.{name} has another value. Name what is --optional."
            )
    optional = {name: part.remove for name, part in parts.items()}
    return chosen.model_copy(update={"structures": {"use": "knockouts", "optional": optional}})


def family_of(study: Study, settings: CompareSettings) -> Family:
    """The enumerator's own, or else one in which each structure has a model to itself."""
    enumerator = model_enumerator(settings.structures or "")
    if (family := enumerator.family(study)) is not None:
        return family
    structures = list(
        itertools.islice(enumerator.structures(study.setup.require_model()), MOST_STRUCTURES + 1)
    )
    require_few(len(structures), f"The enumerator '{enumerator.name}' gives at least", "Have it give fewer.")
    boxes = [setup_of(each, study.setup).box for each in structures]
    elements = list(dict.fromkeys(name for each in structures for name in each.removed))
    return Family(
        [each.name for each in structures],
        structures.__getitem__,
        np.array([[name in box.parameters for name in study.box.names] for box in boxes], bool),
        elements,
        np.array([[name in each.removed for name in elements] for each in structures], np.int8),
    )


def own_study(study: Study, family: Family, index: int, starts: np.ndarray) -> Study:
    """The study of one structure, which starts from viable points of the family's cube.

    A network has no values of its own, so its model takes those of the first.
    """
    structure, points = family.structure(index), study.box.under_priors().from_cube(starts)
    if family.nodes and len(points):
        document = structure.model.document()
        values = zip(study.box.names, study.box.values_of(points[0]).tolist(), strict=True)
        for name, value in values:
            if (parameter := document.getModel().getParameter(name)) is not None:
                parameter.setValue(value)
        structure = replace(
            structure, model=replace(structure.model, sbml=libsbml.writeSBMLToString(document))
        )
    own = study_of(structure, study)
    explore = own.table["explore"] | {"start": points[:, family.varied[index]].tolist()}
    return replace(own, table={**own.table, "explore": explore})


def position_of(name: str, family: Family) -> int:
    """The words of a name may come in any order, and a network may have its nodes renamed."""
    if name in family.names:
        return family.names.index(name)
    places = {_words(each): place for place, each in enumerate(family.names)}
    spellings = [name]
    if family.nodes:
        nodes = family.nodes.names
        spellings = [_renamed(name, dict(zip(nodes, each, strict=True))) for each in family.nodes.renamings]
    for words in map(_words, spellings):
        if words in places:
            return places[words]
    raise UserError(f"There is no structure '{name}'. {suggestion(name, family.names[:MOST_SUGGESTED])}")


def _words(name: str) -> frozenset[str]:
    return frozenset(name.replace(",", " ").split())


def _renamed(name: str, new: Mapping[str, str]) -> str:
    return re.sub(r"\w+", lambda word: new.get(word[0], word[0]), name)
