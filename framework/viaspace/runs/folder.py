"""The folder that a long command writes. Every file appears whole or not at all."""

from __future__ import annotations

import importlib.metadata
import io
import itertools
import json
import logging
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

from viaspace.errors import UserError, command
from viaspace.runs.files import explained, write_whole

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

FORMAT_VERSION = 1
MANIFEST, RESULT = "manifest.json", "result.nc"
RECORDED_PACKAGES = ("viaspace", "libroadrunner", "python-libsbml", "numpy", "scipy", "scikit-learn")
LOCK = ".lock"

log = logging.getLogger("viaspace")
_offered: dict[Path, str] = {}


def fresh_path(name: str) -> Path:
    """A path under `runs/` that does not exist yet. If another process takes it first, `create` moves on."""
    stem = re.sub(r"[^\w-]+", "-", name).strip("-")[:100] or "run"
    path = next(path for n in itertools.count(1) if not os.path.lexists(path := Path("runs", f"{stem}-{n}")))
    _offered[path] = name
    return path


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(
        cls, out: str | os.PathLike[str], kind: str, files: Mapping[str, str | bytes], **manifest: Any
    ) -> RunFolder:
        """Make the folder with its manifest and `files` in one step, so that it is resumable at once."""
        versions = {package: importlib.metadata.version(package) for package in RECORDED_PACKAGES}
        content = {"format": FORMAT_VERSION, "kind": kind, "versions": versions, **manifest}
        files, path = {**files, MANIFEST: json.dumps(content, indent=2)}, Path(out)
        while True:
            name = _offered.pop(path, None)
            with explained(path):
                if cls(path)._fill(files):
                    return cls(path)
            if name is None:
                raise UserError(
                    f"'{out}' exists already. Choose another --out, or go on with `viaspace resume`."
                )
            path = fresh_path(name)

    def _fill(self, files: Mapping[str, str | bytes]) -> bool:
        """False if the place is taken."""
        if os.path.lexists(self.path):  # an empty folder stays: it may be a mount or a working directory
            if self._is_empty():
                with self.writing():
                    if self._is_empty():
                        self._write_all(files)
                        return True
            return False
        draft = RunFolder(self.path.with_name(f".{self.path.name}.{uuid.uuid4().hex}"))
        try:
            draft.path.mkdir(parents=True)
            draft._write_all(files)
            draft.path.rename(self.path)
        except OSError:
            if os.path.lexists(self.path):
                return False
            raise
        finally:
            shutil.rmtree(draft.path, ignore_errors=True)
        return True

    def _is_empty(self) -> bool:
        return self.path.is_dir() and all(each.name == LOCK for each in self.path.iterdir())

    def _write_all(self, files: Mapping[str, str | bytes]) -> None:
        for name, data in files.items():
            self.write(name, data)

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

    @property
    def is_finished(self) -> bool:
        # In format 1, `identify` may have left no mark but its report.
        return self.manifest.get("finished", self.has("report.html")) and self.has(RESULT)

    def update_manifest(self, **changes: Any) -> None:
        self.write(MANIFEST, json.dumps(self.manifest | changes, indent=2))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the folder for this process. The system frees it if the process dies."""
        lock = filelock.FileLock(self.path.resolve() / LOCK, blocking=False, is_singleton=True)
        with explained(self.path):
            try:
                lock.acquire()
            except filelock.Timeout:
                raise UserError(
                    f"Another process is writing '{self.path}'. Wait for it, or stop it."
                ) from None
        try:
            for draft in self.path.glob(".*.draft"):  # of a process that was killed while it wrote
                draft.unlink()
            yield
        except KeyboardInterrupt:
            if lock.lock_counter == 1:
                log.warning("Interrupted. %s goes on from here.", command("resume", self.path))
            raise
        finally:
            lock.release()

    def journal(self, name: str = "journal") -> Path:
        return self.path / f"{name}.sqlite"

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def write(self, name: str, data: str | bytes | memoryview) -> Path:
        write_whole(self.path / name, data)
        return self.path / name

    def write_table(self, name: str, table: pd.DataFrame) -> Path:
        from viaspace.runs.spreadsheets import csv_text

        return self.write(name, csv_text(table))

    def write_dataset(self, name: str, dataset: xr.Dataset) -> None:
        image = io.BytesIO()  # HDF5 can crash the process when its own writing meets a full disk
        checked = [
            name for name, each in dataset.items() if each.ndim and each.size and each.dtype.kind in "iuf"
        ]
        dataset.to_netcdf(image, engine="h5netcdf", encoding={name: {"fletcher32": True} for name in checked})
        self.write(name, image.getbuffer())

    def write_result(
        self, name: str, dataset: xr.Dataset, tables: Mapping[str, pd.DataFrame], prefix: str = ""
    ) -> None:
        """The dataset as the file `name`, and each table as `PREFIX` + `TITLE.csv`."""
        for title, table in tables.items():
            self.write_table(f"{prefix}{title}.csv", table)
        self.write_dataset(name, dataset)

    def read_dataset(self, name: str) -> xr.Dataset:
        import xarray as xr

        if not self.has(name):
            raise UserError(
                f"'{self.path}' has no {name} yet. Finish it with {command('resume', self.path)}."
            )
        try:
            return xr.load_dataset(self.path / name, engine="h5netcdf")
        except (OSError, ValueError) as error:
            raise UserError(
                f"'{self.path / name}' cannot be read ({error}). Delete it and resume the run."
            ) from None
