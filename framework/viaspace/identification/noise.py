"""Kinds of noise, from independent values to a smooth drift, as spectra in one basis.

The basis holds a slope and the modes of a cubic spline at a signal's own times. They are much like cosines,
so noise of every kind is about independent from mode to mode, and a drift does not leak into the fast ones.
"""

import numpy as np

from viaspace.identification.periods import logarithms

MEMORIES = (0.3, 0.6, 0.85, 1.0)
"""The autocorrelations from one step to the next. The last is a random walk's."""
STRENGTHS = 9  # of each memory, of a smooth drift and of a smoother one, beside independent noise
SMOOTH = 4
GRADES = np.r_[
    0, np.where(np.arange(STRENGTHS) < STRENGTHS / 2, 1, [[2], [2], [3], [3], [SMOOTH], [SMOOTH]]).ravel()
]
"""For each kind: independent (0), mostly so (1), with a short memory (2), a long one (3), or smooth (4)."""


class Noise:
    """The kinds of noise at some times, which are counted in sampling steps. The first is independent."""

    def __init__(self, times: np.ndarray) -> None:
        distances = np.abs(times[:, None] - times)
        line = np.linalg.qr(np.vander(times, 2, True), "complete")[0]  # a constant, a slope, and the rest
        bends = line[:, 2:] @ np.linalg.eigh(line[:, 2:].T @ distances**3 @ line[:, 2:])[1]
        modes = np.column_stack([line[:, 1], bends])
        # A walk's variance in each mode. At even times the least is a quarter; between replicates it is 0.
        walk = np.r_[(modes * (distances @ modes)).sum(axis=0).clip(max=0) / -2, 0.25]
        shapes = np.array([*(walk / ((1 - each) ** 2 * walk + each) for each in MEMORIES), walk**2, walk**4])
        strengths = np.geomspace(2 / shapes.max(axis=1), 30 / shapes[:, -1], STRENGTHS, axis=1)
        spectra = (1 + strengths[..., None] * shapes[:, None, :-1]).reshape(-1, len(times) - 1)
        spectra = np.vstack([np.ones(len(times) - 1), spectra])
        self.modes = modes
        self.weights = (np.exp(np.log(spectra).mean(axis=1, keepdims=True)) / spectra).astype(np.float32)
        """Kinds × modes: the inverse variances, whose product is 1."""

    def coefficients(self, values: np.ndarray) -> np.ndarray:
        """Signals × modes, each of unit length."""
        centred = values - values.mean(axis=1, keepdims=True)
        return centred / np.linalg.norm(centred, axis=1, keepdims=True) @ self.modes

    def likelier_scale(self, values: np.ndarray) -> np.ndarray:
        """Each signal or its logarithm, whichever is likelier as noise."""
        logs = logarithms(values)
        plain, logged = (self.log_likelihoods(self.coefficients(each)).max(axis=1) for each in (values, logs))
        stretch = logs.mean(axis=1) + np.log(logs.std(axis=1) / values.std(axis=1))
        return np.where((logged - stretch * self.modes.shape[1] > plain)[:, None], logs, values)

    def log_likelihoods(self, coefficients: np.ndarray) -> np.ndarray:
        """Signals × kinds, whatever the size of the noise; 0 for independent noise of unit length."""
        return -self.modes.shape[1] / 2 * np.log(coefficients**2 @ self.weights.T + 1e-30)

    def draw(self, kinds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        weights = self.weights[kinds]
        return (rng.standard_normal(weights.shape) / np.sqrt(weights)) @ self.modes.T
