"""The one loader: any model becomes SBML of a level that has initial assignments."""

import re
from pathlib import Path

import libsbml

from viaspace.errors import UserError
from viaspace.model.model import Model
from viaspace.model.sources import MODEL_SUFFIXES, Source, locate, read_text


def load_model(source: Source | Model, base: Path = Path()) -> Model:
    """Load an SBML or Antimony file, relative to `base`, or a bundled model by its name."""
    if isinstance(source, Model):
        return source
    path = locate(source, MODEL_SUFFIXES, base)
    text = read_text(path).strip()
    if not text:
        raise UserError(f"'{path}' is empty. Give an SBML or Antimony model.")
    is_xml = text.startswith("<") or path.suffix.lower() in (".xml", ".sbml")
    document = _parsed(text if is_xml else _from_antimony(text, path), path)
    _upgrade(document, path)
    return Model(path.stem, libsbml.writeSBMLToString(document))


def _from_antimony(text: str, path: Path) -> str:
    import antimony

    antimony.clearPreviousLoads()
    antimony.clearDirectories()
    antimony.addDirectory(str(path.parent))
    if antimony.loadAntimonyString(text + "\n") < 0:
        reason = " ".join(antimony.getLastError().split())
        raise UserError(f"'{path}' is neither SBML nor valid Antimony. {reason}")
    return antimony.getSBMLString(antimony.getMainModuleName())


def _parsed(text: str, path: Path) -> libsbml.SBMLDocument:
    # The text is decoded already, so its declared encoding no longer holds. The line numbers do.
    declared = '<?xml version="1.0" encoding="UTF-8"?>' + re.sub(r"\A<\?xml.*?\?>", "", text)
    document = libsbml.readSBMLFromString(declared)
    errors = [document.getError(index) for index in range(document.getNumErrors())]
    errors = [error for error in errors if error.isError() or error.isFatal()]
    broken = [error for error in errors if error.isXML() or error.isFatal()]
    if broken or document.getModel() is None:
        first = (broken or errors or [None])[0]
        reason = f"line {first.getLine()}: {first.getShortMessage()}" if first else "it holds no model"
        raise UserError(f"'{path}' is not readable SBML ({reason}). Repair it, or export it again.")
    return document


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
