import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import viaspace
from viaspace.studies import CompiledExperiments, Courses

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


def rewritten(problem, model, **tables):
    problem.with_name("m.ant").write_text(model)
    problem.with_name("m.xml").write_text(viaspace.load_model(problem.with_name("m.ant")).sbml)
    for name, text in tables.items():
        problem.with_name(f"{name}.tsv").write_text(text.replace("|", "\t"))
    return viaspace.load_study(problem)


ONE_RATE = "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate\nk|lin|0.1|9|1|1\n"
MEASURED = "observableId|preequilibrationConditionId|simulationConditionId|time|measurement\n"


@pytest.mark.parametrize(
    ("model", "conditions", "before", "formula", "expected"),
    [
        ("species $S = 1; -> P; S; P -> ; k*P; P = 0", "S\nfirst|6\nthen|", "first", "P + S", 3 + 6),
        ("species $S = s; -> P; S; P -> ; k*P; P = 0; s = 1", "s\nfirst|6\nthen|1", "first", "P + S", 3 + 6),
        ("P -> ; u*P; P = 1; u = 0; twice = 2*k", "u\nthen|twice", "", "P", np.exp(-4)),
        ("P -> ; u*P; P = 1; u = 0; twice := 2*k", "u\nthen|twice", "", "P", np.exp(-4)),
        ("-> P; k*u; -> Q; u; P = 0; Q = 0; u = 0; ratio := P/Q", "u\nthen|3", "", "ratio", 2),
    ],
    ids=["boundary", "assigned boundary", "computed source", "ruled source", "0/0 where not measured"],
)
def test_conditions_mean_what_the_format_says(problem, model, conditions, before, formula, expected):
    study = rewritten(
        problem,
        model + "; k = 1",
        p=ONE_RATE,
        c=f"conditionId|{conditions}\n",
        o=f"observableId|observableFormula|noiseFormula\ny|{formula}|1\n",
        m=f"{MEASURED}y|{before}|then|1|0\n",
    )
    fitted = study.uncalibrated_cost.likelihood(study.setup).fitted(np.array([[2.0]]), strict=True)
    assert fitted.simulated[0, 0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("scale", "prior", "expected"),
    [
        ("lin", "uniform|0.5;2", (0.5, 2)),
        ("log10", "uniform|0.5;20", (0.5, 10)),
        ("log10", "parameterScaleUniform|-1;0", (0.1, 1)),
        ("log", "parameterScaleUniform|-1;1", (1 / np.e, np.e)),
        ("log10", "|-3;0", (0.01, 1)),
        ("log10", "parameterScaleUniform|", (0.01, 10)),
        ("lin", "normal|1;2", (0.01, 10)),
        ("lin", "uniform|20;30", None),
    ],
)
def test_a_uniform_prior_narrows_the_range(problem, scale, prior, expected):
    header, _, *others = FILES["p.tsv"].splitlines()
    rows = [f"{header}|objectivePriorType|objectivePriorParameters", f"k|{scale}|0.01|10|0.5|1|{prior}"]
    table = "\n".join(rows + [f"{row}||" for row in others])
    if expected is None:
        with pytest.raises(viaspace.UserError, match="prior of 'k'"):
            rewritten(problem, MODEL, p=table)
    else:
        assert rewritten(problem, MODEL, p=table).box.parameters["k"].range == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scale", "prior", "of_value", "distribution"),
    [
        ("log10", "parameterScaleNormal|-0.5;0.3", np.log10, stats.norm(-0.5, 0.3)),
        ("log", "parameterScaleLaplace|-0.5;0.3", np.log, stats.laplace(-0.5, 0.3)),
        ("log10", "logNormal|0.2;0.7", np.log, stats.norm(0.2, 0.7)),
        ("log10", "normal|1;2", np.array, stats.norm(1, 2)),
        ("log10", "uniform|0;20", np.array, stats.uniform(0, 20)),
        ("lin", "parameterScaleNormal|1;2", np.array, stats.norm(1, 2)),
    ],
)
def test_priors_are_those_of_the_format(problem, scale, prior, of_value, distribution):
    header, _, *others = FILES["p.tsv"].splitlines()
    rows = [f"{header}|objectivePriorType|objectivePriorParameters", f"k|{scale}|0.01|10|0.5|1|{prior}"]
    box = rewritten(problem, MODEL, p="\n".join(rows + [f"{row}||" for row in others])).box.under_priors()
    low, below, high = distribution.cdf(of_value([0.01, 0.7, 10]))
    assert box.to_cube(box.points_of([0.7, 1]))[0] == pytest.approx((below - low) / (high - low))


def test_a_difference_quotient_in_the_noise_is_not_simulated(problem, monkeypatch):
    study = viaspace.load_study(problem)
    residuals, asked = study.uncalibrated_cost.bind_residuals(study.setup), []
    rows = np.array([[0.8, 0.25], [0.81, 0.25], [0.8, 0.26], [2, 1], [2.1, 1], [2, 1.1]])
    alone = np.vstack([residuals.terms(row[None], 1) for row in rows])
    evaluate = CompiledExperiments.evaluate

    def counted(self, values, *arguments, **options):
        asked.append((len(values), options["group"]))
        return evaluate(self, values, *arguments, **options)

    monkeypatch.setattr(CompiledExperiments, "evaluate", counted)
    assert residuals.terms(rows, 3) == pytest.approx(alone, abs=1e-5)
    assert asked == [(4, 2)]


def test_the_experiments_are_those_of_the_tables(problem):
    study = viaspace.load_study(problem)
    stepped, resting = study.uncalibrated_cost.experiments(study.setup)
    assert (stepped.label, stepped.until, resting.label, resting.until) == ("high after low", 2, "low", None)
    assert stepped.measurements["measured"].tolist() == [5, 9, 3, 2.5]
    times, k = np.array([0, 0.5, 3]), 0.8
    courses = Courses([stepped], [times], [["a", "a (2)", "b"]])(np.array([[k, 1]]))[0]
    a = (4 - 3 * np.exp(-k * times)) / k
    assert pytest.approx(np.array([3 * a, 2 * a, 5 * np.exp(-times) + times]), rel=1e-5) == courses.T


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("problem.yaml", "version: 1", "version: 3.0.0", "version 1 or 2"),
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
        ("Boehm_JProteomeRes2014", 4e-8),  # the file is 2.75e-8 off a run at a tolerance of 1e-13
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
