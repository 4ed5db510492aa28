import json
import math
import subprocess
import sys
import time

import psutil
import pytest

import viaspace

STUDY = """model = "m.ant"
[parameters]
k = { range = [0, 4], scale = "linear" }
[cost]
use = "python"
file = "cost.py"
threshold = 0.2
[explore]
sampler = { use = "uniform", points = 100 }
estimator = "uniform"
rel_error = 0.02
"""
COST = """import ctypes, os, sys
calls = 0
def cost(simulation):
    global calls
    if (calls := calls + 1) == 1500 and (mark := os.environ.get("HANG")):
        open(mark, "w").close()
        while sys.platform == "linux":
            ctypes.PyDLL(None).sleep(1000)  # holds the GIL, as a solver may
        while True:
            pass
    return simulation.sample([1])[0, 0]
"""
COMMAND = [sys.executable, "-m", "viaspace", "explore", "s.toml", "--out", "run", "--workers", "1"]


@pytest.fixture(autouse=True)
def files(tmp_path):
    for name, text in {"s.toml": STUDY, "cost.py": COST, "m.ant": "A -> ; k*A\nA = 1; k = 1"}.items():
        (tmp_path / name).write_text(text)


def test_a_killed_run_leaves_no_worker_and_resumes_to_the_same_result(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HANG", str(tmp_path / "hung"))
    process = psutil.Popen(COMMAND, cwd=tmp_path, stderr=subprocess.DEVNULL)
    monkeypatch.delenv("HANG")
    while not (tmp_path / "hung").exists():
        assert process.poll() is None
        time.sleep(0.05)
    children = process.children(recursive=True)
    process.kill()
    process.wait()
    _, alive = psutil.wait_procs(children, timeout=10)
    assert children
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)

    unbroken = viaspace.run(tmp_path / "s.toml", workers=1)
    for name in ("s.toml", "cost.py", "m.ant"):
        (tmp_path / name).unlink()
    resumed = json.loads(cli("resume", "run", "--json", "--workers", 1).stdout)
    assert (resumed["volume"], resumed["evaluations"]) == (unbroken.volume, unbroken.evaluations)
    assert abs(resumed["volume"] - (4 - math.log(5))) < 3 * resumed["volume_error"]

    with pytest.raises(viaspace.UserError, match="cannot change within a run"):
        viaspace.resume(tmp_path / "run", settings={"explore.seed": 2})
    (tmp_path / "run/study.toml").write_text(STUDY)
    with pytest.raises(viaspace.UserError, match="was changed"):
        viaspace.resume(tmp_path / "run", settings={"explore.rel_error": 0.01})


def test_a_full_disk_is_explained_and_loses_nothing(tmp_path):
    resource = pytest.importorskip("resource")

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (70_000, 70_000))

    done = subprocess.run(
        [sys.executable, "-B", *COMMAND[1:]], cwd=tmp_path, preexec_fn=fill, capture_output=True
    )
    assert (done.returncode, b"disk is full" in done.stderr, b"Traceback" in done.stderr) == (2, True, False)
    resumed, unbroken = (
        viaspace.resume(tmp_path / "run", workers=1),
        viaspace.run(tmp_path / "s.toml", workers=1),
    )
    assert resumed.points.equals(unbroken.points)


def test_a_dry_run_projects_and_writes_nothing(cli, tmp_path):
    projection = json.loads(cli("explore", "s.toml", "--dry-run", "--json", "--workers", 1).stdout)
    assert projection["budget_seconds"] == pytest.approx(
        projection["seconds_per_evaluation"] * projection["budget"]
    )
    assert projection["seconds_per_evaluation"] > 0
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explore", "gone.xml"], "does not exist"),
        (["explore", "s.toml", "--set", "explore.rel_eror=0.1"], "Did you mean 'rel_error'"),
        (["simulate", "m.ant", "--param", "K=2"], "Did you mean 'k'"),
        (["resume", "."], "not a run folder"),
    ],
)
def test_a_mistake_is_one_message(cli, tmp_path, arguments, message):
    done = cli(*arguments, status=2)
    assert message in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert not (tmp_path / "runs").exists()


def test_simulate_prints_csv(cli):
    header, *rows = cli(
        "simulate", "m.ant", "--until", 1, "--points", 2, "--param", "k=2"
    ).stdout.splitlines()
    assert (header, len(rows)) == ("time,A", 2)
    assert float(rows[1].split(",")[1]) == pytest.approx(math.exp(-2), rel=1e-4)


def test_a_study_that_ends_on_its_wall_time_is_finished_by_resume(tmp_path, monkeypatch):
    monkeypatch.setattr("viaspace.runs.storage.write_page", lambda folder, result: None)
    run = tmp_path / "run"
    assert viaspace.run(
        tmp_path / "s.toml", workers=1, out=run, settings={"explore.wall_time": 0.01}
    ).warnings
    assert viaspace.open_run(run).ending == "wall time"
    assert viaspace.resume(run, workers=1, settings={"explore.wall_time": "1 h"}).ending == "converged"
