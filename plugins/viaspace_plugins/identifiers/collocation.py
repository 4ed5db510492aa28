"""Signals and structures as arrays over the phases at which an equation must hold.

Time is phase here: one cycle lasts 2π.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from viaspace.identification import Structure, Term, Waveform, fourier_basis

CONSTANT_WIDTH = 1.3
"""How far log K may lie beyond the spread of its scale: one standard deviation of its prior."""


@dataclass(frozen=True)
class Curve:
    """The posterior of u = log(signal - base) and its slope, at evenly spaced phases."""

    base: float
    u: np.ndarray
    slope: np.ndarray
    covariance: np.ndarray
    cross_covariance: np.ndarray
    """Of the slope (rows) with u (columns)."""
    slope_covariance: np.ndarray
    ceiling: float
    """The largest background that the signal allows."""
    is_positive: bool
    guess: np.ndarray
    """Where a fit starts u."""

    @classmethod
    def of(cls, waveform: Waveform, points: int) -> "Curve":
        level, slope = bases(points, len(waveform.coefficients) // 2)
        # What was measured of the harmonics that the phases cannot hold limits the precision of the rest.
        uncertainty, held = waveform.covariance.copy(), np.arange(points)
        uncertainty[held, held] += (waveform.coefficients**2 * waveform.resolution)[points:].mean()
        # At these phases the highest harmonics pose as the lowest. In a rough spectrum their slopes
        # would excuse any equation, so they are held to a small share of the signal's own slope.
        aliased = np.arange(slope.shape[1]) > 1.5 * points
        slack = np.sqrt((slope[:, aliased] ** 2 @ np.diag(waveform.covariance)[aliased]).mean())
        allowed = 0.1 * (slope @ waveform.coefficients).std()
        slope = slope * np.where(aliased, allowed / max(slack, allowed), 1)
        spread = uncertainty @ level.T
        u, covariance = level @ waveform.coefficients, level @ spread
        upper = waveform.base + np.exp(u + 2 * np.sqrt(np.diag(covariance)))
        return cls(
            waveform.base,
            u,
            slope @ waveform.coefficients,
            covariance,
            slope @ spread,
            slope @ uncertainty @ slope.T,
            max(upper.min(), 0.0),
            waveform.cycle.min() > -0.05 * np.ptp(waveform.cycle),
            u,
        )

    def above(self, excess: np.ndarray, background: np.ndarray | float) -> np.ndarray:
        """The signal without its background, where exp(u) is `excess`."""
        values = self.base + excess - background
        return np.maximum(values, 1e-6 * excess) if self.is_positive else values


@lru_cache(maxsize=32)
def bases(points: int, harmonics: int) -> tuple[np.ndarray, np.ndarray]:
    phases = 2 * np.pi * np.arange(points) / points
    return fourier_basis(phases, harmonics), fourier_basis(phases, harmonics, slope=True)


@lru_cache(maxsize=32)
def differentiation(points: int) -> np.ndarray:
    """The matrix that differentiates a periodic function, given at an odd number of phases."""
    level, slope = bases(points, points // 2)
    return slope @ np.linalg.inv(level)


@dataclass(frozen=True, eq=False)
class Library:
    """The distinct terms of some structures, and which of them each structure uses."""

    terms: list[Term]
    members: np.ndarray
    """(structures, terms of the longest): indices into `terms`, or -1."""
    scales: list[tuple[Term, str]]
    """For each distinct scale, a term and a constant that have it."""
    constants: np.ndarray
    """(terms and one more for none, constants of the richest term): indices into `scales`, or -1."""
    limits: np.ndarray
    """The lowest and the highest value × the same terms × (k, then each log K)."""
    intricacy: np.ndarray
    """For each structure, its constants plus the amount by which its powers exceed 1."""
    parameters: np.ndarray

    @classmethod
    def of(cls, structures: Sequence[Structure]) -> "Library":
        if (known := _LIBRARIES.get(id(structures))) is None:
            if len(_LIBRARIES) >= 8:
                _LIBRARIES.clear()
            known = structures, cls._built(structures)
            if isinstance(structures, tuple):
                _LIBRARIES[id(structures)] = known
        return known[1]

    @classmethod
    @np.errstate(divide="ignore")
    def _built(cls, structures: Sequence[Structure]) -> "Library":
        places = {
            term: i for i, term in enumerate(dict.fromkeys(t for each in structures for t in each.terms))
        }
        members = np.full((len(structures), max(len(structure.terms) for structure in structures)), -1)
        for row, structure in zip(members, structures, strict=True):
            row[: len(structure.terms)] = [places[term] for term in structure.terms]
        scales = {scale: (term, name) for term in places for name, scale in term.scales.items()}
        constants = np.full((len(places) + 1, max(1, *(len(term.scales) for term in places))), -1)
        limits = np.multiply.outer([-np.inf, np.inf], np.ones((len(constants), 1 + constants.shape[1])))
        for term, i in places.items():
            constants[i, : len(term.scales)] = [list(scales).index(each) for each in term.scales.values()]
            limits[:, i, 0] = term.limit("k")
            for place, name in enumerate(term.scales, 1):
                limits[:, i, place] = np.log(term.limit(name))
        counts = (constants >= 0).sum(axis=1)
        orders = np.array([max(term.r - 1, 0) + max(term.s - 1, 0) for term in places] + [0])
        sizes = (orders + counts)[members].sum(axis=1), (counts[members] + (members >= 0)).sum(axis=1)
        return cls(list(places), members, list(scales.values()), constants, limits, *sizes)

    @lru_cache(maxsize=8)  # noqa: B019 (few libraries exist, and the trials are cached by the result)
    def per_radian(self, period: float) -> "Library":
        """With the limits of each k in the unit of the fits."""
        if not self.is_limited:
            return self
        limits = self.limits.copy()
        limits[..., 0] *= period / (2 * np.pi)
        return replace(self, limits=limits)

    @property
    def is_limited(self) -> bool:
        return bool(np.isfinite(self.limits).any())

    def constant_priors(self, x: np.ndarray, ys: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Centre and width of log K for each scale, and last for none: K shapes a term near its scale."""
        scales = np.ones((len(self.scales) + 1, *x.shape))
        for scale, (term, name) in zip(scales, self.scales, strict=False):
            scale[:] = np.abs(term.scale_of(x, ys, name))
        mean = np.full(x.shape[-1], 1 / x.shape[-1])  # a product is quicker than a mean along a short axis
        logs = np.log(scales + 1e-3 * (scales @ mean)[..., None])
        centre = logs @ mean
        width = np.sqrt(logs**2 @ mean - centre**2 + CONSTANT_WIDTH**2)
        centre[-1], width[-1] = 0, 1
        return np.moveaxis(centre, 0, -1), np.moveaxis(width, 0, -1)


# By the identity of the structures, which are kept alive: hashing a thousand takes longer than a screening.
_LIBRARIES: dict[int, tuple[Sequence[Structure], Library]] = {}
