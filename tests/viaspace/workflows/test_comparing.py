import numpy as np
import pytest
from scipy.stats import chi2, norm

import viaspace
from viaspace.workflows.comparison import rank_probabilities

pytestmark = pytest.mark.usefixtures("inline")

OPTIONAL = ["b", "third"]
SETTINGS = {"fixed.c": 0.25, "explore.rel_error": 0.05}
# The share of the box in which a + b + c > 1.
EXACT = {"full model": 1 - 0.75**2 / 2, "without third": 0.5, "without b": 0.25, "without b, third": 0}


@pytest.fixture(scope="module")
def compared(sources, tmp_path_factory):
    out = tmp_path_factory.mktemp("compare") / "run"
    return viaspace.compare(sources, optional=OPTIONAL, settings=SETTINGS, seed=1, out=out)


def test_knockouts_are_ranked_by_their_exact_fractions(compared):
    assert compared.table["name"].tolist() == list(EXACT)
    assert compared.table["parameters"].tolist() == [2, 2, 1, 1]
    for row in compared.table.itertuples():
        assert abs(row.fraction - EXACT[row.name]) <= 3.5 * row.fraction_error
    assert (np.diag(compared.probabilities) > 0.99).all()
    assert viaspace.open_run(compared.folder).summary()["answer"] == compared.answer()


def test_a_knockout_starts_from_its_neighbours_points(compared):
    full = viaspace.open_run(f"{compared.folder}/runs/1-full-model")
    start = viaspace.open_run(f"{compared.folder}/runs/2-without-b").settings["start"]
    np.testing.assert_allclose(np.ravel(start), full.points["a"][:200])


def test_an_interrupted_comparison_resumes_to_the_same_result(compared, sources, tmp_path, monkeypatch):
    from viaspace.workflows import comparing

    def interrupt(result):
        if result.name == "without b":
            raise KeyboardInterrupt
        return facts_of(result)

    facts_of = comparing.facts_of
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(comparing, "facts_of", interrupt)
        viaspace.compare(sources, optional=OPTIONAL, settings=SETTINGS, seed=1, out=tmp_path / "run")
    assert viaspace.resume(tmp_path / "run").table.equals(compared.table)


def test_a_knockout_is_held_to_the_full_models_time_course(sources):
    """The full model has X = 2.7 t. Without c, a + b must come within 10% of that, and not of its own 2."""
    wide = {"range": [0, 2], "scale": "linear"}
    settings = {
        "cost": {"use": "time-course", "until": 1.0},
        "fixed": {},
        "parameters": {"a": wide, "b": wide},
    }
    found = viaspace.compare(sources, optional=["third"], settings=settings | {"explore.rel_error": 0.05})
    exact = {"full model": (4 - 1.73**2) / 4, "without third": (1.57**2 - 1.03**2) / 8}
    for row in found.table.itertuples():
        assert abs(row.fraction - exact[row.name]) < 3.5 * row.fraction_error


def test_finished_runs_are_compared_with_their_dependence_on_the_ranges(measured):
    """In a box s times as wide, the slab has 0.2/s and the square 0.25/s². They meet at s = 1.25."""
    runs = {
        "slab": measured(lambda p: np.abs(p[..., 0]) / 0.2, [(-1, 1)] * 2, rel_error=0.005),
        "square": measured(lambda p: np.abs(p).max(axis=-1) / 0.5, [(-1, 1)] * 2, rel_error=0.005),
    }
    found = viaspace.compare(runs)
    assert found.table["name"].tolist() == ["square", "slab"]
    np.testing.assert_allclose(found.range_dependence.iloc[:, -1], [0.25 / 1.1**2, 0.2 / 1.1], rtol=0.03)
    assert "change places at 1.2" in found.on_ranges()
    assert found.warnings == []


def test_unequal_terms_are_pointed_out(measured):
    first, second = (
        measured(lambda p: p[..., 0], [(0, 2)]),
        measured(lambda p: p[..., 0], [(0, 3)], threshold=2),
    )
    rule, ranges = viaspace.compare(first, second).warnings
    assert "same rule" in rule
    assert "range of x1 differs" in ranges
    with pytest.raises(viaspace.UserError, match="two structures or more"):
        viaspace.compare(first)


def test_rank_probabilities_match_the_normal_distribution():
    table = rank_probabilities(
        np.array([-5.0, -5.1, -np.inf, -np.inf, np.nan]), np.array([0.06, 0.08, 0, 0, 0])
    )
    first = norm.cdf(1)
    expected = [
        [first, 1 - first, 0, 0, 0],
        [1 - first, first, 0, 0, 0],
        *[[0, 0, 0.5, 0.5, 0]] * 2,
        [np.nan] * 5,
    ]
    np.testing.assert_allclose(table, expected, atol=0.003)


@pytest.fixture(scope="module")
def fits(tmp_path_factory):
    """X = a t + c is fitted to 1.5 t + 0.1. The flat rival has c = 0, and its best is worse by `WORSE`."""
    folder = tmp_path_factory.mktemp("fits")
    (folder / "data.csv").write_text("time,X\n0,0.1\n1,1.6\n2,3.1")
    ranges = {"a": {"range": [1, 2], "scale": "linear"}, "c": {"range": [-0.5, 0.5], "scale": "linear"}}
    return lambda sigma: {
        "model": "species X; X = c; -> X; a; a = 1.2; c = 0",
        "parameters": ranges,
        "cost": {"use": "data", "file": str(folder / "data.csv"), "noise": sigma, "starts": 2},
        "explore": {"sampler": {"use": "uniform", "points": 50}, "estimator": "uniform", "rel_error": 0.1},
        "analyses": {"rule": {"share": 0}},
    }


def without_offset(study):
    return study | {"parameters": {"a": study["parameters"]["a"]}}


WORSE = 0.012  # the least sum of squares at c = 0
THRESHOLD = chi2.ppf(0.95, 2)


@pytest.mark.parametrize("given", ["studies", "runs", "knock-outs"])
def test_fits_are_measured_from_the_best_of_all(fits, given, tmp_path):
    """The sum of squares at c = 0 is WORSE + 5 (a - 1.56)²; in the full model it is an ellipse."""
    full, sigma = fits(0.05), 0.05
    rivals = {"without c": without_offset(full), "full model": full}
    if given == "runs":
        rivals = {name: viaspace.run(each, out=tmp_path / name).folder for name, each in rivals.items()}
    sources, optional = (full, ["c"]) if given == "knock-outs" else (rivals, None)
    found = viaspace.compare(sources, optional=optional, out=tmp_path / "compared")
    room = THRESHOLD * sigma**2
    exact = {"full model": np.pi * room / np.sqrt(6), "without c": 2 * np.sqrt((room - WORSE) / 5)}
    best = 3 * np.log(2 * np.pi * sigma**2)
    for row in found.table.itertuples():
        assert abs(row.fraction - exact[row.name]) < 3.5 * row.fraction_error
        assert row.best_fit == pytest.approx(best + WORSE / sigma**2 * (row.name == "without c"), abs=0.02)
    assert not any("same rule" in each for each in found.warnings)
    assert viaspace.open_run(found.folder).table.equals(found.table)
    if given == "runs":  # only the worse one had to be explored again
        assert [each.name for each in (tmp_path / "compared/runs").iterdir()] == ["1-without-c"]


def test_a_structure_that_misses_the_data_ranks_last_also_after_an_interruption(fits, tmp_path, monkeypatch):
    from viaspace.workflows import common_fit

    def interrupt(*_):
        raise KeyboardInterrupt

    full = fits(0.04)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(common_fit, "common_references", interrupt)
        viaspace.compare({"flat": without_offset(full), "full": full}, out=tmp_path / "run")
    first, last = viaspace.resume(tmp_path / "run").table.itertuples()
    assert (first.name, last.fraction) == ("full", 0)
    assert last.above_reference == pytest.approx(WORSE / 0.04**2, abs=0.02)


@pytest.mark.parametrize("lowest", [0.1, 0])
def test_failures_do_not_decide_a_ranking(measured, lowest):
    failing = measured(lambda p: np.where(p[..., 0] < lowest, 0, np.nan), [(0, 1)])
    found = viaspace.compare({"failing": failing, "sound": measured(lambda p: 2 * p[..., 0], [(0, 1)])})
    assert "failed so often for 'failing'" in found.answer() and "probability" not in found.answer()
    assert found.table["failures"].tolist() == [0, failing.failures]


def test_a_knockout_that_cannot_be_simulated_leaves_the_others_ranked(fits, tmp_path):
    study = fits(0.05) | {"model": "species X; X = c; -> X; a / d; a = 1.2; c = 0; d = 1"}
    found = viaspace.compare(study, optional=["d"], out=tmp_path / "run")
    assert found.table["name"].tolist() == ["full model", "without d"]
    assert "failed so often for 'without d'" in found.answer()
