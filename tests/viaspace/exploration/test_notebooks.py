"""Studies as dicts, and what a notebook does with a result."""

import math
import shlex
from typing import ClassVar

import libsbml
import numpy as np
import pandas as pd
import pytest
import roadrunner
from matplotlib.figure import Figure

import viaspace
from viaspace import figures
from viaspace.reports import Picture, Section
from viaspace.studies import Calibration

MODEL = "made: -> P; k + b; lost: P -> ; d * P; P = 0; k = 2; b = 5; d = 1"
BRUTE_FORCE = {"sampler": {"use": "uniform", "points": 100}, "estimator": "uniform"}
STUDY = {
    "model": MODEL,
    "parameters": {"k": (0.1, 10), "d": {"range": np.array([0.5, 2]), "scale": "linear"}},
    "fixed": {"b": 0.25},
    "cost": lambda simulation: simulation.sample([0, 1])[-1, 0] / 2,
    "explore": {**BRUTE_FORCE, "rel_error": 0.2, "points": 300},
}


def level(k, d):
    return (k + 0.25) / d * (1 - np.exp(-d))


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return viaspace.run(STUDY, workers=1, out=tmp_path_factory.mktemp("notebook") / "run")


@pytest.mark.parametrize("form", [str, libsbml.readSBMLFromString, roadrunner.RoadRunner])
def test_the_model_of_a_dict_may_be_an_object(form):
    study = viaspace.load_study(STUDY | {"model": form(viaspace.load_model(MODEL).sbml)})
    assert study.cost(pd.Series({"d": 2, "k": 0})) == pytest.approx(level(1, 2) / 2, rel=1e-4)


def test_values_are_plain_and_have_their_costs_also_after_a_walk(result):
    for values in (result.values, viaspace.open_run(result.folder).values):
        assert len(values) == 300
        assert values["cost"].to_numpy() == pytest.approx(level(values["k"], values["d"]) / 2, rel=1e-4)
    assert pd.read_csv(result.folder / "values.csv").to_numpy() == pytest.approx(result.values.to_numpy())


@pytest.mark.parametrize("table", ["points", "values"])
def test_a_row_of_either_table_gives_its_course_and_its_cost(result, table):
    for each in (result, viaspace.open_run(result.folder)):
        row, cost = each.tables()[table].iloc[7], each.costs[7]
        assert viaspace.simulate(MODEL, 1, 2, row)["P"].iloc[-1] == pytest.approx(2 * cost, rel=1e-4)
        assert result.study.cost(row.iloc[::-1]) == pytest.approx(cost)


def test_a_start_is_read_by_its_labels(result):
    brief = {"explore.budget": 1, "explore.own_values": False}
    for start in (result.values.iloc[3, ::-1], [result.points.iloc[3, ::-1]]):
        assert viaspace.run(STUDY, workers=1, start=start, settings=brief).best_cost == pytest.approx(
            result.costs[3]
        )


def test_figures_are_drawn_into_the_axes_given(result):
    figure = Figure()
    first, second, third, fourth = figure.subplots(4)
    assert result.figure(first) is figure
    figures.density(result, "k", "d", ax=second)
    figures.convergence(result, ax=third)
    figures.pair_plot(result.folder, ax=fourth)
    assert all([first.collections, second.images, third.child_axes[0].lines, fourth.lines])


@pytest.mark.parametrize("threshold", [-3, 0, 0.5, 1, 7, 1e300])
@pytest.mark.parametrize(
    ("inside", "vectorized"),
    [(lambda p: bool(p @ p < 1), False), (lambda p: p @ p < 1, False), (lambda p: (p**2).sum(1) < 1, True)],
)
def test_true_is_viable_whatever_the_threshold(inside, vectorized, threshold):
    disc = viaspace.explore(inside, [(-2, 2)] * 2, threshold, vectorized=vectorized, **BRUTE_FORCE)
    assert abs(disc.volume - math.pi) < 3 * disc.volume_error
    assert not disc.failures
    assert "True" in disc.rule


def test_a_suggested_command_can_be_pasted(tmp_path):
    folder = tmp_path / "Ann's run; 2"
    short = viaspace.explore(lambda p: p[0], [(0, 1)], 0.5, budget=5, out=folder, **BRUTE_FORCE)
    assert shlex.split(short.warnings[0].split("`")[1])[:3] == ["viaspace", "resume", str(folder)]


class Benefit(viaspace.Cost):
    name: ClassVar[str] = "benefit"
    least: float | None = None

    def evaluate(self, simulation):
        return simulation["k"] - self.least

    def calibrated(self, setup, calibration):
        return self.model_copy(update={"least": max((k for k, _ in calibration.starts), default=0.0)})

    def tables(self, setup):
        return {"benefit": pd.DataFrame({"gain": [42]}), "points": pd.DataFrame({"score": [1]})}

    def sections(self, setup, tables):
        (figure := Figure()).add_subplot(title="gains")
        return [Section("What is gained", [Picture("gains", figure, "A picture."), tables["benefit"]])]


def test_a_cost_shows_its_own_tables_and_sections_even_when_it_is_gone(tmp_path, register):
    register(Benefit)
    viaspace.run(STUDY | {"cost": Benefit()}, workers=1, out=tmp_path / "run")
    register()
    (tmp_path / "run/figures/gains.svg").unlink()
    assert "What is gained" in viaspace.report(tmp_path / "run").read_text("utf-8")
    assert ">gains<" in (tmp_path / "run/figures/gains.svg").read_text("utf-8")
    tables = viaspace.open_run(tmp_path / "run").tables()
    assert (tables["benefit"]["gain"][0], list(tables["points"])) == (42, ["k", "d"])


def test_calibrating_a_study_leaves_it_as_it_was(register):
    register(Benefit)
    study = viaspace.load_study(STUDY | {"cost": {"use": "benefit"}})
    calibrated = study.calibrated(Calibration(starts=[np.array([3.0, 1.0])]))
    assert (study.cost([1, 1]), calibrated.cost([1, 1])) == (10, 7)
