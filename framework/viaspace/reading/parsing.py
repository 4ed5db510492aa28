"""From text to an SBML document."""

import re
from pathlib import Path

import libsbml

from viaspace.errors import UserError
from viaspace.reading.limits import check_antimony, xml_root

# Errors after which libsbml goes on with a default or a guess in place of what the file says.
_MISREAD = re.compile(
    "mathml|math element|must be (a |of type |an? )?(double|integer)|type ['\"]?double", re.I
)


def parsed(text: str, name: object) -> libsbml.SBMLDocument:
    # The text is decoded already, so its declared encoding no longer holds. The line numbers do.
    text = '<?xml version="1.0" encoding="UTF-8"?>' + re.sub(r"(?s)\A<\?xml .*?\?>", "", text.strip())
    if (root := xml_root(text, name)) != "sbml":
        raise UserError(f"'{name}' is XML, but not SBML: it starts with <{root}>. Export the model as SBML.")
    document = libsbml.readSBMLFromString(text)
    errors = errors_of(document)
    broken = [each for each in errors if each.isXML() or each.isFatal() or _MISREAD.search(each.getMessage())]
    if broken or document.getModel() is None:
        first = (broken or errors or [None])[0]
        reason = f"line {first.getLine()}: {in_words(first)}" if first else "it holds no model"
        raise UserError(f"'{name}' is not readable SBML ({reason}). Repair it, or export it again.")
    return document


def errors_of(document: libsbml.SBMLDocument) -> list[libsbml.SBMLError]:
    errors = [document.getError(index) for index in range(document.getNumErrors())]
    return [error for error in errors if error.isError() or error.isFatal()]


def in_words(error: libsbml.SBMLError) -> str:
    """The last line of libsbml's message is the one about this file."""
    return error.getMessage().strip().rpartition("\n")[2].strip().rstrip(".")[:300]


def from_antimony(text: str, name: object, folder: Path) -> str:
    import antimony

    check_antimony(text, name)
    antimony.clearPreviousLoads()
    antimony.clearDirectories()
    antimony.addDirectory(str(folder))
    if antimony.loadAntimonyString(re.sub("\r\n?", "\n", text) + "\n") < 0:
        reason = " ".join(antimony.getLastError().split())[:400]
        raise UserError(f"'{name}' is neither SBML nor valid Antimony. {reason}")
    return antimony.getSBMLString(antimony.getMainModuleName())
