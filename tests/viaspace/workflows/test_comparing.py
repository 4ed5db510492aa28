import numpy as np
import pytest
from scipy.stats import norm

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
