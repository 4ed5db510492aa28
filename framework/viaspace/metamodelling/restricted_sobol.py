"""Sobol indices where only a part of the box counts, so that the parameters depend on each other.

The definitions stay (Kucherenko, Klymenko and Shah 2017), with every mean and variance taken there.
"""

from collections.abc import Callable

import numpy as np

from viaspace.metamodelling.accuracy import ratio_of_sums

Function = Callable[[np.ndarray], np.ndarray]
SAMPLES = 4096
MOST_LEARNT = 3000  # runs, from which the boundary is learnt
MOST_DRAWS = 30
DEGREE = 6  # of the polynomial in a parameter's rank that stands for the conditional mean
HALF_WIDTH = 1.96  # standard errors


def region_of(cube: np.ndarray, has_result: np.ndarray, rng: np.random.Generator) -> Function:
    """Whether points of the unit cube would give a result, as a support vector machine learns it."""
    from sklearn.svm import SVC

    rarer = has_result if has_result.mean() < 0.5 else ~has_result
    rows = np.union1d(rng.permutation(len(cube))[:MOST_LEARNT], np.flatnonzero(rarer)[:1])
    machine = SVC(C=100, gamma=1 / cube.shape[1]).fit(2 * cube[rows] - 1, has_result[rows])
    return lambda points: machine.predict(2 * points - 1)


def first_order(cube: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Var(E[Y | x]) / Var(Y) and its error, from any sample: 2 × parameters × variables."""
    centred = curves - curves.mean(axis=0)
    count, degree = len(cube), min(DEGREE, max(len(cube) // 20, 1))
    whole, indices = np.square(centred).sum(axis=2), []
    for column in cube.T:
        ranks = np.searchsorted(np.sort(column), column) / count
        basis = np.linalg.qr(np.polynomial.legendre.legvander(2 * ranks - 1, degree))[0]
        left = centred - np.tensordot(basis, np.tensordot(basis, centred, (0, 0)), 1)
        share, error = _ratio(np.square(left).sum(axis=2) * (count - 1) / (count - 1 - degree), whole)
        indices.append([1 - share, error])
    return np.swapaxes(indices, 0, 1)


def indices_within(
    function: Function, is_inside: Function, known: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """First-order indices, their errors, total indices and theirs: 4 × parameters × variables.

    `known` are uniform points of the region. A total index is E[Var(Y | all but x)] / Var(Y): x is drawn
    again until the point is back in the region, and stays where it was if that does not happen.
    """
    dimension = known.shape[1]

    def redrawn(cube: np.ndarray, column: int) -> np.ndarray:
        moved, waiting = cube.copy(), np.arange(len(cube))
        for _ in range(MOST_DRAWS):
            trial = cube[waiting]
            trial[:, column] = rng.random(len(waiting))
            inside = is_inside(trial)
            moved[waiting[inside]] = trial[inside]
            if not len(waiting := waiting[~inside]):
                break
        return moved

    cube = np.resize(rng.permutation(known), (SAMPLES, dimension))
    for column in range(dimension):  # these steps of Gibbs's sampler part the repeated points
        cube = redrawn(cube, column)
    curves = function(cube)
    whole = np.square(curves - curves.mean(axis=0)).sum(axis=2)
    changes = (
        np.square(function(redrawn(cube, column)) - curves).sum(axis=2) / 2 for column in range(dimension)
    )
    totals = np.swapaxes([_ratio(each, whole) for each in changes], 0, 1)
    return np.concatenate([first_order(cube, curves), totals])


def _ratio(parts: np.ndarray, wholes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    share, error = ratio_of_sums(parts, wholes)
    return share, HALF_WIDTH * error
