"""The Gaussian that matches the part of the cube behind some planes, by expectation propagation."""

import numpy as np
from scipy.linalg.lapack import dpstrf
from scipy.special import log_ndtr

from viaspace_plugins.estimators.importance.coordinates import Conditional

FLAT = 0.1  # the precision of a parameter that nothing constrains


class Polytope:
    """Each constraint `low <= normal @ x <= high` has a Gaussian site; the first are the cube's own."""

    def __init__(self, anchor: np.ndarray) -> None:
        self.anchor, dimension = anchor, len(anchor)
        self.normals = np.eye(dimension)
        self.lows, self.highs = np.zeros(dimension), np.ones(dimension)
        self._precisions, self._pulls = np.full(dimension, 12.0), np.full(dimension, 6.0)
        self._combine()

    def cut(self, normals: np.ndarray, highs: np.ndarray) -> None:
        self.normals, self.highs = np.vstack([self.normals, normals]), np.append(self.highs, highs)
        self.lows = np.append(self.lows, np.full(len(highs), -1e3))
        self._precisions, self._pulls = (
            np.pad(each, (0, len(highs))) for each in (self._precisions, self._pulls)
        )

    def admit(self, points: np.ndarray) -> None:
        """Move planes back so that these points are inside: a curved region crosses its tangents."""
        self.highs = np.maximum(self.highs, (points @ self.normals.T).max(axis=0, initial=-np.inf))

    def gauges(self, points: np.ndarray) -> np.ndarray:
        """How far each point is towards each plane, planes × points: 0 at the anchor and 1 on the plane."""
        normals, highs = self.normals[len(self.anchor) :], self.highs[len(self.anchor) :]
        scaled = normals / (highs - normals @ self.anchor)[:, None]
        return scaled.astype(np.float32) @ (points - self.anchor).T.astype(np.float32)

    def fit(self, sweeps: int = 40) -> None:
        for _ in range(sweeps):
            variances = np.einsum("ij,ij->i", self.normals @ self.covariance, self.normals)
            others = np.maximum(1 / variances - self._precisions, FLAT / 2)
            centres = (self.normals @ self.mean / variances - self._pulls) / others
            scale = np.sqrt(others)
            shift, shrink = _truncated_moments((self.lows - centres) * scale, (self.highs - centres) * scale)
            precisions = others * (1 / shrink - 1)
            pulls = precisions * centres + shift * scale / shrink
            self._precisions += 0.4 * (precisions - self._precisions)
            self._pulls += 0.4 * (pulls - self._pulls)
            self._combine()

    def coordinates(self) -> Conditional:
        """The widest parameters come first; each conditional gives up its own site for true truncation."""
        dimension = len(self.mean)
        factor, pivots, _, _ = dpstrf(self.covariance, lower=True, tol=0.0)
        order, factor = pivots - 1, np.tril(factor)
        variances = factor.diagonal() ** 2
        slopes = np.eye(dimension) - factor.diagonal()[:, None] * np.linalg.inv(factor)
        offsets = self.mean[order] - slopes @ self.mean[order]
        precisions = np.maximum(1 / variances - self._precisions[order], FLAT)
        gain = 1 / (variances * precisions)
        return Conditional(
            order,
            gain * offsets - self._pulls[order] / precisions,
            np.tril(gain[:, None] * slopes, -1),
            precisions**-0.5,
        )

    def _combine(self) -> None:
        precision = (self.normals.T * self._precisions) @ self.normals + FLAT * np.eye(self.normals.shape[1])
        self.covariance = np.linalg.inv(precision)
        self.mean = self.covariance @ (self._pulls @ self.normals + FLAT / 2)


def _truncated_moments(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of a standard normal between two bounds."""
    side = np.where(low + high > 0, -1.0, 1.0)  # mirrored into the lower tail, where the digits are
    low, high = np.minimum(side * low, side * high), np.maximum(side * low, side * high)
    log_mass = log_ndtr(high) + np.log(-np.expm1(np.minimum(log_ndtr(low) - log_ndtr(high), -1e-12)))
    at_low, at_high = (np.exp(-(bound**2) / 2 - log_mass) / np.sqrt(2 * np.pi) for bound in (low, high))
    mean = at_low - at_high
    return side * mean, (1 + low * at_low - high * at_high - mean**2).clip(1e-4, 1.0)
