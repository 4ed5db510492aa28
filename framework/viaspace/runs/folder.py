"""The folder that a long command writes. Every file appears whole or not at all."""

from __future__ import annotations

import importlib.metadata
import itertools
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock

from viaspace.errors import UserError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
RECORDED_PACKAGES = ("viaspace", "libroadrunner", "python-libsbml", "numpy", "scipy", "scikit-learn")


def fresh_path(name: str) -> Path:
    """A path under `runs/` that does not exist yet."""
    stem = re.sub(r"[^\w-]+", "-", name).strip("-") or "run"
    return next(path for n in itertools.count(1) if not (path := Path("runs", f"{stem}-{n}")).exists())


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(
        cls, out: str | os.PathLike[str], kind: str, files: Mapping[str, str | bytes], **manifest: Any
    ) -> RunFolder:
        """Make the folder with its manifest and `files` in one step, so that it is resumable at once."""
        path = Path(out)
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise UserError(f"'{out}' exists already. Choose another --out, or go on with `viaspace resume`.")
        versions = {package: importlib.metadata.version(package) for package in RECORDED_PACKAGES}
        content = {"format": FORMAT_VERSION, "kind": kind, "versions": versions, **manifest}
        # An empty folder that the user made stays in place: it may be a mount or their working directory.
        draft = cls(path if path.exists() else path.with_name(f".{path.name}.{uuid.uuid4().hex}"))
        try:
            with _explained(path):
                for name, data in {**files, MANIFEST: json.dumps(content, indent=2)}.items():
                    draft.write(name, data)
                if draft.path != path:
                    draft.path.rename(path)
        finally:
            if draft.path != path:
                shutil.rmtree(draft.path, ignore_errors=True)
        return cls(path)

    @classmethod
    def open(cls, path: str | os.PathLike[str], *kinds: str) -> RunFolder:
        """Open a folder that one of the commands in `kinds` wrote, or any if none is named."""
        folder = cls(Path(path))
        try:
            manifest = folder.manifest
            version, kind = int(manifest["format"]), manifest["kind"]
        except (OSError, ValueError, KeyError, TypeError):
            raise UserError(
                f"'{path}' is not a run folder: it has no readable {MANIFEST}. "
                "Give the folder that a viaspace command wrote."
            ) from None
        if version > FORMAT_VERSION:
            raise UserError(f"'{path}' was written by a newer viaspace (format {version}). Upgrade viaspace.")
        if kinds and kind not in kinds:
            raise UserError(f"'{path}' holds a run of `{kind}`. Give a run of `{'` or `'.join(kinds)}`.")
        return folder

    @property
    def manifest(self) -> dict[str, Any]:
        return json.loads((self.path / MANIFEST).read_text("utf-8"))

    def update_manifest(self, **changes: Any) -> None:
        self.write(MANIFEST, json.dumps(self.manifest | changes, indent=2))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the folder for this process. The system frees it if the process dies."""
        lock = filelock.FileLock(self.path.resolve() / ".lock", blocking=False, is_singleton=True)
        with _explained(self.path):
            try:
                lock.acquire()
            except filelock.Timeout:
                raise UserError(
                    f"Another process is writing '{self.path}'. Wait for it, or stop it."
                ) from None
        try:
            yield
        finally:
            lock.release()

    def journal(self, name: str = "journal") -> Path:
        return self.path / f"{name}.sqlite"

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def write(self, name: str, data: str | bytes) -> Path:
        with self._replacing(name) as draft:
            draft.write_bytes(data.encode() if isinstance(data, str) else data)
        return self.path / name

    def write_table(self, name: str, table: pd.DataFrame) -> Path:
        from viaspace.runs.spreadsheets import csv_text

        return self.write(name, csv_text(table))

    def write_dataset(self, name: str, dataset: xr.Dataset) -> None:
        with self._replacing(name) as draft:
            dataset.to_netcdf(draft, engine="h5netcdf")

    def read_dataset(self, name: str) -> xr.Dataset:
        import xarray as xr

        if not self.has(name):
            raise UserError(f"'{self.path}' has no {name} yet. Finish it with `viaspace resume {self.path}`.")
        try:
            return xr.load_dataset(self.path / name, engine="h5netcdf")
        except OSError as error:
            raise UserError(
                f"'{self.path / name}' cannot be read ({error}). Delete it and resume the run."
            ) from None

    @contextmanager
    def _replacing(self, name: str) -> Iterator[Path]:
        target = self.path / name
        draft = target.with_name(f".{target.name}.draft")
        with _explained(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                yield draft
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"'{path}' cannot be written: {error.strerror or error}. Check the place and its free space."
        ) from None
