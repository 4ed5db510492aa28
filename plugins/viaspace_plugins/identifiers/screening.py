"""A first guess for every structure: weighted least squares on a grid of constants and backgrounds.

All structures share the weights of the harmonics here, so each fit takes a few entries of one Gram matrix.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from viaspace_plugins.identifiers.collocation import Curve, Library

CONSTANT_GRID = np.array([-1.3, -0.6, 0.0, 0.6, 1.3])
"""Values of log K, in widths of its prior from the centre."""
RELAXATION = 2.0
"""The relaxation rate, per radian, of the typical equation for which the weights are made."""


@dataclass(frozen=True)
class Guesses:
    """Where to start each fit, one in each row."""

    structure: np.ndarray
    misfit: np.ndarray
    k: np.ndarray
    log_constant: np.ndarray
    background: np.ndarray
    """As shares of each signal's ceiling."""
    v: np.ndarray
    """The measured driver."""

    def __getitem__(self, rows: np.ndarray) -> "Guesses":
        return Guesses(*(array[rows] for array in vars(self).values()))

    @classmethod
    def joined(cls, parts: list["Guesses"]) -> "Guesses":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def screen(library: Library, x: Curve, y: Curve, backgrounds: np.ndarray) -> Guesses:
    """The best point of the grid for each structure."""
    first_column, trials, first_trial = _trials(library)
    xs = x.above(np.exp(x.u), backgrounds[:, :1] * x.ceiling)
    ys = y.above(np.exp(y.u), backgrounds[:, 1:] * y.ceiling)
    centre, width = library.constant_priors(xs, ys)

    # Axes: background, column, phase. The last column stays zero, for structures with fewer terms.
    columns = np.zeros((len(backgrounds), first_column[-1] + 1, len(x.u)))
    log_constants, surprise = np.zeros(columns.shape[:2]), np.zeros(columns.shape[1])
    for i, term in enumerate(library.terms):
        own = slice(first_column[i], first_column[i + 1])
        if term.has_constant:
            log_constants[:, own] = centre[:, i, None] + width[:, i, None] * CONSTANT_GRID
            surprise[own] = CONSTANT_GRID**2
        columns[:, own] = term(xs[:, None], ys[:, None], np.exp(log_constants[:, own, None]))
    columns /= np.exp(x.u)
    sizes = np.abs(columns).mean(axis=2) + 1e-300

    misfit, k = _least_squares(np.nan_to_num(columns / sizes[:, :, None]), _weight(x, y), x.slope, trials)
    misfit = np.nan_to_num(misfit, nan=np.inf) + surprise[trials].sum(axis=0)
    lowest = misfit.min(axis=0)
    best = np.minimum.reduceat(lowest, first_trial)
    hits = np.flatnonzero(lowest == np.repeat(best, np.diff(first_trial, append=len(lowest))))
    trial = hits[np.searchsorted(hits, first_trial)]
    background = misfit[:, trial].argmin(axis=0)
    used = background[:, None], trials[:, trial].T
    return Guesses(
        np.arange(len(best)),
        best,
        np.column_stack([each[background, trial] for each in k]) / sizes[used],
        log_constants[used],
        backgrounds[background],
        np.tile(y.u, (len(best), 1)),
    )


@lru_cache(maxsize=4)
def _trials(library: Library) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each term's first column, the columns of every trial, and each structure's first trial."""
    counts = [len(CONSTANT_GRID) if term.has_constant else 1 for term in library.terms]
    first = np.cumsum([0, *counts])
    choices = [range(start, start + count) for start, count in zip(first, [*counts, 1], strict=True)]
    rows = [list(product(*(choices[i] for i in members))) for members in library.members]
    return first, np.concatenate(rows).T.copy(), np.cumsum([0] + [len(each) for each in rows[:-1]])


def _weight(x: Curve, y: Curve) -> np.ndarray:
    """The inverse covariance of the residual of du/dφ = -RELAXATION u + gain v."""
    squared_gain = (x.slope.var() + RELAXATION**2 * x.u.var()) / y.u.var()
    typical = x.slope_covariance + RELAXATION * (x.cross_covariance + x.cross_covariance.T)
    typical = typical + RELAXATION**2 * x.covariance + squared_gain * y.covariance
    return np.linalg.inv(typical + 0.002 * np.diag(typical).mean() * np.eye(len(typical)))


def _least_squares(
    columns: np.ndarray, weight: np.ndarray, target: np.ndarray, trials: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Eliminate in all the tiny normal equations at once; LAPACK's cost for each would dominate."""
    gram = columns @ weight @ columns.mT + 1e-9 * np.trace(weight) * np.eye(columns.shape[1])
    flat, moments, size = gram.reshape(len(gram), -1), columns @ (weight @ target), len(trials)
    rows = [
        {j: flat.take(trials[i] * gram.shape[1] + trials[j], axis=1) for j in range(i, size)}
        | {size: moments.take(trials[i], axis=1)}
        for i in range(size)
    ]
    squares = target @ weight @ target
    for i, row in enumerate(rows):
        squares = squares - row[size] ** 2 / row[i]
        for j in range(i + 1, size):
            rows[j] = {m: entry - row[j] / row[i] * row[m] for m, entry in rows[j].items()}
    k: dict[int, np.ndarray] = {}
    for i in reversed(range(size)):
        k[i] = (rows[i][size] - sum(rows[i][j] * k[j] for j in k)) / rows[i][i]
    return squares, [k[i] for i in range(size)]
