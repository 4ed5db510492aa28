"""The one loader: any model becomes flat SBML of a level that has initial assignments."""

import hashlib
import math
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import libsbml

from viaspace.errors import UserError
from viaspace.model.archives import Archive
from viaspace.model.formulas import references, written_out_size
from viaspace.model.hierarchy import flattened
from viaspace.model.instants import widen_instants
from viaspace.model.model import Model
from viaspace.model.sources import MODEL_SUFFIXES, Source, is_biomodels_id, is_model_text, locate
from viaspace.reading.limits import MAX_BYTES, MAX_ELEMENTS, beyond
from viaspace.reading.parsing import from_antimony, parsed
from viaspace.reading.text import is_zip, read_text

if TYPE_CHECKING:
    from roadrunner import RoadRunner

ModelSource: TypeAlias = "Source | Model | libsbml.SBMLDocument | RoadRunner"
_SETTERS = {
    "parameter": "setValue",
    "compartment": "setSize",
    "species": "setInitialAmount",
    "stoichiometry": "setStoichiometry",
}


def load_model(source: ModelSource, base: Path = Path()) -> Model:
    """Read a model, and make it flat SBML.

    Parameters
    ----------
    source
        A file (SBML, gzipped or not, OMEX, Antimony), a BioModels id, a bundled name, Antimony or SBML as
        text, a libsbml document, or a RoadRunner object, which is taken with its current parameter values.
    base
        The folder that file names are relative to.

    Returns
    -------
    Model
        Its SBML, and the names that can be set and observed.

    Examples
    --------
    >>> from viaspace import load_model
    >>> load_model("A -> B; k * A; A = 1; B = 0; k = 2").variables
    ['A', 'B']
    """
    if isinstance(source, Model):
        return source
    if not isinstance(source, str | os.PathLike):
        return _from_object(source, base)
    if isinstance(source, str) and is_model_text(source, base):
        return _from_text(source, base)
    if is_biomodels_id(source, base):
        from viaspace.biomodels import get

        entry = get(os.fspath(source), refresh=False)
        return replace(load_model(entry.path), name=entry.id, origin=entry.origin())
    path = locate(source, MODEL_SUFFIXES, base)
    archive = Archive(path) if is_zip(path) else None
    main = archive.main_model() if archive else path.name
    read = archive.text if archive else partial(_beside, path.parent)
    if not (text := read(main).strip()):
        raise UserError(f"'{path}' is empty. Give an SBML or Antimony model.")
    is_xml = text.startswith("<") or main.lower().removesuffix(".gz").endswith((".xml", ".sbml"))
    document = parsed(text if is_xml else from_antimony(text, path, path.parent), path)
    if archive:
        archive.change(main, document.getModel())
    with path.open("rb") as file:
        origin = {"file": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
    return Model(Path(path.name.removesuffix(".gz")).stem, _flat(document, main, read, path), origin)


def _beside(folder: Path, name: str) -> str:
    return read_text(folder / name)


def _from_text(text: str, base: Path) -> Model:
    label, text = "the given text", text.lstrip("\ufeff").strip()
    if len(content := text.encode()) > MAX_BYTES:
        raise beyond(label, f"{MAX_BYTES // 10**6} MB")
    document = parsed(text if text.startswith("<") else from_antimony(text, label, base), label)
    name = document.getModel().getId().removeprefix("__main") or "model"
    sbml = _flat(document, "(text)", partial(_beside, base), label)
    return Model(name, sbml, {"sha256": hashlib.sha256(content).hexdigest()})


def _from_object(source: object, base: Path) -> Model:
    if isinstance(source, libsbml.SBMLDocument | libsbml.Model) and source.getSBMLDocument() is not None:
        return _from_text(libsbml.writeSBMLToString(source.getSBMLDocument()), base)
    import roadrunner

    if not isinstance(source, roadrunner.RoadRunner) or not source.isModelLoaded():
        raise UserError(
            f"This {type(source).__name__} holds no model. Give a file, a BioModels id, Antimony text, "
            "a libsbml document or a RoadRunner object with a model."
        )
    return _with_current_values(_from_text(source.getSBML(), base), source.model)


def _with_current_values(model: Model, compiled: Any) -> Model:
    """What its user has set is kept. What a simulation has changed starts anew."""
    from viaspace.model.simulator import Simulator

    document = model.document()
    sbml, is_unrun = document.getModel(), compiled.getTime() == 0 and not compiled.getNumEvents()
    free = [
        q for q in model.quantities.values() if q.kind != "local parameter" and q.set_by != "assignment rule"
    ]
    volumes_change = any(each.changes for each in model.quantities.values() if each.kind == "compartment")
    free = [q for q in free if is_unrun or not (q.changes or (q.is_concentration and volumes_change))]
    own = Simulator(model, (), dict.fromkeys(model.missing, 0.0)).own_values([each.name for each in free])
    for each, declared in zip(free, own.tolist(), strict=True):
        name, value = each.name, compiled.getValue(selection := model.selection(each.name))
        expected = [declared]
        if each.set_by == "initial assignment":  # a reset may have worked it out from other new values
            expected.append(compiled.getValue(f"init({selection})"))
        if (each.set_by != "nothing" or value) and not any(
            math.isclose(value, e, rel_tol=1e-14) for e in expected
        ):
            sbml.removeInitialAssignment(name)
            setter = "setInitialConcentration" if each.is_concentration else _SETTERS[each.kind]
            getattr(sbml.getElementBySId(name), setter)(value)
    return _from_text(libsbml.writeSBMLToString(document), Path())


def _flat(document: libsbml.SBMLDocument, name: str, read: Callable[[str], str], label: object) -> str:
    document = flattened(document, name, read, label)
    _upgrade(document, label)
    widen_instants(document.getModel())
    if written_out_size(document.getModel(), MAX_ELEMENTS) > MAX_ELEMENTS:
        raise beyond(
            label, f"{MAX_ELEMENTS:,} terms in a function, with the functions that it calls written out"
        )
    return str(libsbml.writeSBMLToString(document))


def _upgrade(document: libsbml.SBMLDocument, path: object) -> None:
    """Before Level 2 Version 2 there are no initial assignments, and stoichiometryMath is frozen at load."""
    if any(reference.isSetStoichiometryMath() for reference in references(document.getModel())):
        target = (3, 1)
    elif (document.getLevel(), document.getVersion()) < (2, 2):
        target = (2, 4)
    else:
        return
    if not document.setLevelAndVersion(*target, False):
        raise UserError(f"'{path}' cannot be converted to SBML Level {target[0]}. Export it at that level.")
