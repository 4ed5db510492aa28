"""One cycle of a signal, with its uncertainty.

The signal is base + exp(u), and u is a Fourier series whose harmonics shrink by a law that the data
choose. The logarithm keeps spikes from ringing; a far base makes it a plain series. Harmonics that the
sampling cannot resolve stay in the series as uncertainty.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

HARMONICS = 40
NOISE_FLOOR = 0.002
"""Noise is taken to be at least this share of a signal's spread: no record is exactly periodic.

More than 150 measurements do not average that away."""

_ORDERS = np.arange(1, HARMONICS + 1)
_SPECTRA = np.array(
    [_ORDERS**-power for power in (1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.5)]
    + [
        np.exp(-rate * (_ORDERS - 1)) + 0.02 * np.exp(-rate) * _ORDERS**-3.0
        for rate in (0.3, 0.5, 0.75, 1.1, 1.6, 2.5)
    ]
)
_AMPLITUDES = np.geomspace(1e-2, 1e7, 46)


def fourier_basis(phases: np.ndarray, harmonics: int, slope: bool = False) -> np.ndarray:
    """Columns 1, cos φ, sin φ, cos 2φ, ..., or their derivatives by φ."""
    orders = np.arange(1, harmonics + 1)
    waves = np.exp(1j * phases[..., None] * orders) * (1j * orders if slope else 1)
    return np.concatenate([np.full((*phases.shape, 1), float(not slope)), waves.view(float)], axis=-1)


_CYCLE = fourier_basis(2 * np.pi * np.arange(256) / 256, HARMONICS)


@dataclass(frozen=True)
class Waveform:
    """The measurements of a signal, and the posterior of the coefficients of u = log(signal - base)."""

    times: np.ndarray
    values: np.ndarray
    period: float
    base: float
    coefficients: np.ndarray
    covariance: np.ndarray
    resolution: np.ndarray
    """For each coefficient, from 0 to 1, how far the data and not the prior set it."""

    def __call__(self, times: np.ndarray) -> np.ndarray:
        """The fitted signal."""
        phases = 2 * np.pi * np.asarray(times, float) / self.period
        return self.base + np.exp(fourier_basis(phases, HARMONICS) @ self.coefficients)

    @cached_property
    def cycle(self) -> np.ndarray:
        """The fitted signal at 256 even steps from time 0."""
        return self.base + np.exp(_CYCLE @ self.coefficients)

    @property
    def information(self) -> float:
        """Twice the nats that the measurements tell about the cycle's shape."""
        return float(-np.log1p(-self.resolution[1:]).sum())

    @property
    def prior_variance(self) -> np.ndarray:
        return np.diag(self.covariance) / (1 - self.resolution)

    def rescaled(self, factors: np.ndarray) -> "Waveform":
        """The posterior if the prior variance of each harmonic were multiplied by its factor."""
        prior = self.prior_variance
        released = np.r_[0, np.repeat(1 - 1 / factors, 2)] / prior
        update = np.linalg.inv(np.eye(len(prior)) - self.covariance * released)
        covariance = update @ self.covariance
        resolution = 1 - np.diag(covariance) * (1 / prior - released)
        return replace(
            self, coefficients=update @ self.coefficients, covariance=covariance, resolution=resolution
        )

    def surrogate(self, rng: np.random.Generator) -> "Waveform":
        """A signal with the same spectrum of u, minimum and noise, and random phases of its harmonics."""
        coefficients = self.coefficients.copy()
        coefficients[1:] = (coefficients[1:].view(complex) * np.exp(2j * np.pi * rng.random(HARMONICS))).view(
            float
        )
        coefficients[0] += (_CYCLE @ self.coefficients).min() - (_CYCLE @ coefficients).min()
        change = np.exp(self._basis @ (coefficients - self.coefficients))
        return replace(self, coefficients=coefficients, values=self.base + (self.values - self.base) * change)

    @cached_property
    def _basis(self) -> np.ndarray:
        return fourier_basis(2 * np.pi * self.times / self.period, HARMONICS)


class _Fit(NamedTuple):
    deviance: float
    coefficients: np.ndarray
    covariance: np.ndarray
    resolution: np.ndarray


def fit_waveform(times: np.ndarray, values: np.ndarray, period: float) -> Waveform:
    """Choose the base, the law of the noise and the spectrum by their evidence."""
    basis = fourier_basis(2 * np.pi * times / period, HARMONICS)
    lowest, span = values.min(), np.ptp(values)
    bases = [lowest - span * depth for depth in (0.01, 0.06, 0.3, 10)] + [0.0] * int(0 < lowest < 10 * span)

    def trial(base: float, noise: np.ndarray, level: np.ndarray, spectra: np.ndarray) -> _Fit:
        spread = noise / np.maximum(level - base, 0.5 * (values - base))
        fit = _regress(basis, np.log(values - base), spread, spectra)
        return fit._replace(deviance=fit.deviance + 2 * np.log(values - base).sum())

    def level_of(base: float, fit: _Fit) -> np.ndarray:
        return base + np.exp(basis @ fit.coefficients)

    base = 0.0 if 0 < lowest < 10 * span else bases[2]
    fit = trial(base, values - base, values, _SPECTRA[[1, 4, 9]])
    level = level_of(base, fit)
    noise = noise_law(values - level, level)
    trials = {base: trial(base, noise, level, _SPECTRA[[1, 4, 9]]) for base in bases}
    base = min(trials, key=lambda each: trials[each].deviance - 4 * (each == 0))
    level = level_of(base, trials[base])
    fit = trial(base, noise_law(values - level, level), level, _SPECTRA)
    return Waveform(times, values, period, base, fit.coefficients, fit.covariance, fit.resolution)


def noise_law(residuals: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The likeliest noise, up to a factor, that grows in a straight line with the level."""
    above, span = level - level.min(), np.ptp(level) or 1.0
    laws = [above + span * share for share in np.geomspace(0.003, 3, 13)]
    simple = [np.ones_like(level)] + [level] * int(level.min() > 0)
    spreads = np.array(simple + laws)
    deviance = len(level) * np.log(((residuals / spreads) ** 2).mean(axis=1) + 1e-300) + 2 * np.log(
        spreads
    ).sum(axis=1)
    deviance[: len(simple)] -= 5
    return spreads[deviance.argmin()]


def _regress(basis: np.ndarray, u: np.ndarray, spread: np.ndarray, spectra: np.ndarray) -> _Fit:
    """Bayesian regression with noise proportional to `spread`, averaged over spectra and amplitudes."""
    spread = spread / np.exp(np.log(spread).mean())
    weights = spread**-2
    mean_row, mean = weights @ basis[:, 1:] / weights.sum(), weights @ u / weights.sum()
    design, target = (basis[:, 1:] - mean_row) / spread[:, None], (u - mean) / spread
    gram, moment, free = design.T @ design, design.T @ target, len(u) - 1

    priors = np.repeat(spectra, 2, axis=1)
    eigenvalues, vectors = np.linalg.eigh(priors[:, :, None] * gram * priors[:, None, :])
    projected = np.einsum("sij,si->sj", vectors, priors * moment) ** 2
    shrunk = 1 + _AMPLITUDES[:, None, None] * np.maximum(eigenvalues, 0)
    squares = target @ target - (_AMPLITUDES[:, None, None] * projected / shrunk).sum(axis=2)
    variance = np.maximum(squares / free, NOISE_FLOOR**2 * u.var() * max(len(u) / 150, 1))
    deviance = (
        free * np.log(variance) + squares / variance + np.log(shrunk).sum(axis=2) + np.log(weights.sum())
    )
    chance = np.exp(-0.5 * (deviance - deviance.min()))
    chance /= chance.sum()

    noise_variance = float((chance * variance).sum())
    prior_variance = (chance * variance * _AMPLITUDES[:, None]).sum(axis=0) @ priors**2
    root = np.sqrt(np.r_[100 * np.ptp(u) ** 2, prior_variance])
    scaled = basis * root / spread[:, None] / np.sqrt(noise_variance)
    inverse = np.linalg.inv(np.eye(len(root)) + scaled.T @ scaled)
    coefficients = root * (inverse @ (scaled.T @ target)) / np.sqrt(noise_variance)
    coefficients[0] += mean
    covariance = root[:, None] * inverse * root
    return _Fit(deviance.min(), coefficients, covariance, 1 - np.diag(inverse))
