import math
import zipfile

import libsbml
import pandas as pd
import pytest
import roadrunner

import viaspace
from viaspace import UserError

TEXT = "J: A -> B; k * A; A = 3 * dose; B = 0; k = 1; dose = 1; half := A / 2"
SBML = viaspace.load_model(TEXT).sbml


def last(model, name="A", **options):
    return viaspace.simulate(model, 1, 2, **options)[name].iloc[-1]


def test_variables_of_any_kind_come_in_the_order_given():
    document = libsbml.readSBMLFromString(SBML)
    local = document.getModel().getReaction("J").getKineticLaw().createLocalParameter()
    local.setId("k")
    local.setValue(2)
    names = ["half", "J.k", "J", "k", "default_compartment"]
    course = viaspace.simulate(document, 1, 2, variables=["time", *names])
    assert list(course) == ["time", *names]
    assert course.iloc[-1].tolist() == pytest.approx([1, 1.5 / math.e**2, 2, 6 / math.e**2, 1, 1], rel=1e-4)
    with pytest.raises(UserError, match="'C' is not in"):
        viaspace.simulate(TEXT, 1, variables=["C"])


@pytest.mark.parametrize(
    "model",
    [
        TEXT,
        TEXT.replace("; ", "\r\n").replace("\r\n", ";", 1),
        "\ufeff" + SBML,
        libsbml.readSBMLFromString(SBML),
    ],
)
def test_a_model_may_be_text_or_a_document(model):
    assert last(model) == pytest.approx(3 / math.e, rel=1e-4)


def test_a_roadrunner_object_brings_its_parameters_but_not_its_simulated_state():
    runner = roadrunner.RoadRunner(SBML)
    runner["k"], runner["dose"], runner["B"] = 2, 5, 100
    assert last(runner, "B") == pytest.approx(115 - 15 / math.e**2, rel=1e-4)
    runner.simulate(0, 5)
    assert last(runner, "B") == pytest.approx(15 - 15 / math.e**2, rel=1e-4)


@pytest.mark.parametrize(
    ("given", "cause"), [(3, "holds no model"), ("k=1/m.xml", "does not exist"), ("A -> ; k *", "Antimony")]
)
def test_what_is_no_model_is_named(given, cause):
    with pytest.raises(UserError, match=cause):
        viaspace.load_model(given)


def test_a_study_brings_its_fixed_values_and_a_row_is_read_by_its_labels():
    study = viaspace.load_study({"model": TEXT, "parameters": {"k": [1, 9]}, "fixed": {"dose": 2}})
    assert last(study, parameters=pd.Series({"k": 2.0})) == pytest.approx(6 / math.e**2, rel=1e-4)


def test_a_pattern_leaves_exponents_alone_unless_it_means_them():
    def varied(*patterns):
        parameters = {each: {"relative": [0.1, 10]} for each in patterns}
        model = "-> A; v / (1 + A^n) - A^n2; A = 1; v = 2; n = 4; n2 = 1"
        return set(viaspace.load_study({"model": model, "parameters": parameters}).box.names)

    assert varied("*") == {"v"}
    assert varied("*", "n") == {"v", "n"}
    assert varied("n*") == {"n", "n2"}


def test_an_inspection_has_tables_and_a_figure():
    inspection = viaspace.inspect(TEXT)
    course = inspection.tables()["course"]
    assert course["A"].tolist() == pytest.approx((3 * math.e ** -course["time"]).tolist(), abs=1e-4)
    assert [axes.get_title("left") for axes in inspection.figure().axes] == ["A", "B"]


@pytest.mark.parametrize(("is_master", "k"), [("true", 4), ("false", 1)])
def test_a_master_sedml_file_sets_values_and_the_rest_is_named(tmp_path, caplog, is_master, k):
    target = "/sbml:sbml/sbml:model/sbml:listOfParameters/sbml:parameter"
    sedml = f"""<sedML xmlns="http://sed-ml.org/sed-ml/level1/version4"><listOfModels>
    <model id="base" source="../m.xml"/><model id="fast" source="#base"><listOfChanges>
    <changeAttribute target="{target}[@id='k']/@value" newValue="4"/>
    <computeChange target="{target}[@id='dose']"/>
    </listOfChanges></model></listOfModels>
    <listOfTasks><task id="t" modelReference="fast"/></listOfTasks></sedML>"""
    manifest = f"""<omexManifest xmlns="http://identifiers.org/combine.specifications/omex-manifest">
    <content location="m.xml" format="http://identifiers.org/combine.specifications/sbml"/>
    <content location="e/s.sedml" format="http://identifiers.org/combine.specifications/sed-ml"
    master="{is_master}"/>
    </omexManifest>"""
    with zipfile.ZipFile(tmp_path / "a.omex", "w") as archive:
        for name, text in {"m.xml": SBML, "e/s.sedml": sedml, "manifest.xml": manifest}.items():
            archive.writestr(name, text)
    assert last(tmp_path / "a.omex") == pytest.approx(3 * math.exp(-k), rel=1e-4)
    assert "k = 4" in caplog.text
    assert "computeChange of dose" in caplog.text
