"""What the estimators share: scikit-learn's conventions, for X and Y of any order."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from viaspace.metamodelling import r_squared

_ARRAY: dict[str, Any] = {"allow_nd": True, "dtype": [np.float64, np.float32]}


class MultiwayRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """The first mode of X and Y is the runs, and the second their variables."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to runs whose values are all finite."""
        self._fit(*self._training_data(X, y))
        return self

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R² = 1 − SSE/SST for each variable of y over all its further modes, averaged over variables."""
        true = np.asarray(y, float)
        if true.ndim <= 2:
            return super().score(X, true, sample_weight)
        return float(np.nanmean(r_squared(true, self.predict(X), sample_weight)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        raise NotImplementedError

    def _training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        inputs = validate_data(self, X, ensure_min_samples=2, **_ARRAY)
        outputs = check_array(y, ensure_2d=False, input_name="y", **_ARRAY)
        check_consistent_length(inputs, outputs)
        if not inputs.size or not outputs.size:
            raise ValueError(f"X has shape {inputs.shape} and y {outputs.shape}. No mode may be empty.")
        self.x_shape_, self.y_shape_ = inputs.shape[1:], outputs.shape[1:]
        return inputs, outputs[:, None] if outputs.ndim == 1 else outputs

    def _new_inputs(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        inputs = validate_data(self, X, reset=False, **_ARRAY)
        if inputs.shape[1:] != self.x_shape_:
            raise ValueError(
                f"A run in X has shape {inputs.shape[1:]}, but in training it had {self.x_shape_}."
            )
        return inputs

    def _shaped(self, predicted: np.ndarray) -> np.ndarray:
        return predicted.reshape(len(predicted), *self.y_shape_)

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))

    def _require_counts(self, *names: str, optional: bool = False) -> None:
        for name in names:
            value = getattr(self, name)
            if not (optional and value is None) and not (isinstance(value, Integral) and int(value) >= 1):
                raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")

    def _require_choice(self, name: str, *choices: str) -> None:
        if getattr(self, name) not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}.")
