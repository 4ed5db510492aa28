"""From a BioModels id to a checked SBML file."""

import hashlib
import logging
import os
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from viaspace.biomodels.cache import Entry, cached, keep
from viaspace.biomodels.identifiers import BIOMODELS_ID
from viaspace.biomodels.service import NotFound, Service, Unavailable
from viaspace.errors import UserError
from viaspace.reading.parsing import parsed
from viaspace.reading.text import decoded
from viaspace.runs.files import require_new, write_whole

log = logging.getLogger("viaspace")


class _File(BaseModel):
    name: str
    sha256sum: str | None = None


class _Files(BaseModel):
    main: list[_File] | None = None


class _Revision(BaseModel):
    version: int


class _History(BaseModel):
    revisions: list[_Revision] = []


class _Record(BaseModel):
    name: str = ""
    files: _Files = _Files()
    history: _History = _History()


def get(identifier: str, *, out: str | os.PathLike[str] | None = None, refresh: bool = True) -> Entry:
    """Fetch a model, such as BIOMD0000000012, or BIOMD0000000012.3 for one revision, into the cache.

    A cached copy serves when the service fails and, without `refresh`, unasked. `out` is a new file,
    or a folder, that gets a copy.
    """
    if not (match := BIOMODELS_ID.fullmatch(identifier.strip())):
        raise UserError(
            f"'{identifier}' is not a BioModels id. Write it as BIOMD0000000012 or MODEL0478895291."
        )
    accession, revision = match["id"].upper(), int(match["revision"] or 0) or None
    entry = cached(accession, revision)
    if entry is None or (refresh and revision is None):
        try:
            with Service(patient=entry is None) as service:
                entry = _fetch(service, accession, revision)
        except NotFound:
            raise UserError(
                f"BioModels has no model {identifier}. Check the id, or use `viaspace models search`."
            ) from None
        except Unavailable:
            if entry is None:
                raise
            log.warning("BioModels cannot be used now; taking revision %d from the cache.", entry.revision)
    return entry if out is None else _copied(entry, Path(out))


def _fetch(service: Service, accession: str, wanted: int | None) -> Entry:
    record, revision, file = _released(service, accession, wanted)
    checksum = (file.sha256sum or "").lower()
    if (entry := cached(accession, revision)) and checksum in ("", entry.sha256):
        return entry
    version = f".{revision}" if wanted or record.history.revisions else ""
    content = service.content(f"/model/download/{accession}{version}", filename=file.name)
    label = f"{file.name} of {accession}"
    try:
        parsed(decoded(content, label), label)
    except UserError as error:
        raise Unavailable(f"What BioModels served is not usable SBML. {error}") from None
    if checksum not in ("", hashlib.sha256(content).hexdigest()):
        raise service.unavailable(f"'{label}' arrived with another checksum than is listed")
    return keep(accession, revision, record.name, file.name, content)


def _released(service: Service, accession: str, wanted: int | None) -> tuple[_Record, int, _File]:
    """The wanted revision, or else the latest that has a main file: an unreleased one has none."""
    record = service.answer(_Record, f"/{accession}.{wanted}" if wanted else f"/{accession}")
    versions = sorted((each.version for each in record.history.revisions), reverse=True) or [1]
    for revision in [wanted] if wanted else versions[:10]:
        if wanted:
            files = record.files
        elif revision == versions[0]:
            files = service.answer(_Files, f"/model/files/{accession}")
        else:
            files = service.answer(_Record, f"/{accession}.{revision}").files
        if files.main:
            sbml_first = sorted(
                files.main, key=lambda each: not each.name.lower().endswith((".xml", ".sbml"))
            )
            return record, revision, sbml_first[0]
    raise UserError(
        f"BioModels has released no model file for {accession}. Choose another model or revision."
    )


def _copied(entry: Entry, out: Path) -> Entry:
    target, content = out / entry.path.name if out.is_dir() else out, entry.path.read_bytes()
    if not (target.is_file() and target.read_bytes() == content):
        require_new(target)
    write_whole(target, content)
    return replace(entry, path=target)
