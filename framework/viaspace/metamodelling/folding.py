"""Measurements of a rhythm of unknown period and phase, folded onto one cycle.

The same steps are applied to a user's series and to the runs that train for it, so whatever they get wrong
is learnt, and is in the intervals.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from viaspace.metamodelling.curves import Curves
from viaspace.metamodelling.measuring import Noise, Schedule

MOST_HARMONICS, SEARCHED_HARMONICS = 16, 4
PHASES = 40
STEPS = 3  # of Gauss and Newton, from the best period of the grid
LEAST_NOISE = 1e-3  # of the swing, for the ridge penalty
SAMPLED_RUNS = 256
BLOCK = 1 << 19  # values of the runs' bases that are held at once


class Harmonics(NamedTuple):
    """The fit of each run. Values are bent: arcsinh(value / knee), on which the noise is even."""

    frequencies: np.ndarray
    coefficients: np.ndarray
    """Runs × variables × (the mean, then the cosine and the sine of each harmonic)."""


@dataclass(frozen=True)
class Folding:
    """What a sweep says about its cycles before they are measured."""

    knees: np.ndarray
    penalties: np.ndarray
    """For each coefficient: the variance of the noise over that of the coefficient."""
    template: np.ndarray
    """Each variable's mean first harmonic, as a cosine and a sine. It is short where the phase varies."""
    log_periods: np.ndarray
    """The lowest, the highest, the mean and the standard deviation."""

    @classmethod
    def of(cls, cycles: Curves, schedule: Schedule, noise: Noise) -> "Folding":
        assert cycles.periods is not None
        values = cycles.values[:SAMPLED_RUNS][:, [cycles.names.index(name) for name in schedule.names]]
        size = np.abs(values).mean(axis=(0, 2)) + 1e-300
        even = np.minimum(
            noise.absolute / np.maximum(noise.relative, 1e-300 * noise.absolute + 1e-300), 100 * size
        )
        knees = np.maximum(even, np.where(values.min(axis=(0, 2)) < -0.1 * size, size, 0.01 * size))
        modes = np.fft.rfft(np.arcsinh(values / knees[:, None]))[:, :, 1:] * 2 / values.shape[2]
        power = np.square(np.abs(modes)).mean(axis=0) + 1e-30
        swings = np.sqrt(power.sum(axis=1))
        deviations = np.hypot(noise.relative * size, noise.absolute) / np.hypot(size, knees)
        count = int(np.clip(len(schedule.times) // 3, 2, MOST_HARMONICS))
        shares = (power / swings[:, None] ** 2).mean(axis=0)[:count]
        noisiness = np.clip(np.median(deviations / swings), LEAST_NOISE, 1)
        first = (np.conj(modes[:, :, 0]) / (np.abs(modes[:, :, 0]) + 1e-300)).mean(axis=0)
        first *= swings / np.hypot(swings, 3 * deviations + LEAST_NOISE) ** 2
        logs = np.log(cycles.periods)
        return cls(
            knees,
            np.append(0, np.repeat(2 * noisiness**2 / (shares + 1e-8), 2)),
            np.column_stack([first.real, first.imag]),
            np.array([logs.min() - 0.1, logs.max() + 0.1, logs.mean(), logs.std() + 0.05]),
        )

    def __call__(self, seen: Curves) -> Curves:
        """One cycle of each run, turned so that its first harmonics agree with the sweep's."""
        frequencies, coefficients = self.harmonics(seen)
        waves = coefficients[:, :, 1::2] + 1j * coefficients[:, :, 2::2]
        turn = np.angle(waves[:, :, 0] @ (self.template @ [1, -1j]))
        phases = np.arange(PHASES) / PHASES
        bent = coefficients @ self.basis(2 * np.pi * phases + turn[:, None]).mT
        return Curves(self.knees[:, None] * np.sinh(bent.clip(-50, 50)), seen.names, phases, 1 / frequencies)

    def bent(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh(values / self.knees[:, None])

    def basis(self, angles: np.ndarray, harmonics: int = MOST_HARMONICS) -> np.ndarray:
        count = min(harmonics, len(self.penalties) // 2)
        waves = np.cumprod(np.repeat(np.exp(1j * angles)[..., None], count, axis=-1), axis=-1)
        return np.concatenate([np.ones((*angles.shape, 1)), waves.view(float)], axis=-1)

    def gram(self, basis: np.ndarray) -> np.ndarray:
        return basis.mT @ basis + np.diag(self.penalties[: basis.shape[-1]])

    def harmonics(self, seen: Curves) -> Harmonics:
        bent, times = self.bent(seen.values), seen.times
        spacing = 1 / (4 * SEARCHED_HARMONICS * max(times[-1], np.exp(self.log_periods[2])))
        frequencies = self._searched(bent, times, spacing) if seen.periods is None else 1 / seen.periods
        coefficients = np.empty((*bent.shape[:2], len(self.penalties)))
        size = max(BLOCK // (len(times) * len(self.penalties)), 1)
        for rows in (slice(first, first + size) for first in range(0, len(bent), size)):
            for _ in range(STEPS * (seen.periods is None)):
                step = self._fitted(bent[rows], times, frequencies[rows], coefficients[rows])
                frequencies[rows] += step.clip(-spacing / 2, spacing / 2)
                np.clip(frequencies[rows], *np.exp(-self.log_periods[[1, 0]]), out=frequencies[rows])
            self._fitted(bent[rows], times, frequencies[rows], coefficients[rows])
        return Harmonics(frequencies, coefficients)

    def _searched(self, bent: np.ndarray, times: np.ndarray, spacing: float) -> np.ndarray:
        """The likeliest frequency of a grid, for each run."""
        shortest, longest, mean, deviation = self.log_periods
        grid = np.arange(np.exp(-longest), np.exp(-shortest) + spacing, spacing)
        losses = np.tile(((np.log(grid) + mean) / deviation) ** 2, (len(bent), 1))
        for variables, present in patterns(bent[0]):
            values = bent[:, variables][:, :, present]
            values = (values - values.mean(axis=2, keepdims=True)).reshape(-1, present.sum())
            total = np.square(values).sum(axis=1)
            for index, frequency in enumerate(grid):
                basis = self.basis(2 * np.pi * frequency * times[present], SEARCHED_HARMONICS)
                root = np.linalg.cholesky(self.gram(basis))
                explained = values @ np.linalg.solve(root, basis.T).T
                left = np.abs(1 - np.einsum("ij,ij->i", explained, explained) / (total + 1e-20))
                logs = np.log(left + 1e-9).reshape(len(bent), -1).sum(axis=1)
                volume = 2 * len(variables) * np.log(root.diagonal()).sum()
                losses[:, index] += (present.sum() - 1) * logs + volume
        return grid[losses.argmin(axis=1)]

    def _fitted(
        self, bent: np.ndarray, times: np.ndarray, frequencies: np.ndarray, coefficients: np.ndarray
    ) -> np.ndarray:
        """Fill in the coefficients at these frequencies, and give the step to better ones."""
        pull, stiffness = np.zeros((2, len(bent)))
        orders = np.arange(1, len(self.penalties) // 2 + 1)
        for variables, present in patterns(bent[0]):
            values = bent[:, variables][:, :, present]
            basis = self.basis(2 * np.pi * frequencies[:, None] * times[present])
            inverse = np.linalg.inv(self.gram(basis))
            coefficients[:, variables] = own = values @ basis @ inverse
            residuals = values - own @ basis.mT
            turned = np.ascontiguousarray(own[:, :, 1:]).view(complex) * (-1j * orders)
            slopes = turned.view(float) @ basis[:, :, 1:].mT * (2 * np.pi * times[present])
            free = slopes - slopes @ basis @ inverse @ basis.mT
            weights = 1 / (np.square(residuals).sum(axis=2) + np.square(own) @ self.penalties + 1e-12)
            pull += (weights * (slopes * residuals).sum(axis=2)).sum(axis=1)
            stiffness += (weights * (slopes * free).sum(axis=2)).sum(axis=1)
        return pull / (np.abs(stiffness) + 1e-300)


def patterns(values: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The variables of one run that share their gaps, with the times at which they are present."""
    masks, owners = np.unique(~np.isnan(values), axis=0, return_inverse=True)
    return ((np.flatnonzero(owners.ravel() == index), mask) for index, mask in enumerate(masks))
