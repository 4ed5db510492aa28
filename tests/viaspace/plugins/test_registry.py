import json
import math
import subprocess
import sys

import pytest

import viaspace
from viaspace.plugins import build, catalogue, installed, load_file, manual

SAMPLER = """
import viaspace
class Mine(viaspace.Sampler):
    name = "mine"
    def sample(self, search):
        yield search.rng.random((10, search.dimension))
"""
HOOK = "@viaspace.hookimpl\ndef viaspace_samplers(): return [Mine]\n"
COST = """
import multiprocessing
import viaspace

def in_worker():
    return multiprocessing.parent_process() is not None

class Disc(viaspace.Cost):
    name = "disc"
    radius: float = 1.0
    def evaluate(self, simulation):
        distance = (simulation["k1"] - 2) ** 2 + (simulation["k2"] - 2) ** 2
        return distance / self.radius**2 if in_worker() else 9.0
"""
STUDY = """
model = "two-loop-oscillator"
parameters = { k1 = { range = [0, 4], scale = "linear" }, k2 = { range = [0, 4], scale = "linear" } }
cost = { use = "disc", radius = 1.5 }
explore = { estimator = "uniform", sampler = { use = "uniform", points = 50 } }
"""


@pytest.fixture(autouse=True)
def own_registry():
    installed.cache_clear()
    yield
    installed.cache_clear()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a distribution with one entry point on the path, as pip would."""

    def install(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        (metadata := tmp_path / f"{name}-1.0.dist-info").mkdir()
        (metadata / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(f"[viaspace]\nmain = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, name, raising=False)

    return install


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_library", "no_such_library"),
        ("raise SystemExit('no licence')", "no licence"),
        (SAMPLER + HOOK.replace("samplers", "sampler"), "viaspace_sampler"),
        (SAMPLER + HOOK.replace("()", "(extra)"), "extra"),
        (SAMPLER + HOOK.replace("[Mine]", "[int]"), "is no sampler"),
        (SAMPLER.replace("def sample", "def draw") + HOOK, "lacks the method sample"),
        (SAMPLER + HOOK.replace("samplers", "bundled").replace("[Mine]", "1 / 0"), "ZeroDivisionError"),
    ],
    ids=["import", "exit", "hook", "signature", "class", "method", "bundled"],
)
def test_a_broken_plugin_is_named_and_the_rest_work(install, source, cause):
    install("faulty", source)
    assert cause in catalogue().broken["faulty:main"]
    assert build("sampler", "uniform").name == "uniform"
    assert viaspace.load_study("two-balls").box.dimension == 8
    with pytest.raises(viaspace.UserError, match="'faulty:main' is broken"):
        build("sampler", "mine")


def test_two_plugins_with_one_name_are_both_named(install):
    install("first", SAMPLER + HOOK)
    install("second", SAMPLER + HOOK)
    for use in (lambda: build("sampler", "mine"), lambda: manual("mine")):
        with pytest.raises(viaspace.UserError, match=r"(?=.*first:main).*second:main"):
            use()
    assert "'mine' is offered 2 times" in catalogue().describe()


@pytest.mark.parametrize("ending", ["", HOOK, "viaspace.register(Mine)"], ids=["class", "hook", "register"])
def test_a_file_replaces_itself_but_not_another(tmp_path, ending):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "mine.py").write_text(SAMPLER + ending)
    load_file(tmp_path / "a" / "mine.py")
    load_file(tmp_path / "a" / "mine.py")
    assert build("sampler", "mine").name == "mine"
    load_file(tmp_path / "b" / "mine.py")
    with pytest.raises(viaspace.UserError, match="offered by both"):
        build("sampler", "mine")


@pytest.mark.parametrize("source", ["\nimport no_such_library", "\ndef ("])
def test_a_file_that_fails_gives_its_line(tmp_path, source):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(viaspace.UserError, match="line 2"):
        load_file(tmp_path / "mine.py")


def test_a_file_works_in_workers(cli, tmp_path):
    (tmp_path / "disc.py").write_text(COST)
    (tmp_path / "disc.toml").write_text(STUDY)
    result = json.loads(cli("explore", "disc.toml", "--plugin", "disc.py", "--workers", 2, "--json").stdout)
    assert abs(result["volume"] - math.pi * 1.5**2) < 4 * result["volume_error"] < 1.5


def test_a_notebook_class_works_in_workers_and_its_cell_can_run_again(tmp_path):
    (tmp_path / "disc.toml").write_text(STUDY)
    cell = COST + "viaspace.register(Disc)\n"
    last = "result = viaspace.run('disc.toml', workers=2)\nprint(result.volume, result.volume_error)"
    program = cell.replace("- 2", "- 99") + cell + last
    printed = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, check=True, stdout=subprocess.PIPE
    )
    volume, error = map(float, printed.stdout.split())
    assert abs(volume - math.pi * 1.5**2) < 4 * error < 1.5


def test_show_gives_the_declared_options_of_each_kind_with_that_name():
    assert [each["kind"] for each in manual("uniform").components] == ["sampler", "estimator"]
    assert "points: integer > 0; by default 10000" in manual("uniform", "sampler").describe()
    assert "range: [number, number]; required" in manual("period").describe()
    with pytest.raises(viaspace.UserError, match="Did you mean 'period'"):
        manual("peroid")
