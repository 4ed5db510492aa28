import json
import math
import subprocess
import sys

from viaspace_cmaes import CMAES

from viaspace.testing import Contract


class TestCMAES(Contract):
    component = CMAES()


def viaspace(*arguments):
    command = [sys.executable, "-m", "viaspace", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def test_it_is_listed_and_shown_once_installed():
    listed = {each["name"]: each["plugin"] for each in viaspace("plugins", "list")["components"]}
    assert listed["cmaes"] == "viaspace-cmaes:cmaes"
    (shown,) = viaspace("plugins", "show", "cmaes")["components"]
    assert "population" in [option["key"] for option in shown["options"]]


def test_a_study_finds_a_small_ball_without_a_start(tmp_path):
    (tmp_path / "model.ant").write_text("-> X; a + b + c + d\nX = 0; a = 1; b = 1; c = 1; d = 1")
    (tmp_path / "ball.py").write_text("def cost(run): return sum((run[k] - 7) ** 2 for k in 'abcd')")
    (tmp_path / "ball.toml").write_text("""
        model = "model.ant"
        parameters."[abcd]" = { range = [0, 20], scale = "linear" }
        cost = { use = "python", file = "ball.py" }
        explore = { sampler = { use = "cmaes", descents = 2 }, own_values = false }
    """)
    result = viaspace("explore", tmp_path / "ball.toml", "--out", tmp_path / "run")
    assert abs(result["volume"] - math.pi**2 / 2) < 4 * result["volume_error"] < 1.2
