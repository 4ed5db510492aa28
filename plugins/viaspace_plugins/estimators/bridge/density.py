"""A density on the unit cube that can follow a thin, curved sheet.

The parameters are ordered from loose to stiff. Each, given the looser ones, is uniform on a plateau with an
exponential tail on either side, cut off at the faces. Where the plateau lies, its width and its tails come
from a linear regression and one masked hidden layer (Germain et al. 2015).

Arrays hold one point in each column, and the network works in single precision, as both are faster.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

SINGLE = np.float32
HIDDEN, LEAST_HIDDEN = 4, 48  # units that each parameter adds, and in all
BATCH = 128
LEARNING_RATE = 0.06
SPARSITY = 0.2  # until unseen points show what is needed
LOG_SIZES = (-7.0, 4.0)  # of a plateau or a tail, in residual standard deviations of the regression
SHORTEST, LONGEST = np.exp(LOG_SIZES).tolist()
DEEPEST = 20.0  # in a tail; a point further out has no more say than one at this depth
EDGE = 1e-6  # single precision tells no quantile nearer to 0 or 1
PIECE = 512  # points whose arrays stay in the cache
STALE = 3.0  # the `mismatch` past which a density is begun again


class _Plateaus(NamedTuple):
    """In whitened units. Pairs hold the lower side and the upper side."""

    start: np.ndarray
    end: np.ndarray
    half_width: np.ndarray
    """Before the faces cut it."""
    tails: np.ndarray
    """The pair of distances over which the density falls by a factor of e."""
    reaches: np.ndarray
    """The pair of distances to the faces, in those units."""
    at_faces: np.ndarray
    tail_masses: np.ndarray
    mass: np.ndarray

    @classmethod
    def of(cls, outputs: np.ndarray, low: np.ndarray, high: np.ndarray) -> "_Plateaus":
        sizes = np.exp(np.minimum(np.maximum(outputs[1:], LOG_SIZES[0]), LOG_SIZES[1]))
        half_width, tails, reaches = sizes[0], sizes[1:], np.empty_like(sizes[1:])
        start = np.minimum(np.maximum(outputs[0] - half_width, low), high)
        end = np.minimum(np.maximum(outputs[0] + half_width, low), high)
        reaches[0], reaches[1] = start - low, high - end
        reaches /= tails
        at_faces = np.exp(-np.minimum(reaches, 40))  # subnormal numbers are slow
        masses = tails * (1 - at_faces)
        return cls(
            start, end, half_width, tails, reaches, at_faces, masses, masses[0] + masses[1] + (end - start)
        )

    def depths(self, whitened: np.ndarray) -> np.ndarray:
        """How far points lie in each tail, which is by how much their log density is lower."""
        return np.maximum(np.stack([self.start - whitened, whitened - self.end]), 0) / self.tails


class Density:
    def __init__(self, points: np.ndarray, rng: np.random.Generator) -> None:
        """The regression alone. `train` adds the network."""
        self.dimension = dimension = points.shape[1]
        covariance = np.atleast_2d(np.cov(points.T))
        covariance += np.diag(1e-10 * np.diag(covariance) + 1e-28)
        factor, pivots, *_ = lapack.dpstrf(covariance, lower=True, tol=0.0)
        self._order, self._factor = pivots - 1, np.tril(factor)
        self._mean = points.mean(axis=0)[self._order, None]
        self._spread = np.sqrt(np.diag(covariance))[self._order, None]
        self._widths = np.diag(self._factor)[:, None]
        self._ranges = (1 / self._widths).astype(SINGLE)
        self._whitening = solve_triangular(self._factor, np.eye(dimension), lower=True)

        # The features are a constant, and for each parameter its whitened value and then its hidden units.
        self._group = 1 + max(HIDDEN, LEAST_HIDDEN // dimension)
        owners = np.repeat(np.arange(dimension), self._group)
        seen = np.arange(-1, dimension) <= owners[:, None]
        seen[:: self._group] = False
        used = np.tile(np.append(-1, owners) < np.arange(dimension)[:, None], (4, 1))
        self._masks = seen.astype(SINGLE), used.astype(SINGLE)
        self._inner = (seen * rng.normal(size=seen.shape) / np.sqrt(owners + 2.0)[:, None]).astype(SINGLE)
        self._outer = np.zeros(used.shape, SINGLE)
        self._outer[dimension:, 0] = -0.35  # about as wide as the regression's residuals
        self._moments = [np.zeros((2, *each.shape), SINGLE) for each in (self._inner, self._outer)]
        self._steps, self._pace = 0, LEARNING_RATE

    def mismatch(self, points: np.ndarray) -> float:
        """The largest factor by which the points are wider or narrower than those of the regression."""
        whitened = self._whitening @ (points.T[self._order] - self._mean)
        variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(whitened)))
        return float(np.sqrt(max(variances[-1], 1 / max(variances[0], 1e-30))))

    def quantiles(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The columns that `points_at` turns into these rows, and their log density."""
        quantiles, logs = np.empty(points.T.shape), np.empty(len(points))
        for first in range(0, len(points), PIECE):
            piece = slice(first, first + PIECE)
            views = self._views(points[piece])
            plateaus, whitened = self._plateaus(views)[0], views[1]
            depths = plateaus.depths(whitened)
            below = plateaus.tails[0] * (np.exp(-depths[0]) - plateaus.at_faces[0])
            above = plateaus.tails[1] * (1 - np.exp(-depths[1]))
            within = np.minimum(np.maximum(whitened, plateaus.start), plateaus.end) - plateaus.start
            quantiles[:, piece] = (below + within + above) / plateaus.mass
            logs[piece] = -(depths[0] + depths[1] + np.log(plateaus.mass)).sum(axis=0)
        return quantiles.clip(EDGE, 1 - EDGE), logs - np.log(self._widths).sum()

    def points_at(self, quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows whose parameters lie at these quantiles of their plateaus, and their log density."""
        (dimension, count), group = quantiles.shape, self._group
        quantiles = quantiles.astype(SINGLE).clip(EDGE, 1 - EDGE)
        cube, whitened = np.empty((2, dimension, count))
        inputs, features = (
            np.ones((1 + dimension, count), SINGLE),
            np.ones((1 + len(self._inner), count), SINGLE),
        )
        outer, heights = self._outer.reshape(4, dimension, -1), np.empty((dimension, 3, count), SINGLE)
        for n in range(dimension):
            known, width = 1 + n * group, float(self._widths[n, 0])
            expected = self._mean[n] + self._factor[n, :n] @ whitened[:n]
            low = (expected / -width).astype(SINGLE)
            plateau = _Plateaus.of(outer[:, n, :known] @ features[:known], low, low + 1 / width)
            before, sides = quantiles[n] * plateau.mass, heights[n, :2]
            sides[0], sides[1], heights[n, 2] = before, plateau.mass - before, 1 / plateau.mass
            np.minimum(sides / plateau.tails + plateau.at_faces, 1, out=sides)
            beyond = np.log(sides) * plateau.tails
            within = np.maximum(before - plateau.tail_masses[0], 0)
            features[known] = np.minimum(plateau.start + within, plateau.end) + beyond[0] - beyond[1]
            whitened[n] = features[known]
            cube[n] = expected + width * whitened[n]
            inputs[n + 1] = (cube[n] - self._mean[n]) / self._spread[n]
            units = self._inner[known : known + group - 1, : n + 2] @ inputs[: n + 2]
            features[known + 1 : known + group] = _softened(units)[0]
        logs = np.log(heights).sum(axis=(0, 1)) - np.log(self._widths).sum()
        return cube[np.argsort(self._order)].T.clip(0, 1), logs

    def train(self, points: np.ndarray, steps: int, sparsity: float, rng: np.random.Generator) -> None:
        """Raise the likelihood of the points by Adam (Kingma and Ba 2015), at a rate that falls to 0.

        `sparsity` is the share of a step that pulls each weight to 0, as most parameters do not interact.
        """
        probe = points[rng.integers(len(points), size=PIECE)]
        before, weights = self.quantiles(probe)[1], (self._inner.copy(), self._outer.copy())
        self._descend(points, steps, sparsity, rng)
        # The sharper the density gets, the shorter the steps that it can bear.
        if (self.quantiles(probe)[1] - before).clip(-DEEPEST, DEEPEST).mean() > 0:
            self._pace = min(1.25 * self._pace, LEARNING_RATE)
        else:
            (self._inner, self._outer), self._pace = weights, max(self._pace / 2, LEARNING_RATE / 100)

    def _descend(self, points: np.ndarray, steps: int, sparsity: float, rng: np.random.Generator) -> None:
        rows = np.ascontiguousarray(self._views(points).transpose(2, 0, 1))
        paces = self._pace, self._pace / self.dimension**0.5
        for step in range(steps):
            self._steps += 1
            easing = min(1 - step / steps, (step + 1) / 10) * (1 - 0.99**self._steps) ** 0.5
            batch = np.ascontiguousarray(rows[rng.integers(len(rows), size=BATCH)].transpose(1, 2, 0))
            layers = (self._inner, self._outer), self._gradients(batch), self._moments, paces
            for weights, gradient, (mean, square), pace in zip(*layers, strict=True):
                rate, slopes = easing * pace, weights[:, 1:]
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient * gradient - square)
                weights += rate * mean / (np.sqrt(square) + 1e-6)
                slopes -= slopes.clip(-rate * sparsity, rate * sparsity)
        for moments in self._moments:
            moments[np.abs(moments) < 1e-20] = 0  # subnormal numbers are slow

    def _views(self, points: np.ndarray) -> np.ndarray:
        """The parameters standardised; whitened; and the lower face in whitened units."""
        cube = points.T[self._order]
        whitened = self._whitening @ (centred := cube - self._mean)
        return np.array([centred / self._spread, whitened, whitened - cube / self._widths], SINGLE)

    def _plateaus(self, views: np.ndarray) -> tuple[_Plateaus, np.ndarray, np.ndarray]:
        """With the features, and the slopes of the hidden units."""
        inputs, whitened, low = views
        features = np.ones((1 + len(self._inner), low.shape[1]), SINGLE)
        features[1:], slopes = _softened(self._inner[:, 1:] @ inputs + self._inner[:, :1])
        features[1 :: self._group] = whitened
        outputs = (self._outer @ features).reshape(4, *low.shape)
        return _Plateaus.of(outputs, low, low + self._ranges), features, slopes

    def _gradients(self, views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the mean log density, by the weights of the hidden layer and of the outputs."""
        (plateaus, features, slopes), count = self._plateaus(views), views.shape[2]
        depths, at_faces = np.minimum(plateaus.depths(views[1]), DEEPEST), plateaus.at_faces
        height = 1 / plateaus.mass
        outward = (depths > 0) / plateaus.tails - (1 - at_faces) * height
        by_output = np.empty((4, *height.shape), SINGLE)
        by_output[0] = outward[1] - outward[0]
        by_output[1] = (outward[1] + outward[0]) * plateaus.half_width
        by_output[2:] = (
            depths - (plateaus.tail_masses - plateaus.tails * plateaus.reaches * at_faces) * height
        )
        # What is at its limit would otherwise be pushed on without end.
        by_output[2:] *= np.where(
            by_output[2:] > 0, plateaus.tails < 0.99 * LONGEST, plateaus.tails > 1.01 * SHORTEST
        )
        by_output[0] *= np.where(
            by_output[0] > 0, plateaus.start < views[2] + self._ranges, plateaus.end > views[2]
        )
        by_output = by_output.reshape(-1, count) / count
        by_unit = (self._outer[:, 1:].T @ by_output) * slopes
        by_inner = np.column_stack([by_unit.sum(axis=1), by_unit @ views[0].T])
        return by_inner * self._masks[0], by_output @ features.T * self._masks[1]


def _softened(units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A smooth hinge and its slope. On log scales, a sum of two rates has this shape."""
    root = np.sqrt(units * units + 0.25)
    hinge = 0.5 * (units + root)
    return hinge - 0.5, hinge / root


def refitted(
    density: Density | None,
    points: np.ndarray,
    steps: int,
    rng: np.random.Generator,
    sparsity: float = SPARSITY,
) -> Density:
    """The density trained further, or a new one if the points have outgrown its regression."""
    if density is None or density.mismatch(points) > STALE:
        density, steps = Density(points, rng), steps if density is None else 3 * steps
    density.train(points, steps, sparsity, rng)
    return density
