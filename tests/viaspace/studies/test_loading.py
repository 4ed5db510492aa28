import math

import pytest

import viaspace
from viaspace import UserError

MODEL = """make: -> A; k_in*S^n
lose: A -> ; k_out*A
A = 0; S = 2; n = 2; k_in = 3; k_out = 0.5; k_zero = 0; unused = 7; twice := 2*k_in
"""
STUDY = """# Étude de la dégradation
model = "m.ant"
[parameters]
k_in = { range = [0.1, 10] }
[cost]
use = "time-course"
until = 5
"""


@pytest.fixture
def load(tmp_path):
    (tmp_path / "m.ant").write_text(MODEL)

    def loaded(content=STUDY, **settings):
        (tmp_path / "s.toml").write_bytes(content.encode() if isinstance(content, str) else content)
        return viaspace.load_study(tmp_path / "s.toml", settings)

    return loaded


def ranges(study):
    return {name: each.range for name, each in study.box.parameters.items()}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_study_as_people_save_it(load, encoding):
    assert load(STUDY.replace("\n", "\r\n").encode(encoding)).cost([0.3]) == load().cost([0.3])


def test_patterns_and_relative_ranges(load, caplog):
    parameters = {"k_*": {"relative": [0.1, 10]}, "k_out": [1, 2], "A": {"range": [0, 1], "scale": "linear"}}
    assert ranges(load(parameters=parameters)) == {"k_in": (0.3, 30), "k_out": (1, 2), "A": (0, 1)}
    assert "leaves out k_zero" in caplog.text
    study = load(parameters={"*": {"relative": [0.5, 2]}}, fixed={"n": 1, "unused": 1})
    assert set(study.box.names) == {"S", "k_in", "k_out"}
    assert study.cost(study.own_point()) < 1e-3


def test_local_parameters_are_named_with_or_without_their_reaction(shared):
    model = shared / "data/biomodels/BIOMD0000000010.xml"
    given = {
        "parameters": {"J0": {"V1": {"relative": [0.5, 2]}}, "KK*": {"relative": [1, 2]}},
        "fixed.J1.V2": 1,
    }
    study = viaspace.load_study(model, given)
    assert ranges(study)["J0.V1"] == (1.25, 5)
    assert "J9.KK10" in study.box.names


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("m.ant", "gone.xml", "gone.xml' does not exist"),
        ("k_in =", "K_in =", "Did you mean 'k_in'"),
        ("k_in =", "twice =", "Set what it depends on: k_in"),
        ("k_in =", '"z*" =', "matches no constant"),
        ("0.1, 10", "10, 0.1", "reversed"),
        ("0.1, 10", "-1, 1", "log range must be positive"),
        ("0.1, 10", "0,1, 10", "parameters.k_in.range"),
        ("k_in = { range", "k_zero = { relative", "no relative range"),
        ("range =", "ragne =", "Did you mean 'range'"),
        ("until", "untill", "Did you mean 'until'"),
        ("[cost]", "[costs]", "Did you mean 'cost'"),
        ("time-course", "timecourse", "Did you mean 'time-course'"),
        ("[cost]", "[fixed]\nk_in = 1\n[cost]", "given twice"),
        ('"m.ant"', "“m.ant”", "line 2.*straight"),
        ("until = 5", "until = " + "[" * 5000, "nested too deeply"),
        ('model = "m.ant"', "", "needs a model"),
    ],
)
def test_a_mistake_gets_its_own_message(load, old, new, message):
    with pytest.raises(UserError, match=message):
        load(STUDY.replace(old, new))


@pytest.mark.parametrize(
    ("key", "value", "meant"),
    [
        ("explore.rel_eror", 0.1, "rel_error"),
        ("explore.estimator", "importanse", "importance"),
        ("cost.tolerence", 0.1, "tolerance"),
        ("parameters.decai", [1, 2], "decay"),
        ("parameters.decai.range", [1, 2], "decay"),
    ],
)
def test_a_misspelt_name_is_refused_before_a_study_is_chosen(monkeypatch, key, value, meant):
    monkeypatch.delattr("viaspace.studies.automatic.survey")
    with pytest.raises(UserError, match=f"Did you mean '{meant}'"):
        viaspace.load_study("x' = -decay * x; x = 1; decay = 1", {key: value})


def test_a_misspelt_setting_is_refused_before_the_model_is_read():
    with pytest.raises(UserError, match="Did you mean 'bridge'"):
        viaspace.load_study(
            {"model": "absent.xml", "parameters": {"k": [1, 2]}}, {"explore.estimator": "bridg"}
        )


def test_without_a_study_the_influential_constants_vary_but_no_exponent(load, tmp_path):
    study = viaspace.load_study(tmp_path / "m.ant", {"parameters.S.range": [1, 3]})
    assert ranges(study) == {"k_in": (0.3, 30), "S": (1, 3), "k_out": (0.05, 5)}
    assert study.calibrated_cost.name == "time-course"


def test_without_a_study_an_oscillator_keeps_its_period(tmp_path):
    (tmp_path / "o.ant").write_text(
        "x' = x*(1 - x^2 - y^2) - w*y\ny' = y*(1 - x^2 - y^2) + w*x\nx = 0.1; y = 0; w = 2"
    )
    study = viaspace.load_study(tmp_path / "o.ant")
    assert study.calibrated_cost.range == pytest.approx((0.9 * math.pi, 1.1 * math.pi), rel=1e-3)


def test_init_writes_a_study_that_loads_from_anywhere(load, tmp_path):
    (tmp_path / "sub").mkdir()
    viaspace.init(tmp_path / "m.ant", out=tmp_path / "sub/s.toml")
    written, chosen = viaspace.load_study(tmp_path / "sub/s.toml"), viaspace.load_study(tmp_path / "m.ant")
    assert written.cost([0, 0, 0]) == chosen.cost([0, 0, 0])
    with pytest.raises(UserError, match="exists already"):
        viaspace.init(tmp_path / "m.ant", out=tmp_path / "sub/s.toml")
