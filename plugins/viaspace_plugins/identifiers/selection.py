"""The selection of solutions of Konopka (2011), section 2.3."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from viaspace.identification import Fits, Structure, Verdict, Waveform, fourier_basis, integrate
from viaspace_plugins.identifiers.relations import POINTS, Relations, is_solvable

if TYPE_CHECKING:
    from viaspace_plugins.identifiers.components import ModeDecomposition

RESAMPLES = 12
_PHASES = 2 * np.pi * np.arange(POINTS) / POINTS


class _Series:
    """A signal's truncated Fourier series (equation 4), by least squares on its actual times."""

    def __init__(self, signal: Waveform, most: int) -> None:
        times = np.unique(signal.times)
        per_cycle = min(signal.period / np.median(np.diff(times)), len(times) - 1)
        self.signal, self.modes = signal, int(np.clip((per_cycle - 0.5) // 2, 1, most))
        basis = fourier_basis(2 * np.pi * signal.times / signal.period, self.modes)
        self._inverse = np.linalg.pinv(basis, 1e-6)
        self.coefficients = self._inverse @ signal.values
        self.noise = signal.values - signal(signal.times)

    def perturbed(self, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.coefficients + self._inverse @ (noise * rng.standard_normal(len(noise)))

    def cycle(self, coefficients: np.ndarray, slope: bool = False) -> np.ndarray:
        values = fourier_basis(_PHASES, self.modes, slope) @ coefficients
        return values * 2 * np.pi / self.signal.period if slope else values


class Selection:
    """The criteria, applied to one primary and one driver."""

    def __init__(
        self, options: ModeDecomposition, primary: Waveform, driver: Waveform, structures: Sequence[Structure]
    ) -> None:
        self.options, self.structures = options, structures
        self.x, self.y = _Series(primary, options.modes), _Series(driver, options.modes)
        self.solvable = np.flatnonzero([is_solvable(structure) for structure in structures])
        self.relations = Relations([structures[i] for i in self.solvable.tolist()])

    @np.errstate(all="ignore")
    def fits(self, rng: np.random.Generator) -> Fits:
        fits = Fits.blank(self.structures)
        fits.verdict[:] = Verdict.UNTESTABLE
        if not len(self.solvable):
            return fits
        rounds = [self._round(self.x.coefficients, self.y.coefficients)]
        for _ in range(self.options.repeats):
            noisy = (s.perturbed(self.options.added_noise * s.signal.values, rng) for s in (self.x, self.y))
            rounds.append(self._round(*noisy))
        best = np.argmin([score for score, _, _ in rounds], axis=0), np.arange(len(self.solvable))
        score, verdict, values = (np.array(each)[best] for each in zip(*rounds, strict=True))
        errors = self._errors(values, rng)
        rows = self.solvable
        fits.score[rows], fits.verdict[rows] = score, verdict
        fits.k[rows, :2], fits.K[rows, :2] = values[:, :2], values[:, 2:]
        fits.k_error[rows, :2], fits.K_error[rows, :2] = errors[:, :2], errors[:, 2:]
        fits.start[rows] = self.x.signal(np.zeros(1))
        return fits

    @np.errstate(all="ignore")
    def best_score(self) -> float:
        """Without the costly time domain."""
        if not len(self.solvable):
            return np.inf
        return float(self._by_frequency(self.x.coefficients, self.y.coefficients)[0].min())

    def _solve(self, x: np.ndarray, y: np.ndarray, depths: Sequence[int]) -> np.ndarray:
        return self.relations.solve(self.x.cycle(x), self.x.cycle(x, slope=True), self.y.cycle(y), depths)

    def _by_frequency(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The score, verdict and real parameters of each solution at depth 1."""
        options = self.options
        roots = self._solve(x, y, range(1, options.depth + 1))
        exists = np.isfinite(roots[..., :2].sum(axis=-1))
        tolerances = np.array(options.imaginary_tolerance).take(np.arange(options.depth), mode="clip")
        imaginary = (np.abs(roots.imag) > tolerances[:, None, None, None] * np.abs(roots.real)).max(axis=-1)
        values = roots.real
        negative = (values[..., 2:] <= 0).max(axis=-1)
        # Axes: deeper level, structure, reference root, deeper root.
        gaps = np.nan_to_num(np.abs(values[1:, :, None] / values[0, :, :, None] - 1), posinf=1e9).max(axis=-1)
        gaps = np.where((exists & ~imaginary)[1:, :, None], gaps, 1e9)
        gap = gaps.min(axis=-1).max(axis=0, initial=0)
        unresolved = self.relations.harmonics_needed(options.depth) > min(self.x.modes, self.y.modes)
        verdict: np.ndarray = np.select(
            [~exists[0], unresolved[:, None], imaginary[0], negative[0], gap >= options.depth_tolerance],
            [
                Verdict.NO_SOLUTION,
                Verdict.UNTESTABLE,
                Verdict.IMAGINARY,
                Verdict.NEGATIVE_CONSTANT,
                Verdict.DEPTHS_DISAGREE,
            ],
            int(Verdict.ACCEPTED),
        )
        return verdict + gap / (1 + gap), verdict, values[0]

    def _round(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each structure's best solution. Its score is its verdict's number plus a fraction."""
        score, verdict, values = self._by_frequency(x, y)
        primary, limit = self.x.signal, self.options.time_domain_error
        span = np.ptp(primary.values)
        if limit is None:
            limit = 0.02 if self.x.noise.std() < 0.005 * span else 0.06
        driver = np.maximum(self.y.cycle(y), self.y.signal.values.min())
        for i, j in np.argwhere(verdict == Verdict.ACCEPTED):
            k, K = values[i, j, :2], values[i, j, 2:]
            curve = integrate(
                self.relations.structures[i], k, K, driver, primary.period, primary.values[0], primary.times
            )
            error = np.nan_to_num(np.abs(curve - primary.values).mean() / span, nan=1e9, posinf=1e9)
            verdict[i, j] = Verdict.ACCEPTED if error <= limit else Verdict.TIME_DOMAIN_ERROR
            score[i, j] = verdict[i, j] + error / (1 + error)
        best = np.arange(len(score)), score.argmin(axis=1)
        return score[best], verdict[best], values[best]

    def _errors(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The spread of the nearest solution at depth 1 when each signal's own noise is drawn again."""
        deviations = []
        for _ in range(RESAMPLES):
            x, y = (series.perturbed(series.noise, rng) for series in (self.x, self.y))
            roots = self._solve(x, y, [1])[0].real
            distance = np.nansum(np.abs(roots / values[:, None] - 1), axis=2) + 1e300 * np.isnan(
                roots[..., 0]
            )
            deviations.append(roots[np.arange(len(roots)), distance.argmin(axis=1)] - values)
        return np.sqrt(np.mean(np.square(deviations), axis=0))
