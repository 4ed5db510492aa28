"""The best rank-one approximation of each tensor in a stack."""

import warnings
from math import prod

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from tensorly import partial_unfold
from tensorly.tenalg import khatri_rao

from viaspace_plugins.metamodels.arrays import reciprocal

MOST_ITERATIONS = 20_000
ROUGH_ITERATIONS, ROUGH_TOLERANCE = 40, 1e-4


def rank_one(tensors: np.ndarray, split: int, tol: float | None) -> list[np.ndarray]:
    """For each mode, a unit vector for each tensor, by alternating least squares.

    It starts from the leading singular vectors of the matrix that has the first `split` modes as its
    rows, so the order of the entries within a mode does not matter. With no `tol` it gives a rough
    answer, which is all that a fold of a cross-validation needs.
    """
    stack, *shape = tensors.shape
    left, right = _leading_pair(tensors.reshape(stack, prod(shape[:split]), -1))
    vectors = _peeled(left, shape[:split]) + _peeled(right, shape[split:])
    if sum(size > 1 for size in shape) <= 2:
        return vectors
    unfoldings = [np.ascontiguousarray(partial_unfold(tensors, mode)) for mode in range(len(shape))]
    active = np.arange(stack)
    for _ in range(ROUGH_ITERATIONS if tol is None else MOST_ITERATIONS):
        current = [vector[active] for vector in vectors]
        for mode, unfolding in enumerate(unfoldings):
            others = kronecker_rows(current[:mode] + current[mode + 1 :])
            current[mode] = _unit((unfolding @ others[:, :, None])[:, :, 0])
        moving = np.zeros(len(active), bool)
        for vector, new in zip(vectors, current, strict=True):
            moving |= np.abs(new - vector[active]).max(axis=1) > (ROUGH_TOLERANCE if tol is None else tol)
            vector[active] = new
        if not moving.any():
            return vectors
        if not moving.all():
            active, unfoldings = active[moving], [unfolding[moving] for unfolding in unfoldings]
    if tol is not None:
        message = f"A factor's weights did not converge in {MOST_ITERATIONS:,} iterations. Raise tol."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return vectors


def kronecker_rows(vectors: list[np.ndarray]) -> np.ndarray:
    """Row by row, the flattened outer product of one vector for each mode."""
    return np.ascontiguousarray(khatri_rao([vector.T for vector in vectors]).T)


def _peeled(flattened: np.ndarray, shape: list[int]) -> list[np.ndarray]:
    vectors = []
    for size in shape[:-1]:
        vector, flattened = _leading_pair(flattened.reshape(len(flattened), size, -1))
        vectors.append(vector)
    return [*vectors, flattened]


def _leading_pair(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if matrices.shape[1] > matrices.shape[2]:
        return _leading_pair(matrices.mT)[::-1]
    left = np.linalg.eigh(matrices @ matrices.mT).eigenvectors[:, :, -1]
    return left, _unit((left[:, None, :] @ matrices)[:, 0])


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows * reciprocal(np.sqrt(np.einsum("ij,ij->i", rows, rows)))[:, None]
