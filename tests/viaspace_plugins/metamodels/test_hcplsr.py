import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

from viaspace_plugins.metamodels import NPLS, NWayHCPLSR, PolynomialHCPLSR
from viaspace_plugins.metamodels.clusters import LEFT_OUT, Discriminant, cluster, fuzzy_c_means

SHAPES = np.random.default_rng(0).normal(size=(2, 2, 3, 8))


def two_regimes(seed, runs=300):
    """The first parameter switches between two linear maps from the other two."""
    rng = np.random.default_rng(seed)
    regime = rng.integers(2, size=runs)
    others = rng.uniform(-1, 1, (runs, 2))
    curves = np.einsum("np,npvt->nvt", others, SHAPES[regime]) + 6.0 * regime[:, None, None]
    return np.column_stack([regime + rng.uniform(0, 0.2, runs), others]), curves, regime


@pytest.mark.parametrize("options", [{}, {"classifier": "lda"}, {"prediction": "weighted"}, {"unfold": True}])
def test_both_directions_find_two_regimes(options):
    (points, curves, regime), (new_points, new_curves, _) = two_regimes(1), two_regimes(2)
    inverse = NWayHCPLSR(2, **options).fit(curves, points)
    classical = NWayHCPLSR(n_components=20, **options).fit(points, curves, clusters_of=inverse)
    assert inverse.score(new_curves, new_points) > 0.97
    assert classical.score(new_points, new_curves) > 0.99
    assert NPLS(20).fit(points, curves).score(new_points, new_curves) < 0.97
    np.testing.assert_array_equal(classical.labels_, inverse.labels_)
    assert all(len(set(regime[inverse.labels_ == label])) == 1 for label in range(inverse.n_clusters_))


def test_it_chooses_one_cluster_for_a_line_and_more_for_a_fold():
    X = np.random.default_rng(0).uniform(0, 1, (400, 1))
    assert NWayHCPLSR().fit(X, 2 * X).n_clusters_ == 1
    folded = NWayHCPLSR().fit(X, np.abs(X - 0.5))
    assert folded.n_clusters_ == 2
    assert folded.score(X, np.abs(X - 0.5)) > 0.98


@pytest.mark.parametrize(
    ("kind", "theirs"),
    [
        ("qda", QuadraticDiscriminantAnalysis),
        ("lda", LinearDiscriminantAnalysis),
        ("naive-bayes", GaussianNB),
    ],
)
def test_the_classifiers_agree_with_scikit_learn(kind, theirs):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 6000, p=[0.5, 0.3, 0.2])
    scores = (
        np.einsum("ni,nij->nj", rng.normal(size=(6000, 2)), rng.normal(size=(3, 2, 2))[labels])
        + labels[:, None]
    )
    expected = theirs().fit(scores, labels).predict_proba(scores)
    # They may differ in dividing by n or n - 1.
    np.testing.assert_allclose(
        Discriminant.fit(scores, labels, kind).probabilities(scores), expected, atol=2e-3
    )


def test_fuzzy_memberships_are_a_fixed_point_of_bezdeks_equations():
    points = np.random.default_rng(0).normal(size=(90, 2)) + np.repeat([[0, 0], [5, 0], [0, 5]], 30, axis=0)
    memberships = fuzzy_c_means(points, 3, 2.0, np.random.default_rng(1))
    centres = np.array([np.average(points, axis=0, weights=column**2) for column in memberships.T])
    distances = np.linalg.norm(points[:, None] - centres, axis=2)
    expected = 1 / ((distances[:, :, None] / distances[:, None, :]) ** 2).sum(axis=2)
    np.testing.assert_allclose(memberships, expected, atol=1e-3)


def test_a_tiny_cluster_is_left_out_of_the_regional_models():
    scores = np.repeat([[0.0], [10], [60]], [40, 30, 4], axis=0) + np.random.default_rng(0).normal(
        size=(74, 1)
    )
    assert cluster(scores, 3, 2.0, np.random.default_rng(0)).tolist() == [0] * 40 + [1] * 30 + [LEFT_OUT] * 4
    with pytest.warns(UserWarning, match="Only 2 of the 3 clusters"):
        model = NWayHCPLSR(3).fit(scores, 2 * scores)
    np.testing.assert_allclose(model.predict(scores), 2 * scores, atol=1e-8)


def test_interactions_are_not_confused_with_main_effects():
    X = np.random.default_rng(0).exponential(size=(500, 3))  # skewed, so that x² looks like x
    z = (X - X.mean(axis=0)) / X.std(axis=0)
    y = 2 * z[:, 0] + 3 * z[:, 1] * z[:, 2] + z[:, 0] ** 2
    (main,), (second,) = PolynomialHCPLSR(1, 9).fit(X, y).effects()
    np.testing.assert_allclose(second, [[1, 0, 0], [0, 0, 3], [0, 3, 0]], atol=1e-6)
    np.testing.assert_allclose(main, np.linalg.lstsq(z, y - y.mean())[0], atol=1e-6)
