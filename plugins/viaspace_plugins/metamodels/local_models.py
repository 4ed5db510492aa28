"""Overlapping ridge regressions, each shrunk towards the global one, and blended by their precision."""

from dataclasses import dataclass

import numpy as np

from viaspace_plugins.metamodels.arrays import row_slices, squared_distances

SOFTNESS = 0.4  # a region's squared width, over the mean squared distance to the nearest centre
LEAST_WEIGHT = 0.04  # of the nearest model's; a lighter run is left out of a model
PRIOR_WEIGHT = 0.01  # in runs


@dataclass(frozen=True)
class Partition:
    """Soft regions around k-means centres."""

    centres: np.ndarray
    width: float

    @classmethod
    def fit(cls, places: np.ndarray, count: int, rng: np.random.Generator) -> "Partition":
        """A few steps of k-means from random runs. Rough partitions differ, which their average needs."""
        centres = places[rng.permutation(len(places))[:count]]
        for _ in range(3):
            nearest = _nearest(places, centres)
            sizes = np.bincount(nearest)
            sums = np.column_stack([np.bincount(nearest, column) for column in places.T])
            centres = sums[sizes > 0] / sizes[sizes > 0, None]
        scatter = np.square(places - centres[_nearest(places, centres)]).sum(axis=1).mean()
        return cls(centres, float(SOFTNESS * scatter) + 1e-12)

    def members(self, places: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each region its runs and their weights. A run's weights sum to 1."""
        found = []
        for rows in row_slices(len(places), len(self.centres)):
            excess = squared_distances(places[rows], self.centres)
            excess -= excess.min(axis=1, keepdims=True)
            runs, regions = np.nonzero(excess < -np.log(LEAST_WEIGHT) * self.width)
            # The weight falls to 0 at the region's edge, so that predictions are continuous.
            weights = np.exp(-excess[runs, regions] / self.width) - LEAST_WEIGHT * (1 - 1e-9)
            found.append((runs + rows.start, regions, weights / np.bincount(runs, weights)[runs]))
        runs, regions, weights = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(regions.astype(np.int16), kind="stable")
        edges = np.cumsum(np.bincount(regions, minlength=len(self.centres)))[:-1]
        return list(zip(np.split(runs[order], edges), np.split(weights[order], edges), strict=True))


class Blend:
    """A running mean of predictions, each weighted by its region's weight over its expected squared error."""

    def __init__(self, runs: int, outputs: int) -> None:
        self._sums, self._precisions = np.zeros((2, runs, outputs))
        self._weights = np.zeros((runs, 1))

    def add(
        self, runs: np.ndarray, weights: np.ndarray, predicted: np.ndarray, variances: np.ndarray
    ) -> None:
        precisions = weights[:, None] / variances
        self._sums[runs] += precisions * predicted
        self._precisions[runs] += precisions
        self._weights[runs, 0] += weights

    def mean(self) -> np.ndarray:
        return self._sums / self._precisions

    def variance(self) -> np.ndarray:
        return self._weights / self._precisions


@dataclass(frozen=True)
class LocalModels:
    """The arrays hold one entry for each region of each partition, in turn."""

    partitions: list[Partition]
    coefficients: np.ndarray
    whiteners: np.ndarray
    """The squared length of terms @ whitener is a run's leverage."""
    errors: np.ndarray
    """The leave-one-out mean squared error of each output."""

    @classmethod
    def fit(
        cls,
        terms: np.ndarray,
        places: np.ndarray,
        targets: np.ndarray,
        partitions: list[Partition],
        penalty: float,
    ) -> tuple["LocalModels", np.ndarray]:
        """The models, and their prediction of each run as if it had been left out of every regression.

        The first term is the constant 1, which the global model does not penalise.
        """
        penalties = np.full(terms.shape[1], penalty)
        whitener = _whitener(terms.T @ terms, np.append(0, penalties[1:]))
        whitened = terms @ whitener
        overall = whitener @ (whitened.T @ targets)
        residuals = targets - terms @ overall
        missed = residuals / _spare(np.square(whitened).sum(axis=1))[:, None]
        # Leaving run i out moves the global model, and with it each local model's prior, by pull × missed.
        pull = penalty * whitened @ whitener.T
        floor = 1e-12 * np.square(targets).mean(axis=0) + 1e-100
        typical = PRIOR_WEIGHT * np.square(missed).mean(axis=0)
        blend, fitted = Blend(*targets.shape), []
        for runs, weights in (region for each in partitions for region in each.members(places)):
            local, wanted, root = terms[runs], residuals[runs], np.sqrt(weights)[:, None]
            weighted = local * root
            whitener = _whitener(weighted.T @ weighted, penalties)
            change = whitener @ (whitener.T @ (weighted.T @ (wanted * root)))
            solved = local @ (whitener @ whitener.T)
            leverage = np.abs(np.einsum("ij,ij->i", solved, local))
            spare = _spare(weights * leverage)
            pulled = np.einsum("ij,ij->i", solved, pull[runs])
            left_out = (wanted - local @ change + pulled[:, None] * missed[runs]) / spare[:, None]
            # A little of the global model's error steadies the estimate in a sparse region.
            squares = weights[:, None] * np.square(left_out)
            total, size = squares.sum(axis=0) + typical, weights.sum() + PRIOR_WEIGHT
            others = (np.abs(total - squares) + floor) / (size - weights)[:, None]
            blend.add(runs, weights, left_out, others * (1 + leverage / spare)[:, None])
            errors = (total + floor) / size
            fitted.append((overall + change, whitener, errors))
        return cls(partitions, *map(np.array, zip(*fitted, strict=True))), targets - blend.mean()

    def predict(self, terms: np.ndarray, places: np.ndarray) -> Blend:
        blend = Blend(len(terms), self.errors.shape[1])
        regions = (region for partition in self.partitions for region in partition.members(places))
        for index, (runs, weights) in enumerate(regions):
            if len(runs):
                local = terms[runs]
                whitened = local @ self.whiteners[index]
                inflation = 1 + np.einsum("ij,ij->i", whitened, whitened)
                blend.add(
                    runs, weights, local @ self.coefficients[index], self.errors[index] * inflation[:, None]
                )
        return blend


def _nearest(places: np.ndarray, centres: np.ndarray) -> np.ndarray:
    slices = row_slices(len(places), len(centres))
    return np.concatenate([squared_distances(places[rows], centres).argmin(axis=1) for rows in slices])


def _whitener(gram: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """W with W Wᵀ the inverse of the penalised Gram matrix."""
    from scipy.linalg import lapack

    gram[np.diag_indices_from(gram)] += penalties + 1e-13 * gram.diagonal().max()
    return lapack.dtrtri(np.linalg.cholesky(gram), lower=True)[0].T


def _spare(leverage: np.ndarray) -> np.ndarray:
    return np.maximum(1 - leverage, 1e-12)
