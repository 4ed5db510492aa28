"""How much likelier a signal is as a rhythm of each period and shape, or as each kind of noise."""

from typing import NamedTuple

import numpy as np

from viaspace.identification.noise import Noise

SHARPNESS = (0.0, 2.0, 6.0)
"""Of the shapes exp(κ cos φ): a cosine, a peak and a spike."""
PHASES = (12, 12, 20)  # that are tried for each shape
LEAST_SAMPLES = (0, 5, 6)  # in a cycle, for each shape
MOST_CYCLES = 20  # beyond which a cosine finds a spike too
BLOCK = 1 << 16  # signals times templates
INDEPENDENT = np.zeros(1, int)  # the first kind of noise, for all signals


class Likelihoods(NamedTuple):
    """Logarithms of ratios to independent noise, with a row for each signal."""

    noise: np.ndarray
    """For each kind of noise."""
    rhythm: np.ndarray
    """In independent noise and in noise with a memory × shapes × frequencies."""


class Templates:
    """The rhythms that some times can show. Times are in sampling steps, and frequencies per step."""

    def __init__(self, times: np.ndarray, frequencies: np.ndarray) -> None:
        self.frequencies, self.curves = frequencies, []
        is_slow = frequencies <= max(MOST_CYCLES / times[-1], frequencies[0])
        for sharpness, phases, least in zip(SHARPNESS, PHASES, LEAST_SAMPLES, strict=True):
            shown = frequencies[(least * frequencies <= 1.001) & (is_slow | (not sharpness))]
            waves = np.cos(2 * np.pi * (shown[:, None] * times - np.arange(phases)[:, None, None] / phases))
            self.curves.append((np.exp(sharpness * (waves - 1)) if sharpness else waves).astype(np.float32))

    def likelihoods(self, values: np.ndarray, present: np.ndarray, noise: Noise) -> Likelihoods:
        """For signals (rows) whose values are those at the `present` times, where this is their noise."""
        modes = np.zeros((len(present), noise.modes.shape[1]), np.float32)
        modes[present] = noise.modes
        shapes = [_Shape(each, modes, noise.weights) for each in self.curves]
        signals = noise.coefficients(values).astype(np.float32)
        alone = noise.log_likelihoods(signals)
        rhythm = np.empty((len(signals), 2, len(shapes), len(self.frequencies)), np.float32)
        size = max(BLOCK // len(shapes[0].curves), 64)
        for rows in (slice(first, first + size) for first in range(0, len(signals), size)):
            block, own = signals[rows], alone[rows]
            # The memory beside a rhythm is judged on what a cosine leaves: the best if there is none, or
            # the best if the signal were all noise.
            tried = INDEPENDENT, own.argmax(axis=1)
            beside = np.maximum(*(noise.log_likelihoods(shapes[0].residuals(block, each)) for each in tried))
            kinds = 1 + beside[:, 1:].argmax(axis=1)
            shares = np.exp(beside[:, 1:] - beside[:, 1:].max(axis=1, keepdims=True)).mean(axis=1)
            for place, each in enumerate((INDEPENDENT, kinds)):
                for first, shape in enumerate(shapes):  # where samples are too few, a blunter shape stands in
                    rhythm[rows, place, first:, : shape.count] = shape.log_factors(block, each)[:, None]
            rhythm[rows, 1] += (own[np.arange(len(own)), kinds] + np.log(shares))[:, None, None]
        return Likelihoods(alone, rhythm)


class _Shape:
    """One shape at each phase and frequency, in the modes of the noise, which each kind weighs anew."""

    def __init__(self, curves: np.ndarray, modes: np.ndarray, weights: np.ndarray) -> None:
        self.phases, self.count, self.weights = *curves.shape[:2], weights
        self.curves = curves.reshape(-1, len(modes)) @ modes
        # The addition keeps a template that the times cannot see from being blown up.
        self.lengths = np.sqrt(weights @ (self.curves**2 + 1e-9).T)

    def _correlations(self, signals: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        weighted = signals * self.weights[kinds]
        weighted /= np.sqrt((weighted * signals).sum(axis=1, keepdims=True))
        return weighted @ self.curves.T / self.lengths[kinds]

    def residuals(self, signals: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        best = self._correlations(signals, kinds).argmax(axis=1)
        overlaps = (signals * self.weights[kinds] * self.curves[best]).sum(axis=1)
        return signals - (overlaps / self.lengths[kinds, best] ** 2)[:, None] * self.curves[best]

    def log_factors(self, signals: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        """Signals × frequencies, under Zellner's prior for a rhythm that is about as large as the noise."""
        count, logs = signals.shape[1], np.maximum(self._correlations(signals, kinds), 0)
        logs = -count / 2 * np.log(1 - count / (1 + count) * logs * logs)
        logs = logs.reshape(len(signals), self.phases, self.count)
        highest = logs.max(axis=1)
        means = np.exp(np.maximum(logs - highest[:, None], -60)).mean(axis=1)
        # A template counts one way up only, which doubles the prior of that half of them.
        return highest + np.log((2 * means - np.exp(-highest)) / (1 + count) ** 0.5)
