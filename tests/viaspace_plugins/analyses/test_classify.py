import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu, wilcoxon

import viaspace
from viaspace_plugins.analyses import ranks
from viaspace_plugins.analyses.classify.stand_ins import survives


def test_shares_match_their_areas(measured):
    """Where x + y > 1 in [0, 2] × [0, 3], either is essential if the other is below 1."""
    result = measured(lambda p: 2 - p[..., 0] - p[..., 1], {"x": (0, 2), "y": (0, 3)}, rel_error=0.008)
    found = viaspace.classify(result, {"first": "x", "second": ["y"]}, points=1000)
    areas = {"first": 1, "second": 2, "first + second": 0.5, "none (redundant)": 2}
    for row in found.shares.itertuples():
        share = areas.pop(row.essential) / 5.5
        assert row.error == pytest.approx(np.sqrt(share * (1 - share) / 1000), rel=0.15)
        assert abs(row.share - share) < 3.5 * row.error
    assert not areas
    np.testing.assert_array_equal(found.essential, found.points[:, ::-1] <= 1)

    x = {name: found.points[found.labels == n, 0] for n, name in enumerate(found.classes)}
    row = found.distributions.query("parameter == 'x' and essential == 'second'")
    assert row["p"].item() == wilcoxon(x["second"] - 1).pvalue
    pair = found.differences.iloc[0]
    assert pair["p"] == mannwhitneyu(x[pair["first"]], x[pair["second"]]).pvalue


@given(st.floats(0.02, 0.98), st.floats(-3, 3))
def test_a_stand_in_finds_a_narrow_window_within_reach(position, decades):
    highest = 1 + 10**decades
    target = highest**position
    viable, _, raised = survives(
        lambda rows: np.abs(np.log(rows[:, 0] / target)) / 0.03,
        np.ones((2, 1)),
        1.0,
        0,
        np.array([highest, 1.0]),
    )
    assert viable.tolist() == [True, np.log(target) < 0.03]
    assert viable[1] or abs(np.log(raised[0] / target)) < 0.03


def test_parts_of_a_model_may_be_reactions_or_fixed_values(sources):
    result = viaspace.run(sources, settings={"fixed.c": 0.25})
    parts = {"A": "first", "B": "b", "C": "c", "B or more A": {"remove": "b", "stand_in": "a", "reach": 0.5}}
    found = viaspace.classify(result, parts, points=100)
    a, b = found.points.T
    expected = np.column_stack([b + 0.25, a + 0.25, a + b, a + b / 2 + 0.25]) < 1
    np.testing.assert_array_equal(found.essential, expected)
    for part, message in [("frist", "Did you mean 'first'"), ({"remove": "a", "stand_in": "a"}, "stands in")]:
        with pytest.raises(viaspace.UserError, match=message):
            viaspace.classify(result, {"part": part})
    with pytest.raises(viaspace.UserError, match="declares no parts"):
        viaspace.classify(result)


def test_the_error_of_a_share_knows_of_heavy_draws():
    """A tenth of [0, 1] is reached by draws twenty times as heavy as the rest."""
    rng, shares, errors = np.random.default_rng(0), [], []
    for _ in range(200):
        rare = rng.random(2000) < 0.1 / (0.1 + 0.9 * 20)
        draws = np.where(rare, 0.1 * rng.random(2000), 0.1 + 0.9 * rng.random(2000))[:, None]
        weights = np.where(rare, 20.0, 1.0)
        sample = rng.choice(draws, 300, p=weights / weights.sum())
        labels = (sample[:, 0] < 0.1).astype(int)
        shares.append(labels.mean())
        errors.append(ranks.share_errors(sample, labels, draws, weights)[-1])
    assert np.std(shares) > 1.5 * np.sqrt(0.1 * 0.9 / 300)
    assert np.mean(errors) == pytest.approx(np.std(shares), rel=0.2)


def test_holm():
    np.testing.assert_allclose(ranks.holm(np.array([0.04, 0.01, 0.03, 0.6])), [0.09, 0.04, 0.09, 0.6])


def test_the_oscillators_arms_need_one_loop_each(shared):
    """Where one loop is very weak, the other is the essential one (Zamora-Sillero et al. 2011)."""
    from dataclasses import replace

    import pandas as pd

    viable = pd.read_csv(shared / "data/oscillator/viable.csv").drop(columns="period")
    points = pd.concat([viable.query("k12 < -3").head(5), viable.query("k11 < -3").head(15)])
    study = viaspace.load_study("two-loop-oscillator")
    blank = viaspace.explore(lambda point: 0.0, [(0, 1)], 1, sampler="uniform", estimator="uniform")
    sample = {"points": points, "weighted_points": points.to_numpy(), "weights": np.ones(20)}
    found = viaspace.classify(replace(blank, study=study, box=study.box, task=None, **sample), points=20)
    assert np.array(found.classes)[found.labels].tolist() == ["positive loop"] * 5 + ["negative loop"] * 15


@pytest.mark.parametrize("part", ["x", {"remove": "x", "stand_in": "y", "reach": 1e-6}])
def test_a_failed_simulation_makes_no_part_essential(measured, part):
    """Without x the cost fails where y > 0.5, and is too high where y < 0.25."""

    def cost(points):
        x, y = points.T
        return np.select([x > 0, y > 0.5, y < 0.25], [0, np.nan, 2], 0)

    found = viaspace.classify(measured(cost, {"x": (0.5, 1), "y": (0, 1)}), {"loop": part}, points=200)
    y = found.points[:, 1]
    expected = np.select([y > 0.5, y < 0.25], ["unknown (failed without loop)", "loop"], "none (redundant)")
    assert np.array(found.classes)[found.labels].tolist() == expected.tolist()
    np.testing.assert_array_equal(found.essential[:, 0], y < 0.25)
    assert f"failed at {(y > 0.5).sum()} of 200 points" in found.answer()
