import numpy as np
import pytest
from scipy import stats

import viaspace

pytest.importorskip("petab")

INDEX = "format_version: 2.0.0\nmodel_files: {m: {language: sbml, location: m.xml}}\n" + "".join(
    f"{kind}_files: [{kind}.tsv]\n"
    for kind in ("parameter", "condition", "experiment", "observable", "measurement")
)
HEADERS = {
    "parameter": "parameterId|lowerBound|upperBound|nominalValue|estimate|priorDistribution|priorParameters",
    "condition": "conditionId|targetId|targetValue",
    "experiment": "experimentId|time|conditionId",
    "observable": "observableId|observableFormula|noiseFormula|noiseDistribution|observablePlaceholders",
    "measurement": "observableId|experimentId|time|measurement|observableParameters",
}
DECAY = "-> A; u; A -> ; k*A; A = 1; k = 1; u = 0"


@pytest.fixture
def problem(tmp_path):
    def make(model, times, formula="A", settings=None, **rows):
        (tmp_path / "p.yaml").write_text(INDEX)
        (tmp_path / "m.xml").write_text(viaspace.load_model(model).sbml)
        plain = {
            "parameter": "k|0.01|10|0.5|true||",
            "observable": f"y|{formula}|1|normal|",
            "measurement": "\n".join(f"y|e|{time}|1|" for time in times),
        }
        for kind, text in (plain | rows).items():
            (tmp_path / f"{kind}.tsv").write_text(f"{HEADERS[kind]}\n{text}\n".replace("|", "\t"))
        return viaspace.load_study(tmp_path / "p.yaml", settings)

    return make


@pytest.mark.parametrize("simulator", ["vector", "roadrunner"])
@pytest.mark.parametrize(
    ("model", "experiment", "condition", "formula", "times", "expected"),
    [
        (DECAY, "e|0|\ne|2|c", "c|A|A + 4*k", "A", [2, 4], (np.exp(-1) + 2) * np.exp([0, -1])),
        (DECAY, "e|-inf|b\ne|0|c", "b|u|3\nc|A|A/2", "A", [0, 2], 6 - 3 * np.exp([0, -1])),
        (DECAY, "e|-inf|b\ne|0|c", "b|u|3\nc|u|2*k", "A", [0, 2], 2 + 4 * np.exp([0, -1])),
        ("A' = time + u; A = 0; k = 1; u = 0", "e|-2|\ne|1|c", "c|u|1", "A + time", [0, 3], [-2, 7.5]),
        (
            "compartment V = 1; A in V; A = 2; B in V; B = 3; k = 1",
            "e|0|\ne|1|c",
            "c|V|4\nc|B|B + V",
            "A*B*V",
            [0, 1],
            [6, 32],
        ),
        (
            "A' = (A < 5); A = k; k = 1; u = 0; at A >= 5, t0=false: A = A + 10",
            "e|-inf|\ne|0|c",
            "c|u|1",
            "A",
            [1],
            [15],
        ),
    ],
    ids=["dose", "state after rest", "input after rest", "late start", "resized", "event before rest"],
)
def test_periods_mean_what_the_format_says(
    problem, simulator, model, experiment, condition, formula, times, expected
):
    settings = {"simulation.use": simulator}
    study = problem(model, times, formula, settings, experiment=experiment, condition=condition)
    fitted = study.uncalibrated_cost.likelihood(study.setup).fitted(np.array([[0.5]]), strict=True)
    assert fitted.simulated[0] == pytest.approx(expected, rel=1e-6, abs=1e-7)


def test_noise_placeholders_and_priors_survive_packing(problem, tmp_path):
    study = problem(
        DECAY,
        [],
        experiment="e|0|c",
        condition="c|A|2",
        parameter="k|0|inf|0.5|true|log-normal|0;0.5\ns|0.01|10|1|true||",
        observable="y|gain*A|0.1*y|log-normal|gain",
        measurement="y|e|2|3|s",
    )
    for name, content in study.files().items():
        (tmp_path / "run" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "run" / name).write_bytes(content.encode() if isinstance(content, str) else content)
    stored, predicted = viaspace.load_study(tmp_path / "run/study.toml"), 8 / np.e
    point = stored.box.points_of([0.5, 4])
    expected = -2 * stats.lognorm.logpdf(3, 0.1 * predicted, scale=predicted)
    assert stored.uncalibrated_point_cost(point) == pytest.approx(expected, abs=1e-6)
    quantiles = [stats.norm.cdf(np.log(0.5), 0, 0.5), 3.99 / 9.99]
    assert stored.box.under_priors().to_cube(point) == pytest.approx(quantiles, abs=1e-5)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"experiment": "e|0|other"}, "other"),
        ({"experiment": "e|5|c"}, "before its experiment starts"),
        ({"parameter": "k|0|inf|1|true||"}, "'k' is estimated without finite bounds"),
    ],
)
def test_mistakes_are_named(problem, rows, message):
    with pytest.raises(viaspace.UserError, match=message):
        problem(DECAY, [1], **{"experiment": "e|0|c", "condition": "c|u|1"} | rows)
