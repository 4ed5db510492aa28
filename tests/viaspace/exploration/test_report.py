import base64
import csv
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

import viaspace
from viaspace import figures

BRUTE_FORCE = {"sampler": {"use": "uniform", "points": 200}, "estimator": "uniform", "vectorized": True}
NAMES = ["<script>alert(1)</script>", "=1+1", r"$\nosuch$ 基因", "essential"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.links = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)


def ball(points):
    return np.linalg.norm(points[..., :3], axis=-1)


def test_hostile_names_stay_text_in_every_file(tmp_path):
    run = tmp_path / "run"
    result = viaspace.explore(ball, dict.fromkeys(NAMES, (-1, 1)), 1, out=run, **BRUTE_FORCE)
    found = [
        viaspace.classify(result, {"=cmd()": {"remove": NAMES[0], "value": 0.8}, "<script>": NAMES[1]}),
        viaspace.robustness(result, points=10, sigma=0.2),
        viaspace.connectivity(result, points=30),
        viaspace.compare({NAMES[0]: result, NAMES[1]: result}, out=tmp_path / "compare"),
    ]
    pages = [file.read_text("utf-8") for file in tmp_path.glob("*/report.html")]
    for html in [*pages, result._repr_html_(), found[0]._repr_html_()]:
        page = Page(html)
        assert "script" not in page.tags
        assert all(link.startswith(("data:image/svg+xml;base64,", "#")) for link in page.links)
        drawings = [
            ElementTree.fromstring(base64.b64decode(link[26:])) for link in page.links if link[0] != "#"
        ]
        assert not any(element.tag.endswith("script") for drawing in drawings for element in drawing.iter())
        assert NAMES[0] in [text for drawing in drawings for text in drawing.itertext()]
    tables = list(tmp_path.rglob("*.csv"))
    cells = {
        cell for file in tables for row in csv.reader(file.read_text("utf-8").splitlines()) for cell in row
    }
    assert {"'=1+1", "'=cmd()", NAMES[0]} <= cells
    assert not [cell for cell in cells if cell.startswith("=")]

    html = (run / "report.html").read_text("utf-8")
    assert re.search(r'<p class="answer">(.*?)</p>', html)[1] == result.answer()
    headings = re.findall(r"<h2.*?>(.*?)</h2>", html)
    assert headings == [
        "What matters", "The rule", "Shape of the region", "Convergence", "Essential parts", "Connectivity",
        "Local robustness", "Failures", "Methods",
    ]  # fmt: skip
    assert "Dayarian A" in html
    assert len(list((run / "figures").glob("*.svg"))) == html.count("<img")


def test_an_analysis_draws_only_what_it_changes_and_gives_the_same_report(tmp_path, monkeypatch):
    run, plots, pair_plot = tmp_path / "run", [], figures.pair_plot
    monkeypatch.setattr(
        figures, "pair_plot", lambda *given, **more: plots.append(1) or pair_plot(*given, **more)
    )
    viaspace.explore(ball, [(-1, 1)] * 3, 1, out=run, **BRUTE_FORCE)
    given = {"cost": ball, "vectorized": True}
    steps = [
        (lambda: viaspace.robustness(run, points=5, **given), 0),
        (lambda: viaspace.robustness(run, points=8, **given), 0),
        (lambda: viaspace.classify(run, {"first": "x1"}, **given), 1),
        (lambda: viaspace.geometry(run, planes=[["x1", "x3"]]), 1),
        (
            lambda: (run / ".drawn/region").write_text("damaged") and viaspace.connectivity(run, 20, **given),
            1,
        ),
    ]
    for step, drawn in steps:
        plots.clear()
        step()
        assert len(plots) == drawn
        html = (run / "report.html").read_text("utf-8")
        assert html == viaspace.report(run).read_text("utf-8")
        assert len(plots) == drawn + 1


@pytest.mark.parametrize("dimension", [1, 50])
def test_any_number_of_parameters_is_drawn(tmp_path, dimension):
    viaspace.explore(ball, [(-1, 1)] * dimension, 0.9, out=tmp_path / "run", **BRUTE_FORCE)
    marginals = (tmp_path / "run/figures/marginals.svg").read_text("utf-8")
    assert all(f">x{n}<" in marginals for n in range(1, dimension + 1))


def test_a_run_with_nothing_viable_shows_its_best_point_and_failures(tmp_path):
    def cost(points):
        return np.where(points[:, 0] > 0.9, np.nan, 2 + points[:, 0])

    result = viaspace.explore(cost, [(0, 1)], 1, out=tmp_path / "run", **BRUTE_FORCE)
    text = " ".join(Page((tmp_path / "run/report.html").read_text("utf-8")).text)
    assert "No viable point" in text
    assert f"{result.failures:,} of {result.evaluations:,} evaluations failed" in text
    with pytest.raises(viaspace.UserError, match="no measured region"):
        viaspace.robustness(result)


def test_a_pair_plot_puts_each_point_in_its_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = viaspace.explore(lambda p: p[:, 0] + p[:, 2], [(0, 1)] * 3, 1, **BRUTE_FORCE)
    (dots,) = figures.pair_plot(result, ["x1", "x3"]).axes[0].lines
    assert np.corrcoef(dots.get_xdata(), result.points["x1"])[0, 1] == pytest.approx(1)
    assert np.corrcoef(dots.get_ydata(), result.points["x3"])[0, 1] == pytest.approx(
        -1
    )  # y runs down the page
    viaspace.robustness(result, points=2).figure()
    assert not list(tmp_path.iterdir())


def test_a_report_names_its_simulator_and_shows_the_experiment_of_its_study(tmp_path):
    feature = {"feature": "final", "variable": "P", "range": [1, 4]}
    study = {
        "model": "-> P; k * dose; P -> ; P; P = 0; k = 1; dose = 2",
        "parameters": {"k": [0.1, 10]},
        "cost": {"use": "features", "until": 3, "preequilibrate": {"dose": 1}, "features": [feature]},
        "simulation": {"use": "vector"},
        "explore": {"sampler": BRUTE_FORCE["sampler"], "estimator": "uniform", "rel_error": 0.2},
    }
    viaspace.run(study, workers=1, out=tmp_path / "run")
    text = " ".join(Page((tmp_path / "run/report.html").read_text("utf-8")).text)
    assert "the simulator 'vector'" in text
    assert "libRoadRunner agreed" in text
    shown = viaspace.analyses.findings(tmp_path / "run")["courses"]
    assert shown.title in text
    assert shown.times[-1] == 3
    expected = 10**shown.points * (2 - np.exp(-shown.times))
    assert shown.courses[0, :, :, 0] == pytest.approx(expected, rel=1e-3)


def test_the_band_of_a_marginal_is_the_scatter_between_samples():
    values = np.random.default_rng(0).random((200, 500))
    curves = np.array([figures.style.density_with_error(each, 0.2 + each) for each in values])
    assert curves[:, 1].mean(axis=0) == pytest.approx(curves[:, 0].std(axis=0), rel=0.2)
