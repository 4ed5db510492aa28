"""The default metamodel: local ridge regressions on compressed trajectories, tuned by cross-validation."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from viaspace.metamodelling import r_squared
from viaspace_plugins.metamodels.arrays import flat, reciprocal
from viaspace_plugins.metamodels.compression import Bend, Compression, thinning
from viaspace_plugins.metamodels.estimator import MultiwayRegressor
from viaspace_plugins.metamodels.kernels import KernelModels, active_directions
from viaspace_plugins.metamodels.local_models import LocalModels, Partition
from viaspace_plugins.metamodels.predictors import (
    MOST_QUADRATIC_INPUTS,
    ClassicalPredictor,
    Inputs,
    InversePredictor,
    Predictor,
    as_curves,
)
from viaspace_plugins.metamodels.tuning import Ladders, Settings, climb, merit

# The power and offset of each transform, from the straightest on.
TRANSFORMS = {
    "none": (1.0, 0.0),
    "square root": (0.5, 1e-4),
    "fourth root": (0.25, 1e-4),
    "log, offset 0.1": (0.0, 0.1),
    "log, offset 0.01": (0.0, 1e-2),
    "log, offset 0.0001": (0.0, 1e-4),
}
PENALTIES = tuple(10.0**exponent for exponent in range(-9, 5))
MOST_LOCAL_MODELS = 512
KERNEL_ROUNDS = 2
RARE = 256  # of so many runs, one may be a runaway


class LocalRidge(Predictor, MultiwayRegressor):
    """What both directions share.

    Parameters
    ----------
    settings
        Values to use for any of `settings_`; the rest are chosen by leave-one-out cross-validation.
    n_partitions
        How many sets of local models are averaged.

    Attributes
    ----------
    settings_
        The transform, the ridge penalty, the number of local models in a partition, and so on.
    cv_r2_
        The mean leave-one-out R² of the final model.
    trials_
        Every setting tried, with its R² from a single partition.
    """

    least_gain: ClassVar[float]

    def __init__(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        n_partitions: int = 3,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.settings = settings
        self.n_partitions = n_partitions
        self.random_state = random_state

    @property
    def r2_by_count_(self) -> list[tuple[int, float]]:
        """The best R² for each number of local models that was tried."""
        counts = {trial["local_models"] for trial in self.trials_}
        return [(n, max(trial["r2"] for trial in self.trials_ if trial["local_models"] == n)) for n in counts]

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The prediction and, if asked, a rough standard deviation that grows away from the training runs."""
        return super().predict(self._new_inputs(X), return_std)

    def _tune(self, ladders: Ladders, fit: Callable[[Settings, int], np.ndarray]) -> None:
        """`fit` sets the fitted attributes for some settings and partitions, and gives each variable's R²."""
        self._require_counts("n_partitions")
        for name, value in (self.settings or {}).items():
            if name not in ladders or (name == "transform" and value not in TRANSFORMS):
                raise ValueError(
                    f"There is no setting {name} = {value!r}. The settings are {', '.join(ladders)}, "
                    f"and the transforms {'; '.join(TRANSFORMS)}."
                )
            ladders[name] = ([value], value)
        self.trials_: list[Settings] = []

        def mean(r2: np.ndarray) -> float:
            return float(np.ma.masked_invalid(r2).mean(keepdims=True).filled(np.nan)[0])

        def trial(settings: Settings) -> float:
            r2 = fit(settings, 1)
            self.trials_.append(settings | {"r2": mean(r2)})
            return merit(r2)

        self.settings_ = climb(ladders, trial, self.least_gain)
        if all(each["local_models"] > 1 for each in self.trials_):
            trial(self.settings_ | {"local_models": 1})  # the global model, to compare with
        partitions = self.n_partitions if self.settings_["local_models"] > 1 else 1
        self.cv_r2_ = mean(fit(self.settings_, partitions))

    def _fit_models(
        self, terms: np.ndarray, places: np.ndarray, targets: np.ndarray, settings: Settings, partitions: int
    ) -> np.ndarray:
        rng = np.random.default_rng(self._seed)
        regions = [Partition.fit(places, settings["local_models"], rng) for _ in range(partitions)]
        self.models_, left_out = LocalModels.fit(terms, places, targets, regions, settings["penalty"])
        return left_out

    def _compressor(self, curves: np.ndarray, most: int) -> Callable[[str], tuple[Compression, np.ndarray]]:
        self._seed = int(self._generator().integers(2**31))
        low, high = curves.min(axis=(0, 2)), curves.max(axis=(0, 2))
        size = np.abs(curves.mean(axis=(0, 2)))
        return cache(lambda name: Compression.fit(curves, Bend.fit(low, high, size, *TRANSFORMS[name]), most))

    @staticmethod
    def _count_ladder(runs: int, runs_per_model: float) -> tuple[Sequence[int], int]:
        counts = [2**power for power in range(MOST_LOCAL_MODELS.bit_length()) if 2**power <= max(1, runs / 6)]
        return counts, min(counts, key=lambda count: abs(np.log(count * runs_per_model / runs)))


class InverseLocalRidge(LocalRidge, InversePredictor):
    """Trajectories → parameters: models that are quadratic in the leading scores. See `LocalRidge`."""

    # In a fractional factorial, strong parameters give weak ones away, and cross-validation rewards a
    # model that learns this. Such gains are small.
    least_gain = 0.003

    def _fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        sizes = (8, 16, 32, 64, 128, 192, 256)
        compressed = self._compressor(as_curves(X), int((self.settings or {}).get("scores", sizes[-1])))
        targets = flat(Y).astype(float)
        self.low_, self.high_, self.mean_ = targets.min(axis=0), targets.max(axis=0), targets.mean(axis=0)

        def fit(settings: Settings, partitions: int) -> np.ndarray:
            compression, scores = compressed(settings["transform"])
            self.compression_ = compression.first(settings["scores"])
            terms, places = self._terms(scores[:, : settings["scores"]], settings)
            left_out = self._fit_models(terms, places, targets - self.mean_, settings, partitions)
            # A parameter that leaves no trace falls back to its mean, and so has no say in the penalty.
            left_out = np.clip(left_out, self.low_ - self.mean_, self.high_ - self.mean_)
            slope = (left_out * (targets - self.mean_)).sum(axis=0) * reciprocal(
                np.square(left_out).sum(axis=0)
            )
            self.trust_ = np.clip(slope, 0, 1)
            return r_squared(Y, self.trust_ * left_out + self.mean_)

        available = len(compressed("log, offset 0.01")[0].deviations)
        useful = sizes[: np.searchsorted(sizes, available) + 1]
        ladders: Ladders = {
            "penalty": (PENALTIES, 0.1),
            "transform": (list(TRANSFORMS), "log, offset 0.01"),
            "scores": (useful, useful[:6][-1]),
            "curved_scores": ((0, 6, 12), 12),
            "local_models": self._count_ladder(len(X), 2 * (min(available, 192) + 78)),
        }
        self._tune(ladders, fit)


class ClassicalLocalRidge(LocalRidge, ClassicalPredictor):
    """Parameters → trajectories: polynomial or kernel models of their scores. See `LocalRidge`."""

    least_gain = 0.001

    def _fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        sizes = (32, 64, 96, 128)
        curves, parameters = as_curves(Y), flat(X).astype(float)
        if (is_runaway := _runaways(curves)).any():
            curves, parameters = curves[~is_runaway], parameters[~is_runaway]
        compressed = self._compressor(curves, int((self.settings or {}).get("scores", sizes[-1])))
        low, high = curves.min(axis=(0, 2)).astype(float), curves.max(axis=(0, 2)).astype(float)
        margin = (high - low) / 4
        self.low_, self.high_ = np.where(low >= 0, np.maximum(low - margin, 0), low - margin), high + margin
        checked = np.ascontiguousarray(curves[:, :, :: thinning(curves.shape[2], 20)])

        def r2_of(scores: np.ndarray) -> np.ndarray:
            decoded = self.compression_.thinned(20).decode(scores, self.low_, self.high_)
            # A variable that is all but zero at these times could otherwise choose the settings alone.
            return r_squared(checked, decoded).clip(-1)

        def fit(settings: Settings, partitions: int) -> np.ndarray:
            compression, scores = compressed(settings["transform"])
            self.compression_, scores = compression.first(settings["scores"]), scores[:, : settings["scores"]]
            self.inputs_ = Inputs.fit(parameters, scores[:, :16], settings["stretch"], settings["emphasis"])
            left_out = self._fit_models(*self._terms(self.inputs_(parameters)), scores, settings, partitions)
            self._r2 = r2_of(left_out)
            return self._r2

        inputs = min(parameters.shape[1], MOST_QUADRATIC_INPUTS)
        ladders: Ladders = {
            "stretch": ((0.0, 2.0, 6.0, 12.0), 6.0),
            "transform": (list(TRANSFORMS), "square root"),
            "penalty": (PENALTIES, 1e-3),
            "local_models": self._count_ladder(len(X), (inputs + 1) * (inputs + 2) / 2),
            "emphasis": ((0.0, 0.25, 0.5, 0.75, 1.0), 0.75),
            "scores": (sizes, 96),
        }
        self._tune(ladders, fit)
        scores = compressed(self.settings_["transform"])[1][:, : self.settings_["scores"]]
        self._try_kernels(self.inputs_(parameters), scores, r2_of)

    def _try_kernels(
        self, places: np.ndarray, scores: np.ndarray, r2_of: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        """Kernel models take over while they validate better, each in the directions of the one before."""
        self.kernels_, rng = None, np.random.default_rng(self._seed)
        for _ in range(KERNEL_ROUNDS):
            kernels, left_out = KernelModels.fit(places, scores, active_directions(self._scores, places), rng)
            r2 = r2_of(left_out)
            if not merit(r2) > merit(self._r2) + self.least_gain:
                break
            self.kernels_, self._r2, self.cv_r2_ = kernels, r2, float(np.nanmean(r2))
        self.settings_ = self.settings_ | {"kernel": self.kernels_ is not None}


def _runaways(curves: np.ndarray) -> np.ndarray:
    """The few runs that each outweigh all the ordinary ones, in some variable. They would spoil every fit."""
    middles = np.median(curves[:: thinning(len(curves), 64)], axis=0)
    squares = np.array([np.square(curves[:, i] - each).sum(axis=1) for i, each in enumerate(middles)])
    ordinary = np.sort(squares)[:, : len(curves) - len(curves) // RARE].sum(axis=1, keepdims=True)
    return ((squares > ordinary) & (ordinary > 0)).any(axis=0)
