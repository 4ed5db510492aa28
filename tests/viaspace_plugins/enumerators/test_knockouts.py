import libsbml
import numpy as np
import pytest

import viaspace
from viaspace.analyses import knockouts
from viaspace.analyses.structures import study_of
from viaspace.model import Simulator
from viaspace.plugins import build
from viaspace.workflows.racing.costs import family_costs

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
    with pytest.raises(viaspace.UserError, match="131,072 structures"):
        knockouts(model, {str(n): "a" for n in range(17)})
    with pytest.raises(viaspace.UserError, match="exists already"):
        knockouts(model, ["a"], out=tmp_path)


@pytest.mark.parametrize("number", [3, 10, 12, 56, 206])
def test_published_models_stay_valid(shared, number):
    model = viaspace.load_model(shared / f"data/biomodels/BIOMD{number:010}.xml")
    constants = [q.name for q in model.quantities.values() if "parameter" in q.kind and q.set_by == "value"]
    last = knockouts(model, {"all": [model.reactions[0], model.reactions[-1], constants[-1]]})[-1]
    assert errors_in(last.model.sbml) <= errors_in(model.sbml)
    assert len(last.model.reactions) == len(model.reactions) - 2


KINDS = """
compartment cell = 2
species X in cell = 0, S in cell = 7, T in cell; substanceOnly species U in cell = 1
T = 2 * a; computed = a + 1; a = 1; b = 2; c = 3
inflow: -> X; a + b + c + computed + S + T + U
undefined: -> X; b / c
"""


def test_one_model_with_switches_gives_the_costs_of_all_the_knockouts():
    """Without c the last rate is infinite, which must not matter once that reaction is gone."""
    cost = {
        "use": "features",
        "until": 1,
        "features": [{"feature": "final", "variable": "X", "range": [0, 99]}],
    }
    ranges = {"a": [0.5, 2], "cell": [1, 3]}
    study = viaspace.load_study({"model": KINDS, "parameters": ranges, "fixed": {"b": 5}, "cost": cost})
    optional = {name: [name] for name in ("a", "b", "computed", "S", "T", "U")} | {"last": ["c", "undefined"]}
    family = build("enumerator", {"use": "knockouts", "optional": optional, "most_removed": 1}).family(study)
    values = np.tile([1.5, 1.2], (len(family.names), 1))
    together = family_costs(study, family)(np.arange(len(values)), values)
    for index, varied in enumerate(family.varied):
        own = study_of(family.structure(index), study)
        assert together[index] == pytest.approx(own.point_cost.of_values(values[:1, varied])[0], rel=1e-6)
    assert len(set(together)) == len(values)
