"""Sections of a report as they were last drawn, so that an analysis waits only for its own figures."""

from __future__ import annotations

import hashlib
import importlib.metadata
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from viaspace.runs.folder import RunFolder

if TYPE_CHECKING:
    from viaspace.reports import Section

DRAWN = ".drawn"


def kept_sections(
    folder: RunFolder, name: str, draw: Callable[[], Iterable[Section]], files: Iterable[str], *more: object
) -> list[Section]:
    """What `draw` gives. It is called only if one of the folder's `files`, or `more`, has changed since."""
    from viaspace.reports import sections_from_json, sections_to_json

    sources = [
        hashlib.sha256((folder.path / each).read_bytes()).digest() for each in files if folder.has(each)
    ]
    mark = hashlib.sha256(repr([importlib.metadata.version("viaspace"), sources, more]).encode()).hexdigest()
    file = f"{DRAWN}/{name}"
    with suppress(OSError, ValueError, TypeError, KeyError):  # what is absent or damaged is drawn again
        last_mark, text = (folder.path / file).read_text("utf-8").split("\n")
        if last_mark == mark:
            return sections_from_json(text)
    sections = list(draw())
    folder.write(file, f"{mark}\n{sections_to_json(sections)}")
    return sections


def forget_sections(folder: RunFolder) -> None:
    shutil.rmtree(folder.path / DRAWN, ignore_errors=True)
