"""A first guess for every structure: weighted least squares on a grid of constants and backgrounds.

All structures share the weights of the harmonics here, so each fit takes a few entries of one Gram matrix.
"""

from collections.abc import Sequence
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
    """Rows × terms × constants."""
    background: np.ndarray
    """As shares of each signal's ceiling."""
    v: np.ndarray
    """The measured drivers: rows × drivers × phases."""

    def __getitem__(self, rows: np.ndarray) -> "Guesses":
        return Guesses(*(array[rows] for array in vars(self).values()))

    @classmethod
    def joined(cls, parts: list["Guesses"]) -> "Guesses":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def screen(
    library: Library, x: Curve, ys: Sequence[Curve], vs: np.ndarray, backgrounds: np.ndarray
) -> list[Guesses]:
    """For each of the sets of drivers `vs`, which are like `ys`, each structure's best point of the grid."""
    first_column, steps, trials, first_trial = _trials(library)
    # Axes: set of drivers, background, column, phase. The last column stays zero, for shorter structures.
    xs = np.broadcast_to(
        x.above(np.exp(x.u), backgrounds[:, :1] * x.ceiling), (len(vs), len(backgrounds), len(x.u))
    )
    levels = tuple(
        y.above(np.exp(vs[:, None, i]), backgrounds[:, i + 1, None] * y.ceiling) for i, y in enumerate(ys)
    )
    centre, width = library.constant_priors(xs, levels)
    owners = np.repeat(np.arange(len(first_column)), np.diff(first_column, append=len(steps)))
    scales, limits = library.constants[owners], library.limits[:, owners]
    log_constants = (centre[..., scales] + width[..., scales] * steps).clip(*limits[..., 1:])
    columns, constants = np.zeros((*xs.shape[:2], len(steps), len(x.u))), np.exp(log_constants)
    signals = xs[:, :, None], tuple(each[:, :, None] for each in levels)
    for i, term in enumerate(library.terms):
        own = slice(first_column[i], first_column[i + 1])
        columns[:, :, own] = term(
            *signals, tuple(constants[:, :, own, n, None] for n in range(len(term.scales)))
        )
    columns /= np.exp(x.u)
    sizes = np.abs(columns).mean(axis=3) + 1e-300
    columns /= sizes[..., None]
    columns[~np.isfinite(columns)] = 0
    weight, surprise, found = _weight(x, ys), np.square(steps).sum(axis=1)[trials].sum(axis=0), []
    for own_columns, own_sizes, logs, v in zip(columns, sizes, log_constants, vs, strict=True):
        bounds = limits[:, None, :, 0] * own_sizes if library.is_limited else None
        misfit, k = _least_squares(own_columns, weight, x.slope, trials, bounds)
        misfit = np.fmin(misfit + surprise, np.inf)
        lowest = misfit.min(axis=0)
        best = np.minimum.reduceat(lowest, first_trial)
        hits = np.flatnonzero(lowest == np.repeat(best, np.diff(first_trial, append=len(lowest))))
        trial = hits[np.searchsorted(hits, first_trial)]
        background = misfit[:, trial].argmin(axis=0)
        used = background[:, None], trials[:, trial].T
        rates = np.column_stack([each[background, trial] for each in k]) / own_sizes[used]
        drivers = np.broadcast_to(v, (len(best), *v.shape))
        found.append(Guesses(np.arange(len(best)), best, rates, logs[used], backgrounds[background], drivers))
    return found


@lru_cache(maxsize=4)
def _trials(library: Library) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each term's first column, each column's log K, each trial's columns, each structure's first trial."""
    grids = [
        list(product(*(CONSTANT_GRID if each >= 0 else [0.0] for each in own))) for own in library.constants
    ]
    first = np.cumsum([0, *map(len, grids[:-1])])
    choices = [range(start, start + len(grid)) for start, grid in zip(first, grids, strict=True)]
    rows = [list(product(*(choices[i] for i in members))) for members in library.members]
    first_trial = np.cumsum([0] + [len(each) for each in rows[:-1]])
    return first, np.concatenate(grids), np.concatenate(rows).T.copy(), first_trial


def _weight(x: Curve, ys: Sequence[Curve]) -> np.ndarray:
    """The inverse covariance of the residual of du/dφ = -RELAXATION u + gain v."""
    squared_gain = (x.slope.var() + RELAXATION**2 * x.u.var()) / sum(y.u.var() for y in ys)
    typical = x.slope_covariance + RELAXATION * (x.cross_covariance + x.cross_covariance.T)
    typical = typical + RELAXATION**2 * x.covariance + squared_gain * sum(y.covariance for y in ys)
    return np.linalg.inv(typical + 0.002 * np.diag(typical).mean() * np.eye(len(typical)))


def _least_squares(
    columns: np.ndarray, weight: np.ndarray, target: np.ndarray, trials: np.ndarray, bounds: np.ndarray | None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Eliminate in all the tiny normal equations at once; LAPACK's cost for each would dominate."""
    gram = columns @ weight @ columns.mT + 1e-9 * np.trace(weight) * np.eye(columns.shape[1])
    flat, moments, size = gram.reshape(len(gram), -1), columns @ (weight @ target), len(trials)
    rows = [
        {j: flat.take(trials[i] * gram.shape[1] + trials[j], axis=1) for j in range(i, size)}
        | {size: moments.take(trials[i], axis=1)}
        for i in range(size)
    ]
    normal, total = [dict(row) for row in rows], target @ weight @ target
    squares = total
    for i, row in enumerate(rows):
        squares = squares - row[size] ** 2 / row[i]
        for j in range(i + 1, size):
            rows[j] = {m: entry - row[j] / row[i] * row[m] for m, entry in rows[j].items()}
    k: dict[int, np.ndarray] = {}
    for i in reversed(range(size)):
        k[i] = (rows[i][size] - sum(rows[i][j] * k[j] for j in k)) / rows[i][i]
    if bounds is not None:
        limits = [bounds.take(each, axis=2) for each in trials]
        k = {i: k[i].clip(*limits[i]) for i in k}

        def pull(i: int) -> np.ndarray:
            return normal[i][size] - sum(normal[min(i, j)][max(i, j)] * k[j] for j in k)

        for i in list(k) * 2:  # each k goes to its best, given the others
            k[i] = (k[i] + pull(i) / normal[i][i]).clip(*limits[i])
        squares = total - sum(k[i] * (normal[i][size] + pull(i)) for i in k)
    return squares, [k[i] for i in range(size)]
