"""Kernel ridge regressions on overlapping patches, in the directions along which the outputs change."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from viaspace_plugins.metamodels.arrays import row_slices, squared_distances
from viaspace_plugins.metamodels.local_models import Partition

PATCH = 2560  # runs; the work of one regression grows with the cube of this
OVERLAP = 2  # patches that hold a run, on average
PROBED_RUNS, STEP = 256, 0.05  # for the slopes; the step is in standard deviations
LENGTH = 3.0  # of the kernel, in root mean square distances of a patch's runs from its centre
PENALTY = 1e-9


def active_directions(function: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray) -> np.ndarray:
    """A matrix that stretches each direction by the function's root mean square slope along it.

    Its directions are those of the active subspace (Constantine 2015).
    """
    probed = inputs[np.random.default_rng(0).permutation(len(inputs))[:PROBED_RUNS]]
    spread = np.where((spread := inputs.std(axis=0)) > 0, spread, np.inf)
    steps = np.diag(np.where(np.isfinite(spread), STEP * spread, 0))
    slopes = np.array([(function(probed + step) - function(probed - step)).ravel() for step in steps])
    squares, directions = np.linalg.eigh(slopes @ slopes.T)
    return directions * np.sqrt(np.abs(squares) / (squares.max() + 1e-300) + 1e-6) / spread[:, None]


@dataclass(frozen=True)
class KernelModels:
    """The arrays after `places` hold one entry for each patch."""

    metric: np.ndarray
    partition: Partition
    places: np.ndarray
    members: np.ndarray
    lengths: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def fit(
        cls, inputs: np.ndarray, targets: np.ndarray, metric: np.ndarray, rng: np.random.Generator
    ) -> tuple["KernelModels", np.ndarray]:
        """The models, and their prediction of each run as if it had been left out."""
        from scipy.linalg import lapack

        places = inputs @ metric
        partition = Partition.fit(
            places, 1 if len(places) <= PATCH else OVERLAP * len(places) // PATCH + 1, rng
        )
        left_out, fitted = np.zeros_like(targets), []
        for centre, (runs, weights) in zip(partition.centres, partition.members(places), strict=True):
            distances = np.square(places - centre).sum(axis=1)
            members = np.sort(np.argsort(distances, kind="stable")[:PATCH])
            length = LENGTH * np.sqrt(distances[members].mean()) + 1e-100
            gram = _kernel(places[members], places[members], length)
            gram[np.diag_indices_from(gram)] += PENALTY
            root = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)[0]
            inverse_root = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
            coefficients = inverse_root.T @ (inverse_root @ targets[members])
            precisions = np.einsum("ij,ij->j", inverse_root, inverse_root)
            predicted, held = np.empty((len(runs), targets.shape[1])), np.isin(runs, members)
            own = members.searchsorted(runs[held])
            predicted[held] = targets[runs[held]] - coefficients[own] / precisions[own, None]
            predicted[~held] = _kernel(places[runs[~held]], places[members], length) @ coefficients
            left_out[runs] += weights[:, None] * predicted
            fitted.append((members, length, coefficients))
        return cls(metric, partition, places, *map(np.array, zip(*fitted, strict=True))), left_out

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        places, predicted = inputs @ self.metric, np.zeros((len(inputs), self.coefficients.shape[2]))
        for index, (runs, weights) in enumerate(self.partition.members(places)):
            known = self.places[self.members[index]]
            for rows in row_slices(len(runs), len(known)):
                similarity = _kernel(places[runs[rows]], known, self.lengths[index])
                predicted[runs[rows]] += weights[rows, None] * (similarity @ self.coefficients[index])
        return predicted


def _kernel(places: np.ndarray, others: np.ndarray, length: float) -> np.ndarray:
    """Matérn's, of order 3/2."""
    values, origin = np.empty((len(places), len(others))), others[0]
    others = (others - origin) / length
    for rows in row_slices(*values.shape, 1 << 15):
        distances = np.sqrt(squared_distances((places[rows] - origin) / length, others))
        np.multiply(1 + distances, np.exp(-distances), out=values[rows])
    return values
