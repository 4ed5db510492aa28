"""COMBINE (OMEX) archives, read in memory. Nothing is ever unpacked to disk."""

import logging
import posixpath
import re
import zipfile
import zlib
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import BinaryIO, cast
from urllib.parse import unquote
from xml.etree import ElementTree

import libsbml

from viaspace.errors import UserError, listing
from viaspace.model.sedml import Changes, read_changes
from viaspace.reading.limits import MAX_UNPACKED_BYTES, beyond, read_limited, xml_root
from viaspace.reading.text import decoded

log = logging.getLogger("viaspace")

MANIFEST = "manifest.xml"
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)


class Archive:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with zipfile.ZipFile(path) as archive:
                entries = archive.infolist()
        except _DAMAGED as error:
            raise self._damaged(error) from None
        self._entries = {self._inside(entry.filename): entry for entry in entries}
        if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
            raise beyond(path, f"{MAX_UNPACKED_BYTES // 10**9} GB when unpacked")

    def text(self, name: str) -> str:
        label = f"{self.path}/{name}"
        if (entry := self._entries.get(self._inside(name))) is None:
            raise UserError(f"'{self.path}' lacks '{name}', which it refers to. Export the archive again.")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others know no limit
            raise UserError(f"'{label}' is packed by an unusual method. Pack it again as a plain zip file.")
        try:
            with zipfile.ZipFile(self.path) as archive, archive.open(entry) as stream:
                return decoded(read_limited(cast(BinaryIO, stream), label), label)
        except _DAMAGED as error:
            raise self._damaged(error) from None

    def main_model(self) -> str:
        """The SBML file that is marked as master or that the master SED-ML simulates, or else the first."""
        listed = self._listed("sbml")
        steered = [changes.source for changes, is_master in self._experiments if is_master]
        if not listed:
            raise UserError(f"'{self.path}' holds no SBML model. Give an archive that does, or the file.")
        masters = [name for name, is_master in listed.items() if is_master]
        chosen, *others = masters or [name for name in steered if name in listed][:1] or listed
        if others:
            log.warning(
                "%s marks no single model as master. Taking the first, %s, and not %s.",
                self.path.name,
                chosen,
                listing(others),
            )
        return chosen

    def change(self, name: str, sbml: libsbml.Model) -> None:
        """Make the changes that the master SED-ML file makes to the model `name`, and name any others."""
        own = [each for each in self._experiments if each[0].source == name]
        master = next((changes for changes, is_master in own if is_master), None)
        for changes, _ in own:
            changes.apply(sbml, is_wanted=changes is master)

    @cached_property
    def _experiments(self) -> list[tuple[Changes, bool]]:
        experiments = []
        for name, is_master in self._listed("sed-?ml").items():
            try:
                experiments.append((read_changes(self.text(name), name), is_master))
            except (UserError, ElementTree.ParseError) as error:
                log.warning("Any changes that %s makes to the model are left out. %s", name, error)
        return experiments

    def _listed(self, kind: str) -> dict[str, bool]:
        """The files whose format matches `kind`, and whether each is marked as master."""
        if MANIFEST not in self._entries and kind != "sbml":
            return {
                name: False
                for name in self._entries
                if name.lower().endswith(".sedml") and "__MACOSX" not in name
            }
        if MANIFEST not in self._entries:  # a plain zip file
            names = [name for name in self._entries if name.lower().endswith((".xml", ".sbml"))]
            return {name: False for name in names if not name.startswith("__MACOSX") and self._is_sbml(name)}
        xml_root(text := self.text(MANIFEST).strip(), f"{self.path}/{MANIFEST}")
        listed = {}
        for content in ElementTree.fromstring(text).iterfind("{*}content"):
            name = self._inside(content.get("location", ""))
            if re.search(kind, content.get("format", "").lower()):
                listed[name if name in self._entries else unquote(name)] = content.get("master") in (
                    "true",
                    "1",
                )
        return listed

    def _is_sbml(self, name: str) -> bool:
        return "<sbml" in self.text(name)[:5000]

    def _inside(self, name: str) -> str:
        plain = posixpath.normpath(name.replace("\\", "/"))
        if plain.partition("/")[0] == ".." or PureWindowsPath(plain).anchor:
            raise UserError(
                f"'{self.path}' names a file outside its own folder, '{name}'. Export the archive again."
            )
        return plain

    def _damaged(self, error: Exception) -> UserError:
        return UserError(f"'{self.path}' is not a readable archive ({error}). Download or export it again.")
