"""The changes that a SED-ML file makes to its model before it simulates it."""

import logging
import posixpath
import re
from dataclasses import dataclass
from urllib.parse import unquote
from xml.etree import ElementTree

import libsbml

from viaspace.equations.system import local_parameters
from viaspace.errors import listing
from viaspace.reading.limits import xml_root

log = logging.getLogger("viaspace")

_SETTERS = {
    "value": "setValue",
    "size": "setSize",
    "initialConcentration": "setInitialConcentration",
    "initialAmount": "setInitialAmount",
    "stoichiometry": "setStoichiometry",
}


@dataclass(frozen=True)
class Changes:
    label: str
    source: str
    """The model's file, as a path in the archive."""
    made: list[ElementTree.Element]
    """The changes to the model of the first task, in order."""
    others: list[ElementTree.Element]
    """Those of other models, and of scans."""

    def apply(self, sbml: libsbml.Model, is_wanted: bool) -> None:
        """Make those that give one value a new number, if they are wanted, and name all the rest."""
        done = [each for each in self.made if is_wanted and _set(sbml, each)]
        if done:
            log.warning("Taking from %s: %s.", self.label, listing(map(_in_words, done)))
        if left := [each for each in self.made + self.others if each not in done]:
            log.warning(
                "%s also changes the model in ways that are left out here: %s.",
                self.label,
                listing(dict.fromkeys(map(_in_words, left))),
            )


def read_changes(text: str, name: str) -> Changes:
    xml_root(text := text.strip(), name)
    root = ElementTree.fromstring(text)
    models = {each.get("id"): each for each in root.iterfind("{*}listOfModels/{*}model")}
    tasks = [each.get("modelReference") for each in root.iterfind("{*}listOfTasks/{*}task")]
    source, made = next(iter([*tasks, *models]), None) or "", list[ElementTree.Element]()
    while (model := models.pop(source.removeprefix("#"), None)) is not None:  # one may build on another
        source, made = model.get("source", ""), model.findall("{*}listOfChanges/*") + made
    others = [each for each in root.iterfind(".//{*}listOfChanges/*") if each not in made]
    return Changes(
        name, posixpath.normpath(posixpath.join(posixpath.dirname(name), unquote(source))), made, others
    )


def _ids(change: ElementTree.Element) -> list[str]:
    return re.findall(r"""\[\s*@id\s*=\s*['"](\w+)['"]\s*]""", change.get("target", ""))


def _set(sbml: libsbml.Model, change: ElementTree.Element) -> bool:
    ids = [each for each in _ids(change) if each != sbml.getId()]
    if (
        not change.tag.endswith("changeAttribute")
        or not ids
        or change.get("target", "").count("[") != len(_ids(change))
    ):
        return False
    element = sbml.getElementBySId(ids[0])
    if isinstance(element, libsbml.Reaction) and len(ids) == 2:
        law = element.getKineticLaw()
        element = (law and local_parameters(law).get(ids[1])) or element.getElementBySId(ids[1])
    try:
        setter = getattr(element, _SETTERS[change.get("target", "").rpartition("/@")[2]])
        return bool(setter(float(change.get("newValue", ""))) == libsbml.LIBSBML_OPERATION_SUCCESS)
    except (KeyError, AttributeError, ValueError):
        return False


def _in_words(change: ElementTree.Element) -> str:
    target = ".".join(_ids(change)) or change.get("target", "")
    if (value := change.get("newValue")) is not None:
        return f"{target} = {value}"
    return f"{change.tag.rpartition('}')[2]} of {target}"
