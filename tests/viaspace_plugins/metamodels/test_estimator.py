import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from viaspace import UserError
from viaspace_plugins.metamodels import (
    NPLS,
    ClassicalLocalRidge,
    InverseLocalRidge,
    NWayHCPLSR,
    PolynomialHCPLSR,
)
from viaspace_plugins.metamodels.storage import from_arrays, to_arrays

pytestmark = pytest.mark.filterwarnings("ignore:These .* runs hold only", "ignore:Skipping check")
every = pytest.mark.parametrize(
    "estimator",
    [NPLS(6), NWayHCPLSR(), PolynomialHCPLSR(), InverseLocalRidge(), ClassicalLocalRidge()],
    ids=repr,
)


def linear(runs=120):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 2, (runs, 2, 2))
    return X, (X[:, 0, 0] - X[:, 1, 1])[:, None, None] * np.outer([1, 2, 3], [1, -1])


@pytest.mark.filterwarnings("ignore:Only 1 of the 2 clusters")  # some checks fit very few runs
@every
def test_scikit_learns_checks(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (NPLS(), {"npls__n_components": [1, 4]}),
        (NWayHCPLSR(1), {"nwayhcplsr__n_components": [1, 4]}),
        (InverseLocalRidge(), {"inverselocalridge__settings": [{"penalty": 1e4}, {"penalty": 1e-4}]}),
        (ClassicalLocalRidge(), {"classicallocalridge__settings": [{"penalty": 1e4}, {"penalty": 1e-4}]}),
    ],
)
def test_a_grid_search_over_a_pipeline_of_three_way_arrays(estimator, grid):
    X, Y = linear()
    search = GridSearchCV(make_pipeline(FunctionTransformer(np.log), estimator), grid, cv=2).fit(np.exp(X), Y)
    assert search.best_index_ == 1
    assert search.best_score_ > 0.99


@every
def test_constant_variables_and_parameters(estimator):
    X, Y = linear()
    X = np.concatenate([X, np.full((120, 1, 2), 0.3)], axis=1)
    Y[:, 1] = 0.7
    model = clone(estimator).fit(X, Y)
    np.testing.assert_allclose(model.predict(X)[:, 1], 0.7)
    assert model.score(X, Y) > 0.97
    np.testing.assert_allclose(
        clone(estimator).fit(X[:, 2:], Y).predict(X[:3, 2:])[0], Y.mean(axis=0), atol=0.15
    )
    np.testing.assert_allclose(clone(estimator).fit(X, Y[:, 1]).predict(X), 0.7)


@every
def test_a_missing_value_or_another_shape_is_refused(estimator):
    X, Y = linear(30)
    with pytest.raises(ValueError, match=r"shape \(2, 1\), but in training it had \(2, 2\)"):
        clone(estimator).fit(X, Y).predict(X[:, :, :1])
    Y[3, 1, 1] = np.nan
    with pytest.raises(ValueError, match="y contains NaN"):
        clone(estimator).fit(X, Y)


@every
def test_stored_arrays_predict_the_same(estimator):
    X, Y = linear(60)
    model = clone(estimator).fit(X, np.abs(Y))
    arrays = to_arrays(model)
    assert not any(array.dtype.hasobject for array in arrays.values())
    np.testing.assert_array_equal(from_arrays(arrays).predict(X), model.predict(X))


def test_stored_arrays_cannot_name_another_class():
    with pytest.raises(UserError, match="cannot be read"):
        from_arrays({"outline": np.array('["Popen", {}]')})
