"""The one loader: any model becomes flat SBML of a level that has initial assignments."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import libsbml

from viaspace.errors import UserError
from viaspace.model.archives import Archive
from viaspace.model.formulas import written_out_size
from viaspace.model.hierarchy import flattened
from viaspace.model.limits import MAX_ELEMENTS, beyond
from viaspace.model.model import Model
from viaspace.model.parsing import from_antimony, parsed
from viaspace.model.sources import MODEL_SUFFIXES, Source, is_biomodels_id, is_zip, locate, read_text


def load_model(source: Source | Model, base: Path = Path()) -> Model:
    """Load a file below `base` (SBML, gzipped or not, OMEX, Antimony), a BioModels id or a bundled name."""
    if isinstance(source, Model):
        return source
    if is_biomodels_id(source, base):
        from viaspace.biomodels import get

        entry = get(os.fspath(source), refresh=False)
        return replace(load_model(entry.path), name=entry.id, origin=entry.origin())
    path = locate(source, MODEL_SUFFIXES, base)
    read: Callable[[str], str]
    if is_zip(path):
        archive = Archive(path)
        main, read = archive.main_model(), archive.text
    else:
        main, read = path.name, lambda name: read_text(path.parent / name)
    if not (text := read(main).strip()):
        raise UserError(f"'{path}' is empty. Give an SBML or Antimony model.")
    is_xml = text.startswith("<") or main.lower().removesuffix(".gz").endswith((".xml", ".sbml"))
    document = flattened(parsed(text if is_xml else from_antimony(text, path), path), main, read, path)
    _upgrade(document, path)
    if written_out_size(document.getModel(), MAX_ELEMENTS) > MAX_ELEMENTS:
        raise beyond(
            path, f"{MAX_ELEMENTS:,} terms in a function, with the functions that it calls written out"
        )
    with path.open("rb") as file:
        origin = {"file": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
    return Model(Path(path.name.removesuffix(".gz")).stem, libsbml.writeSBMLToString(document), origin)


def _upgrade(document: libsbml.SBMLDocument, path: Path) -> None:
    """Before Level 2 Version 2 there are no initial assignments, and stoichiometryMath is frozen at load."""
    reactions = document.getModel().getListOfReactions()
    references = [each for r in reactions for each in (*r.getListOfReactants(), *r.getListOfProducts())]
    if any(reference.isSetStoichiometryMath() for reference in references):
        target = (3, 1)
    elif (document.getLevel(), document.getVersion()) < (2, 2):
        target = (2, 4)
    else:
        return
    if not document.setLevelAndVersion(*target, False):
        raise UserError(f"'{path}' cannot be converted to SBML Level {target[0]}. Export it at that level.")
