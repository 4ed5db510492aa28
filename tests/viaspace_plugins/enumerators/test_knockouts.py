import libsbml
import numpy as np
import pytest

import viaspace
from viaspace.analyses import knockouts
from viaspace.model import Simulator

MODEL = """
model flows
  species X = 0, Y = 2
  first:  -> X; a
  second: -> X; b * Y
  third:  -> X; 4
  watched := third
  a = 1; b = half * 2; half = 0.5
end
"""


def errors_in(sbml):
    document = libsbml.readSBMLFromString(sbml)
    document.setConsistencyChecks(libsbml.LIBSBML_CAT_UNITS_CONSISTENCY, False)
    document.checkConsistency()
    return {
        each.getErrorId() for each in map(document.getError, range(document.getNumErrors())) if each.isError()
    }


@pytest.fixture
def model(tmp_path):
    (tmp_path / "flows.ant").write_text(MODEL)
    return viaspace.load_model(tmp_path / "flows.ant")


def test_every_sub_model_is_valid_sbml_that_lacks_just_its_elements(model, tmp_path):
    rates = {"first": 1, "b": 2, "third": 4}
    structures = knockouts(model, list(rates), out=tmp_path / "out")
    assert [len(each.removed) for each in structures] == [0, 1, 1, 1, 2, 2, 2, 3]
    for structure, file in zip(structures, sorted((tmp_path / "out").iterdir()), strict=True):
        assert not errors_in(file.read_text("utf-8"))
        end = Simulator(viaspace.load_model(file)).evaluate(
            (), lambda run: run.sample([1.0], ["X", "watched"])
        )
        left = {name: rate for name, rate in rates.items() if name not in structure.removed}
        np.testing.assert_allclose(end, [[sum(left.values()), left.get("third", 0)]], atol=1e-6)
    assert "first" not in structures[-1].model.reactions


def test_groups_go_together(model):
    structures = knockouts(model, {"inflow": ["first", "Y"], "rest": "third"}, most_removed=1)
    assert [each.name for each in structures] == ["full model", "without inflow", "without rest"]
    assert structures[1].removed == ("first", "Y")


def test_mistakes_are_named(model, tmp_path):
    with pytest.raises(viaspace.UserError, match="Did you mean 'second'"):
        knockouts(model, ["first", "secnd"])
    with pytest.raises(viaspace.UserError, match="8,192 structures"):
        knockouts(model, {str(n): "a" for n in range(13)})
    with pytest.raises(viaspace.UserError, match="exists already"):
        knockouts(model, ["a"], out=tmp_path)


@pytest.mark.parametrize("number", [3, 10, 12, 56, 206])
def test_published_models_stay_valid(shared, number):
    model = viaspace.load_model(shared / f"data/biomodels/BIOMD{number:010}.xml")
    constants = [q.name for q in model.quantities.values() if "parameter" in q.kind and q.set_by == "value"]
    last = knockouts(model, {"all": [model.reactions[0], model.reactions[-1], constants[-1]]})[-1]
    assert errors_in(last.model.sbml) <= errors_in(model.sbml)
    assert len(last.model.reactions) == len(model.reactions) - 2
