"""Flattening a hierarchical (comp) model, whose parts may lie in other files."""

import posixpath
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

import libsbml

from viaspace.errors import UserError
from viaspace.reading.limits import MAX_ELEMENTS, beyond
from viaspace.reading.parsing import errors_of, in_words, parsed

MAX_SUBMODELS = 1000
MAX_LEVELS = 50


def flattened(
    document: libsbml.SBMLDocument, name: str, read: Callable[[str], str], label: object
) -> libsbml.SBMLDocument:
    """One plain model. `read` gives the text of a file by its path relative to where `name` lies."""
    if document.getPlugin("comp") is None:
        return document
    documents = {name: document}
    _gather(name, documents, read, label)
    _check_size(documents, name, label)
    level = (document.getLevel(), document.getVersion())
    # libsbml would open the other files itself, past every limit; it gets checked copies instead.
    with tempfile.TemporaryDirectory() as scratch:
        copies = {each: f"{number}.xml" for number, each in enumerate(documents)}
        for each, part in documents.items():
            for external in _externals(part):
                external.setSource(copies[external.getSource()])
                external.unsetMd5()
            if (part.getLevel(), part.getVersion()) != level:  # libsbml joins only those of one version
                part.setLevelAndVersion(*level, False)
            Path(scratch, copies[each]).write_text(libsbml.writeSBMLToString(part), "utf-8")
        whole = libsbml.readSBMLFromFile(str(Path(scratch, copies[name])))
        conversion = libsbml.ConversionProperties()
        for option, value in {"flatten comp": True, "performValidation": False, "leavePorts": False}.items():
            conversion.addOption(option, value)
        if whole.convert(conversion) != libsbml.LIBSBML_OPERATION_SUCCESS:
            reason = in_words(errors[-1]) if (errors := errors_of(whole)) else "libsbml gives no reason"
            raise UserError(f"The submodels of '{label}' cannot be joined: {reason}. Repair the model.")
    return whole


def _externals(document: libsbml.SBMLDocument) -> list[libsbml.ExternalModelDefinition]:
    comp = document.getPlugin("comp")
    return list(comp.getListOfExternalModelDefinitions()) if comp else []


def _gather(
    name: str, documents: dict[str, libsbml.SBMLDocument], read: Callable[[str], str], label: object
) -> None:
    """Read the files that `name` refers to, and spell each reference as a key of `documents`."""
    for external in _externals(documents[name]):
        source = re.sub("^file:(//)?", "", external.getSource())
        if re.match(r"\w{2,}:", source):
            raise UserError(
                f"'{label}' takes a submodel from the address '{source}'. Save that file beside the model, "
                "and name it as the source."
            )
        source = posixpath.normpath(posixpath.join(posixpath.dirname(name), unquote(source)))
        external.setSource(source)
        if source not in documents:
            if len(documents) > 4 * MAX_LEVELS:
                raise beyond(label, f"{4 * MAX_LEVELS} files of submodels")
            documents[source] = parsed(read(source), source)
            _gather(source, documents, read, label)


def _check_size(documents: dict[str, libsbml.SBMLDocument], main: str, label: object) -> None:
    """Count what flattening would make: a few nested definitions can stand for millions of copies."""
    pending: list[tuple[str, str, int]] = [(main, "", 0)]
    submodels = elements = 0
    while pending:
        file, identifier, level = pending.pop()
        if level > MAX_LEVELS or submodels > MAX_SUBMODELS or elements > MAX_ELEMENTS:
            raise beyond(
                label, f"{MAX_SUBMODELS:,} submodels, {MAX_LEVELS} deep, with {MAX_ELEMENTS:,} elements"
            )
        document = documents[file]
        comp = document.getPlugin("comp")
        if comp and identifier and (external := comp.getExternalModelDefinition(identifier)):
            pending.append((external.getSource(), external.getModelRef(), level + 1))
            continue
        model = comp.getModelDefinition(identifier) if comp and identifier else None
        if model is None and identifier not in ("", document.getModel().getId()):
            raise UserError(f"'{label}' uses the submodel '{identifier}', which '{file}' lacks. Repair it.")
        model = model or document.getModel()
        parts = model.getPlugin("comp").getListOfSubmodels() if model.getPlugin("comp") else []
        pending += [(file, part.getModelRef(), level + 1) for part in parts]
        submodels, elements = submodels + len(parts), elements + model.toSBML().count("</")
