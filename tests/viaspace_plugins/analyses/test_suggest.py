import numpy as np
import pytest
from scipy import integrate, stats

import viaspace
from viaspace_plugins.analyses.suggest.information import chosen

DRAWN = np.random.default_rng(0).normal(size=(1000, 4))


def choice(means, sigma, count, **options):
    return chosen(means, np.full(means.shape, sigma), count, np.random.default_rng(1), **options)


def test_a_second_choice_does_not_repeat_the_first():
    found = choice(DRAWN[:, [0, 0, 1]] * [4, 3.9, 2], 1.0, 3)
    assert found.candidates[1] == 2
    variances = [4**2, 2**2, 3.9**2 / (1 + 4**2)]
    assert found.gains == pytest.approx(np.log1p(variances) / 2, abs=0.12)


def test_choices_stay_apart_when_the_sample_is_used_up():
    found = choice(DRAWN[:, [0, 0, 1, 1, 2, 2, 3, 3]], 0.01, 4)
    assert sorted(each // 2 for each in found.candidates) == [0, 1, 2, 3]


def test_the_best_of_many_candidates_is_found():
    sizes = np.where(np.arange(900) == 417, 1.0, 0.5)
    assert choice(DRAWN[:, np.arange(900) % 4] * sizes, 0.3, 1).candidates == [417]


def test_groups_are_told_apart_by_what_differs_between_them():
    groups = np.arange(1000) % 2
    means = np.column_stack([1000 * DRAWN[:, 0], 2.0 * groups, 1000 * DRAWN[:, 1]])
    found = choice(means, 1.0, 2, groups=groups)
    expected = integrate.quad(lambda y: stats.norm.pdf(y) * np.log(2 / (1 + np.exp(2 * y - 2))), -8, 8)[0]
    assert found.candidates[0] == 1
    assert found.gains == pytest.approx([expected, 0], abs=0.04)
    assert found.alone[[0, 2]] == pytest.approx(0, abs=0.03)


@pytest.fixture(scope="module")
def region(inline):
    """The cost confines k, and B stands still unless it is induced."""
    study = {
        "model": "A -> ; k*A; -> B; inducer*j; A = 1; B = 0; k = 1; j = 1; inducer = 0",
        "parameters": {"k": [0.1, 10], "j": [0.1, 10]},
        "cost": {"use": "time-course", "until": 2},
        "explore": {"rel_error": 0.2},
    }
    return viaspace.run(study)


def test_a_new_condition_shows_what_the_study_leaves_open(region):
    found = viaspace.suggest(region, 2, conditions={"induced": {"inducer": 1}}, points=300)
    assert found.experiments.loc[0, ["observable", "condition"]].tolist() == ["B", "induced"]
    unchanged = found.candidates.query("observable == 'B' and condition != 'induced'")
    assert unchanged["information"].max() < 1e-3
    assert set(found.summary()["experiments"][0]) >= {"observable", "condition", "time", "information"}
    assert found.figure().axes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"experiments": "mutant"}, "no condition 'mutant'"),
        ({"conditions": {"new": {"inducr": 1}}}, "Did you mean 'inducer'"),
        ({"variables": "Z"}, "'Z'"),
        ({"prediction": "B"}, "same at every point"),
        ({"prediction": "A", "prediction_condition": "other"}, "no condition 'other'"),
        ({"times": [-1]}, "greater than or equal to 0"),
    ],
)
def test_mistakes_are_named(region, options, message):
    with pytest.raises(viaspace.UserError, match=message):
        viaspace.suggest(region, points=50, **options)
