"""How a fitted local ridge model predicts. Nothing here imports scikit-learn, which would take most of the
time of a single prediction.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from viaspace_plugins.metamodels.arrays import Moments, flat, reciprocal, row_slices, second_order
from viaspace_plugins.metamodels.compression import Compression
from viaspace_plugins.metamodels.kernels import KernelModels
from viaspace_plugins.metamodels.local_models import LocalModels
from viaspace_plugins.metamodels.tuning import Settings

MOST_QUADRATIC_INPUTS, CUBIC_INPUTS = 12, 3  # the most influential ones


class Predictor:
    y_shape_: tuple[int, ...]
    settings_: Settings
    compression_: Compression
    models_: LocalModels
    low_: np.ndarray
    high_: np.ndarray

    def predict(self, X: np.ndarray, return_std: bool = False) -> Any:
        predicted, deviations = self._predict(X, return_std)
        shape = (len(X), *self.y_shape_)
        return (
            (predicted.reshape(shape), deviations.reshape(shape)) if return_std else predicted.reshape(shape)
        )

    def _predict(self, X: np.ndarray, with_deviations: bool) -> tuple[np.ndarray, Any]:
        raise NotImplementedError


class InversePredictor(Predictor):
    mean_: np.ndarray
    trust_: np.ndarray

    def _terms(self, scores: np.ndarray, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
        """Scores are whitened half-way: minor ones count, but the penalty bears on them more."""
        unit = np.sqrt(reciprocal(self.compression_.deviations))
        halfway = scores * unit
        curved = second_order((halfway * unit)[:, : settings["curved_scores"]])
        return np.column_stack([np.ones(len(scores)), halfway, 0.3 * curved]), halfway[:, :20]

    def _predict(self, X: np.ndarray, with_deviations: bool) -> tuple[np.ndarray, Any]:
        blend = self.models_.predict(*self._terms(self.compression_.encode(as_curves(X)), self.settings_))
        change = np.clip(blend.mean(), self.low_ - self.mean_, self.high_ - self.mean_)
        return self.mean_ + self.trust_ * change, np.sqrt(blend.variance())


@dataclass(frozen=True)
class Inputs:
    """Parameters with the low end of each range stretched, standardised and scaled by their influence."""

    low: np.ndarray
    span: np.ndarray
    stretch: float
    mean: np.ndarray
    unit: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, scores: np.ndarray, stretch: float, emphasis: float) -> "Inputs":
        low, span = X.min(axis=0), np.ptp(X, axis=0)
        stretched = cls(low, span, stretch, np.zeros(1), np.ones(1))(X)
        moments = Moments.of(stretched)
        standard = (stretched - moments.mean) * reciprocal(moments.spread)
        terms = np.hstack([standard, standard**2 - np.mean(standard**2, axis=0)])
        effects = np.linalg.lstsq(terms, scores, rcond=1e-8)[0]
        influence = np.sqrt(np.square(effects).sum(axis=1).reshape(2, -1).sum(axis=0))
        share = np.maximum(influence * reciprocal(influence.max(keepdims=True)), 0.01)
        return cls(low, span, stretch, moments.mean, share**emphasis * reciprocal(moments.spread))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        position = (X - self.low) * reciprocal(self.span)
        if self.stretch:  # it goes on as a straight line below the range
            position = np.log1p(self.stretch * np.maximum(position, 0)) / self.stretch + np.minimum(
                position, 0
            )
        return (position - self.mean) * self.unit


class ClassicalPredictor(Predictor):
    inputs_: Inputs
    kernels_: KernelModels | None = None

    def _scores(self, places: np.ndarray) -> np.ndarray:
        if self.kernels_ is not None:
            return self.kernels_.predict(places)
        return self.models_.predict(*self._terms(places)).mean()

    def _terms(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        influential = places[:, np.argsort(-self.inputs_.unit, kind="stable")[:MOST_QUADRATIC_INPUTS]]
        triples = list(combinations_with_replacement(range(min(places.shape[1], CUBIC_INPUTS)), 3))
        cubic = 0.3 * influential[:, triples].prod(axis=2)
        return np.column_stack([np.ones(len(places)), places, second_order(influential), cubic]), places

    def _predict(self, X: np.ndarray, with_deviations: bool) -> tuple[np.ndarray, Any]:
        places = self.inputs_(flat(X))
        curves = self.compression_.decode(self._scores(places), self.low_, self.high_)
        if not with_deviations:
            return curves, None
        blend = self.models_.predict(*self._terms(places))
        deviations, bend = self.compression_.cell_deviations(blend.variance()), self.compression_.bend
        for rows in row_slices(len(curves), curves[0].size):
            deviations[rows] = bend.undo(bend(curves[rows]) + deviations[rows]) - curves[rows]
        return curves, np.abs(deviations)


def as_curves(array: np.ndarray) -> np.ndarray:
    """Runs × variables × everything else."""
    return array.reshape(*array.shape[:2], -1)
