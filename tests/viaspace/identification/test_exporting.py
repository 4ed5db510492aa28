import libsbml
import numpy as np
import pytest

import viaspace
from viaspace.identification import export
from viaspace.model import Simulator
from viaspace_models.eight_signals import eight_signals

NAMES = {"x7": "7 prey <1>", "x8": "pi"}


@pytest.fixture(scope="module")
def result():
    table = eight_signals(noise=0.01)[["time", "x3", "x4", "x7", "x8"]].rename(columns=NAMES)
    table[["time", "x4"]] += [100, 7]
    return viaspace.identify(table, max_order=1, surrogates=0, workers=1)


def errors(sbml):
    document = libsbml.readSBMLFromString(sbml)
    document.checkConsistency()
    return document.getNumErrors(libsbml.LIBSBML_SEV_ERROR) + document.getNumErrors(libsbml.LIBSBML_SEV_FATAL)


def test_a_closed_system_oscillates_and_its_study_holds_the_truth(result, tmp_path):
    exported = export(result, signals=list(NAMES.values()), out=tmp_path)
    assert exported.oscillates
    assert not errors(exported.model.sbml)
    study = viaspace.load_study(tmp_path / "system.toml")
    truth = np.log10(0.23658 * np.array([1, 0.1, 0.7, 0.07]))
    low, high = np.log10([each["range"] for each in study.table["parameters"].values()]).T
    assert ((low < truth) & (truth < high) & (high - low < 0.05)).all()
    assert study.cost(truth) < study.threshold
    with pytest.raises(viaspace.UserError, match="exists already"):
        export(result, signals=list(NAMES.values()), out=tmp_path)


def test_a_system_that_settles_says_so():
    table = eight_signals(noise=0.01)[["time", "x2", "x3"]]
    settings = {"enumerator.types": [1, 2, 3], "identifier.background": False}
    linear = viaspace.identify(table, max_order=1, surrogates=0, settings=settings)
    assert "does not keep oscillating" in export(linear).describe()


def test_a_driven_equation_follows_the_data_and_its_study_loads(result, tmp_path):
    exported = export(result, "x4", "x3", out=tmp_path)
    assert not errors(exported.model.sbml)
    clean = eight_signals()
    simulated = Simulator(exported.model).evaluate([], lambda run: run.sample(clean["time"], ["x4", "x3"]))
    np.testing.assert_allclose(simulated, clean[["x4", "x3"]] + [7, 0], rtol=0.03)
    np.testing.assert_allclose(result.solution(exported.equations[0]), result.cycle("x4")[1], rtol=0.05)
    study = viaspace.load_study(exported.files[1])
    low, high = np.log10([each["range"] for each in study.table["parameters"].values()]).T
    assert study.cost((low + high) / 2) + study.threshold < study.cost([high[0], low[1], high[2]])


def test_the_refit_keeps_a_range():
    table = eight_signals(noise=0.01)[["time", "x7", "x8"]]
    settings = {"enumerator.types": [2, 4], "identifier.background": False, "ranges.k2": (-1, 0.235)}
    found = viaspace.identify(table, max_order=1, surrogates=0, workers=1, settings=settings)
    assert export(found).equations[0].k[0] == pytest.approx(0.235, rel=2e-3)  # the true one is 0.2366


def test_a_noisy_loop_is_refitted_to_the_period_of_its_data():
    table = eight_signals(noise=0.08, seed=3)[["time", "x1", "x2", "x3", "x4"]]
    pairs = ["x1:x4", "x2:x1", "x3:x2", "x4:x3"]
    exported = export(viaspace.identify(table, pairs=pairs, surrogates=0, workers=1))
    clean = eight_signals(points=216, cycles=12)
    simulated = Simulator(exported.model).evaluate([], lambda run: run.sample(clean["time"], ["x3"]))
    np.testing.assert_allclose(simulated[:, 0], clean["x3"], rtol=0.1)
    assert min(exported.explained.values()) > 0.8


def test_liver_genes_make_a_system_that_keeps_their_period(shared):
    genes = ["Arntl", "Dbp", "Cry1", "Nr1d2_1416958_at"]
    table = shared / "data" / "series" / "hughes_named_1h.csv"
    exported = export(
        viaspace.identify(table, primary=genes, driver=genes, max_order=1, surrogates=0, workers=1)
    )
    assert exported.oscillates
    assert min(exported.explained.values()) > 0.6
