"""A mixture of Student's t distributions, fitted to weighted points."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

WIDE_SHARE = 0.1


@dataclass(frozen=True)
class Frame:
    """A centre and a symmetric square root of a covariance."""

    centre: np.ndarray
    root: np.ndarray
    inverse: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, weights: np.ndarray, floor: np.ndarray | float = 0.0) -> "Frame":
        centre = np.average(points, axis=0, weights=weights)
        offsets = points - centre
        return cls.around(
            centre, (offsets.T * weights) @ offsets / weights.sum() + floor * np.eye(len(centre))
        )

    @classmethod
    def around(cls, centre: np.ndarray, covariance: np.ndarray) -> "Frame":
        variances, axes = np.linalg.eigh(covariance)
        deviations = np.sqrt(np.maximum(variances, 1e-15 * variances.max() + 1e-28))
        return cls(centre, (axes * deviations) @ axes.T, (axes / deviations) @ axes.T)

    def updated(self, points: np.ndarray, weights: np.ndarray) -> "Frame":
        """The frame of weighted points, with as much of the change held back as could be noise.

        In many dimensions that noise would otherwise pile up from one fit to the next and flatten the
        frame. The covariance is shrunk as by Ledoit and Wolf (2004), the centre as by James and Stein.
        """
        fitted = Frame.of((points - self.centre) @ self.inverse, weights)
        dimension, noise = len(self.centre), weights @ weights / weights.sum() ** 2
        covariance = fitted.root @ fitted.root
        isotropic = np.eye(dimension) * covariance.trace() / dimension
        chance = noise * (dimension + 1) * (isotropic**2).sum()
        covariance -= (covariance - isotropic) * chance / max(((covariance - isotropic) ** 2).sum(), chance)
        chance = noise * covariance.trace()
        shift = fitted.centre * (1 - chance / max(fitted.centre @ fitted.centre, chance))
        return Frame.around(self.centre + shift @ self.root, self.root @ covariance @ self.root)

    @cached_property
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.root)[1])

    def whitened(self, points: np.ndarray) -> np.ndarray:
        return ((points - self.centre) @ self.inverse).astype(np.float32)


@dataclass(frozen=True)
class Mixture:
    """Components live in the whitened coordinates of `frame`, where single precision is enough.

    The first is always the whole frame, widened: it bounds the weights of what the others miss.
    """

    frame: Frame
    shares: np.ndarray
    means: np.ndarray
    roots: np.ndarray

    @classmethod
    def covering(cls, frame: Frame, shares: np.ndarray, means: np.ndarray, roots: np.ndarray) -> "Mixture":
        dimension = len(frame.centre)
        wide = np.eye(dimension) * (1 + 0.5 * math.sqrt(12 / max(dimension, 12)))
        return cls(
            frame,
            np.concatenate([[WIDE_SHARE], (1 - WIDE_SHARE) * shares / shares.sum()]),
            np.concatenate([np.zeros((1, dimension)), means]).astype(np.float32),
            np.concatenate([wide[None], roots]).astype(np.float32),
        )

    @classmethod
    def single(cls, frame: Frame) -> "Mixture":
        dimension = len(frame.centre)
        return cls.covering(frame, np.ones(1), np.zeros((1, dimension)), np.eye(dimension)[None])

    @property
    def freedom(self) -> float:
        """Heavy tails waste more draws the more dimensions there are."""
        return max(6.0, len(self.frame.centre) / 2, len(self.frame.centre) ** 2 / 50)

    def widened(self, factor: float) -> "Mixture":
        """Spread out, but nowhere beyond the uniform distribution on the cube."""
        deviations, axes = np.linalg.eigh(self.frame.root)
        wider = np.maximum(np.minimum(factor * deviations, 1.0), deviations)
        return replace(self, frame=Frame(self.frame.centre, (axes * wider) @ axes.T, (axes / wider) @ axes.T))

    def with_whole_cube(self) -> "Mixture":
        """With one more component, which spans the cube if the coordinates are probit ones."""
        inverse = self.frame.inverse.astype(np.float32)
        return Mixture(
            self.frame,
            np.append((1 - WIDE_SHARE) * self.shares, WIDE_SHARE),
            np.vstack([self.means, -self.frame.centre.astype(np.float32) @ inverse]),
            np.concatenate([self.roots, inverse[None]]),
        )

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Points, grouped by component, and their log densities."""
        white = rng.standard_normal((count, len(self.frame.centre)), np.float32)
        white *= np.sqrt(self.freedom / 2 / rng.standard_gamma(self.freedom / 2, count, np.float32))[:, None]
        ends = np.cumsum(rng.multinomial(count, self.shares))
        for part, mean, root in zip(np.split(white, ends[:-1]), self.means, self.roots, strict=True):
            part[:] = part @ root.T + mean
        return self.frame.centre + white @ self.frame.root, self._log_density(white)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return self._log_density(self.frame.whitened(points))

    def refitted(
        self,
        points: np.ndarray,
        weights: np.ndarray,
        count: int,
        rng: np.random.Generator,
        moved: np.ndarray | None = None,
    ) -> "Mixture":
        """A few steps of expectation-maximisation from these components, with up to `count` of them.

        With `moved`, the same points in other coordinates, the result is in those.
        """
        frame = self.frame.updated(points, weights) if moved is None else Frame.of(moved, weights)
        if count == 1:
            return Mixture.single(frame)
        white = frame.whitened(points if moved is None else moved)
        weights = (weights / weights.sum()).astype(np.float32)
        membership = _split(
            _memberships(self._gaussian_terms(self.frame.whitened(points))), white, weights, count, rng
        )
        for _ in range(3):
            mixture = _maximised(frame, white, membership * weights)
            membership = _memberships(mixture._gaussian_terms(white))
        return Mixture.covering(frame, np.sqrt(mixture.shares[1:]), mixture.means[1:], mixture.roots[1:])

    @cached_property
    def _inverses(self) -> np.ndarray:
        """Of all components, one below the other; the last column takes off their means."""
        inverses = np.linalg.inv(self.roots.astype(float))
        return np.concatenate(np.dstack([inverses, -inverses @ self.means[..., None]]), dtype=np.float32)

    @cached_property
    def _log_heights(self) -> np.ndarray:
        return (np.log(self.shares) - np.linalg.slogdet(self.roots.astype(float))[1]).astype(np.float32)

    def _distances(self, white: np.ndarray) -> np.ndarray:
        """Squared Mahalanobis distances, components × points."""
        columns = np.ones((white.shape[1] + 1, len(white)), np.float32)
        columns[:-1] = white.T
        standard = (self._inverses @ columns).reshape(len(self.means), white.shape[1], len(white))
        return np.einsum("kij,kij->kj", standard, standard)

    def _gaussian_terms(self, white: np.ndarray) -> np.ndarray:
        return (self._log_heights[:, None] - self._distances(white) / 2)[1:]

    def _log_density(self, white: np.ndarray) -> np.ndarray:
        freedom, dimension = self.freedom, white.shape[1]
        terms = self._log_heights[:, None] - (freedom + dimension) / 2 * np.log(
            1 + self._distances(white) / freedom
        )
        top = terms.max(axis=0)
        constant = math.lgamma((freedom + dimension) / 2) - math.lgamma(freedom / 2)
        constant -= dimension / 2 * math.log(freedom * math.pi) + self.frame.log_volume
        return (top + np.log(np.exp(np.maximum(terms - top, -60)).sum(axis=0))).astype(float) + constant


def _memberships(terms: np.ndarray) -> np.ndarray:
    odds = np.exp(np.maximum(terms - terms.max(axis=0), -30))
    return odds / odds.sum(axis=0)


def _split(
    membership: np.ndarray, white: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Drop starved components, and cut the heaviest in two, at most doubling their number."""
    rows = [row for row in membership if row @ weights > 0.02 / count]
    for _ in range(min(count - len(rows), len(rows))):
        heaviest = rows.pop(int(np.argmax([row @ weights for row in rows])))
        mass = heaviest * weights
        offsets = white - mass @ white / mass.sum()
        # The direction of the skew, since that is where one Gaussian fits worst.
        direction = (mass * (offsets**2).sum(axis=1)) @ offsets + 0.1 * mass.sum() * rng.normal(
            size=white.shape[1]
        )
        side = offsets @ direction > 0
        rows += [heaviest * side, heaviest * ~side]
    return np.array(rows, np.float32)


def _maximised(frame: Frame, white: np.ndarray, mass: np.ndarray) -> Mixture:
    mass = mass[mass.sum(axis=1) > 1e-6]
    shares, dimension = mass.sum(axis=1), white.shape[1]
    means = mass @ white / shares[:, None]
    scatters = np.array(
        [((white - mean).T * row) @ (white - mean) for mean, row in zip(means, mass, strict=True)], float
    )
    # Each covariance is shrunk towards the pooled one by how few points it rests on.
    sizes = (shares**2 / (mass.astype(float) ** 2).sum(axis=1))[:, None, None]
    covariances = (sizes * scatters / shares[:, None, None] + dimension * scatters.sum(axis=0)) / (
        sizes + dimension
    )
    return Mixture.covering(frame, shares, means, np.linalg.cholesky(covariances + 1e-6 * np.eye(dimension)))
