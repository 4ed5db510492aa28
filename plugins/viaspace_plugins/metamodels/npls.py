"""N-way partial least squares as a scikit-learn estimator."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from viaspace_plugins.metamodels.estimator import MultiwayRegressor
from viaspace_plugins.metamodels.factors import Scaling, fit_factors


class NPLS(TransformerMixin, MultiwayRegressor, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Multilinear PLS regression for X and Y of any order. X is neither centred in place nor copied.

    Parameters
    ----------
    n_components
        The number of factors.
    scale
        Whether to divide each variable (the second mode) of X and Y by its standard deviation.
    tol
        The change in a factor's weights at which their iteration stops. It warns if that is not reached.

    Attributes
    ----------
    n_components_
        The factors fitted: fewer than asked, with a warning, if the data hold no more.
    x_weights_, y_weights_
        The loadings, one array of entries × factors for each mode after the first.
    coef_, intercept_
        The regression in the data's own units. `coef_` has the modes of Y, then those of X.
    """

    def __init__(self, n_components: int = 2, *, scale: bool = False, tol: float = 1e-10) -> None:
        self.n_components = n_components
        self.scale = scale
        self.tol = tol

    def predict(self, X: ArrayLike) -> np.ndarray:
        inputs = self._new_inputs(X)
        return self._shaped(self.factors_.predict(inputs))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The X-scores, runs × factors."""
        inputs = self._new_inputs(X)
        return self.factors_.x_scores(inputs)

    @property
    def x_weights_(self) -> list[np.ndarray]:
        return [mode.T for mode in self.factors_.x_weights]

    @property
    def y_weights_(self) -> list[np.ndarray]:
        return [mode.T for mode in self.factors_.y_weights]

    @property
    def coef_(self) -> np.ndarray:
        return self.factors_.coefficients().reshape(*self.y_shape_, *self.x_shape_)

    @property
    def intercept_(self) -> np.ndarray:
        return self.factors_.predict(np.zeros((1, *self.x_shape_))).reshape(self.y_shape_)

    def _fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        self._require_counts("n_components")
        scaling = Scaling.of(X, Y, self.scale)
        count = min(self.n_components, len(X) - 1)
        self.factors_ = fit_factors(X, Y, scaling, count, self.tol)
        self.n_components_ = len(self.factors_)
        if self.n_components_ < self.n_components:
            warnings.warn(
                f"These {len(X)} runs hold only {self.n_components_} of the {self.n_components} factors "
                "asked for. Lower n_components, or give more runs.",
                stacklevel=3,
            )
