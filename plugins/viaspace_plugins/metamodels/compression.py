"""Runs × variables × times, bent towards a logarithm and compressed to a few scores."""

from dataclasses import dataclass, replace

import numpy as np

from viaspace_plugins.metamodels.arrays import Moments, reciprocal, row_slices

SAMPLED_RUNS = 512  # enough to learn the time basis and the scales
MOST_TIME_SCORES = 40
MOST_EXACT_FEATURES = 1500


@dataclass(frozen=True)
class Bend:
    """(x + shift)^power for each variable, or its logarithm for power 0. A signed variable stays straight."""

    power: float
    bent: np.ndarray
    shift: np.ndarray
    floor: np.ndarray

    @classmethod
    def fit(cls, low: np.ndarray, high: np.ndarray, size: np.ndarray, power: float, offset: float) -> "Bend":
        """The shift is `offset` times the variable's mean `size`, past any noise that dips below 0."""
        bent = (high > 0) & (size > 0) & (low > -0.1 * high) & (power != 1)
        floor = (offset * size)[bent, None]
        return cls(power, bent, floor - np.minimum(low, 0)[bent, None], floor)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        part = self._part(values) + self.shift
        np.maximum(part, self.floor, out=part)
        for step in self._steps(np.log, np.sqrt):
            step(part, out=part)
        return self._merged(values, part)

    def undo(self, values: np.ndarray) -> np.ndarray:
        part = np.minimum(self._part(values), 700) if self.power == 0 else np.maximum(self._part(values), 0)
        for step in self._steps(np.exp, np.square):
            step(part, out=part)
        part -= self.shift
        return self._merged(values, part)

    def _steps(self, logarithmic: np.ufunc, halving: np.ufunc) -> list[np.ufunc]:
        """Powers are 1/2, 1/4 and so on, as square roots and squares are far quicker than other powers."""
        return [logarithmic] if self.power == 0 else [halving] * round(-np.log2(self.power))

    def _part(self, values: np.ndarray) -> np.ndarray:
        return values if self.bent.all() else values[:, self.bent]

    def _merged(self, values: np.ndarray, part: np.ndarray) -> np.ndarray:
        if self.bent.all():
            return part
        merged = values.astype(float)
        merged[:, self.bent] = part
        return merged


@dataclass(frozen=True)
class Compression:
    """Bend, standardise, project each curve on a shared time basis, then take principal components."""

    bend: Bend
    mean: np.ndarray
    spread: np.ndarray
    time_basis: np.ndarray
    centre: np.ndarray
    components: np.ndarray
    """Scores × (variables · time scores)."""
    deviations: np.ndarray
    """The standard deviation of each score."""

    @classmethod
    def fit(cls, curves: np.ndarray, bend: Bend, most: int) -> tuple["Compression", np.ndarray]:
        """The compression to at most `most` scores, and the scores of these runs."""
        sample = bend(curves[_sampled(len(curves))])
        moments = Moments.of(sample)
        mean = moments.mean.reshape(curves.shape[1:])
        spread = np.sqrt(np.mean(moments.spread.reshape(mean.shape) ** 2, axis=1, keepdims=True))
        standardised = ((sample - mean) * reciprocal(spread)).reshape(-1, curves.shape[2])
        time_basis = _principal_axes(standardised, MOST_TIME_SCORES)[0].T
        empty = np.empty(0)
        partial = cls(bend, mean, spread, time_basis, empty, empty, empty)
        features = partial._features(curves)
        centre = features.mean(axis=0)
        features -= centre
        components, deviations = _principal_axes(features, most)
        fitted = replace(partial, centre=centre, components=components, deviations=deviations)
        return fitted, features @ components.T

    def first(self, count: int) -> "Compression":
        return replace(self, components=self.components[:count], deviations=self.deviations[:count])

    def thinned(self, times: int) -> "Compression":
        """The same, decoding only every few times."""
        step = thinning(len(self.time_basis), times)
        return replace(self, mean=self.mean[:, ::step], time_basis=self.time_basis[::step])

    def encode(self, curves: np.ndarray) -> np.ndarray:
        return (self._features(curves) - self.centre) @ self.components.T

    def decode(self, scores: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The curves, with each variable kept between `low` and `high`."""
        features = (scores @ self.components + self.centre).reshape(len(scores), len(self.mean), -1)
        features *= self.spread
        curves = np.empty((len(scores), *self.mean.shape))
        for rows in row_slices(len(scores), self.mean.size, 1 << 15):
            bent = _times(features[rows], self.time_basis.T)
            bent += self.mean
            np.clip(self.bend.undo(bent), low[:, None], high[:, None], out=curves[rows])
        return curves

    def cell_deviations(self, variances: np.ndarray) -> np.ndarray:
        """The standard deviations of the bent curves that independent errors in the scores give."""
        shapes = _times(self.components.reshape(len(self.components), len(self.mean), -1), self.time_basis.T)
        squares = np.square(shapes * self.spread).reshape(len(shapes), -1)
        return np.sqrt(variances @ squares).reshape(len(variances), *self.mean.shape)

    def _features(self, curves: np.ndarray) -> np.ndarray:
        features = np.empty((*curves.shape[:2], self.time_basis.shape[1]))
        for rows in row_slices(len(curves), self.mean.size, 1 << 15):
            features[rows] = _times(self.bend(curves[rows]) - self.mean, self.time_basis)
        features *= reciprocal(self.spread)
        return features.reshape(len(curves), -1)


def thinning(length: int, wanted: int) -> int:
    return -(-length // wanted)


def _sampled(runs: int) -> np.ndarray:
    """Not every so many runs: in a factorial design those share their levels."""
    return np.random.default_rng(0).permutation(runs)[:SAMPLED_RUNS]


def _times(curves: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return (curves.reshape(-1, len(matrix)) @ matrix).reshape(*curves.shape[:2], -1)


def _principal_axes(centred: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `most` axes, at least one, and the deviation along each. Rounding error gives none."""
    if centred.shape[1] > MOST_EXACT_FEATURES:
        from sklearn.utils.extmath import randomized_svd

        _, singular, axes = randomized_svd(centred, min(most, len(centred)), n_iter=2, random_state=0)
        variances = singular**2
    else:
        variances, axes = np.linalg.eigh(centred.T @ centred)
        variances, axes = variances[::-1], axes.T[::-1]
    count = np.clip(np.sum(variances > 1e-12 * variances[0]), 1, most)
    return axes[:count].copy(), np.sqrt(np.maximum(variances[:count], 0) / len(centred))
