"""Signals and structures as arrays over the phases at which an equation must hold.

Time is phase here: one cycle lasts 2π.
"""

from collections.abc import Sequence
from dataclasses import dataclass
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
    has_constant: np.ndarray
    intricacy: np.ndarray
    """For each structure, its constants plus the amount by which its powers exceed 1."""

    @classmethod
    @lru_cache(maxsize=4)
    def of(cls, structures: Sequence[Structure]) -> "Library":
        terms = list(dict.fromkeys(term for structure in structures for term in structure.terms))
        members = np.full((len(structures), max(len(structure.terms) for structure in structures)), -1)
        for row, structure in zip(members, structures, strict=True):
            row[: len(structure.terms)] = [terms.index(term) for term in structure.terms]
        constant = np.array([term.has_constant for term in terms] + [False])
        orders = np.array([max(term.r - 1, 0) + max(term.s - 1, 0) for term in terms] + [0])
        return cls(terms, members, constant[members], (orders + constant)[members].sum(axis=1))

    def constant_priors(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Centre and width of log K for each term: it shapes a term where it is near the term's scale."""
        centre, width = np.zeros((2, *x.shape[:-1], len(self.terms) + 1))
        found = {}
        for i, term in enumerate(self.terms):
            if term.scale not in found:
                scale = np.abs(term.scale_of(x, y)) + np.zeros_like(x)
                logs = np.log(scale + 1e-3 * scale.mean(axis=-1, keepdims=True))
                found[term.scale] = logs.mean(axis=-1), np.hypot(logs.std(axis=-1), CONSTANT_WIDTH)
            centre[..., i], width[..., i] = found[term.scale]
        width[..., -1] = 1
        return centre, width
