import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cross_decomposition import PLSRegression
from tensorly.regression import CP_PLSR

from viaspace_plugins.metamodels import NPLS
from viaspace_plugins.metamodels.factors import Scaling, cross_validate, fit_factors, worthwhile_count


def problem(seed, x_shape, y_shape, runs=60):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(runs, *x_shape)) * rng.uniform(0.5, 2, x_shape) + 3
    Y = X.reshape(runs, -1) @ rng.normal(size=(X[0].size, int(np.prod(y_shape))))
    return X, (Y + rng.normal(size=Y.shape)).reshape(runs, *y_shape)


@given(st.integers(0, 999), st.integers(1, 5), st.integers(1, 4), st.booleans())
def test_matrices_agree_with_scikit_learn(seed, factors, responses, scale):
    X, Y = problem(seed, (7,), (responses,))
    theirs = PLSRegression(factors, scale=scale, tol=1e-28, max_iter=100_000).fit(X, Y)
    ours = NPLS(factors, scale=scale).fit(X, Y)
    np.testing.assert_allclose(ours.predict(X + 1), theirs.predict(X + 1), atol=1e-8, rtol=0)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-8, rtol=0)


@pytest.mark.parametrize(("x_shape", "responses"), [((5, 8), 1), ((5, 8), 3)])
def test_tensors_agree_with_tensorly(x_shape, responses):
    X, Y = problem(1, x_shape, (responses,))
    theirs = CP_PLSR(4, tol=1e-13, n_iter_max=5000).fit(X, Y)
    np.testing.assert_allclose(NPLS(4).fit(X, Y).predict(X + 1), theirs.predict(X + 1), atol=1e-8, rtol=0)


def test_a_multilinear_response_is_recovered_with_its_loadings():
    rng = np.random.default_rng(0)
    X = np.linalg.qr(np.column_stack([np.ones(50), rng.normal(size=(50, 3))]))[0][:, 1:]
    weights = [np.abs(rng.normal(size=size)) for size in (3, 4, 6, 2)]
    Y = np.einsum("ni,i,j,k,l->njkl", X, *weights)
    model = NPLS(1).fit(X, Y)
    np.testing.assert_allclose(model.predict(X), Y, atol=1e-10)
    for found, true in zip(model.x_weights_ + model.y_weights_, weights, strict=True):
        np.testing.assert_allclose(found[:, 0], true / np.linalg.norm(true), atol=1e-10)


def test_neither_the_order_of_responses_nor_constants_nor_a_large_mean_matter():
    X, Y = problem(2, (4, 6), (3,))
    expected = NPLS(3, scale=True).fit(X, Y).predict(X)
    padded = np.concatenate([X + 1e5, np.full((60, 1, 6), 0.1)], axis=1)
    responses = np.column_stack([np.full(60, 0.7), Y[:, ::-1]])
    predicted = NPLS(3, scale=True).fit(padded, responses).predict(padded)
    np.testing.assert_allclose(predicted[:, :0:-1], expected, atol=1e-6)
    np.testing.assert_array_equal(predicted[:, 0], 0.7)


def test_fewer_runs_than_factors_fit_exactly_and_say_so():
    X, Y = problem(3, (4, 6), (), runs=5)
    with pytest.warns(UserWarning, match="only 4 of the 19 factors"):
        model = NPLS(19).fit(X, Y)
    np.testing.assert_allclose(model.predict(X), Y, atol=1e-8)


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, np.float32])
def test_x_is_not_copied(layout):
    X, Y = problem(4, (10, 100), (2,), runs=6000)
    X = layout(X)
    X.flags.writeable = False
    tracemalloc.start()
    NPLS(3, scale=True).fit(X, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_all_folds_at_once_equal_one_fit_for_each():
    X, Y = problem(5, (4,), (3, 5))
    scaling = Scaling.of(X, Y, standardise=False)
    folds = np.random.default_rng(0).permutation(60) % 5
    errors = np.zeros(4)
    for fold in range(5):
        kept, rest = folds != fold, folds == fold
        errors[0] += np.square(Y[rest] - Y[kept].mean(axis=0)).sum()
        for count in (1, 2, 3):
            predicted = fit_factors(X[kept], Y[kept], scaling, count).predict(X[rest])
            errors[count] += np.square(Y[rest].reshape(12, -1) - predicted).sum()
    explained = cross_validate(X, Y, scaling, 3, 5, np.random.default_rng(0))
    np.testing.assert_allclose(explained, 1 - errors / errors[0], atol=1e-4)


def test_the_one_percent_rule():
    assert worthwhile_count(np.array([0, 0.5, 0.502, 0.8, 0.803, 0.805]), 0.01) == 3
    assert worthwhile_count(np.array([0, -0.1, -0.2]), 0.01) == 1
