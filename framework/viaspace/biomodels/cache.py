"""Fetched models on disk, one folder for each revision. Only a file that passed every check gets here."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import platformdirs

from viaspace.runs import Result
from viaspace.runs.files import write_whole

RECORD = "entry.json"


@dataclass(frozen=True, repr=False)
class Entry(Result):
    """One revision of a model of BioModels."""

    id: str
    revision: int
    name: str
    file: str
    """The name of its main file at BioModels."""
    sha256: str
    path: Path

    def origin(self) -> dict[str, str | int]:
        return {"biomodels": self.id, "revision": self.revision, "file": self.file, "sha256": self.sha256}

    def summary(self) -> dict[str, Any]:
        return asdict(self)

    def describe(self) -> str:
        return f"{self.id}, revision {self.revision}: {self.name}\n{self.path}"


def cached(identifier: str, revision: int | None) -> Entry | None:
    """That revision, or else the latest one here, if its file is intact."""
    folders = [each for each in _folder(identifier).glob(str(revision or "*")) if each.name.isdecimal()]
    for folder in sorted(folders, key=lambda each: -int(each.name)):
        try:
            entry = Entry(
                **json.loads((folder / RECORD).read_text("utf-8")), path=folder / f"{identifier}.xml"
            )
            if hashlib.sha256(entry.path.read_bytes()).hexdigest() == entry.sha256:
                return entry
        except (OSError, ValueError, TypeError):
            continue
    return None


def keep(identifier: str, revision: int, name: str, file: str, content: bytes) -> Entry:
    path = _folder(identifier) / str(revision) / f"{identifier}.xml"
    entry = Entry(identifier, revision, name, file, hashlib.sha256(content).hexdigest(), path)
    write_whole(path, content)
    write_whole(path.with_name(RECORD), json.dumps({k: v for k, v in asdict(entry).items() if k != "path"}))
    return entry


def _folder(identifier: str) -> Path:
    root = os.environ.get("VIASPACE_CACHE") or platformdirs.user_cache_dir("viaspace")
    return Path(root, "biomodels", identifier)
