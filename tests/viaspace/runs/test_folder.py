import subprocess
import sys

import pandas as pd
import pytest
import xarray as xr

from viaspace import UserError
from viaspace.runs import RunFolder, csv_text, fresh_path


def test_a_folder_holds_its_files_and_is_never_overwritten(tmp_path):
    folder = RunFolder.create(tmp_path / "deep/run", "explore", {"inputs/a.csv": b"1"}, seed=3)
    assert RunFolder.open(folder.path, "explore").manifest["seed"] == 3
    with pytest.raises(UserError, match="exists already"):
        RunFolder.create(folder.path, "explore", {"inputs/a.csv": b"2"})
    assert (folder.path / "inputs/a.csv").read_bytes() == b"1"
    assert [each.name for each in folder.path.parent.iterdir()] == ["run"]


def test_an_empty_folder_is_used(tmp_path):
    assert RunFolder.create(tmp_path, "sweep", {}).manifest["kind"] == "sweep"


def test_a_fresh_path_that_another_process_took_moves_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = fresh_path("my model")
    path.mkdir(parents=True)
    (path / "theirs").touch()
    assert RunFolder.create(path, "explore", {}).path.as_posix() == "runs/my-model-2"


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("{", "not a run folder"),
        ('{"format": 99, "kind": "explore"}', "newer"),
        ('{"format": 1, "kind": "x"}', "`x`"),
    ],
)
def test_other_folders_are_refused(tmp_path, manifest, message):
    (tmp_path / "manifest.json").write_text(manifest)
    with pytest.raises(UserError, match=message):
        RunFolder.open(tmp_path, "explore")


def test_two_processes_cannot_write_one_run(tmp_path):
    folder = RunFolder.create(tmp_path / "run", "explore", {})
    with folder.writing():
        done = subprocess.run([sys.executable, "-m", "viaspace", "resume", folder.path], capture_output=True)
    assert done.returncode == 2
    assert b"Another process is writing" in done.stderr


def test_datasets_come_back_and_damage_is_explained(tmp_path):
    folder, dataset = RunFolder(tmp_path), xr.Dataset({"a": ("n", [1.0, 2.0])}, attrs={"text": "é"})
    folder.write_dataset("result.nc", dataset)
    assert folder.read_dataset("result.nc").identical(dataset)
    folder.write("result.nc", "broken")
    with pytest.raises(UserError, match="cannot be read"):
        folder.read_dataset("result.nc")


def test_text_never_becomes_a_spreadsheet_formula():
    assert csv_text(pd.DataFrame({"=a": ["@x", "y"], "b": [-1, 2]})) == "'=a,b\n'@x,-1\ny,2\n"
