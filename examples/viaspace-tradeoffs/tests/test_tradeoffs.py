import json
import subprocess
import sys

from viaspace_tradeoffs import Tradeoffs

from viaspace.testing import Contract


class TestTradeoffs(Contract):
    component = Tradeoffs()


def viaspace(*arguments):
    command = [sys.executable, "-m", "viaspace", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def test_it_is_a_command_once_installed():
    assert "tradeoffs" in viaspace("--help")
    assert "--step" in viaspace("tradeoffs", "--help")


def test_the_command_reads_its_table_and_adds_to_the_report(tmp_path):
    """A rests at s / k, so raising both by one factor changes nothing, and any other move makes it worse."""
    (tmp_path / "level.ant").write_text("-> A; s\nA -> ; k * A\nA = 0; s = 1; k = 1")
    (tmp_path / "level.toml").write_text("""
        model = "level.ant"
        parameters = { s = [0.5, 50], k = [0.5, 50] }
        cost.use = "features"
        cost.until = 50
        cost.features = [{ feature = "final", variable = "A", range = [0.8, 1.25] }]
        explore.rel_error = 0.2
        analyses.tradeoffs = { points = 30, step = 0.5 }
    """)
    run = tmp_path / "run"
    viaspace("explore", tmp_path / "level.toml", "--out", run, "--workers", 1)
    found = json.loads(viaspace("tradeoffs", run, "--step", 0.2, "--workers", 1, "--json"))
    assert (found["settings"]["points"], found["settings"]["step"]) == (30, 0.2)
    assert [(each["direction"], each["rescued"]) for each in found["pairs"]] == [("up", 1)] * 2 + [
        ("down", 0)
    ] * 2
    report = (run / "report.html").read_text("utf-8")
    assert "Trade-offs between parameters" in report and found["answer"] in report
    assert (run / "analyses/tradeoffs-pairs.csv").is_file() and (run / "figures/tradeoffs.svg").is_file()
