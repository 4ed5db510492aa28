"""Run folders as the first release wrote them; format_1/make.py tells how."""

import json
import math
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import viaspace
from viaspace.cli.options import print_json

FINISHED = ["study", "fit", "function", "compare", "identify", "sweep"]


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    """Unpacks the folders, and gives the summaries that the release gave of them."""
    with tarfile.open(Path(__file__).with_name("format_1") / "runs.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("summaries.json").read_text())


@pytest.fixture
def printed(capsys):
    def as_json(result):
        capsys.readouterr()
        print_json(result.summary())
        return json.loads(capsys.readouterr().out)

    return as_json


def lost(old, new, where=""):
    """The keys of `old` that `new` lacks, and the numbers that differ. Wording may change."""
    if isinstance(old, dict):
        missing = [f"{where}.{key}" for key in old if key not in new]
        return missing + [
            each for key in old if key in new for each in lost(old[key], new[key], f"{where}.{key}")
        ]
    if isinstance(old, list) and not where.endswith("warnings"):
        if len(old) != len(new):
            return [where]
        return [
            each for n, pair in enumerate(zip(old, new, strict=True)) for each in lost(*pair, f"{where}.{n}")
        ]
    return [where] if isinstance(old, int | float) and new != pytest.approx(old, rel=1e-6, abs=1e-9) else []


def report_of(name):
    return viaspace.report(name).read_text("utf-8")


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_run_opens_whole_and_is_drawn(name, released, printed):
    result = viaspace.open_run(name)
    assert not lost(released[name], printed(result))
    assert not lost(released[name], printed(viaspace.resume(name, workers=1)))
    for title, table in result.tables().items():
        if (file := Path(name, f"{title}.csv")).exists():
            assert len(table) == len(pd.read_csv(file))
    assert {file.stem for file in Path(name).glob("*.csv")} <= set(result.tables())
    assert result.figure().axes
    html = report_of(name)
    assert "<img" in html
    assert ("The best fit" in html) == (name == "fit")


def test_the_analyses_of_a_run_are_kept_and_it_takes_new_ones(released, printed):
    found = viaspace.analyses.findings("study")
    assert not lost(released["findings"], {name: printed(each) for name, each in found.items()})
    html = report_of("study")
    assert all(each.title in html for each in found.values())
    assert viaspace.bands("fit", points=8, workers=1).evaluations >= 8


def test_a_row_of_a_stored_run_gives_its_course():
    row = viaspace.open_run("study").points.iloc[0]
    k, d = 10**row
    course = viaspace.simulate("study/model.xml", 1, 2, row)
    assert course["P"].iloc[-1] == pytest.approx((k + 0.25) / d * (1 - math.exp(-d)), rel=1e-4)


def test_a_stored_metamodel_predicts_as_it_did(released, printed):
    (metamodel,) = viaspace.open_run("sweep").metamodels.values()
    assert not lost(released["metamodel"], printed(metamodel))
    assert not lost(released["prediction"], viaspace.predict("sweep", {"k": [2], "d": [1]}).to_dict("list"))


def agree(volume, error, other, other_error):
    return abs(volume - other) < 4 * math.hypot(error, other_error)


@pytest.mark.parametrize(
    ("name", "finished", "settings"),
    [
        ("study-unfinished", "study", {}),
        ("fit-unfinished", "fit", {}),
        ("calibration-unfinished", "fit", {}),
        ("study", "study", {"explore.rel_error": 0.01}),
    ],
)
def test_an_exploration_goes_on(name, finished, settings, released):
    result, old = viaspace.resume(name, workers=1, settings=settings), released[finished]
    assert result.ending == "converged"
    assert result.rel_error <= settings.get("explore.rel_error", 0.15)
    assert agree(result.volume, result.volume_error, old["volume"], old["volume_error"])
    assert viaspace.open_run(name).volume == result.volume
    assert ("The best fit" in Path(name, "report.html").read_text("utf-8")) == (finished == "fit")


def test_the_exploration_of_a_function_goes_on():
    def disc(point):
        return point @ point

    result = viaspace.explore(disc, [(-2, 2)] * 2, 1, None, 0.15, out="function-unfinished")
    assert agree(result.volume, result.volume_error, math.pi, 0)


def test_a_comparison_goes_on(released):
    old = {each["name"]: each for each in released["compare"]["structures"]}
    new = {each["name"]: each for each in viaspace.resume("compare-unfinished", workers=1).structures}
    assert set(new) == set(old)
    for name in old:
        assert agree(*(each[name][key] for each in (old, new) for key in ("fraction", "fraction_error")))


def test_an_identification_goes_on():
    new, old = viaspace.resume("identify-unfinished", workers=1), viaspace.open_run("identify")
    assert new.best("x").structure == old.best("x").structure
    assert new.best("x").k == pytest.approx(old.best("x").k, rel=1e-3)


def test_a_sweep_goes_on():
    new, old = viaspace.resume("sweep-unfinished", workers=1), viaspace.open_run("sweep")
    assert np.array_equal(new.tried, old.tried)
    assert new.training.curves.values == pytest.approx(old.training.curves.values, rel=1e-4)
