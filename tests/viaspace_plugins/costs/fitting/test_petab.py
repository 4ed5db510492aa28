import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import viaspace

pytest.importorskip("petab")

MODEL = "-> A; input\nA -> ; k*A\nB -> ; B\nA = 0; B = 0; k = 9; input = 0"
FILES = {
    "problem.yaml": "format_version: 1\nparameter_file: p.tsv\nproblems:\n- sbml_files: [m.xml]\n"
    "  condition_files: [c.tsv]\n  observable_files: [o.tsv]\n  measurement_files: [m.tsv]\n",
    "p.tsv": "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate\n"
    "k|log10|0.01|10|0.5|1\nsd|lin|0.01|2|0.3|1\ngain|lin|0|9|3|0\ndose|lin|0|9|4|0\n",
    "c.tsv": "conditionId|input|B\nlow|1|\nhigh|dose|5\n",
    "o.tsv": "observableId|observableFormula|noiseFormula|observableTransformation|noiseDistribution\n"
    "a|observableParameter1_a * A|noiseParameter1_a|log10|normal\nb|B + time|noiseParameter1_b * "
    "b|lin|laplace\nc|A|0.2|log|normal\n",
    "m.tsv": "observableId|preequilibrationConditionId|simulationConditionId|time|measurement|"
    "observableParameters|noiseParameters\n"
    ""
    "a|low|high|0|5|gain|sd\na|low|high|1|9|2|sd\nb|low|high|1|3||0.1\nb|low|high|2|2.5||0.2\nc||low|inf|2.2||\n",
}


@pytest.fixture
def problem(tmp_path):
    folder = tmp_path / "problem"
    folder.mkdir()
    (folder / "m.ant").write_text(MODEL)
    (folder / "m.xml").write_text(viaspace.load_model(folder / "m.ant").sbml)
    for name, text in FILES.items():
        (folder / name).write_text(text.replace("|", "\t"), "utf-8-sig", newline="\r\n")
    return folder / "problem.yaml"


def test_the_likelihood_is_that_of_the_specification(problem):
    k, sd, b = 0.8, 0.25, 5 * np.exp([-1, -2]) + [1, 2]
    a = np.array([3 / k, 2 * (4 - 3 * np.exp(-k)) / k])
    expected = (
        stats.lognorm.logpdf([5, 9], sd * np.log(10), scale=a).sum()
        + stats.laplace.logpdf([3, 2.5], b, [0.1, 0.2] * b).sum()
        + stats.lognorm.logpdf(2.2, 0.2, scale=1 / k)
    )
    study = viaspace.load_study(problem)
    assert (study.box.names, study.box.is_log.tolist()) == (["k", "sd"], [True, False])
    assert study.uncalibrated_point_cost(np.array([np.log10(k), sd])) == pytest.approx(
        -2 * expected, abs=1e-5
    )
    assert viaspace.load_study(problem, {"fixed.sd": 0.2}).box.names == ["k"]


def test_a_run_needs_none_of_the_original_files(problem, tmp_path, no_report):
    first = viaspace.run(problem, workers=1, out=tmp_path / "run", settings={"cost.starts": 2})
    shutil.rmtree(problem.parent)
    again = viaspace.resume(tmp_path / "run", workers=1, settings={"explore.rel_error": 0.05})
    assert again.volume == first.volume > 0
    assert -0.1 < first.best_cost <= 1e-6


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("problem.yaml", "version: 1", "version: 2.0.0", "version 1"),
        ("problem.yaml", "c.tsv", "gone.tsv", "does not exist"),
        ("problem.yaml", "problems", "things", "lacks 'problems'"),
        ("m.tsv", "high", "higher", "higher"),
        ("o.tsv", "B + time", "B +", "not a valid PEtab"),
        ("p.tsv", "0.01\t10", "0,01\t10", "not a valid PEtab"),
    ],
)
def test_mistakes_are_named(problem, name, old, new, message):
    file = problem.with_name(name)
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(viaspace.UserError, match=message):
        viaspace.load_study(problem)


@pytest.mark.parametrize(
    ("name", "within"),
    [
        ("Boehm_JProteomeRes2014", 2.5e-8),
        ("Brannmark_JBC2010", 4.5e-6),
        ("Crauste_CellSystems2017", 1.5e-3),
        ("Elowitz_Nature2000", 4.5e-6),
    ],
)
def test_benchmark_problems_give_their_published_simulations(shared, name, within):
    folder = shared / "data/petab" / name
    study = viaspace.load_study(folder / f"{name}.yaml")
    nominal = np.array([[*map(study.setup.own_value, study.box.names)]])
    ours = study.uncalibrated_cost.likelihood(study.setup).fitted(nominal).simulated[0]
    theirs = pd.read_csv(folder / f"simulatedData_{name}.tsv", sep="\t")
    largest = theirs.groupby("observableId")["simulation"].transform("max")
    assert ((theirs["simulation"] - ours).abs() / largest).max() < within
