import json

import pytest
from typer.testing import CliRunner

import viaspace
from viaspace.cli import app

STUDY = """
model = "decay.ant"
parameters.k = { range = [0.1, 10] }
parameters.leak = { range = [0.01, 1] }
cost = { use = "time-course", until = 2, tolerance = 0.2 }
explore = { sampler = { use = "uniform", points = 20 }, estimator = "uniform", rel_error = 0.1 }
analyses.rule.share = 0
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run a command here, evaluating in this process, and give its JSON."""
    from viaspace.driver import Execution

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Execution, "__post_init__", lambda self: vars(self).update(inline=True, workers=1))
    (tmp_path / "decay.ant").write_text(
        "species A = 1; fast: A -> ; k * A; slow: A -> ; leak * A; k = 1; leak = 0.1"
    )
    (tmp_path / "decay.toml").write_text(STUDY)

    def run(line):
        return json.loads(CliRunner().invoke(app, [*line.split(), "--json"], catch_exceptions=False).stdout)

    return run


def test_each_analysis_answers_and_adds_to_the_report(command, cli, tmp_path):
    command("explore decay.toml --out run")
    classify = "classify run --part main=fast --part slow --points 20"
    in_workers = json.loads(cli(*classify.split(), "--out", "other", "--json").stdout)["shares"]
    shares = command(classify)["shares"]
    assert shares == in_workers
    assert sum(each["share"] for each in shares) == pytest.approx(1)
    assert command("robustness run --points 4 --walks 2 --sigma 0.1")["mean_steps"] > 1
    assert command("connectivity run --points 20")["largest_share"] == 1
    bands = command("bands run --variable A --until 1 --param k=0 --factor leak=0 --points 10")["bands"]
    assert bands["k = 0, leak × 0"]["A"]["median"][-1] == 1 > bands["unchanged"]["A"]["95%"][-1]
    assert abs(command("check-rule run")["shift"]) < 0.05
    assert command("geometry run --plane leak,k --out copy")["settings"]["planes"] == [["leak", "k"]]
    assert "plane of leak and k" in (tmp_path / "copy/report.html").read_text("utf-8")
    assert "plane of leak and k" not in (tmp_path / "run/report.html").read_text("utf-8")
    assert [each["name"] for each in command("compare run copy")["structures"]] == ["decay (1)", "decay (2)"]
    with pytest.raises(viaspace.UserError, match="holds a run of `compare`"):
        command("robustness runs/compare-1")


def test_knockouts_are_written(command):
    structures = command("knockouts decay.ant --optional fast,leak")["structures"]
    assert [each["removed"] for each in structures] == [[], ["fast"], ["leak"], ["fast", "leak"]]
    assert viaspace.load_model(structures[1]["file"]).reactions == ["slow"]
