"""An analysis from outside gets a call, a command, a table, a stored finding and a report section."""

import doctest
import inspect
import json

import numpy as np
import pytest

import viaspace
from viaspace.analyses import findings
from viaspace.plugins import installed, load_file, registry
from viaspace_plugins.analyses import PURPOSES

pytestmark = pytest.mark.usefixtures("inline")

PLUGIN = '''
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import Field

import viaspace
from viaspace.studies import Box


@dataclass(frozen=True, repr=False, eq=False)
class Middle(viaspace.Finding):
    title = "The <middle>"
    ranges: Box
    rows: pd.DataFrame
    costs: np.ndarray
    mean: float

    def answer(self):
        return f"The mean cost is {self.mean:.3f}."

    def tables(self):
        return {"rows": self.rows}


class MeanCost(viaspace.Analysis):
    """Average the cost."""

    name = "mean-cost"
    finding = Middle
    points: int = Field(5, description="How many.")
    shift: dict[str, float] = Field({}, description="Moves.")
    tags: list[str] = Field([], description="Words.")
    is_loud: bool = Field(True, description="A switch.")

    def analyse(self, region):
        points = region.sample(self.points) + [self.shift.get(name, 0) for name in region.box.names]
        costs = region.costs(points)
        return Middle(region.box, pd.DataFrame(points, columns=region.box.names), costs, costs.mean())
'''


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    load_file(tmp_path / "mine.py")
    yield tmp_path / "mine.py"
    registry.installed.cache_clear()


def test_the_call_outranks_the_settings_and_those_the_study(plugin, sources):
    result = viaspace.run(sources, settings={"analyses.mean-cost.points": 7})
    call, more = viaspace.analyses.mean_cost, {"analyses.mean-cost.points": 8}
    found = call(result), call(result, settings=more), call(result, 9, settings=more)
    assert [each.evaluations for each in found] == [7, 8, 9]
    assert list(inspect.signature(call).parameters)[:3] == ["run", "points", "shift"]
    assert "How many." in call.__doc__ and isinstance(call(result), viaspace.analyses.Middle)
    with pytest.raises(viaspace.UserError, match="Did you mean 'points'"):
        viaspace.run(sources, settings={"analyses.mean-cost.point": 7})
    with pytest.raises(AttributeError, match="No analysis 'median_cost'"):
        _ = viaspace.analyses.median_cost


def test_its_command_stores_a_finding_that_outlasts_the_plugin(plugin, sources, cli, tmp_path):
    viaspace.run(sources, out=tmp_path / "run")
    line = "mean-cost run --points 4 --shift a=-0.5 --tags x --tags y --no-is-loud --workers 1 --json"
    printed = json.loads(cli(*line.split(), f"--plugin={plugin}").stdout)
    assert printed["settings"] == {
        "points": 4,
        "shift": {"a": -0.5},
        "tags": ["x", "y"],
        "is_loud": False,
        "seed": 0,
    }
    stored = findings(tmp_path / "run")["mean-cost"]
    np.testing.assert_allclose(stored.costs, 2 - stored.rows.sum(axis=1), atol=1e-4)
    assert (stored.ranges.names, stored.answer()) == (["a", "b"], printed["answer"])

    registry.installed.cache_clear()
    report = viaspace.report(tmp_path / "run").read_text("utf-8")
    assert "The &lt;middle&gt;" in report and printed["answer"] in report
    assert "No such command" in cli("mean-cost", "run", status=2).stderr


def test_help_lists_what_the_built_in_analyses_say_of_themselves():
    built_in = [each.component for each in installed().offers("analysis") if each.is_built_in]
    assert {each.name: each.purpose() for each in built_in} == PURPOSES


@pytest.mark.parametrize("name", PURPOSES)
def test_the_example_of_each_call_runs_and_writes_nothing(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = getattr(viaspace, name.replace("-", "_")).__doc__
    outcome = doctest.DocTestRunner(verbose=False).run(
        doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    )
    assert outcome.attempted and not outcome.failed and not any(tmp_path.iterdir())


def test_the_released_names_are_all_there():
    names = (
        "Bands Classification Comparison Connectivity Geometry Robustness RuleShift AnalysesSettings compare"
    )
    assert [getattr(viaspace.analyses, name).__name__ for name in names.split()] == names.split()
    assert viaspace.analyses.AnalysesSettings.parse({"rule": {"share": 0}}).robustness.walks == 10
