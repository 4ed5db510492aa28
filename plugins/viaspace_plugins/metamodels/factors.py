"""Multilinear partial least squares (Bro 1996; Bro, Smilde and de Jong 2001).

The cross-product of X and Y is formed once and deflated in their place. Each factor then takes one
pass over X, and that pass serves all folds of a cross-validation.
"""

from dataclasses import dataclass

import numpy as np

from viaspace_plugins.metamodels.arrays import BLOCK_CELLS, Moments, blocks, flat, reciprocal
from viaspace_plugins.metamodels.rank_one import kronecker_rows, rank_one

STACK_CELLS = 1 << 24  # of the cross-products that are held at once


@dataclass(frozen=True)
class Scaling:
    """What each flattened cell of X and of Y is divided by; 0 leaves it out."""

    x: np.ndarray
    y: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, Y: np.ndarray, standardise: bool) -> "Scaling":
        """One divisor for each variable: dividing cell by cell would break the multilinear structure."""
        if not standardise:
            return cls(np.ones(X[0].size), np.ones(Y[0].size))
        return cls(*(Moments.of(array).variable_spread(array.shape[1]) for array in (X, Y)))


@dataclass(frozen=True)
class Factors:
    """A fitted N-PLS model. Weights hold one array of factors × entries for each mode."""

    x_mean: np.ndarray
    y_mean: np.ndarray
    scaling: Scaling
    x_weights: list[np.ndarray]
    y_weights: list[np.ndarray]
    rotation: np.ndarray
    """Factors × cells: from centred X in its own units to the predicted Y-scores."""

    def __len__(self) -> int:
        return len(self.rotation)

    def first(self, count: int) -> "Factors":
        x_weights, y_weights = ([mode[:count] for mode in side] for side in (self.x_weights, self.y_weights))
        return Factors(self.x_mean, self.y_mean, self.scaling, x_weights, y_weights, self.rotation[:count])

    def x_scores(self, X: np.ndarray) -> np.ndarray:
        return self._project(X, _flattened(self.x_weights) * reciprocal(self.scaling.x))

    def y_scores(self, X: np.ndarray) -> np.ndarray:
        """The Y-scores that X predicts."""
        return self._project(X, self.rotation)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Runs × flattened cells of Y."""
        predicted = self.y_scores(X) @ (_flattened(self.y_weights) * self.scaling.y)
        predicted += self.y_mean
        return predicted

    def coefficients(self) -> np.ndarray:
        """Cells of Y × cells of X, in their own units."""
        return (_flattened(self.y_weights) * self.scaling.y).T @ self.rotation

    def squared_errors(self, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        """The summed squared error in scaled Y with 0, 1, 2, ... factors."""
        scores, weights = self.y_scores(X), _flattened(self.y_weights)
        centred = (flat(Y) - self.y_mean) * reciprocal(self.scaling.y)
        overlap = (scores.T @ scores) * (weights @ weights.T)
        explained = np.einsum("ia,ia->a", scores, centred @ weights.T)
        gains = 2 * explained - 2 * np.tril(overlap).sum(axis=1) + overlap.diagonal()
        return np.vdot(centred, centred) - np.append(0, np.cumsum(gains))

    def _project(self, X: np.ndarray, directions: np.ndarray) -> np.ndarray:
        return np.concatenate([(block - self.x_mean) @ directions.T for _, block in blocks(X)])


def fit_factors(X: np.ndarray, Y: np.ndarray, scaling: Scaling, count: int, tol: float = 1e-8) -> Factors:
    """Up to `count` factors; fewer if X has nothing more to say about Y."""
    return _fit_subsets(X, Y, scaling, np.ones((1, len(X))), count, tol)[0]


def cross_validate(
    X: np.ndarray, Y: np.ndarray, scaling: Scaling, most: int, folds: int, rng: np.random.Generator
) -> np.ndarray:
    """The cross-validated share of Y's variance that 0, 1, ..., `most` factors explain."""
    folds = min(folds, len(X))
    members = rng.permutation(len(X)) % folds != np.arange(folds)[:, None]
    errors = np.zeros(most + 1)
    at_once = max(1, STACK_CELLS // (X[0].size * Y[0].size))
    for first in range(0, folds, at_once):
        subsets = members[first : first + at_once]
        models = _fit_subsets(X, Y, scaling, subsets.astype(float), most, None)
        for model, used in zip(models, subsets, strict=True):
            errors += np.pad(model.squared_errors(X[~used], Y[~used]), (0, most - len(model)), "edge")
    return (errors[0] - errors) * reciprocal(errors[:1])


def worthwhile_count(explained: np.ndarray, least_gain: float) -> int:
    """The count with the least error whose last factor gains `least_gain` of all that is explained.

    A weak factor does not end the count: multilinear factors do not come in order of their gain.
    """
    counts = np.flatnonzero(np.diff(explained) > least_gain * explained.max()) + 1
    return int(counts[np.argmax(explained[counts])]) if len(counts) else 1


def _fit_subsets(
    X: np.ndarray, Y: np.ndarray, scaling: Scaling, members: np.ndarray, count: int, tol: float | None
) -> list[Factors]:
    """One model for each row of `members`, which holds 1 for the runs that it is fitted on."""
    stack, split = len(members), X.ndim - 1
    shape = (*X.shape[1:], *Y.shape[1:])
    x_factor = reciprocal(scaling.x)
    x_means, y_means, cross = _cross_products(X, Y, members)
    cross *= x_factor[:, None] * reciprocal(scaling.y)
    negligible = 1e-13 * np.linalg.norm(cross, axis=(1, 2))
    # The scores are kept as an orthonormal basis, with its products with X and the weights that give it.
    basis = np.zeros((stack, count, len(X)))
    loadings, directions, rotation = np.zeros((3, stack, count, X[0].size))
    weights = [np.zeros((stack, count, size)) for size in shape]
    found = np.zeros(stack, int)
    for a in range(count):
        alive = (found == a) & (np.linalg.norm(cross, axis=(1, 2)) > negligible)
        if not alive.any():
            break
        found += alive
        cross[~alive] = 0
        vectors = _signed(rank_one(cross.reshape(stack, *shape), split, tol), split)
        for mode, vector in zip(weights, vectors, strict=True):
            mode[:, a] = vector
        directions[:, a], y_weight = kronecker_rows(vectors[:split]), kronecker_rows(vectors[split:])
        basis[:, a], products = _scores(X, x_means, members, directions[:, a] * x_factor)
        loadings[:, a] = products * x_factor
        _orthonormalise(a, basis, loadings, directions)
        inner = (directions[:, : a + 1] @ (cross @ y_weight[:, :, None])).mT  # Y-score on the basis
        rotation[:, a] = (inner @ directions[:, : a + 1])[:, 0] * x_factor
        cross -= (inner @ loadings[:, : a + 1]).mT * y_weight[:, None, :]
    models = []
    for i, size in enumerate(found):
        modes = [mode[i] for mode in weights]
        model = Factors(x_means[i], y_means[i], scaling, modes[:split], modes[split:], rotation[i].copy())
        models.append(model.first(size))
    return models


def _cross_products(X: np.ndarray, Y: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each subset the means of X and Y and their centred cross-product."""
    if X[0].size < Y[0].size:
        y_means, x_means, cross = _cross_products(Y, X, members)
        return x_means, y_means, np.ascontiguousarray(cross.mT)
    # Measured from the first run, a constant cell is exactly 0 and a large mean costs no digits.
    x_origin, y_origin = X[0].ravel(), Y[0].ravel()
    sums = np.zeros((len(members), Y[0].size + 1, X[0].size))
    y_sums = np.zeros((len(members), Y[0].size + 1))
    for rows, block in blocks(X, 4 * BLOCK_CELLS):
        narrow = np.vstack([(flat(Y[rows]) - y_origin).T, np.ones(len(block))]) * members[:, None, rows]
        sums += (narrow.reshape(-1, len(block)) @ (block - x_origin)).reshape(sums.shape)
        y_sums += narrow.sum(axis=2)
    x_shift, y_shift = sums[:, -1] / y_sums[:, -1:], y_sums[:, :-1] / y_sums[:, -1:]
    cross = sums[:, :-1].mT - x_shift[:, :, None] * y_sums[:, None, :-1]
    return x_origin + x_shift, y_origin + y_shift, np.ascontiguousarray(cross)


def _scores(
    X: np.ndarray, means: np.ndarray, members: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The scores of centred X and their products with it, each block being read from memory once."""
    offsets = np.einsum("ij,ij->i", means, weights)[:, None]
    scores, products = np.empty_like(members), np.zeros_like(means)
    for rows, block in blocks(X):
        scores[:, rows] = (weights @ block.T - offsets) * members[:, rows]
        products += scores[:, rows] @ block
    return scores, products - means * scores.sum(axis=1, keepdims=True)


def _orthonormalise(a: int, basis: np.ndarray, *companions: np.ndarray) -> None:
    """Gram–Schmidt on row `a`, twice for accuracy, and the same combination of rows in each companion."""
    before = np.linalg.norm(basis[:, a], axis=1)
    for _ in range(2):
        overlap = (basis[:, :a] @ basis[:, a, :, None]).mT
        for array in (basis, *companions):
            array[:, a] -= (overlap @ array[:, :a])[:, 0]
    after = np.linalg.norm(basis[:, a], axis=1)
    factor = reciprocal(np.where(after > 1e-9 * before, after, 0))[:, None]
    for array in (basis, *companions):
        array[:, a] *= factor


def _signed(vectors: list[np.ndarray], split: int) -> list[np.ndarray]:
    """Fix the free signs: later modes, such as time, sum to more than 0, and so do the first of Y."""
    pairs = [(mode, 0 if mode < split else split) for mode in range(1, len(vectors)) if mode != split]
    for mode, partner in [*pairs, (split, 0)]:
        sign = np.where(vectors[mode].sum(axis=1, keepdims=True) < 0, -1, 1)
        vectors[mode], vectors[partner] = vectors[mode] * sign, vectors[partner] * sign
    return vectors


def _flattened(weights: list[np.ndarray]) -> np.ndarray:
    if not len(weights[0]):
        return np.zeros((0, np.prod([mode.shape[1] for mode in weights])))
    return kronecker_rows(weights)
